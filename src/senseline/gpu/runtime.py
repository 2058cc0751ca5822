"""Finding numba-cuda, CuPy and a GPU, or saying which is missing."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numba

from senseline.backends import Unavailable

SIMULATED = bool(numba.config.ENABLE_CUDASIM)

_INSTALL = (
    "senseline's 'cuda12' or 'cuda13' extra, after the CUDA version that nvidia-smi shows, "
    "as in pip install '.[cuda13]'"
)

if not SIMULATED and not find_spec("numba_cuda"):
    raise ImportError(f"the cuda back end needs numba-cuda and CuPy: install {_INSTALL}")

from numba import cuda as cuda  # noqa: E402


@cache
def require() -> Any:
    """The library that holds device memory: CuPy, or under the simulator NumPy."""
    if SIMULATED:
        import numpy

        return numpy
    try:
        import cupy
    except ImportError as error:
        raise ImportError(f"the cuda back end needs CuPy: install {_INSTALL}") from error
    try:
        reason = "" if cupy.cuda.runtime.getDeviceCount() else "none was found"
    except cupy.cuda.runtime.CUDARuntimeError as error:
        reason = str(error)
    if reason:
        raise Unavailable(
            f"the cuda back end has no GPU to use ({reason}); use the cpu back end, or on a machine with an "
            f"NVIDIA GPU install its driver and {_INSTALL}"
        )
    return cupy
