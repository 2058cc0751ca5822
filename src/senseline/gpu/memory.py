"""Device memory, and getting arrays in and out of it."""

from typing import Any

import numpy as np

from senseline.gpu import pinned
from senseline.gpu.runtime import SIMULATED, require


def current_gpu() -> int:
    """Return the number of the current GPU, which is the key for anything that is cached on it."""
    return 0 if SIMULATED else require().cuda.Device().id


def empty(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
    """Allocate an uninitialised array on the GPU."""
    return require().empty(shape, dtype)


def upload(array: np.ndarray) -> np.ndarray:
    """Return `array` on the GPU. One that is there already is returned as it is."""
    if SIMULATED or not isinstance(array, np.ndarray):
        return array
    copy = empty(array.shape, array.dtype)
    if array.size:
        upload_into(copy, array)
    return copy


def upload_into(target: Any, array: np.ndarray) -> None:
    """Fill a contiguous array on the GPU from `array`, which may be on the host or the GPU."""
    if SIMULATED or not isinstance(array, np.ndarray):
        target[...] = array
    elif pinned.is_worthwhile(array):
        pinned.copy(np.ascontiguousarray(array), target, to_gpu=True)
    else:
        target.set(array)


def download_into(target: np.ndarray, array: Any) -> None:
    """Fill a contiguous array on the host from one on the GPU."""
    if pinned.is_worthwhile(target):
        pinned.copy(target, array, to_gpu=False)
    else:
        array.get(out=target)


def download(array: np.ndarray) -> np.ndarray:
    """Return a copy on the host of a contiguous array on the GPU."""
    if SIMULATED:
        return array.copy()
    download_into(copy := np.empty(array.shape, array.dtype), array)
    return copy


def is_aligned(array: Any, size: int) -> bool:
    """Return whether a device array starts at a multiple of `size` bytes."""
    return SIMULATED or array.data.ptr % size == 0


def aligned(array: Any, dtype: Any) -> np.ndarray:
    """View a contiguous device array as the wider `dtype`, copying it first if it is not aligned for that."""
    return (array if is_aligned(array, np.dtype(dtype).itemsize) else array.copy()).view(dtype)


def finish() -> None:
    """Wait for all that was launched. Then the caller may reuse its input, and any stream the result."""
    if not SIMULATED:
        require().cuda.get_current_stream().synchronize()
