class Error(Exception):
    """A failure, with the message that the `lockstep` command would print."""

    __module__ = "lockstep"


class InputError(Error, ValueError):
    """Bad options or input. Nothing has been overwritten."""

    __module__ = "lockstep"


class Interrupted(Error):
    """A signal that did not come through Python stopped the run."""

    __module__ = "lockstep"
