"""Working memory that each thread keeps between calls, so that a frame costs no allocation or page fault."""

import threading

import numpy as np
from numpy.typing import DTypeLike

ALIGNMENT = 64
_ALWAYS_KEPT = 32 << 20  # bytes; a larger buffer is given back once the work needs under a quarter of it


class _Buffers(threading.local):
    def __init__(self) -> None:
        self.by_name: dict[str, np.ndarray] = {}


_buffers = _Buffers()


def aligned(size: int, dtype: DTypeLike) -> np.ndarray:
    """A new, uninitialised array of `size` elements that starts on a cache line."""
    length = size * np.dtype(dtype).itemsize
    raw = np.empty(length + ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + length].view(dtype)


def aligned_copy(values: np.ndarray) -> np.ndarray:
    """`values`, flattened, in an array that starts on a cache line."""
    copy = aligned(values.size, values.dtype)
    copy[:] = values.ravel()
    return copy


def take(name: str, size: int, dtype: DTypeLike) -> np.ndarray:
    """This thread's buffer called `name`: at least `size` elements, holding anything. A name has one dtype."""
    buffer = _buffers.by_name.get(name)
    if buffer is None or buffer.size < size or (buffer.nbytes > _ALWAYS_KEPT and buffer.size > 4 * size):
        buffer = _buffers.by_name[name] = aligned(size, dtype)
    return buffer
