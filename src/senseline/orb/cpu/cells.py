"""Finding a level's candidates, one row of cells at a time.

A *candidate* is a corner that the quadtree may keep. It is packed into one integer: ``(255 - score) << 52 |
cell << 32 | y << 16 | x``. The least of any set has the best score, and among equals comes first in the
specified order, so candidates can be found and moved in any order.

A cell gives its *strong* peaks, which pass the first threshold, or its weak ones if it has none. So the
vectors that can hold no strong corner are set aside, and scored only if they reach into such a cell.
"""

from typing import NamedTuple

import numpy as np

from senseline.orb.cpu.levels import LevelRecord, most_candidates
from senseline.orb.cpu.pyramid import Canvas
from senseline.orb.cpu.score import (
    Band,
    blank_map,
    clear,
    erase,
    map_pitch,
    map_size,
    most_strength,
    peaks,
    position,
    score_nine,
)
from senseline.orb.tables import BORDER
from senseline.simd import (
    SPILL,
    U8,
    WIDTH,
    Bytes,
    Pointer,
    UInt16s,
    UInt32s,
    any_above,
    append_lanes,
    bits,
    inline,
    load,
    routine,
    saturating_sub,
    splat,
    store,
)
from senseline.simd.rows import fill_bytes

_SCORE_SHIFT = 52
_CELL_SHIFT = 32


class CellWork(NamedTuple):
    """Scratch memory for a row of cells."""

    strength: Bytes
    listed: UInt32s
    aside: UInt32s
    chosen: UInt32s  # These are the vectors whose peaks are sought.
    found: UInt32s
    floor: Bytes  # For each column, this is the strength that a peak must exceed.
    filled: Bytes  # For each cell, this says whether it has a candidate.
    wanted: Bytes  # For each vector of a row, this says whether it reaches into an empty cell.


class Columns(NamedTuple):
    """Tables with an entry for each column that is scored."""

    threshold: Bytes
    sees_left: Bytes  # This is 0 at the edge of a cell, and 255 elsewhere.
    sees_right: Bytes
    cell: UInt16s


@inline
def work_sizes(level: LevelRecord) -> CellWork:
    """Return the sizes of the scratch memory that `level` needs."""
    rows, width = level.cell_height, level.width - 2 * BORDER
    pitch = map_pitch(width)
    vectors = rows * pitch // WIDTH
    found, floor = most_candidates(level, rows) + SPILL, pitch + WIDTH
    return CellWork(map_size(rows, width), vectors, vectors, vectors, found, floor, pitch, pitch // WIDTH)


@inline
def table_sizes(level: LevelRecord) -> Columns:
    """Return the sizes of a level's column tables."""
    pitch = map_pitch(level.width - 2 * BORDER)
    return Columns(pitch, pitch, pitch, pitch)


@routine
def fill_tables(level: LevelRecord, table: Columns) -> None:
    """Write a level's column tables."""
    width, cell, within = level.width - 2 * BORDER, 0, 0
    for x in range(map_pitch(width)):
        table.threshold[x], table.cell[x] = level.lowest if x < width else 255, cell
        table.sees_left[x] = 255 * (within > 0)
        table.sees_right[x] = 255 * (within < level.cell_width - 1)
        cell, within = (cell, within + 1) if within + 1 < level.cell_width else (cell + 1, 0)


@routine
def _screen_cells(band: Band, rows: int, weak: int, aside: Pointer) -> tuple[int, int]:
    """List the vectors that may hold a strong corner, and `aside` those with only weak ones. Count both."""
    listed = either = 0
    for y in range(rows):
        row = band.pixels + y * band.stride
        for x in range(0, band.pitch - WIDTH, WIDTH):
            bound = most_strength(band, row, x, 3)
            band.listed[listed] = aside[either - listed] = y << 16 | x
            listed, either = listed + any_above(bound, weak), either + any_above(bound, 0)
    return listed, either - listed


@routine
def _collect(band: Band, count: int, table: Columns, work: CellWork, base: int, out: Pointer) -> int:
    """Write the peaks above their column's floor to `out` as candidates, and return their number.

    `base` is the candidate that the band's first pixel would be at strength 0.
    """
    chosen = kept = 0
    for index in range(count):
        work.chosen[chosen] = place = band.listed[index]
        x, y = position(place)
        chosen += any_above(saturating_sub(load(band.strength + y * band.pitch + x), load(work.floor + x)), 0)
    for index in range(chosen):
        place = work.chosen[index]
        x, y = position(place)
        address = band.strength + y * band.pitch + x
        is_peak = peaks(address, band.pitch, load(table.sees_left + x), load(table.sees_right + x))
        kept += append_lanes(work.found + kept, bits(is_peak & (load(address) > load(work.floor + x))), place)
    for index in range(kept):
        place = work.found[index]
        x, y = position(place)
        strength, cell = band.strength[y * band.pitch + x], table.cell[x]
        out[index], work.filled[cell] = base - (strength << _SCORE_SHIFT) + (cell << _CELL_SHIFT) + place, 1
    return kept


@routine
def _open_empty_cells(width: int, cell_width: int, work: CellWork) -> bool:
    """Set the floor to 0 in cells with no candidate, and to 255 elsewhere. Return whether there is one."""
    some = False
    for cell, left in enumerate(range(0, width, cell_width)):
        fill_bytes(work.floor + left, min(cell_width, width - left), 255 * work.filled[cell])
        some |= not work.filled[cell]
    store(work.floor + width, splat(U8, 255))
    for x in range(0, width, WIDTH):
        work.wanted[x // WIDTH] = any_above(load(work.floor + x) ^ 255, 0)
    return some


@inline
def _score_wanted(band: Band, count: int, aside: int, work: CellWork) -> int:
    """Score the vectors set aside that reach into an empty cell. Return the new `count` of those listed."""
    more, taken = band.listed + count, 0
    for index in range(aside):
        more[taken] = place = work.aside[index]
        taken += work.wanted[position(place)[0] // WIDTH]
    pixels, stride, strength, pitch, thresholds, _ = band
    return count + score_nine(Band(pixels, stride, strength, pitch, thresholds, more), taken)


@routine
def candidates(canvas: Canvas, level: LevelRecord, table: Columns, work: CellWork, out: Pointer) -> int:
    """Write the level's candidates to `out`, and return their number."""
    width = canvas.width - 2 * BORDER
    pitch, cells = map_pitch(width), table.cell[width - 1] + 1
    base = ((256 - table.threshold[0]) << _SCORE_SHIFT) + BORDER
    strength = blank_map(work.strength, level.cell_height, pitch)
    total = 0
    for top in range(BORDER, canvas.height - BORDER, level.cell_height):
        pixels, rows = canvas.pixels + top * canvas.stride + BORDER, canvas.height - BORDER - top
        band = Band(pixels, canvas.stride, strength, pitch, table.threshold, work.listed)
        count, aside = _screen_cells(band, min(level.cell_height, rows), level.weak, work.aside)
        count = score_nine(band, count)
        fill_bytes(work.floor, width, level.weak)
        clear(work.filled, cells)
        total += _collect(band, count, table, work, base + (top << 16), out + total)
        if level.weak and _open_empty_cells(width, level.cell_width, work):
            count = _score_wanted(band, count, aside, work)
            total += _collect(band, count, table, work, base + (top << 16), out + total)
        erase(band, count)
        base += cells << _CELL_SHIFT
    return total


@inline
def score_of(candidate: int) -> int:
    """Return a candidate's FAST score."""
    return 255 - (candidate >> _SCORE_SHIFT)


@routine
def keep_allowed(points: Pointer, count: int, scale: np.float32, mask: Pointer, stride: int) -> int:
    """Drop the candidates whose position in the original image touches a zero of `mask`."""
    kept = 0
    for index in range(count):
        x, y = position(points[index])
        across, down = np.float32(x) * scale, np.float32(y) * scale
        left, top = int(across), int(down)
        right, bottom = left + int(across > left), top + int(down > top)
        upper, lower = mask + top * stride, mask + bottom * stride
        points[kept] = points[index]
        kept += min(upper[left], upper[right], lower[left], lower[right]) != 0
    return kept
