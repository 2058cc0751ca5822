"""Device memory: getting arrays in and out, and splitting a batch to fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from senseline._base import devices
from senseline.gpu.runtime import SIMULATED, require

_SMALL = 2**25  # This many bytes are assumed to fit, since asking what is free costs more than a small call.
TALLEST_GRID = 65_535  # Most kernels take one item of a batch in each row of blocks.
_LARGE = 2**32  # More bytes at once than this gain no speed.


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
    copy: Any = empty(array.shape, array.dtype)
    if array.size:
        copy.set(array)
    return copy


def upload_into(target: Any, array: np.ndarray) -> None:
    """Fill a contiguous array on the GPU from `array`, which may be on the host or the GPU."""
    if isinstance(array, np.ndarray) and not SIMULATED:
        target.set(array)
    else:
        target[...] = array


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


def _room(wanted: int) -> int:
    """Return the bytes that one portion may take: half of what is free, leaving some for other threads."""
    if SIMULATED or wanted <= _SMALL:
        return _SMALL
    cupy = require()
    return min((cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()) // 2, _LARGE)


def portions(count: int, bytes_each: int, most: int = TALLEST_GRID) -> Iterator[slice]:
    """Cut a batch of `count` items into slices that each fit in memory and have at most `most` items."""
    size = max(1, min(_room(count * bytes_each) // max(bytes_each, 1), most))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def apply(
    launch: Callable[..., None],
    inputs: Sequence[np.ndarray],
    results: Sequence[tuple[tuple[int, ...], Any]],
    scratch: int = 0,
    most: int = TALLEST_GRID,
    start: Callable[..., Sequence[Any]] = lambda *inputs: inputs,
) -> tuple[np.ndarray, ...]:
    """Call ``launch(*start(*inputs), *outputs)`` on portions of a batch, and return the outputs.

    They are in the same memory as the first input. `results` gives the shape and type of each output for one
    item, which also needs `scratch` bytes. What `start` launches runs while the outputs are being allocated.
    """
    count, library = len(inputs[0]), devices.library(inputs[0])
    moves, each = library is np and not SIMULATED, scratch
    if moves:
        each += sum(math.prod(array.shape[1:]) * array.itemsize for array in inputs)
        each += sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in results)
    parts = list(portions(count, each, most))
    # The usual call is one portion, already on the GPU. Slicing would take a share of its time.
    at_once = len(parts) == 1 and not moves
    started = start(*map(upload, inputs)) if at_once else ()
    whole = tuple(library.empty((count, *shape), dtype) for shape, dtype in results)
    if at_once:
        launch(*started, *whole)
    else:
        for part in parts:
            outputs: list[Any] = [empty(a[part].shape, a.dtype) if moves else a[part] for a in whole]
            launch(*start(*(upload(array[part]) for array in inputs)), *outputs)
            if moves:
                for output, array in zip(outputs, whole, strict=True):
                    output.get(out=array[part])
    finish()
    return whole
