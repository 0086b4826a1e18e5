"""Times the start of a run, and how it grows with the training file."""

import json
import statistics
import subprocess
import time
from pathlib import Path

from runner import MINILM, PROGRAM, data_file, train


def start_of(data: Path, folder: Path) -> tuple[float, float]:
    """The seconds from the command until its first step begins, and its peak memory by the end of that step, in MB."""
    arguments = ["train", "classify", "--model", MINILM, "--train", str(data), "--output", str(folder), "--overwrite"]
    started = time.perf_counter()
    with subprocess.Popen(
        [PROGRAM, *arguments, "--steps", "1"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr or ():
            if line.startswith("step 1/"):
                break
        ended = time.perf_counter()
        summary = json.loads(process.communicate()[0])
    first_step = json.loads((folder / "metrics.jsonl").read_text().splitlines()[0])["seconds"]
    return ended - started - first_step, summary["peak_memory_mb"][0]


def measure_growth(folder: Path, rounds: int) -> None:
    header, *rows = data_file("sst2/sentences.tsv").read_text().splitlines(keepends=True)
    train("classify", folder / "run", model=MINILM, train=data_file("sst2/sentences.tsv"), steps=1)  # Caches the model.
    print("classify from a cached MiniLM, on copies of SST-2")
    for copies in (1, 10, 100):
        data = folder / "copies.tsv"
        data.write_text(header + "".join(rows) * copies)
        starts = [start_of(data, folder / "run") for _ in range(rounds)]
        seconds, memory = (statistics.median(values) for values in zip(*starts, strict=True))
        rate = train("classify", folder / "run", model=MINILM, train=data, steps=30, log_every=10).rate()
        start = f"first step after {seconds:.2f} s, peak {memory:,.0f} MB"
        print(f"  {len(rows) * copies:9,} rows: {start}, then {rate:,.0f} tokens a second")
