"""A peer in a process of its own, which has its own memory and settings, and runs a round whenever it is asked."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from runner import ROOT

# glibc's defaults would have the peer fault its activations in again at every step. Lockstep sets the same for itself.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
COMPILER = {"CXX": str(ROOT / ".env/build/bin/g++"), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
QUIET = {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "PYTHONWARNINGS": "ignore"}
# ONNX Runtime and OpenVINO would otherwise report their use to their makers.
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}
MARK = "round: "


class PeerProcess:
    def __init__(
        self, script: str, request: Mapping[str, Any], environment: Mapping[str, str], launcher: Sequence[str] = ()
    ) -> None:
        self.process = subprocess.Popen(
            [*launcher, sys.executable, str(ROOT / "bench" / script), json.dumps(request, default=str)],
            env={**os.environ, **KEEP_MEMORY, **COMPILER, **QUIET, **NO_TELEMETRY, **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def start_round(self) -> None:
        print(file=self.process.stdin, flush=True)

    def finish_round(self) -> dict[str, float]:
        """`rate`, in units of work a second, and `peak_memory_mb`."""
        for line in self.process.stdout or ():
            if line.startswith(MARK):
                return dict(json.loads(line.removeprefix(MARK)))
        sys.exit(f"error: a peer ended with status {self.process.wait()} before its round did: {self.process.args!r}")

    def round(self) -> dict[str, float]:
        self.start_round()
        return self.finish_round()


def serve_rounds(prepare: Callable[[dict[str, Any]], Callable[[], int]]) -> None:
    """A peer's main. `prepare` takes the request, and returns a round, which returns the work that it did."""
    run_round = prepare(json.loads(sys.argv[1]))
    for _ in sys.stdin:
        started = time.perf_counter()
        rate = run_round() / (time.perf_counter() - started)
        peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
        print(MARK + json.dumps({"rate": rate, "peak_memory_mb": int(peak) / 1024}), flush=True)
