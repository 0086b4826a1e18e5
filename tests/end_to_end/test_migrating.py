"""Every command of docs/migrating.md, on tiny stand-ins for the files that it names, for two steps."""

import os
import re
import shutil
import subprocess

import h5py
import numpy as np
from harness import PROGRAM, ROOT, reviews, write_tsv

DATA = ROOT / "tests/data/bert4keras"
FILES = {
    "new.txt": "examples/classify/new.txt",
    "example.train": "examples/tag/train.conll",
    "example.dev": "examples/tag/valid.conll",
    "edges.csv": "examples/node/edges.csv",
    "nodes.train.csv": "examples/node/train.csv",
    "nodes.valid.csv": "examples/node/valid.csv",
    "corpus.0.tfrecord": DATA / "corpus.tfrecord",
    "corpus.1.tfrecord": DATA / "corpus.tfrecord",
}


def lay_out_files(folder):
    for name, source in FILES.items():
        shutil.copy(ROOT / source, folder / name)
    rows = [(text, int(label == "good")) for text, label in reviews(12)]
    for name in ["sentiment.train", "sentiment.valid"]:
        write_tsv(folder / name, rows[1:], header=rows[0])
    pairs = [(text, other, label) for (text, label), (other, _) in zip(rows, reviews(12, seed=1), strict=True)]
    for name in ["lcqmc.train.data", "lcqmc.valid.data"]:
        write_tsv(folder / name, pairs[1:], header=pairs[0])
    for name in ["csl.train.tsv", "csl.val.tsv"]:
        write_tsv(folder / name, [pair[:2] for pair in pairs[1:]], header=pairs[0][:2])

    # The recorded models are all of one tiny shape, but for the classifier, which is the tagger with another head.
    model = folder / "chinese_L-12_H-768_A-12"
    saved = {"--model": DATA / "saved/bert.ckpt", "--output": model, "--format": "tf"}
    subprocess.run([PROGRAM, "convert", "--hierarchical-positions", *sum(saved.items(), ())], check=True)
    (folder / "saved_model").mkdir()
    for file in (DATA / "saved").glob("bert.ckpt.*"):
        shutil.copy(file, folder / "saved_model" / file.name.replace("bert.", "bert_model."))
    shutil.copy(DATA / "saved/tagger.weights", folder / "ner.weights")
    with h5py.File(shutil.copy(folder / "ner.weights", folder / "best_model.weights"), "r+") as file:
        file.attrs["layer_names"] = [*file.attrs["layer_names"][:-2], b"CLS-token", b"head"]
        file.create_group("CLS-token").attrs["weight_names"] = []
        file["head/kernel:0"], file["head/bias:0"] = np.eye(8, 3), np.zeros(3)
        file["head"].attrs["weight_names"] = ["kernel:0", "bias:0"]


def test_every_command_runs(tmp_path):
    lay_out_files(tmp_path)
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/migrating.md").read_text(), re.DOTALL))
    script, trainings = re.subn(r"--(epochs|steps) \d+", "--steps 2", script)
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    result = subprocess.run(
        ["bash", "-ex", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count('{"steps": 2') == trainings == 6
