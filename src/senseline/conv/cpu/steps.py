"""A network's layers other than convolution, on one image's tensors.

Bytes are held unsigned: a signed tensor is 128 higher, and so is its zero point. Every tensor has
a spare vector after it, and is written in order, so a vector may run on past its end.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from senseline.conv.cpu.tiles import LANES, rounded, rounding
from senseline.conv.layers import EXP_SERIES, LEAST_EXPONENT, SQUARINGS
from senseline.simd import (
    F32,
    I32,
    U8,
    WIDTH,
    Bytes,
    Floats,
    Pointer,
    bits,
    equal,
    inline,
    load,
    load_widened,
    maximum,
    recast,
    routine,
    splat,
    store,
    store_narrowed,
    to_float,
)
from senseline.simd.rows import copy_bytes

CONVOLVE, COPY, ADD, LOOKUP, MAX_POOL, AVERAGE_POOL, SOFTMAX, QUANTIZE, DEQUANTIZE, ADJUST = range(10)
ADJUSTMENTS = ("add", "multiply", "divide", "maximum", "minimum")

_INTEGERS = (
    *("kind", "source", "other", "target", "size", "item", "variant"),
    *("depth", "height", "width", "depth_stride", "row_stride", "column_stride", "out_height", "out_width"),
    *("rows", "columns", "down", "across", "row_gap", "column_gap", "top", "left"),
    *("source_zero", "other_zero", "low", "high", "zero_point"),
)
STEP = np.dtype(
    [
        *((name, np.int64) for name in _INTEGERS),
        *((name, np.float32) for name in ("source_scale", "other_scale", "scale", "spare")),
    ]
)


class Step(NamedTuple):
    """One layer's numbers, and its constants if it has any."""

    numbers: Annotated[Any, STEP]
    floats: Floats
    table: Bytes


@routine
def copy(source: Pointer, step: Any, target: Pointer) -> None:
    """From any strides to none, inverting the bits `variant` of bytes."""
    if step.item == 1 and step.depth == step.height == 1 and step.column_stride == 1:
        return copy_bytes(source, target, step.width, step.variant)
    index = 0
    for plane in range(step.depth):
        for row in range(step.height):
            start = plane * step.depth_stride + row * step.row_stride
            for column in range(step.width):
                at = start + column * step.column_stride
                if step.item == 1:
                    target[index] = source[at] ^ step.variant
                else:
                    recast(target, np.int32)[index] = recast(source, np.int32)[at]
                index += 1


@routine
def add(a: Pointer, b: Pointer, step: Any, target: Pointer) -> None:
    by, a_zero, b_zero = rounding(step.low, step.high, step.zero_point), step.source_zero, step.other_zero
    a_scale, b_scale, scale = step.source_scale, step.other_scale, step.scale
    for at in range(0, step.size, LANES):
        first, second = (
            to_float(load_widened(a + at) - a_zero, F32),
            to_float(load_widened(b + at) - b_zero, F32),
        )
        store_narrowed(target + at, rounded((first * a_scale + second * b_scale) / scale, by))


@inline
def _reach(start: int, gap: int, taps: int, size: int) -> tuple[int, int]:
    """The first position of a window that lies inside `size`, and the end of those that do."""
    stop = min(start + (taps - 1) * gap + 1, size)
    while start < 0:
        start += gap
    return start, stop


@routine
def pool(source: Pointer, step: Any, counts: Pointer, target: Pointer) -> None:
    """Either kind, with channels last."""
    by, channels, width = rounding(step.low, step.high, step.zero_point), step.depth, step.width
    for y in range(step.out_height):
        top, bottom = _reach(y * step.down - step.top, step.row_gap, step.rows, step.height)
        for x in range(step.out_width):
            left, right = _reach(x * step.across - step.left, step.column_gap, step.columns, width)
            for channel in range(0, channels, WIDTH if step.kind == MAX_POOL else LANES):
                most, total, row = splat(U8, 0), splat(I32, 0), top
                while row < bottom:
                    column = left
                    while column < right:
                        at = source + (row * width + column) * channels + channel
                        if step.kind == MAX_POOL:
                            most = maximum(most, load(at))
                        else:
                            total += load_widened(at) - step.source_zero
                        column += step.column_gap
                    row += step.row_gap
                if step.kind == MAX_POOL:
                    store(target + channel, most)
                else:
                    mean = to_float(total, F32) * step.source_scale / counts[y * step.out_width + x]
                    store_narrowed(target + channel, rounded(mean / step.scale, by))
            target += channels


@inline
def _exp(x: float) -> float:
    """The exponential of a number that is not positive, by the steps of the reference."""
    small, power = (LEAST_EXPONENT if x < LEAST_EXPONENT else x) / 2**SQUARINGS, 0.0
    for term in range(len(EXP_SERIES)):
        power = power * small + EXP_SERIES[term]
    for _ in range(SQUARINGS):
        power *= power
    return power


@routine
def softmax(source: Pointer, step: Any, target: Pointer) -> None:
    """Along the middle of three axes."""
    for lane in range(step.depth * step.width):
        first = lane // step.width * step.height * step.width + lane % step.width
        last, most, total = first + step.height * step.width, -math.inf, 0.0
        for at in range(first, last, step.width):
            most = max(most, source[at])
        for at in range(first, last, step.width):
            total += _exp(source[at] - most)
        for at in range(first, last, step.width):
            target[at] = _exp(source[at] - most) / total


@routine
def quantize(source: Pointer, step: Any, target: Pointer) -> int:
    """Returns whether there was a NaN."""
    by, scale, size, found = rounding(step.low, step.high, step.zero_point), step.scale, step.size, 0
    for at in range(0, size, LANES):
        values = load(source + at)
        found |= ~bits(equal(values, values)) & ((1 << min(LANES, size - at)) - 1)
        store_narrowed(target + at, rounded(values / scale, by))
    return found != 0


@routine
def dequantize(source: Pointer, step: Any, scales: Pointer, target: Pointer) -> None:
    for at in range(0, step.size, LANES):
        values = load_widened(source + at) if step.item == 1 else load(recast(source, np.int32) + at)
        store(target + at, to_float(values - step.source_zero, F32) * load(scales + at))


@routine
def adjust(source: Pointer, step: Any, constants: Pointer, target: Pointer) -> None:
    """`variant` is the operation's place in `ADJUSTMENTS`."""
    variant = step.variant
    for at in range(0, step.size, LANES):
        a, b = load(source + at), load(constants + at)
        if variant < 3:
            store(target + at, a + b if variant == 0 else a * b if variant == 1 else a / b)
        else:
            store(target + at, maximum(b, a) if variant == 3 else -maximum(-b, -a))
