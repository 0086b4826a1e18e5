"""How one worker's training speeds up with its threads, on this machine."""

import statistics
from pathlib import Path

from runner import CORES, median_and_range
from training_speed import train_ours
from workloads import WORKLOADS


def measure_threads(folder: Path, rounds: int) -> None:
    workload = WORKLOADS["small"]
    counts = sorted({CORES, *(2**power for power in range(CORES.bit_length()))})
    rates: dict[int, list[float]] = {count: [] for count in counts}
    for _ in range(rounds):
        for count in counts:
            rates[count].append(train_ours(workload, folder, threads=count).rate())
    print(f"{workload.title}\n  {'threads':10}{'tokens a second':32}{'speed-up':10}of ideal")
    for count, measured in rates.items():
        gain = statistics.median(measured) / statistics.median(rates[1])
        print(f"  {count:<10}{median_and_range(measured):32}{gain:<10.2f}{gain / count:.0%}")
