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
    Record,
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


class Numbers(Record):
    """The settings of one step. Each kind reads only those that it needs, and the rest are zero."""

    kind: int
    variant: int  # This is the operation, the convolution's index, or the bits to invert.
    target: int  # This is where the result goes in the arena.
    size: int
    item: int  # These are the bytes in one value of the first source.
    # These give the shape and the strides of the first source, and the shape of the result.
    depth: int
    height: int
    width: int
    depth_stride: int
    row_stride: int
    column_stride: int
    out_height: int
    out_width: int
    # These give a pooling window's size, stride, dilation and padding.
    rows: int
    columns: int
    down: int
    across: int
    row_gap: int
    column_gap: int
    top: int
    left: int
    # These say how the result is quantised.
    low: int
    high: int
    zero_point: int
    scale: np.float32


class Source(Record):
    """One of a step's inputs: where it lies in the arena, and what its integers stand for."""

    offset: int
    zero_point: int
    scale: np.float32


class Step(NamedTuple):
    """One layer's settings, its inputs, and its constants if it has any."""

    numbers: Annotated[Any, Numbers.dtype]
    sources: Annotated[Any, Source.dtype]
    floats: Floats
    table: Bytes


@routine
def copy(source: Pointer, step: Numbers, target: Pointer) -> None:
    """Copy a strided tensor to a contiguous one. Bytes are XORed with the step's `variant` on the way."""
    if step.item == 1 and step.depth == step.height == 1 and step.column_stride == 1:
        return copy_bytes(source, target, step.width, step.variant)
    index = 0
    for plane in range(step.depth):
        for row in range(step.height):
            start = plane * step.depth_stride + row * step.row_stride
            for column in range(step.width):
                offset = start + column * step.column_stride
                if step.item == 1:
                    target[index] = source[offset] ^ step.variant
                else:
                    recast(target, np.int32)[index] = recast(source, np.int32)[offset]
                index += 1


@routine
def add(a: Pointer, b: Pointer, sources: Pointer, step: Numbers, target: Pointer) -> None:
    """Dequantise two tensors, add them, and quantise the sum."""
    by, a_zero, b_zero = (
        rounding(step.low, step.high, step.zero_point),
        sources[0].zero_point,
        sources[1].zero_point,
    )
    a_scale, b_scale, scale = sources[0].scale, sources[1].scale, step.scale
    for offset in range(0, step.size, LANES):
        first, second = (
            to_float(load_widened(a + offset) - a_zero, F32),
            to_float(load_widened(b + offset) - b_zero, F32),
        )
        store_narrowed(target + offset, rounded((first * a_scale + second * b_scale) / scale, by))


@inline
def _reach(start: int, gap: int, taps: int, size: int) -> tuple[int, int]:
    """Return the first position of a window that lies inside `size`, and the end of those that do."""
    stop = min(start + (taps - 1) * gap + 1, size)
    while start < 0:
        start += gap
    return start, stop


@routine
def pool(source: Pointer, scaling: Source, step: Numbers, counts: Pointer, target: Pointer) -> None:
    """Take the maximum or the average of each window, of a tensor that has its channels last."""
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
                        address = source + (row * width + column) * channels + channel
                        if step.kind == MAX_POOL:
                            most = maximum(most, load(address))
                        else:
                            total += load_widened(address) - scaling.zero_point
                        column += step.column_gap
                    row += step.row_gap
                if step.kind == MAX_POOL:
                    store(target + channel, most)
                else:
                    mean = to_float(total, F32) * scaling.scale / counts[y * step.out_width + x]
                    store_narrowed(target + channel, rounded(mean / step.scale, by))
            target += channels


@inline
def _exp(x: float) -> float:
    """Return the exponential of a number that is not positive, by the steps of the reference."""
    small, power = (LEAST_EXPONENT if x < LEAST_EXPONENT else x) / 2**SQUARINGS, 0.0
    for term in range(len(EXP_SERIES)):
        power = power * small + EXP_SERIES[term]
    for _ in range(SQUARINGS):
        power *= power
    return power


@routine
def softmax(source: Pointer, step: Numbers, target: Pointer) -> None:
    """Take the softmax along the middle one of three axes."""
    for lane in range(step.depth * step.width):
        first = lane // step.width * step.height * step.width + lane % step.width
        last, most, total = first + step.height * step.width, -math.inf, 0.0
        for offset in range(first, last, step.width):
            most = max(most, source[offset])
        for offset in range(first, last, step.width):
            total += _exp(source[offset] - most)
        for offset in range(first, last, step.width):
            target[offset] = _exp(source[offset] - most) / total


@routine
def quantize(source: Pointer, step: Numbers, target: Pointer) -> int:
    """Quantise floats, and return whether there was a NaN among them."""
    by, scale, size, found = rounding(step.low, step.high, step.zero_point), step.scale, step.size, 0
    for offset in range(0, size, LANES):
        values = load(source + offset)
        found |= ~bits(equal(values, values)) & ((1 << min(LANES, size - offset)) - 1)
        store_narrowed(target + offset, rounded(values / scale, by))
    return found != 0


@routine
def dequantize(source: Pointer, scaling: Source, step: Numbers, scales: Pointer, target: Pointer) -> None:
    for offset in range(0, step.size, LANES):
        values = load_widened(source + offset) if step.item == 1 else load(recast(source, np.int32) + offset)
        store(target + offset, to_float(values - scaling.zero_point, F32) * load(scales + offset))


@routine
def adjust(source: Pointer, step: Numbers, constants: Pointer, target: Pointer) -> None:
    """Combine floats with `constants`, by the operation at the index `variant` of `ADJUSTMENTS`."""
    variant = step.variant
    for offset in range(0, step.size, LANES):
        a, b = load(source + offset), load(constants + offset)
        if variant < 3:
            store(target + offset, a + b if variant == 0 else a * b if variant == 1 else a / b)
        else:
            store(target + offset, maximum(b, a) if variant == 3 else -maximum(-b, -a))
