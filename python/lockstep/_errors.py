import inspect
import warnings


def warn(message: str) -> None:
    """Issues a UserWarning at the user's own line, however deep in this package the call is."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


class Error(Exception):
    """A failure, with the message that the `lockstep` command would print."""

    __module__ = "lockstep"


class InputError(Error, ValueError):
    """Bad options or input. Nothing has been overwritten."""

    __module__ = "lockstep"


class Interrupted(Error):
    """A signal that did not come through Python stopped the run."""

    __module__ = "lockstep"
