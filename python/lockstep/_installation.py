"""Finds the engine. Importing `_native` loads LibTorch, which the command has no use for, so that waits for a call."""

import ctypes
import functools
import importlib.util
import os
import sys
from pathlib import Path

from lockstep._errors import Error

PACKAGE = Path(__file__).resolve().parent


@functools.cache
def find_torch() -> None:
    """A wheel looks for LibTorch in its own site-packages. This serves a `torch` that lies in another."""
    if not (PACKAGE.parent / "lockstep.libs").exists() or (PACKAGE.parent / "torch").exists():
        return
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        raise Error("Lockstep runs on the libraries of the package torch, which is missing\nInstall Lockstep again.")
    folder = Path(torch.origin).parent / "lib"
    ctypes.CDLL(str(folder / "libtorch_cpu.so"))  # For this process; the variable is for those that it starts.
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))


def program() -> Path:
    """The executable: within the package, or under conda in the environment."""
    find_torch()
    own = PACKAGE / "bin/lockstep"
    return own if own.exists() else Path(sys.base_prefix) / "bin/lockstep"
