"""Times GraphSAGE beside DGL, in turn, in seed nodes a second; and the building of a graph from text.

The graph has 1 million nodes and 10 million edges, the table is 64 wide, and a batch samples 25 and 10 neighbours for
512 seed nodes. Lockstep runs with its defaults, so its dropout of whole nodes spares it half of the sampled rows;
--dropout 0 times it without. DGL has no dropout. Make DGL's environment from bench/environment-dgl.yml.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from graph_data import write_graph
from runner import CORES, median_and_range, processor, train

WARM_UP_STEPS = 10
# With these, glibc keeps freed memory as Lockstep has it do, and PyTorch asks for huge pages. DGL is much quicker so.
DGL_SETTINGS = {
    "DGLBACKEND": "pytorch",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "THP_MEM_ALLOC_ENABLE": "1",
}


def build_seconds(graph: Path, scratch: Path) -> float:
    """What a run of one step with an empty cache takes beyond the next, which finds the graph there."""
    seconds = []
    for _ in range(2):
        started = time.perf_counter()
        train("node", scratch / "run", edges=graph / "edges.txt", train=graph / "valid.txt", steps=1, embedding_dim=1)
        seconds.append(time.perf_counter() - started)
    return seconds[0] - seconds[1]


def dgl_rates(python: str, graph: Path, steps: int, threads: int) -> dict[str, float]:
    script = Path(__file__).with_name("graph_dgl.py")
    words = [python, str(script), str(graph), f"--steps={steps}", f"--threads={threads}"]
    environment = os.environ | DGL_SETTINGS | {"OMP_NUM_THREADS": str(threads)}
    rates: dict[str, float] = json.loads(subprocess.check_output(words, env=environment))
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dgl-python", required=True, help="the Python of DGL's environment")
    parser.add_argument("--graphs", type=Path, help="a folder that keeps the generated graphs between runs")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--dropout", type=float)
    parser.add_argument("--threads", type=int, default=CORES)
    arguments = parser.parse_args()

    ours: list[float] = []
    theirs: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["LOCKSTEP_CACHE"] = str(scratch / "cache")
        small = write_graph((arguments.graphs or scratch) / "small", 100_000, 1_000_000, 2000)
        large = write_graph((arguments.graphs or scratch) / "large", 1_000_000, 10_000_000, 200_000)
        builds = [build_seconds(graph, scratch) for graph in (small, large)]
        # No dropout, as in the peer: a dropped node's row is never fetched, which would be less work.
        options = {"steps": arguments.steps, "log_every": WARM_UP_STEPS, "threads": arguments.threads, "dropout": 0}
        options |= {} if arguments.dropout is None else {"dropout": arguments.dropout}
        for _ in range(arguments.rounds):
            run = train("node", scratch / "run", edges=large / "edges.txt", train=large / "train.txt", **options)
            ours.append(run.rate("examples"))
            for name, rate in dgl_rates(arguments.dgl_python, large, arguments.steps, arguments.threads).items():
                theirs[name].append(rate)

    print(f"{processor()}; {arguments.threads} threads")
    print(f"building the graph: {builds[0]:.2f} s for 1 million edges, {builds[1]:.2f} s for 10 million")
    print("seed nodes a second:")
    for name, rates in {"Lockstep": ours, **theirs}.items():
        print(f"  {name:28}{median_and_range(rates)}")
    print(f"  {'ratio to the quicker':28}{statistics.median(ours) / max(map(statistics.median, theirs.values())):.2f}")


if __name__ == "__main__":
    main()
