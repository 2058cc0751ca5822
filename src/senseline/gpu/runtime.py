"""Finding numba-cuda, CuPy and a GPU, or saying which is missing."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numba

from senseline._base import extras
from senseline.backends import Unavailable

SIMULATED = bool(numba.config.ENABLE_CUDASIM)

if not SIMULATED and not find_spec("numba_cuda"):
    raise extras.missing("the cuda back end needs numba-cuda and CuPy", "cuda")


class _Simulated:
    """The ``cuda`` module as a simulated thread sees it.

    Without this, the simulator would swap a global at every call, and its threads would race.
    """

    launched: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.launched, name)


cuda: Any = _Simulated() if SIMULATED else import_module("numba.cuda")


@contextmanager
def using(stream: Any) -> Iterator[None]:
    """Make `stream` current for a while. CuPy's own ``with`` would forget one that was set by ``use()``."""
    before = require().cuda.get_current_stream()
    stream.use()
    try:
        yield
    finally:
        before.use()


@cache
def require() -> Any:
    """Return CuPy, or NumPy under the simulator. Raise an error that says so if CuPy or a GPU is missing."""
    if SIMULATED:
        import numpy

        return numpy
    with extras.importing("the cuda back end needs CuPy", "cuda"):
        import cupy
    try:
        reason = "" if cupy.cuda.runtime.getDeviceCount() else "none was found"
    except cupy.cuda.runtime.CUDARuntimeError as error:
        reason = str(error)
    if reason:
        raise Unavailable(
            f"the cuda back end has no GPU to use ({reason}); use the cpu back end, or on a machine with an "
            "NVIDIA GPU install its driver and senseline's 'cuda12' or 'cuda13' extra"
        )
    return cupy
