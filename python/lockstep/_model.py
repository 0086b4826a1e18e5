"""A model in this process's memory."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, overload

from lockstep._errors import InputError
from lockstep._installation import find_torch
from lockstep._values import options_to_json, plain, rows_of, to_json

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from lockstep import _native

Single = str | int | Mapping[str, Any]


def load(model: str | os.PathLike[str], **options: Any) -> Model:
    """Loads a folder, or a name on the hub.

    The options are those of `lockstep predict` and `lockstep embed`, but for files and workers.
    """
    find_torch()
    from lockstep import _native

    name = os.fspath(model)
    return Model(name, _native.load(json.loads(to_json(name, "model")), options_to_json(options)))


class Model:
    """What `lockstep.load` returns. Any thread may use it.

    Each method takes one input and returns one result, or takes a list, a frame or other rows and returns a result for
    each. An input is a text, a node's id, or a dict with the training data's keys. Within a list it may also be a pair
    of texts, or for `tag` a list of words.
    """

    def __init__(self, name: str, native: _native.Model) -> None:
        self._name = name
        self._native = native
        self._info = json.loads(native.describe())

    def __repr__(self) -> str:
        return f"<lockstep.Model {self._name!r}: {self.task or 'embed'}, {self.precision} on {self.device}>"

    @property
    def task(self) -> str | None:
        """None for a model that can only embed and tokenize."""
        return self._info["task"] or None

    @property
    def labels(self) -> list[str]:
        """The classes, or for `tag` the tags."""
        return list(self._info["labels"])

    @property
    def max_length(self) -> int | None:
        """The most tokens in a sequence; None for a graph model."""
        return self._info["max_length"] or None

    @property
    def device(self) -> str:
        return str(self._info["device"])

    @property
    def precision(self) -> str:
        return str(self._info["precision"])

    @overload
    def predict(self, inputs: Single) -> dict[str, Any]: ...
    @overload
    def predict(self, inputs: Iterable[Any]) -> list[dict[str, Any]]: ...
    def predict(self, inputs: Any) -> Any:
        """What `lockstep predict` prints."""
        rows = rows_in(inputs)
        if self.task == "classify":
            rows = map(named_pair, rows)
        return shaped_like(inputs, json.loads(self._native.predict(to_json(rows, "an input"))))

    def embed(self, inputs: Single | Iterable[Any], *, normalize: bool | None = None) -> NDArray[np.float32]:
        """An array of [inputs, width], or of [width] for one input.

        With `pooling="none"` there is a row for each token, and the inputs' rows lie end to end. `normalize` says
        whether to scale to length 1; by default the model does.
        """
        vectors = self._native.embed(to_json(rows_in(inputs), "an input"), normalize)
        return vectors[0] if is_single(inputs) and self._info["pooling"] != "none" else vectors

    @overload
    def tokenize(self, inputs: Single) -> dict[str, Any]: ...
    @overload
    def tokenize(self, inputs: Iterable[Any]) -> list[dict[str, Any]]: ...
    def tokenize(self, inputs: Any) -> Any:
        """What `lockstep tokenize` prints: `tokens`, `ids`, `segments` and `offsets`."""
        return shaped_like(inputs, json.loads(self._native.tokenize(to_json(rows_in(inputs), "an input"))))


def is_single(inputs: Any) -> bool:
    return isinstance(inputs, str | bytes | Integral | Mapping)


def rows_in(inputs: Any) -> Iterable[Any]:
    if isinstance(inputs, os.PathLike):
        raise InputError("a loaded model takes its inputs from memory\nRead the file first, or use `lockstep predict`.")
    return [inputs] if is_single(inputs) else rows_of(inputs, "inputs")


def named_pair(row: Any) -> Any:
    """In this form a model of single texts refuses a pair, such as a row of (text, label) given by mistake."""
    cells = plain(row)
    return {"text": cells[0], "text_pair": cells[1]} if isinstance(cells, list) and len(cells) == 2 else cells


def shaped_like(inputs: Any, results: list[Any]) -> Any:
    return results[0] if is_single(inputs) else results
