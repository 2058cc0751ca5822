"""The steps that pool, or that find where a maximum is."""

import numpy as np

from senseline.conv.cpu.rounding import rounded, rounding
from senseline.conv.cpu.setup import LANES
from senseline.conv.cpu.steps import MAX_POOL, Step
from senseline.conv.network.ops import INDEX_BITS
from senseline.simd import (
    F32,
    I32,
    U8,
    WIDTH,
    Pointer,
    Table,
    inline,
    load,
    load_widened,
    maximum,
    minimum,
    recast,
    routine,
    select,
    smallest,
    splat,
    store,
    store_narrowed,
    to_float,
)

_LANE_NUMBERS = Table(np.arange(LANES, dtype=np.int32))


@inline
def _reach(start: int, gap: int, taps: int, size: int) -> tuple[int, int]:
    """Return the first position of a window that lies inside `size`, and the end of those that do."""
    stop = min(start + (taps - 1) * gap + 1, size)
    while start < 0:
        start += gap
    return start, stop


@routine
def pool(source: Pointer, step: Step, counts: Pointer, target: Pointer) -> None:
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
                            total += load_widened(address) - step.source_zero
                        column += step.column_gap
                    row += step.row_gap
                if step.kind == MAX_POOL:
                    store(target + channel, most)
                else:
                    mean = to_float(total, F32) * step.source_scale / counts[y * step.out_width + x]
                    store_narrowed(target + channel, rounded(mean / step.scale + step.offset, by))
            target += channels


@routine
def average_floats(source: Pointer, step: Step, counts: Pointer, totals: Pointer, target: Pointer) -> None:
    """Take the average of each window of floats. `totals` is room for a float64 of each channel."""
    channels = step.depth
    for place in range(step.out_height * step.out_width):
        y, x = place // step.out_width, place % step.out_width
        top, bottom = _reach(y * step.down - step.top, step.row_gap, step.rows, step.height)
        left, right = _reach(x * step.across - step.left, step.column_gap, step.columns, step.width)
        for channel in range(channels):
            totals[channel] = 0
        for row in range(top, bottom, step.row_gap):
            for column in range(left, right, step.column_gap):
                for channel in range(channels):
                    totals[channel] += source[(row * step.width + column) * channels + channel]
        for channel in range(channels):
            target[place * channels + channel] = totals[channel] / counts[place]


@inline
def _first_greatest_byte(values: Pointer, count: int) -> int:
    """Each byte makes a key with its index, and the least key wins."""
    best = splat(I32, 2**31 - 1)
    for first in range(0, count, LANES):
        index = load(_LANE_NUMBERS) + first
        best = minimum(
            best, select(index < count, (load_widened(values + first) ^ 255) << INDEX_BITS | index, best)
        )
    return smallest(best) & (1 << INDEX_BITS) - 1


@inline
def _first_greatest_float(values: Pointer, count: int) -> int:
    """A NaN is never greater, and nothing is greater than one."""
    best = 0
    for index in range(count):
        best = index if values[index] > values[best] else best
    return best


@routine
def arg_max(source: Pointer, step: Step, target: Pointer) -> None:
    """Write where the greatest value first comes, in rows that are `width` long and `depth` bytes a value."""
    for row in range(step.top, step.top + step.rows):
        if step.depth == 1:
            index = _first_greatest_byte(source + row * step.width, step.width)
        else:
            index = _first_greatest_float(recast(source, np.float32) + row * step.width, step.width)
        if step.entry_bytes == 4:
            recast(target, np.int32)[row] = index
        else:
            recast(target, np.int64)[row] = index
