"""Building each level, inside a mirrored border."""

from typing import NamedTuple

import numpy as np

from senseline.orb.common.constants import BORDER
from senseline.orb.cpu.levels import MIRRORED, LevelRecord
from senseline.simd import (
    U8,
    U16,
    WIDTH,
    WINDOW,
    Bytes,
    Int32s,
    Pointer,
    Vector,
    blend_pairs,
    inline,
    load,
    load_pieces,
    lookup,
    multiply_high,
    narrow_rounded,
    pair_lane,
    prefetch,
    prefetch_near,
    routine,
    splat,
    stack,
    store,
    view,
)
from senseline.simd.rows import copy_bytes
from senseline.simd.scratch import ALIGNMENT

_PIECES, _STARTS = WIDTH // WINDOW, 2 * WIDTH // WINDOW
_AHEAD = 44  # A large level has left the cache, so the source of the next call is asked for too.


class Canvas(NamedTuple):
    """An image in scratch memory. Its rows are padded by a vector beyond `width`."""

    pixels: Pointer
    stride: int
    width: int
    height: int


@inline
def canvas_at(memory: Pointer, level: LevelRecord) -> Canvas:
    """Return a level's canvas in `memory`, placed so that the first scored column starts a cache line."""
    first = memory + MIRRORED * level.stride + ALIGNMENT - BORDER
    return Canvas(first, level.stride, level.width, level.height)


@inline
def kept_canvas(pyramid: Pointer, level: LevelRecord) -> Canvas:
    """Return a level's canvas in a pyramid that is kept whole."""
    return canvas_at(pyramid + level.kept_at, level)


class Taps(NamedTuple):
    """The tables for resampling one level into the next."""

    rows: Int32s  # Each output has two source indices, and then their weights.
    columns: Int32s
    # The next two hold the columns again, arranged for each half vector of outputs.
    starts: Int32s  # Where its windows of source pixels start.
    lanes: Bytes  # The bytes to pick, then their weights as 16 * coarse + fine, which both fit int8.
    way: Int32s  # How the source is read: one of the three below.


#: A half vector's windows follow each other, so that one load fetches them; or each has a load of its own; or
#: the taps lie too far apart for `lookup`. The first suits ratios up to 1.25, and the second those up to 2.
_ADJOINING, _APART, _STEEP = range(3)


@inline
def table_sizes(level: LevelRecord) -> Taps:
    """Return the sizes of the tables that resample the level above into `level`."""
    padded = level.width + -level.width % WIDTH
    return Taps(4 * level.height, 4 * level.width, 2 * padded // WINDOW, 6 * padded, 1)


@routine
def _fill_axis(source: int, target: int, taps: Pointer) -> None:
    """Write each output's two source indices and their weights, as `plan.resize_taps` has them."""
    for index in range(target):
        position = np.float32((index + 0.5) * (1 / (target / source)) - 0.5)
        first, tap = int(position), taps + 4 * index
        fraction = position - np.float32(first)
        tap[0], tap[1] = min(first, source - 1), min(first + 1, source - 1)
        tap[2] = int(np.rint((np.float32(1) - fraction) * np.float32(2048)))
        tap[3] = int(np.rint(fraction * np.float32(2048)))


@inline
def _column_of(lane: int) -> int:
    """Return the output that a lane works for. Each has two lanes, in the order of `narrow_rounded`."""
    vector, half, block = lane // (2 * WIDTH), lane // WIDTH & 1, lane % WIDTH // WINDOW
    return vector * WIDTH + block * WINDOW + (half * WINDOW + lane % WINDOW >> 1)


@routine
def _fill_lanes(width: int, way: int, table: Taps) -> bool:
    """Arrange the columns for one `way` of reading, and return whether every tap lies in its window."""
    fits = True
    for lane in range(2 * (width + -width % WIDTH)):
        column, window = _column_of(lane), lane // WINDOW
        tap = table.columns + 4 * min(column, width - 1) + (lane & 1)
        if lane % WINDOW == 0:
            follows = way == _ADJOINING and lane % WIDTH > 0
            table.starts[window] = table.starts[window - 1] + WINDOW if follows else tap[0]
        pick, coarse = tap[0] - table.starts[window] if column < width else 0, min(tap[2] >> 4, 127)
        out = table.lanes + 3 * (lane - lane % WIDTH) + pair_lane(lane % WIDTH)
        out[0], out[WIDTH], out[2 * WIDTH] = pick, coarse, tap[2] - 16 * coarse
        fits &= 0 <= pick < WINDOW
    return fits


@routine
def fill_tables(above: LevelRecord, level: LevelRecord, table: Taps) -> None:
    """Write the tables that resample `above` into `level`."""
    _fill_axis(above.height, level.height, table.rows)
    _fill_axis(above.width, level.width, table.columns)
    table.way[0] = _ADJOINING
    while table.way[0] != _STEEP and not _fill_lanes(level.width, table.way[0], table):
        table.way[0] += 1


@inline
def _across(row: Pointer, starts: Pointer, lanes: Pointer, adjoining: bool) -> Vector:
    """Return the horizontal sums of one half vector of outputs, without their four low bits."""
    pairs = lookup(load(row + starts[0]) if adjoining else load_pieces(row, starts, WINDOW), lanes[0])
    return view(blend_pairs(pairs, lanes[1]) + (blend_pairs(pairs, lanes[2]) >> 4), U16)


@inline
def _down(above: Vector, up: Vector, below: Vector, down: Vector) -> Vector:
    return multiply_high(above, up) + multiply_high(below, down)


@inline
def _resize_strips(
    source: Canvas, target: Canvas, table: Taps, top: int, bottom: int, adjoining: bool
) -> None:
    """Walk down each strip of one vector, so that its tables and the row above stay in registers."""
    lanes, starts = stack(U8, 6), stack(np.int64, _STARTS)
    for strip in range((target.width + WIDTH - 1) // WIDTH):
        for index in range(6):
            lanes[index] = load(table.lanes + (6 * strip + index) * WIDTH)
        for index in range(_STARTS):
            starts[index] = table.starts[strip * _STARTS + index]
        left = right = splat(U16, 0)
        held, out = -1, target.pixels + top * target.stride + strip * WIDTH
        for y in range(top, bottom):
            tap = table.rows + 4 * y
            if tap[0] != held:  # Most rows begin at the source row that ended the one before.
                row = source.pixels + tap[0] * source.stride
                left = _across(row, starts, lanes, adjoining)
                right = _across(row, starts + _PIECES, lanes + 3, adjoining)
            held, up, down, above = tap[1], splat(U16, tap[2]), splat(U16, tap[3]), (left, right)
            row = source.pixels + held * source.stride
            # Walking down a column defeats the processor's prefetcher, so ask for the next strips' lines.
            prefetch_near(row + starts[0] + 2 * ALIGNMENT)
            prefetch_near(out + 2 * ALIGNMENT)
            prefetch(row + starts[0] + _AHEAD * source.stride)
            left = _across(row, starts, lanes, adjoining)
            right = _across(row, starts + _PIECES, lanes + 3, adjoining)
            store(out, narrow_rounded(_down(above[0], up, left, down), _down(above[1], up, right, down), 2))
            out += target.stride


@routine
def _resize_steeply(source: Canvas, target: Canvas, table: Taps, top: int, bottom: int) -> None:
    """Do what `resize` does a pixel at a time, for ratios above 2. Such levels are small."""
    for y in range(top, bottom):
        for x in range(target.width):
            tap, value = table.columns + 4 * x, 2
            for side in range(2):
                row = source.pixels + table.rows[4 * y + side] * source.stride
                across = (row[tap[0]] * tap[2] + row[tap[1]] * tap[3]) >> 4
                value += (across * table.rows[4 * y + 2 + side]) >> 16
            target.pixels[y * target.stride + x] = value >> 2


@routine
def resize(source: Canvas, target: Canvas, table: Taps, top: int, bottom: int) -> None:
    """Fill the rows of `target` from `top` to `bottom`, exclusive, with `source`, resampled."""
    if table.way[0] == _STEEP:
        _resize_steeply(source, target, table, top, bottom)
    elif _PIECES == 1 or table.way[0] == _ADJOINING:
        _resize_strips(source, target, table, top, bottom, True)
    else:
        _resize_strips(source, target, table, top, bottom, False)


@routine
def copy(image: Pointer, stride: int, target: Canvas, top: int, bottom: int) -> None:
    """Fill those rows of `target` from an image of its size, whose rows are `stride` bytes apart."""
    for y in range(top, bottom):
        copy_bytes(image + y * stride, target.pixels + y * target.stride, target.width, 0)


@routine
def mirror(canvas: Canvas, top: int, bottom: int) -> None:
    """Fill a level's border beside those rows, by reflecting the level about its edge pixels."""
    pixels, stride, width, height = canvas
    for y in range(top, bottom):
        row = pixels + y * stride
        for x in range(1, MIRRORED + 1):
            row[-x], row[width - 1 + x] = row[x], row[width - 1 - x]
    first, last = pixels - MIRRORED, pixels - MIRRORED + (height - 1) * stride
    for y in range(1, MIRRORED + 1):
        if top == 0:
            copy_bytes(first + y * stride, first - y * stride, width + 2 * MIRRORED, 0)
        if bottom == height:
            copy_bytes(last - y * stride, last + y * stride, width + 2 * MIRRORED, 0)
