"""The manual's route from a model's folder to ONNX Runtime."""

import json
import os
import re
import subprocess

import numpy as np
from exact_runs import EXAMPLES
from harness import ROOT, TIMEOUT, Trained, answers, unavailable

TOOLS = ROOT / ".env/optimum/bin"


def test_onnx_runtime_gives_our_answers_by_the_commands_in_the_manual(tiny_bert, tmp_path):
    if not (TOOLS / "optimum-cli").exists():
        unavailable("`make optimum-env` has not run")
    page = (ROOT / "docs/onnx.md").read_text()
    (export,) = re.findall(r"^optimum-cli .*$", page, re.MULTILINE)
    (script,) = re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    options = {"model": tiny_bert, "train": EXAMPLES / "classify/train.csv", "steps": 5, "lr": 1e-3}
    model = Trained("classify", tmp_path / "runs/tickets", **options).folder

    # ONNX Runtime would load the system's libstdc++, which may be too old for conda-forge's PyTorch.
    libraries = {"LD_LIBRARY_PATH": str(ROOT / ".env/dev/lib")}
    environment = os.environ | libraries | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}
    settings = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True, "timeout": TIMEOUT}
    exported = subprocess.run([TOOLS / "optimum-cli", *export.split()[1:]], check=False, **settings)
    assert exported.returncode == 0, exported.stderr
    report = "import json; print(json.dumps([texts, scores.tolist()]))"
    scored = subprocess.run([TOOLS / "python", "-c", script + report], check=False, **settings)
    assert scored.returncode == 0, scored.stderr

    texts, scores = json.loads(scored.stdout.splitlines()[-1])
    labels = json.loads((model / "config.json").read_text())["id2label"].values()
    ours = answers("predict", model=model, data="-", input_format="text", stdin="\n".join(texts))
    np.testing.assert_allclose(scores, [[line["scores"][label] for label in labels] for line in ours], atol=1e-4)
