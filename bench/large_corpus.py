"""Trains a tiny model on a large corpus twice, and reports each run's time and its peak of private memory."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from runner import CORES, PROGRAM, data_file, processor, write_model


def write_corpus(path: Path, size: int) -> None:
    text = data_file("wikitext2/valid.txt").read_bytes() + data_file("wikitext2/test.txt").read_bytes()
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(text)


def private_megabytes(process: int) -> float:
    """Leaves out mapped files, the program and the cache among them, which the system can drop at any time."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon:", "RssShmem:", "VmSwap:"))) / 1024


def watch(arguments: list[str], folder: Path) -> str:
    started = time.perf_counter()
    peak = 0.0
    environment = os.environ | {"LOCKSTEP_CACHE": str(folder / "cache")}
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, env=environment) as process:
        while process.poll() is None:
            peak = max(peak, private_megabytes(process.pid))
            time.sleep(0.02)
    if process.returncode != 0:
        sys.exit(process.returncode)
    seconds = time.perf_counter() - started
    training = json.loads((folder / "run/metrics.jsonl").read_text().splitlines()[-1])["seconds"]
    return f"{seconds - training:.1f} s beside {training:.1f} s of training; {peak:.0f} MB of private memory"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--threads", type=int, default=CORES)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_corpus(folder / "corpus.txt", arguments.megabytes << 20)
        model = write_model(folder / "model", layers=2, width=64)
        words = [PROGRAM, "train", "mlm", "--model", model, "--from-scratch", "--train", folder / "corpus.txt"]
        words += ["--steps", arguments.steps, "--threads", arguments.threads, "--output", folder / "run", "--overwrite"]
        first, second = (watch([str(word) for word in words], folder) for _ in range(2))
        cached = sum(path.stat().st_size for path in (folder / "cache").rglob("*") if path.is_file())

    print(f"{processor()}; {arguments.threads} threads")
    print(f"{arguments.megabytes} MB of text, {cached >> 20} MB in the cache; {arguments.steps} steps of 2 x 64:")
    print(f"  first run   {first}")
    print(f"  second run  {second}")


if __name__ == "__main__":
    main()
