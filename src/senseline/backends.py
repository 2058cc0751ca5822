"""The table of back ends, each imported when it is first used."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from senseline import parallel

#: A back end's name is also the name of its package inside each subject.
BACKENDS = {
    "cpu": "vectors and threads, compiled for this processor",
    "cuda": "an NVIDIA GPU",
    "reference": "plain NumPy, written to be read",
    "rtl": "the generated hardware, simulated clock by clock",
}
SOFTWARE = ("cpu", "reference")
_PUBLIC_NAMES = {
    "extract": "orb.Extractor",
    "nearest": "orb.match",
    "spectra": "doa.Music",
    "bearings": "doa.Music",
    **dict.fromkeys(("stft", "fuse"), "doa.WidebandMusic"),
    "network": "networks",
}


class Unavailable(RuntimeError):
    """This machine lacks the device that a back end runs on."""


@cache
def has(subject: str, backend: str, kernel: str) -> bool:
    """Whether `backend` computes `kernel`."""
    if backend not in BACKENDS:
        raise ValueError(f"there is no back end {backend!r}; choose from {', '.join(BACKENDS)}")
    return kernel in import_module(f"senseline.{subject}.{backend}").__all__


@cache
def load(subject: str, backend: str, kernel: str) -> Callable[..., Any]:
    """Return the function that computes `kernel` on `backend`; never another back end's."""
    if not has(subject, backend, kernel):
        what = _PUBLIC_NAMES.get(kernel, f"{subject}.{kernel}")
        raise ValueError(f"the {backend} back end has no {what}; use {' or '.join(SOFTWARE)}")
    return getattr(import_module(f"senseline.{subject}.{backend}"), kernel)


class Defaults:
    """An object's own `backend` and `threads`, which a call may replace. The back end must have `kernel`."""

    def __init__(self, subject: str, kernel: str, backend: str, threads: int | None) -> None:
        load(subject, backend, kernel)
        self._subject, self.backend = subject, backend
        # None stays None, so that a pickled object counts the cores of the machine it arrives on.
        self.threads = None if threads is None else parallel.thread_count(threads)

    def _backend(self, backend: str | None) -> str:
        return self.backend if backend is None else backend

    def _load(self, kernel: str, backend: str | None) -> Callable[..., Any]:
        return load(self._subject, self._backend(backend), kernel)

    def _threads(self, threads: int | None) -> int:
        return parallel.thread_count(self.threads if threads is None else threads)
