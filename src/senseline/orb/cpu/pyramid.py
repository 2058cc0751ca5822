"""Building each level, inside a mirrored border."""

from typing import NamedTuple

import numpy as np

from senseline.orb.common.constants import BORDER
from senseline.orb.cpu.levels import MIRRORED, LevelRecord
from senseline.simd import (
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
    narrow,
    pair_lane,
    prefetch,
    routine,
    splat,
    store,
    view,
)
from senseline.simd.rows import copy_bytes
from senseline.simd.scratch import ALIGNMENT

_PIECES, _HALF = WIDTH // WINDOW, WIDTH // 2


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


class Taps(NamedTuple):
    """The tables for resampling one level into the next."""

    rows: Int32s  # Each output has two source indices, and then their weights.
    columns: Int32s
    # The next two hold the columns again, arranged for each half vector of outputs.
    # Where its windows of source pixels start, or -1 if the taps lie too far apart for `lookup`.
    starts: Int32s
    # The bytes to pick, then their weights as 16 * coarse + fine, which both fit int8.
    lanes: Bytes


@inline
def table_sizes(level: LevelRecord) -> Taps:
    """Return the sizes of the tables that resample the level above into `level`."""
    padded = level.width + -level.width % WIDTH
    return Taps(4 * level.height, 4 * level.width, 2 * padded // WINDOW, 6 * padded)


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


@routine
def fill_tables(above: LevelRecord, level: LevelRecord, table: Taps) -> None:
    """Write the tables that resample `above` into `level`."""
    _fill_axis(above.height, level.height, table.rows)
    _fill_axis(above.width, level.width, table.columns)
    furthest = 0
    for lane in range(2 * (level.width + -level.width % WIDTH)):
        tap = table.columns + 4 * min(lane >> 1, level.width - 1) + (lane & 1)
        if lane % WINDOW == 0:
            table.starts[lane // WINDOW] = tap[0]
        pick, coarse = tap[0] - table.starts[lane // WINDOW], min(tap[2] >> 4, 127)
        out = table.lanes + 3 * (lane - lane % WIDTH) + pair_lane(lane % WIDTH)
        furthest = max(furthest, pick)
        out[0], out[WIDTH], out[2 * WIDTH] = pick, coarse, tap[2] - 16 * coarse
    if furthest >= WINDOW:
        table.starts[0] = -1


@inline
def _across(row: Pointer, table: Taps, half: int) -> Vector:
    """Return the horizontal sums of one half vector of outputs, without their four low bits."""
    lanes = table.lanes + half * 3 * WIDTH
    pairs = lookup(load_pieces(row, table.starts + half * _PIECES, WINDOW), load(lanes))
    coarse, fine = blend_pairs(pairs, load(lanes + WIDTH)), blend_pairs(pairs, load(lanes + 2 * WIDTH))
    return view(coarse + (fine >> 4), U16)


@inline
def _blend(sums: Pointer, up: Vector, lower: Pointer, down: Vector, table: Taps, half: int) -> Vector:
    """Return half a vector of output pixels. The upper row's `sums` are replaced by those of `lower`."""
    above, below = load(sums + half * _HALF), _across(lower, table, half)
    store(sums + half * _HALF, below)
    return (multiply_high(above, up) + multiply_high(below, down) + 2) >> 2


@routine
def _resize_steeply(source: Canvas, target: Canvas, table: Taps) -> None:
    """Do what `resize` does a pixel at a time, for ratios above 2. Such levels are small."""
    for y in range(target.height):
        for x in range(target.width):
            tap, value = table.columns + 4 * x, 2
            for side in range(2):
                row = source.pixels + table.rows[4 * y + side] * source.stride
                across = (row[tap[0]] * tap[2] + row[tap[1]] * tap[3]) >> 4
                value += (across * table.rows[4 * y + 2 + side]) >> 16
            target.pixels[y * target.stride + x] = value >> 2


@routine
def resize(source: Canvas, target: Canvas, table: Taps, sums: Pointer) -> None:
    """Fill `target` with `source`, resampled. `sums` has room for a padded row of uint16."""
    if table.starts[0] < 0:
        return _resize_steeply(source, target, table)
    vectors, held = (target.width + WIDTH - 1) // WIDTH, -1
    for y in range(target.height):
        tap, out = table.rows + 4 * y, target.pixels + y * target.stride
        upper, lower = source.pixels + tap[0] * source.stride, source.pixels + tap[1] * source.stride
        up, down = splat(U16, tap[2]), splat(U16, tap[3])
        if tap[0] != held:  # Most rows begin at the source row that ended the one before.
            for half in range(2 * vectors):
                store(sums + half * _HALF, _across(upper, table, half))
        held = tap[1]
        for vector in range(vectors):
            # The next rows are not yet in cache, and rows are too short for the processor's prefetcher.
            prefetch(lower + 3 * source.stride + table.starts[2 * vector * _PIECES])
            prefetch(out + 3 * target.stride + vector * WIDTH)
            left = _blend(sums, up, lower, down, table, 2 * vector)
            store(out + vector * WIDTH, narrow(left, _blend(sums, up, lower, down, table, 2 * vector + 1)))


@routine
def copy(image: Pointer, stride: int, target: Canvas) -> None:
    """Fill `target` from an image of its size, whose rows are `stride` bytes apart."""
    for y in range(target.height):
        copy_bytes(image + y * stride, target.pixels + y * target.stride, target.width, 0)


@routine
def mirror(canvas: Canvas) -> None:
    """Fill a level's border by reflecting the level about its edge pixels."""
    pixels, stride, width, height = canvas
    for y in range(height):
        row = pixels + y * stride
        for x in range(1, MIRRORED + 1):
            row[-x], row[width - 1 + x] = row[x], row[width - 1 - x]
    top, bottom = pixels - MIRRORED, pixels - MIRRORED + (height - 1) * stride
    for y in range(1, MIRRORED + 1):
        copy_bytes(top + y * stride, top - y * stride, width + 2 * MIRRORED, 0)
        copy_bytes(bottom - y * stride, bottom + y * stride, width + 2 * MIRRORED, 0)
