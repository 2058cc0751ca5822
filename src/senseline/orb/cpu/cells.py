"""Finding a level's candidates, one row of cells at a time.

A *candidate* is a corner that the quadtree may keep. It is packed into one integer: ``(255 - score) << 52 |
cell << 32 | y << 16 | x``. The least of any set has the best score, and among equals comes first in the
specified order, so candidates can be found and moved in any order.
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
    peaks,
    position,
    score_nine,
    screen,
)
from senseline.orb.tables import BORDER
from senseline.simd import (
    SPILL,
    WIDTH,
    Bytes,
    Int64s,
    Pointer,
    UInt16s,
    UInt32s,
    append_lanes,
    bits,
    inline,
    load,
    maximum,
    routine,
    select,
    store,
)

_SCORE_SHIFT = 52
_CELL_SHIFT = 32


class CellWork(NamedTuple):
    """Scratch memory for a row of cells."""

    strength: Bytes
    listed: UInt32s
    peaks: Int64s  # This has a bit mask for each listed vector.
    # For each column this holds first its strongest peak, and later the strength that a peak must exceed.
    floor: Bytes
    found: UInt32s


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
    return CellWork(map_size(rows, width), vectors, vectors, pitch, most_candidates(level, rows) + SPILL)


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
def _suppress(band: Band, count: int, table: Columns, work: CellWork) -> None:
    """Mark the peaks (local maxima) of each listed vector, and note the strongest in each column."""
    clear(work.floor, band.pitch)
    for index in range(count):
        x, y = position(band.listed[index])
        address = band.strength + y * band.pitch + x
        is_peak = peaks(address, band.pitch, load(table.sees_left + x), load(table.sees_right + x))
        work.peaks[index] = bits(is_peak)
        store(work.floor + x, maximum(load(work.floor + x), select(is_peak, load(address), 0)))


@routine
def _choose_thresholds(floor: Pointer, width: int, cell_width: int, weak: int) -> None:
    """Set each column's `floor` to `weak` if its cell has a peak stronger than that, and otherwise to 0."""
    for left in range(0, width, cell_width):
        right = min(left + cell_width, width)
        strong = 0
        for x in range(left, right, WIDTH):
            strong |= bits(load(floor + x) > weak) << (64 - min(right - x, WIDTH))
        for x in range(left, right):
            floor[x] = weak if strong else 0


@routine
def _collect(band: Band, count: int, table: Columns, work: CellWork, base: int, out: Pointer) -> int:
    """Write the peaks above their cell's floor to `out` as candidates, and return their number.

    `base` is the candidate that the band's first pixel would be at strength 0.
    """
    kept = 0
    for index in range(count):
        place = band.listed[index]
        x, y = position(place)
        passes = bits(load(band.strength + y * band.pitch + x) > load(work.floor + x))
        kept += append_lanes(work.found + kept, work.peaks[index] & passes, place)
    for index in range(kept):
        place = work.found[index]
        x, y = position(place)
        strength = band.strength[y * band.pitch + x]
        out[index] = base - (strength << _SCORE_SHIFT) + (table.cell[x] << _CELL_SHIFT) + place
    return kept


@routine
def candidates(canvas: Canvas, level: LevelRecord, table: Columns, work: CellWork, out: Pointer) -> int:
    """Write the level's candidates to `out`, and return their number."""
    width = canvas.width - 2 * BORDER
    pitch = map_pitch(width)
    base = ((256 - table.threshold[0]) << _SCORE_SHIFT) + BORDER
    strength = blank_map(work.strength, level.cell_height, pitch)
    total = 0
    for top in range(BORDER, canvas.height - BORDER, level.cell_height):
        pixels = canvas.pixels + top * canvas.stride + BORDER
        band = Band(pixels, canvas.stride, strength, pitch, table.threshold, work.listed)
        count = score_nine(band, screen(band, min(level.cell_height, canvas.height - BORDER - top), 3))
        _suppress(band, count, table, work)
        _choose_thresholds(work.floor, width, level.cell_width, level.weak)
        total += _collect(band, count, table, work, base + (top << 16), out + total)
        erase(band, count)
        base += (table.cell[width - 1] + 1) << _CELL_SHIFT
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
