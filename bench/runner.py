"""What the benchmarks share: where things lie, and how to run the program and read what it logged."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("LOCKSTEP_PROGRAM", ROOT / "build/bin/lockstep"))
DATA = Path(os.environ.get("LOCKSTEP_DATA", ROOT.parent / "shared/data"))
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CORES = len(os.sched_getaffinity(0))


def data_file(relative: str) -> Path:
    path = DATA / relative
    if not path.exists():
        sys.exit(f"error: {path} is absent. Set LOCKSTEP_DATA to the folder that holds the public data sets.")
    return path


def command_line(words: Sequence[str], options: dict[str, Any]) -> list[str]:
    """`batch_size=8` is a flag, True a switch, and False no flag."""
    arguments = [str(PROGRAM), *words]
    for name, value in options.items():
        if value is not False:
            arguments += ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])]
    return arguments


def call(
    words: Sequence[str], options: dict[str, Any], launcher: Sequence[str] = ()
) -> subprocess.CompletedProcess[str]:
    """Runs the program, after the words of `launcher`."""
    result = subprocess.run([*launcher, *command_line(words, options)], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result


def lockstep(*words: str, **options: object) -> str:
    """The program's standard output."""
    return call(words, options).stdout


@dataclass
class Run:
    summary: dict[str, Any]
    options: dict[str, Any]  # As resolved.
    logged: list[dict[str, Any]]  # The training lines of metrics.jsonl.
    notes: str  # Standard error.

    def rate(self, unit: str = "tokens") -> float:
        """A second, from the first logged step to the last, which leaves the warm-up out."""
        first, last = self.logged[0], self.logged[-1]
        return float((last[unit] - first[unit]) / (last["seconds"] - first["seconds"]))


def train(task: str, output: Path, **options: Any) -> Run:
    """The option `launcher` is not the program's: it gives the words to put before it."""
    launcher = options.pop("launcher", ())
    result = call(["train", task], {"output": output, "overwrite": True} | options, launcher)
    events = [json.loads(line) for line in (output / "metrics.jsonl").read_text().splitlines()]
    resolved = tomllib.loads((output / "run.toml").read_text())
    logged = [event for event in events if event["event"] == "train"]
    return Run(json.loads(result.stdout), resolved, logged, result.stderr)


def write_model(folder: Path, layers: int, width: int, vocabulary: str = "uncased") -> Path:
    """A config and a vocabulary, for `--from-scratch`."""
    words = data_file(f"vocab/{vocabulary}/vocab.txt").read_bytes()
    config = {
        "model_type": "bert",
        "vocab_size": words.count(b"\n"),
        "hidden_size": width,
        "num_hidden_layers": layers,
        "num_attention_heads": 12 if width % 12 == 0 else max(1, width // 64),
        "intermediate_size": 4 * width,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_bytes(words)
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": vocabulary != "cased"}))
    return folder


def median_and_range(values: list[float]) -> str:
    return f"{statistics.median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"


def ratio_line(peer: str, theirs: list[float], ours: list[float]) -> str:
    ratio = statistics.median(ours) / statistics.median(theirs)
    return f"  {peer:28}{median_and_range(theirs):36}Lockstep is {ratio:.2f} x"


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    return f"{facts.get('model name', 'unknown')} (family {facts.get('cpu family', '?')}), {CORES} cores"
