"""`train` and `evaluate`."""

import contextlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lockstep._errors import Error
from lockstep._installation import find_torch
from lockstep._staging import Staging
from lockstep._values import options_to_json


def train(
    task: str,
    /,
    *,
    progress: Callable[[dict[str, Any]], object] | None = None,
    verbose: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Does what `lockstep train TASK` does, and returns `steps` and the saved model's validation metrics.

    Ctrl-C, or an exception from `progress`, stops the run with a checkpoint; `resume=True` goes on from there.

    Args:
        task: classify, tag, seq2seq, mlm, lm or node.
        progress: Called with each line of `metrics.jsonl`, as it is written.
        verbose: Whether notes go to `sys.stderr`. Warnings always do.
        options: The command's, such as `output="model"` or `batch_size=16`. `train`, `valid`, `edges` and `features`
            take a path, or rows: a list of dicts, a pandas frame and the like.
    """
    find_torch()
    from lockstep import _native

    def on_metrics(line: str) -> None:
        if progress is not None:
            progress(json.loads(line))

    with staged(options, verbose) as (flags, on_note):
        return dict(json.loads(_native.train(task, flags, on_metrics, on_note)))


def evaluate(model: str | Path, data: Any, *, verbose: bool = True, **options: Any) -> dict[str, Any]:
    """Does what `lockstep evaluate` does, and returns the metrics. `data` is a path or rows, as for `train`."""
    find_torch()
    from lockstep import _native

    with staged({"model": model, "data": data, **options}, verbose) as (flags, on_note):
        return dict(json.loads(_native.evaluate(flags, on_note)))


@contextlib.contextmanager
def staged(options: dict[str, Any], verbose: bool) -> Iterator[tuple[str, Callable[[str], None]]]:
    """The options as the engine takes them, and what to do with its notes."""
    with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:
        staging = Staging(Path(folder))

        def on_note(line: str) -> None:
            # The later lines of a warning are indented.
            if verbose or line.startswith(("warning: ", " " * len("warning: "))):
                print(staging.reword(line), file=sys.stderr, flush=True)

        try:
            yield options_to_json(staging.stage(options)), on_note
        except Error as error:
            error.args = (staging.reword(str(error)),)
            raise
