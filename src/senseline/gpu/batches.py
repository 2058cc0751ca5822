"""Splitting a batch to fit the GPU, and overlapping one portion's copies with another's kernels."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from senseline._base import devices, parallel
from senseline.gpu.memory import current_gpu, download_into, empty, finish, upload
from senseline.gpu.runtime import SIMULATED, require, using
from senseline.gpu.spares import Spares

Result = TypeVar("Result")

_SMALL = 2**25  # This many bytes are assumed to fit, since asking what is free costs more than a small call.
TALLEST_GRID = 65_535  # Most kernels take one item of a batch in each row of blocks.
_LARGE = 2**32  # More bytes at once than this gain no speed.
# Fewer bytes than this are copied sooner than a second round of launches is issued.
_LEAST_OVERLAPPED = 2**25
_AT_ONCE, _LEAST_PORTIONS = 2, 4

# CuPy keeps freed memory for the stream that it was allocated on, so the streams must last.
_streams = Spares(lambda: require().cuda.Stream(non_blocking=True))


def _room(wanted: int) -> int:
    """Return the bytes that one portion may take: half of what is free, leaving some for other threads."""
    if SIMULATED or wanted <= _SMALL:
        return _SMALL
    cupy = require()
    return min((cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()) // 2, _LARGE)


def _portions(count: int, bytes_each: int, most: int) -> list[slice]:
    size = max(1, min(_room(count * bytes_each) // max(bytes_each, 1), most))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def each_portion(
    work: Callable[[slice], Result], count: int, scratch: int, moved: int, most: int = TALLEST_GRID
) -> list[Result]:
    """Return what `work` gives for each of the slices into which a batch of `count` items is cut.

    Each has at most `most` items. An item needs `scratch` bytes, and `moved` more that travel to or from the
    host. If much travels, two portions are at work at once, each on a thread and a stream of its own.
    """
    if SIMULATED or count * moved < _LEAST_OVERLAPPED:
        return list(map(work, _portions(count, scratch + moved, most)))
    number = current_gpu()

    def on_own_stream(part: slice) -> Result:
        with _streams.borrowed(number) as stream, using(stream):
            try:
                return work(part)
            finally:
                finish()

    finish()  # The other streams may read what this one has yet to write.
    parts = _portions(count, _AT_ONCE * (scratch + moved), min(most, -(-count // _LEAST_PORTIONS)))
    return parallel.apply(on_own_stream, parts, _AT_ONCE)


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
    moves, moved = library is np and not SIMULATED, 0
    if moves:
        moved += sum(math.prod(array.shape[1:]) * array.itemsize for array in inputs)
        moved += sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in results)
    # The usual call is one portion, already on the GPU. Slicing would take a share of its time.
    at_once = not moves and len(_portions(count, scratch, most)) == 1
    started = start(*map(upload, inputs)) if at_once else ()
    whole = tuple(library.empty((count, *shape), dtype) for shape, dtype in results)

    def work(part: slice) -> None:
        outputs = [empty(array[part].shape, array.dtype) if moves else array[part] for array in whole]
        launch(*start(*(upload(array[part]) for array in inputs)), *outputs)
        if moves:
            for array, output in zip(whole, outputs, strict=True):
                download_into(array[part], output)

    if at_once:
        launch(*started, *whole)
    else:
        each_portion(work, count, scratch, moved, most)
    finish()
    return whole
