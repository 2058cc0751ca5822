"""The steps that work value by value."""

import numpy as np

from senseline.conv.cpu.copies import copy_run
from senseline.conv.cpu.rounding import narrowed, narrowing, rounded, rounding
from senseline.conv.cpu.setup import LANES
from senseline.conv.cpu.steps import ADD, Step
from senseline.simd import (
    F32,
    I32,
    WIDTH,
    WINDOW,
    Pointer,
    bits,
    equal,
    load,
    load_first,
    load_widened,
    lookup_across,
    maximum,
    minimum,
    recast,
    routine,
    select,
    stack,
    store,
    store_narrowed,
    to_float,
    untangle,
)


@routine
def copy(source: Pointer, step: Step, offsets: Pointer, target: Pointer) -> None:
    """Copy runs of `size` bytes, inverting the bits `flip`.

    `offsets` has pairs for the source and the target: for `height` rows, then for `width` runs of a row.
    """
    size, flip, width, within = step.size, step.flip, step.width, offsets + 2 * step.height
    for row in range(step.top, step.top + step.rows):
        start, end = source + offsets[2 * row], target + offsets[2 * row + 1]
        if size == 1:
            for run in range(width):
                end[within[2 * run + 1]] = start[within[2 * run]] ^ flip
        else:
            for run in range(width):
                copy_run(start + within[2 * run], end + within[2 * run + 1], size, flip)


@routine
def combine(a: Pointer, b: Pointer, step: Step, target: Pointer) -> None:
    """Dequantise two tensors, add or multiply them, and quantise the result."""
    by, adds = rounding(step.low, step.high, step.zero_point), step.kind == ADD
    a_zero, a_scale, b_zero, b_scale = step.source_zero, step.source_scale, step.other_zero, step.other_scale
    gain, scale = step.gain, step.scale
    for offset in range(0, step.size, LANES):
        first = to_float(load_widened(a + offset) - a_zero, F32) * a_scale
        second = to_float(load_widened(b + offset) - b_zero, F32) * b_scale
        store_narrowed(
            target + offset, rounded((first + second if adds else first * second * gain) / scale, by)
        )


@routine
def fixed_add(a: Pointer, b: Pointer, step: Step, target: Pointer) -> None:
    """Add two tensors in fixed point."""
    first, second, shift = step.source_multiplier, step.other_multiplier, step.shift
    bias = (1 << shift - 1) - first * step.source_zero - second * step.other_zero
    by, sums = narrowing(step.low, step.high, step.zero_point, 0), stack(I32, 4)
    for offset in range(0, step.size, WIDTH):
        for part in range(4):
            a_part, b_part = load_widened(a + offset + part * LANES), load_widened(b + offset + part * LANES)
            sums[part] = a_part * first + b_part * second + bias >> shift
        store(target + offset, untangle(narrowed(sums[0], sums[1], sums[2], sums[3], by)))


@routine
def look_up(source: Pointer, step: Step, table: Pointer, target: Pointer) -> None:
    """Replace each byte by its entry in a table of bytes or of floats."""
    size = step.size
    if step.entry_bytes == 4:
        for offset in range(size):
            recast(target, np.int32)[offset] = recast(table, np.int32)[source[offset]]
    elif WINDOW == 64:
        a, b, c, d = load(table), load(table + WIDTH), load(table + 2 * WIDTH), load(table + 3 * WIDTH)
        for offset in range(0, size, WIDTH):
            values = load(source + offset)
            store(
                target + offset,
                select(values < 128, lookup_across(a, b, values), lookup_across(c, d, values)),
            )
    else:
        for offset in range(size):
            target[offset] = table[source[offset]]


@routine
def look_up_pairs(a: Pointer, b: Pointer, step: Step, table: Pointer, target: Pointer) -> None:
    """Replace each pair of bytes by its entry in a table that has a row for each value of `b`."""
    for offset in range(step.size):
        target[offset] = table[256 * np.int64(b[offset]) + a[offset]]


@routine
def quantize(source: Pointer, step: Step, target: Pointer) -> int:
    """Quantise floats, and return whether there was a NaN among them. None beyond them is read."""
    by, gain, scale = rounding(step.low, step.high, step.zero_point), step.gain, step.scale
    size, numbers = step.size, (1 << LANES) - 1
    for offset in range(0, size, LANES):
        values = (
            load(source + offset) if offset + LANES <= size else load_first(source + offset, size - offset)
        )
        numbers &= bits(equal(values, values))
        store_narrowed(target + offset, rounded(values * gain / scale, by))
    return numbers != (1 << LANES) - 1


@routine
def dequantize(source: Pointer, step: Step, target: Pointer) -> None:
    zero_point, scale = step.source_zero, step.source_scale
    for offset in range(0, step.size, LANES):
        store(target + offset, to_float(load_widened(source + offset) - zero_point, F32) * scale)


@routine
def dequantize_sums(
    source: Pointer, zero_points: Pointer, step: Step, scales: Pointer, target: Pointer
) -> None:
    """Dequantise int32, with a scale and a zero point in float64 for each value."""
    for offset in range(step.size):
        target[offset] = np.float32(source[offset] - zero_points[offset]) * scales[offset]


@routine
def patch(products: Pointer, outliers: Pointer, step: Step, scales: Pointer, target: Pointer) -> None:
    """Write `width` of a convolution's `depth` channels, whose numbers and biases are `outliers`."""
    for pixel in range(step.height):
        for index in range(step.width):
            total = products[pixel * step.width + index] + outliers[2 * index + 1]
            value = np.rint(np.float32(total) * scales[index]) + step.zero_point
            target[pixel * step.depth + outliers[2 * index]] = int(min(max(value, step.low), step.high))


@routine
def arithmetic(first: Pointer, second: Pointer, step: Step, target: Pointer) -> None:
    """Combine floats by one of `OPERATIONS`. A NaN in either passes."""
    index = step.operation
    for offset in range(0, step.size, LANES):
        a, b = load(first + offset), load(second + offset)
        if index < 4:
            result = a + b if index == 0 else a - b if index == 1 else a * b if index == 2 else a / b
        else:
            result = select(equal(a, a), maximum(a, b) if index == 4 else minimum(a, b), a)
        store(target + offset, result)
