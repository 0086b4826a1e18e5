"""Kills a worker, a server or the launcher at seeded random moments, and checks that no kill changes the result.

Each trial starts a run on the example data, kills one of its processes with SIGKILL, and lets the run go on: by
`--resume`, or by itself under `--max-restarts`. Its model, last checkpoint and metrics must then equal those of a run
that was left alone, byte for byte. A seed fixes the task, the victim and the step; where in the step is up to timing.
"""

import argparse
import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from runner import PROGRAM, ROOT

STEPS = 60
SAVE_EVERY = 5
PATIENCE = 120  # Seconds, for anything that should take one or two.
COMMON = f"--steps {STEPS} --save-every {SAVE_EVERY} --eval-every 10 --log-every 1 --batch-size 8 --threads 1"
TASKS = {
    "classify": "--model tiny-model --from-scratch --train classify/train.csv --valid classify/valid.csv --workers 2",
    "node": "--edges node/edges.csv --train node/train.csv --valid node/valid.csv --workers 2 --servers 1",
}
# Taken in turn, so that even a few trials meet every kind of victim.
VICTIMS = [
    ("classify", "worker"),
    ("node", "server"),
    ("classify", "launcher"),
    ("node", "worker"),
    ("node", "launcher"),
]
MOMENTS = ["checkpoint", "step", "best model", "step", "checkpoint", "start", "step"]


@dataclass
class Trial:
    task: str
    victim: str
    rank: int  # Unless the victim is the launcher.
    moment: str
    step: int  # The moment is the first of its kind from this step on.
    delay: float  # Seconds after that moment.
    restarts_itself: bool

    @staticmethod
    def draw(number: int, seed: int) -> "Trial":
        draw = random.Random(f"{seed}/{number}")
        task, victim = VICTIMS[number % len(VICTIMS)]
        moment = MOMENTS[number % len(MOMENTS)]
        # The first evaluation is sure to save a model.
        step = {"start": 0, "best model": 9}.get(moment, draw.randint(1, STEPS - 2 * SAVE_EVERY))
        delay = draw.uniform(0, 0.5 if moment == "start" else 0.003)
        rank = 2 if victim == "server" else draw.randrange(2)
        return Trial(task, victim, rank, moment, step, delay, victim != "launcher" and number % 2 == 0)


def start(task: str, output: Path, *more: str) -> subprocess.Popen[str]:
    arguments = [str(PROGRAM), "train", task, "--output", str(output), *f"{TASKS[task]} {COMMON}".split(), *more]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        arguments, cwd=ROOT / "examples", stdin=quiet, stdout=quiet, stderr=subprocess.PIPE, text=True
    )


def finish(run: subprocess.Popen[str], status: int) -> str:
    """Also waits for the workers, which hold the pipe open."""
    notes = run.communicate(timeout=PATIENCE)[1]
    if run.returncode != status:
        sys.exit(f"error: a run ended with status {run.returncode}, and not {status}:\n{notes}")
    return notes


def workers_of(run: subprocess.Popen[str]) -> dict[int, int]:
    """Process ids by rank. The workers are children of the launcher."""

    def children(process: int) -> list[int]:
        lists = Path(f"/proc/{process}/task").glob("*/children")
        return [int(child) for path in lists for child in path.read_text().split()]

    ranks = {}
    for worker in children(run.pid):
        if rank := re.search(rb"(?:^|\0)PMIX_RANK=(\d+)", Path(f"/proc/{worker}/environ").read_bytes()):
            ranks[int(rank[1])] = worker
    return ranks


def wait_until(condition: Callable[[], int | None], run: subprocess.Popen[str]) -> int | None:
    """Returns what the condition gave, or None if the run ends first."""
    deadline = time.monotonic() + PATIENCE
    while run.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):  # A file that is not there yet, or a process that has just gone.
            if value := condition():
                return value
        time.sleep(0.001)
    return None


def is_saving(output: Path) -> bool:
    return any(output.glob("checkpoints/.partial*")) or any(output.glob(".model.*"))


def kill_in(trial: Trial, run: subprocess.Popen[str], output: Path) -> bool:
    """Whether the run was still there to be hit."""
    worker = wait_until(lambda: workers_of(run).get(trial.rank), run)
    if trial.moment != "start":
        wait_until(lambda: (output / "metrics.jsonl").read_text().count('"train"') >= trial.step, run)
    if trial.moment in ("checkpoint", "best model"):
        pattern = "checkpoints/.partial*" if trial.moment == "checkpoint" else ".model.*"
        wait_until(lambda: any(output.glob(pattern)), run)
    time.sleep(trial.delay)
    if worker is None or run.poll() is not None or (output / f"checkpoints/step-{STEPS}").exists():
        return False
    os.kill(run.pid if trial.victim == "launcher" else worker, signal.SIGKILL)
    return True


def outcome(output: Path) -> dict[str, object]:
    """The bytes of the model and of the last checkpoint's tensors, and the metrics without the clocks."""
    listed = json.loads((output / "lockstep.json").read_text())["files"]
    files = [*(output / name for name in listed), *output.glob(f"checkpoints/step-{STEPS}/*.safetensors")]
    events = [json.loads(line) for line in (output / "metrics.jsonl").read_text().splitlines()]
    return {str(path.relative_to(output)): path.read_bytes() for path in files} | {
        "metrics": [{name: value for name, value in event.items() if "seconds" not in name} for event in events],
        "leftovers": [*output.glob(".*"), *output.glob("*.partial"), *output.glob("checkpoints/.*")],
    }


def run_trial(trial: Trial, output: Path) -> bool | None:
    """Whether the kill cut a save short; None if it came too late."""
    with start(trial.task, output, *(["--max-restarts", "1"] if trial.restarts_itself else [])) as run:
        try:
            if not kill_in(trial, run, output):
                finish(run, 0)
                return None
            if trial.restarts_itself:
                restarted = any(line.startswith("restart 1 of 1") for line in run.stderr or [])
                during_save = is_saving(output)  # The launcher pauses before it starts again.
                finish(run, 0)
                return during_save if restarted else None
            finish(run, -signal.SIGKILL if trial.victim == "launcher" else 1)
        finally:
            run.kill()
    during_save = is_saving(output)
    finish(start(trial.task, output, "--resume"), 0)
    return during_save


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="lockstep-soak-") as scratch:
        expected = {}
        for task in TASKS:
            finish(start(task, Path(scratch, task)), 0)
            expected[task] = outcome(Path(scratch, task))

        cut_short: list[bool] = []
        for number in range(2 * options.kills):  # On a busy machine a run may end before its kill, which doesn't count.
            trial, output = Trial.draw(number, options.seed), Path(scratch, str(number))
            during_save = run_trial(trial, output)
            found, wanted = outcome(output), expected[trial.task]
            if differing := [name for name in wanted | found if found.get(name) != wanted.get(name)]:
                sys.exit(f"error: trial {number} differs from the unbroken run in {', '.join(differing)}: {trial}")
            if during_save is None:
                continue
            cut_short.append(during_save)
            how = "restarted" if trial.restarts_itself else "resumed"
            when = "a save" if during_save else "the start" if trial.moment == "start" else "training"
            print(f"{len(cut_short):3}  {trial.task:9}{trial.victim:9}killed in {when}, {how}: same bytes", flush=True)
            if len(cut_short) == options.kills:
                print(f"{options.kills} kills, {sum(cut_short)} of them during saves: no run differs")
                return
    sys.exit(f"error: only {len(cut_short)} kills came before the end of their runs")


if __name__ == "__main__":
    main()
