"""Working memory that each thread keeps between calls, so that a frame costs no allocation or page fault."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from senseline.simd.bundles import addresses, element_types

Schema = TypeVar("Schema", bound=tuple[Any, ...])

ALIGNMENT = 64
# A buffer of more bytes than this is given back once the work needs under a quarter of it.
_ALWAYS_KEPT = 32 << 20
_REMEMBERED = 64  # This many requests are remembered.


def aligned(size: int, dtype: DTypeLike) -> np.ndarray:
    """Return a new, uninitialised array of `size` elements that starts on a cache line."""
    length = size * np.dtype(dtype).itemsize
    raw = np.empty(length + ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + length].view(dtype)


def aligned_copy(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Return `values`, flattened and converted, in an array that starts on a cache line."""
    copy = aligned(values.size, dtype)
    copy[:] = values.ravel()
    return copy


class _Store(threading.local):
    """One buffer for each field of each schema, and the bundles already made of them."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.buffers: dict[tuple[type, int], np.ndarray] = {}
        self.bundles: dict[tuple[type, Any], tuple[Any, np.ndarray]] = {}
        self.latest: tuple[Any, Any] = None, None  # The latest request and its answer.

    def fill(self, sizes: Any) -> Any:
        schema: Any = type(sizes)
        return schema._make(
            self._buffer((schema, index), size, element) if isinstance(element, np.dtype) else self.fill(size)
            for index, (size, element) in enumerate(zip(sizes, element_types(schema), strict=True))
        )

    def _buffer(self, key: tuple[type, int], size: int, dtype: np.dtype) -> np.ndarray:
        buffer = self.buffers.get(key)
        if buffer is None or buffer.size < size or (buffer.nbytes > _ALWAYS_KEPT and buffer.size > 4 * size):
            self.bundles.clear()  # The bundles would keep the old buffer alive.
            buffer = self.buffers[key] = aligned(size, dtype)
        return buffer


_store = _Store()


def take(sizes: Schema) -> tuple[Schema, np.ndarray]:
    """Return this thread's arrays for a schema, and their addresses.

    They have at least `sizes`, and may hold anything.
    """
    asked, found = _store.latest
    if asked is sizes:  # Hashing a large schema takes as long as a small kernel.
        return found
    key = type(sizes), sizes
    found = _store.bundles.get(key)
    if found is None:
        arrays = _store.fill(sizes)
        if len(_store.bundles) >= _REMEMBERED:
            _store.bundles.clear()
        found = _store.bundles[key] = arrays, addresses(arrays)
    _store.latest = sizes, found
    return found


@contextmanager
def lent() -> Iterator[None]:
    """Let helpers write into this thread's arrays. If the work is abandoned they may go on, and keep them."""
    try:
        yield
    except BaseException:
        _store.forget()
        raise


@contextmanager
def reserved() -> Iterator[None]:
    """Keep the arrays that this thread has taken from whatever it calls meanwhile, such as a user's code."""
    kept = _store.buffers, _store.bundles, _store.latest
    _store.forget()
    try:
        yield
    finally:
        _store.buffers, _store.bundles, _store.latest = kept
