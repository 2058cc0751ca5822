"""The table of back ends, each imported when it is first used."""

from importlib import import_module
from importlib.util import find_spec
from typing import Generic, Literal, TypeVar, cast

from senseline._base import parallel
from senseline._base.errors import Unavailable as Unavailable
from senseline._base.objects import Settings

Kernels = TypeVar("Kernels")

Backend = Literal["cpu", "cuda", "reference", "rtl"]

#: A back end's name is also the name of its package inside each subject.
BACKENDS: dict[Backend, str] = {
    "cpu": "vectors and threads, compiled for this processor",
    "cuda": "an NVIDIA GPU",
    "reference": "plain NumPy, written to be read",
    "rtl": "the generated hardware, simulated clock by clock",
}
SOFTWARE = ("cpu", "reference")


class Capability(Generic[Kernels]):
    """Something that a subject's back ends may be able to do.

    Parameters
    ----------
    protocol
        The kernels that it takes. A back end's package offers the capability by having them all.
    title
        What users call it, for the error that names a back end which lacks it.
    """

    def __init__(self, protocol: type, title: str) -> None:
        self._protocol, self._title = protocol, title
        self._subject = protocol.__module__.rpartition(".")[0]
        self._found: dict[str, Kernels | None] = {}

    def find(self, backend: Backend) -> Kernels | None:
        """Return the kernels of `backend`, or None if it lacks them."""
        if backend not in self._found:
            if backend not in BACKENDS:
                raise ValueError(f"there is no back end {backend!r}; choose from {', '.join(BACKENDS)}")
            if not find_spec(name := f"{self._subject}.{backend}"):
                return None
            package = import_module(name)
            # A package also has its own files as attributes, and some are named like kernels.
            wanted = {name for name in dir(self._protocol) if not name.startswith("_")}
            self._found[backend] = cast(Kernels, package) if wanted <= set(package.__all__) else None
        return self._found[backend]

    def on(self, backend: Backend) -> Kernels:
        """Return the kernels of `backend`, and never those of another in their place."""
        if (kernels := self._found.get(backend) or self.find(backend)) is None:
            raise ValueError(f"the {backend} back end has no {self._title}; use {' or '.join(SOFTWARE)}")
        return kernels


class BackendChoice(Settings):
    """An object's own `backend` and `threads`, either of which a call may replace."""

    def __init__(self, needs: Capability[Kernels], backend: Backend, threads: int | None) -> None:
        needs.on(backend)
        self.backend = backend
        # None stays None, so that a pickled object counts the cores of the machine that it arrives on.
        self.threads = None if threads is None else parallel.thread_count(threads)

    def _backend(self, backend: Backend | None) -> Backend:
        return self.backend if backend is None else backend

    def _threads(self, threads: int | None) -> int:
        return parallel.thread_count(self.threads if threads is None else threads)
