"""The error that `backends` offers, apart from it, since the command line needs it before NumPy is loaded."""


class Unavailable(RuntimeError):
    """This machine lacks the device that a back end runs on."""

    __module__ = "senseline.backends"
