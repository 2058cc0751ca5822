"""Pixels of 16 or 32 bits on the 8-bit kernels, a *plane* of bytes at a time.

Each chunk of a batch takes only as many planes as its values and the zero point need, which is often one.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from senseline._base import parallel
from senseline.conv.conv2d import Conv2d
from senseline.conv.cpu import packing
from senseline.conv.interface import Runner

_CHUNK_VALUES = 1 << 16  # A chunk has about this many results, so that its sums stay in the cache.
_UNSIGNED, _SIGNED = np.dtype(np.uint8), np.dtype(np.int8)


def _plane_types(low: int, high: int) -> tuple[np.dtype, ...]:
    """Return the types of the fewest bytes that hold these values, from the lowest byte up."""
    bits = high.bit_length() if low >= 0 else max(high, ~low).bit_length() + 1
    return (_UNSIGNED,) * ((bits - 1) // 8) + (_UNSIGNED if low >= 0 else _SIGNED,)


def suits(layer: Conv2d, dtype: np.dtype) -> bool:
    """Return whether input of `dtype` is wide, and the sums of any plane of it suit the 8-bit kernels."""
    narrow = layer.largest_weight <= packing.WIDEST_WEIGHT and 255 * int(layer.magnitudes.max()) < 2**31
    return narrow and dtype.itemsize > 1


def prepare(layer: Conv2d, like: np.ndarray) -> Runner:
    """Return a function that runs a layer that `suits`, on inputs of the same kind as `like`."""
    zero_point, dtype, finish = layer.input_zero_point, layer.output_type(like.dtype), layer.requantize
    shape, bias = (*layer.sliding.output(like.shape[2:]), layer.outputs), layer.bias[:, None, None]
    images = max(_CHUNK_VALUES // np.prod(shape).item(), 1)

    @cache
    def by_planes(types: tuple[np.dtype, ...]) -> Callable[[np.ndarray, int | None], np.ndarray]:
        # The zero point is cut into bytes as the pixels are, so each plane has its own.
        zeros = [np.int64(zero_point >> 8 * index).astype(kind) for index, kind in enumerate(types)]
        if len(types) == 1:
            same = layer.changed(backend="cpu")
            return lambda x, threads: same(x.astype(types[0]), threads=threads)
        planes = [layer.changed(bias=None, requantize=None, input_zero_point=z, backend="cpu") for z in zeros]

        def convolve(x: np.ndarray, threads: int | None) -> np.ndarray:
            total = planes[-1]((x >> 8 * len(types) - 8).astype(types[-1]), threads=threads).astype(np.int64)
            for index in reversed(range(len(types) - 1)):
                total <<= 8
                total += planes[index]((x >> 8 * index).astype(np.uint8), threads=threads)
            total += bias
            return finish(total) if finish else total

        return convolve

    def convolve(x: np.ndarray, threads: int | None) -> np.ndarray:
        low, high = min(int(x.min()), zero_point), max(int(x.max()), zero_point, 1)
        return by_planes(_plane_types(low, high))(x, threads)

    def run(batch: np.ndarray, threads: int | None) -> np.ndarray:
        if 0 < len(batch) <= images:
            return convolve(batch, threads).astype(dtype, copy=False)
        out = np.empty((len(batch), *shape), dtype).transpose(0, 3, 1, 2)

        def fill(first: int) -> None:
            out[first : first + images] = convolve(batch[first : first + images], 1)

        parallel.apply(fill, range(0, len(batch), images), parallel.thread_count(threads))
        return out

    return run
