"""The table of back ends, each imported when it is first used."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from senseline import parallel

#: A back end's name is also the name of its package inside each subject.
BACKENDS = {
    "cpu": "vectors and threads, compiled for this processor",
    "reference": "plain NumPy, written to be read",
    "rtl": "the generated hardware, simulated clock by clock",
}
SOFTWARE = ("cpu", "reference")


@cache
def load(subject: str, backend: str, kernel: str) -> Callable[..., Any]:
    """Return the function that computes `kernel` on `backend`; never another back end's."""
    if backend not in BACKENDS:
        raise ValueError(f"there is no back end {backend!r}; choose from {', '.join(BACKENDS)}")
    module = import_module(f"senseline.{subject}.{backend}")
    if kernel not in module.__all__:
        raise ValueError(f"the {backend} back end has no {subject}.{kernel}; use {' or '.join(SOFTWARE)}")
    return getattr(module, kernel)


class Defaults:
    """An object's own `backend` and `threads`, which a call may replace. The back end must have `kernel`."""

    def __init__(self, subject: str, kernel: str, backend: str, threads: int | None) -> None:
        load(subject, backend, kernel)
        self._subject, self.backend = subject, backend
        # None stays None, so that a pickled object counts the cores of the machine it arrives on.
        self.threads = None if threads is None else parallel.thread_count(threads)

    def _load(self, kernel: str, backend: str | None) -> Callable[..., Any]:
        return load(self._subject, self.backend if backend is None else backend, kernel)

    def _threads(self, threads: int | None) -> int:
        return parallel.thread_count(self.threads if threads is None else threads)
