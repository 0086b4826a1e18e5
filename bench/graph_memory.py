"""Trains, validates, saves and resumes a table of 30 million rows x 64 on four workers, and watches their memory.

It needs about 10 GB of memory and 35 GB of disk under TMPDIR.
"""

import argparse
import contextlib
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from graph_data import write_graph
from runner import lockstep

WIDTH = 64


def private_bytes(output: Path) -> dict[str, int]:
    """RssAnon, by process id, of the processes whose command names `output`."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # It has just ended.
            if os.fsencode(output) in (process / "cmdline").read_bytes():
                found[process.name] = int((process / "status").read_text().split("RssAnon:")[1].split()[0]) * 1024
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000_000)
    parser.add_argument("--workers", type=int, default=4)
    arguments = parser.parse_args()
    whole = arguments.rows * (WIDTH + 1) * 4
    print(f"the table and its Adagrad state: {whole / 1e9:.2f} GB")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        os.environ["LOCKSTEP_CACHE"] = f"{folder}/cache"
        graph = write_graph(Path(folder) / "graph", arguments.rows, arguments.rows, 20_000)
        output = Path(folder) / "run"
        options = {name: graph / f"{name}.txt" for name in ("edges", "train", "valid")}
        for steps, start in ((10, "overwrite"), (20, "resume")):
            started = time.perf_counter()
            more = {start: True, "steps": steps, "workers": arguments.workers, "keep_checkpoints": 1}
            running = pool.submit(lockstep, "train", "node", output=output, **options, **more)
            peaks: dict[str, int] = {}
            while not running.done():
                peaks |= {pid: max(size, peaks.get(pid, 0)) for pid, size in private_bytes(output).items()}
                time.sleep(0.1)
            largest = sorted(peaks.values())[-arguments.workers :]
            print(f"--{start} --steps {steps}: {time.perf_counter() - started:.0f} s, {running.result().strip()}")
            print(
                "  peak private memory: " + ", ".join(f"{size / 1e9:.2f} GB ({size / whole:.1%})" for size in largest)
            )


if __name__ == "__main__":
    main()
