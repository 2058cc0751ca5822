"""Arrays that may be on a GPU.

They are annotated as NumPy's arrays, which CuPy's imitate. CuPy is imported only when one is on a GPU.
"""

from typing import Any

import numpy as np

from senseline._base import extras

_GPU_MEMORY = (2, 13)  # These are DLPack's codes for CUDA memory, plain and managed.


def on_gpu(value: Any) -> bool:
    """Return whether `value` is an array in a GPU's memory, from any library."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return False
    return value.__dlpack_device__()[0] in _GPU_MEMORY


def asarray(value: Any, backend: str) -> np.ndarray:
    """Return `value` as a NumPy array, or as a CuPy view if it is on a GPU and `backend` is ``"cuda"``."""
    if backend == "cuda" and on_gpu(value):
        return _adopt(value)
    return np.asarray(value)


def _adopt(array: Any) -> np.ndarray:
    """Return a CuPy view of a GPU array. DLPack makes our stream wait for the one that fills the array."""
    with extras.importing("arrays on a GPU need CuPy", "cuda"):
        import cupy
    if (theirs := array.__dlpack_device__()[1]) != (ours := cupy.cuda.Device().id):
        raise ValueError(
            f"the array is on GPU {theirs}, and the current one is {ours}; make the call inside "
            f"`with cupy.cuda.Device({theirs}):`"
        )
    return array if isinstance(array, cupy.ndarray) else cupy.from_dlpack(array)


def library(array: np.ndarray) -> Any:
    """Return the module that `array` belongs to, which is NumPy or CuPy."""
    if isinstance(array, np.ndarray):
        return np
    import cupy

    return cupy


def contiguous(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """Return `array` in C order and as `dtype`, on the same device. It is copied only if it must be."""
    return library(array).ascontiguousarray(array, dtype)


def holds(array: np.ndarray, value: int) -> bool:
    """Return whether `value` is in a 1-D array. From a GPU, only the answer is copied."""
    if isinstance(array, np.ndarray) and len(array) < 64:  # A short list is quicker.
        return value in array.tolist()
    return bool((array == value).any())


def to_host(array: Any) -> np.ndarray:
    """Return a NumPy or CuPy array as a NumPy array."""
    return array if isinstance(array, np.ndarray) else array.get()


def on_device_of(other: np.ndarray, array: np.ndarray) -> np.ndarray:
    """Return `array` in the memory that `other` is in, which is the host's or a GPU's."""
    return to_host(array) if isinstance(other, np.ndarray) else library(other).asarray(array, blocking=True)


def finish(array: np.ndarray) -> None:
    """If `array` is on the GPU, wait for the work that is queued there."""
    if not isinstance(array, np.ndarray):
        library(array).cuda.get_current_stream().synchronize()
