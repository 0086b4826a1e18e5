"""Python's values and tables, as JSON."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lockstep._errors import InputError


def plain(value: Any) -> Any:
    """`value` in JSON's types. What pandas calls missing is None, and a value of any other type is its text."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)  # A set's order differs from run to run.
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if hasattr(value, "tolist"):
        listed = value.tolist()
        return plain(listed) if type(listed) is not type(value) else float(listed)
    if isinstance(value, Iterable):
        return [plain(item) for item in value]
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def to_json(value: Any, where: str) -> str:
    text = json.dumps(plain(value), ensure_ascii=False)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        found = text[max(0, error.start - 20) : error.end + 20]
        raise InputError(f"{where}: found {found!a}, which is not valid Unicode\nDecode or repair it first.") from None
    return text


def options_to_json(options: Mapping[str, Any]) -> str:
    # Only None leaves an option out. As text, the engine refuses these in its own words.
    spelled = {
        name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in options.items()
    }
    return to_json(spelled, "an option")


def rows_of(data: Any, where: str) -> Iterator[Any]:
    """The rows of a frame, a table, a mapping of columns, or any other iterable."""
    if hasattr(data, "itertuples"):
        return pandas_rows(data, where)
    if hasattr(data, "iter_rows"):  # Polars
        return iter(data.iter_rows(named=True))
    if hasattr(data, "to_pylist"):  # Arrow
        return iter(data.to_pylist())
    if isinstance(data, Mapping):
        return column_rows(data, where)
    if not isinstance(data, Iterable):
        raise InputError(f"{where}: found {type(data).__name__}, expected rows, such as a list of dicts or a frame")
    return iter(data)


def pandas_rows(frame: Any, where: str) -> Iterator[Any]:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()  # An index with a name is data, such as the nodes' ids.
    names = list(frame.columns)
    rows: Iterator[Any] = frame.itertuples(index=False, name=None)
    if names == list(range(len(names))):
        return rows
    if len(set(names)) < len(names):
        raise InputError(f"{where}: two columns have the same name, among {names}\nRename or drop one.")
    return (dict(zip(names, row, strict=True)) for row in rows)


def column_rows(columns: Mapping[str, Any], where: str) -> Iterator[Any]:
    lists = [plain(column) for column in columns.values()]
    if not all(isinstance(column, list) and len(column) == len(lists[0]) for column in lists):
        raise InputError(f"{where}: a dict must hold columns of one length\nFor rows, give a list of dicts.")
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))
