"""Trains with default options on each public data set, whole and with few rows, beside a tuned linear baseline."""

import argparse
import hashlib
import json
import statistics
import tempfile
import time
from pathlib import Path

from quality_data import DATA_SETS, DataSet, Row
from runner import ROOT, processor, train

SIZES = {"few": True, "all": False}


def write_rows(path: Path, rows: list[Row]) -> Path:
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return path


def our_score(data: DataSet, training: list[Row], validation: list[Row], seed: int) -> tuple[float, float]:
    """With the seconds that the whole command took."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {
            "train": write_rows(folder / "train.jsonl", training),
            "valid": write_rows(folder / "valid.jsonl", validation),
        }
        started = time.perf_counter()
        run = train(data.task, folder / "model", seed=seed, **files, **data.files(), **data.options)
        return run.summary[data.metric], time.perf_counter() - started


def linear_score(data: DataSet, training: list[Row], validation: list[Row]) -> float:
    """It depends on nothing of the program's, so it is kept in the build folder for the next run."""
    inputs = json.dumps([(ROOT / "bench/quality_baseline.py").read_text(), data.options, training, validation])
    kept = ROOT / "build/quality" / hashlib.sha256(inputs.encode()).hexdigest()
    if not kept.exists():
        from quality_baseline import best_score  # Importing the peers takes many seconds.

        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(str(best_score(data, training, validation)))
    return float(kept.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", nargs="+", choices=DATA_SETS, default=list(DATA_SETS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--seed", type=int, default=42)
    arguments = parser.parse_args()

    print(
        f"{processor()}\n\n| data | held apart | rows | metric | Lockstep | linear | seconds |\n" + "| --- " * 7 + "|"
    )
    leads: dict[bool, list[float]] = {}
    for name in arguments.data_sets:
        data = DATA_SETS[name]
        for size in arguments.sizes:
            training, validation = data.rows(SIZES[size])
            ours, seconds = our_score(data, training, validation, arguments.seed)
            linear = linear_score(data, training, validation)
            leads.setdefault(data.held_apart, []).append(ours - linear)
            cells = f"{name} | {'yes' if data.held_apart else 'no'} | {len(training):,} | {data.metric}"
            print(f"| {cells} | {ours:.3f} | {linear:.3f} | {seconds:.0f} |", flush=True)
    print()
    for held_apart, values in leads.items():
        title = "held apart" if held_apart else "tuned on"
        print(f"{title}: the mean lead is {statistics.mean(values):+.3f}, and the least {min(values):+.3f}")


if __name__ == "__main__":
    main()
