"""Checks that TensorFlow's own reader opens what `lockstep convert --format tf` writes, for each family.

Run it in any Python that has TensorFlow, 1.15 or later. The tests do not, so that they need no TensorFlow.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

ROOT = Path(__file__).resolve().parent.parent
RECORDED = ROOT / "tests/data/bert4keras/models"


def convert(model: Path, output: Path, layout: str, family: str) -> None:
    options = ["--model", str(model), "--output", str(output), "--format", layout, "--family", family]
    subprocess.run([str(ROOT / "build/bin/lockstep"), "convert", *options], check=True)


def check(family: str, scratch: Path) -> int:
    """Takes a checkpoint that TensorFlow wrote to Hugging Face's layout and back, and returns its number of tensors."""
    convert(RECORDED / family, scratch / "hf", "hf", family)
    convert(scratch / "hf", scratch / "tf", "tf", family)
    theirs = tf.train.load_checkpoint(str(RECORDED / family / "bert_model.ckpt"))
    ours = tf.train.load_checkpoint(str(scratch / "tf"))
    names = {name for name in theirs.get_variable_to_shape_map() if "adam_" not in name and name != "global_step"}
    assert set(ours.get_variable_to_shape_map()) == names
    for name in names:
        assert np.array_equal(ours.get_tensor(name), theirs.get_tensor(name)), name
    return len(names)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        counts = {model.name: check(model.name, Path(folder) / model.name) for model in sorted(RECORDED.iterdir())}
    print(json.dumps({"tensorflow": tf.__version__, "identical tensors": counts}))
