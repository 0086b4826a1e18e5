"""Runs Lockstep and its peers in turn on the same data. Rates are medians of the rounds, with their range."""

import argparse
import functools
import importlib.metadata
import io
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from growth import measure_growth
from inference_speed import compare_prediction, compare_tokenizing
from runner import processor
from training_speed import compare_training
from workloads import WORKLOADS

ROWS: dict[str, Callable[[Path, int], None]] = {
    **{name: functools.partial(compare_training, workload) for name, workload in WORKLOADS.items()},
    "predict": compare_prediction,
    "tokenize": compare_tokenizing,
    "growth": measure_growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    peers = ("torch", "transformers", "tokenizers", "onnxruntime")
    print(f"{processor()}; " + ", ".join(f"{name} {importlib.metadata.version(name)}" for name in peers))
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            print()
            ROWS[name](Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
