"""Finding a level's candidates, one row of cells at a time.

A *candidate* is a corner that the quadtree may keep. It is packed into one integer: ``(255 - score) << 52 |
cell << 32 | y << 16 | x``. The least of any set has the best score, and among equals comes first in the
specified order, so candidates can be found and moved in any order.

A cell gives its *strong* peaks, which pass the first threshold, or its weak ones if it has none. So the
vectors that can hold no strong corner are set aside, and scored only if they reach into such a cell.
"""

from typing import NamedTuple

import numpy as np

from senseline.orb.common.constants import BORDER
from senseline.orb.cpu.levels import LevelRecord, most_candidates
from senseline.orb.cpu.pyramid import Canvas
from senseline.orb.cpu.score import (
    Band,
    BandWork,
    band_sizes,
    blank_map,
    clear,
    erase,
    first_strength,
    list_pixels,
    map_pitch,
    neighbours,
    position,
    score_nine,
    screen,
    sift,
    vectors_in,
)
from senseline.simd import (
    SPILL,
    U8,
    WIDTH,
    Bytes,
    Pointer,
    UInt16s,
    UInt32s,
    bits,
    grade,
    inline,
    load,
    maximum,
    routine,
    select,
    splat,
    stack,
    store,
)
from senseline.simd.rows import fill_bytes

_SCORE_SHIFT = 52
_CELL_SHIFT = 32
_AT_ONCE = 8
_RADIUS = 3


class CellWork(NamedTuple):
    """Scratch memory for a row of cells."""

    band: BandWork
    found: UInt32s
    floor: Bytes  # For each column, this is the strength that a peak must exceed.
    filled: Bytes  # For each cell, this says whether it has a candidate.
    row: Bytes  # For each vector of a row, this is 255 if it reaches into a cell that has none.
    wanted: Bytes  # This repeats that for every row.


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
    band, pitch = band_sizes(rows, width), map_pitch(width)
    return CellWork(band, most_candidates(level, rows) + SPILL, pitch + WIDTH, pitch, pitch, band.grades)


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
def _collect(band: Band, count: int, table: Columns, work: CellWork, base: int, out: Pointer) -> int:
    """Write the listed vectors' peaks above their column's floor to `out` as candidates, and count them.

    `base` is the candidate that the band's first pixel would be at strength 0.
    """
    for index in range(count):
        vector = band.work.listed[index]
        address, x = band.strength + vector * WIDTH, position(band.work.places[vector])[0]
        around = neighbours(address, band.pitch, load(table.sees_left + x), load(table.sees_right + x))
        band.work.masks[index] = bits(load(address) > maximum(around, load(work.floor + x)))
    kept = list_pixels(band, count, work.found)
    for index in range(kept):
        place = work.found[index]
        x, y = position(place)
        strength = band.strength[y * band.pitch + x]
        out[index] = base - (strength << _SCORE_SHIFT) + (table.cell[x] << _CELL_SHIFT) + place
    return kept


@routine
def _open_empty_cells(count: int, width: int, cell_width: int, table: Columns, work: CellWork) -> bool:
    """Set the floor to 0 in cells with no pixel found, and to 255 elsewhere. Return whether there is one."""
    cells, some = stack(np.int64, _AT_ONCE), False
    clear(work.filled, table.cell[width - 1] + 1)
    for first in range(0, count, _AT_ONCE):  # The loads go first, so that none waits for a store's address.
        for index in range(_AT_ONCE):
            cells[index] = table.cell[position(work.found[min(first + index, count - 1)])[0]]
        for index in range(_AT_ONCE):
            work.filled[cells[index]] = 255
    for cell, left in enumerate(range(0, width, cell_width)):
        fill_bytes(work.floor + left, min(cell_width, width - left), work.filled[cell])
        some |= not work.filled[cell]
    store(work.floor + width, splat(U8, 255))
    return some


@routine
def _score_empty_cells(band: Band, weak: int, work: CellWork) -> int:
    """Score what was set aside in the empty cells. List their vectors that have a grade, and count them."""
    bounds, grades, wanted, across = band.work.bounds, band.work.grades, work.wanted, band.pitch // WIDTH
    for vector in range(across):
        work.row[vector] = 255 * (grade(load(work.floor + vector * WIDTH) ^ 255, 0) > 0)
    for y in range(band.rows):
        for first in range(0, across, WIDTH):  # A vector that runs past the row is mended by the next row.
            store(wanted + y * across + first, load(work.row + first))
    for first in range(0, vectors_in(band), WIDTH):
        bound = load(bounds + first)
        store(bounds + first, select(bound <= weak, bound & load(wanted + first), 0))
    score_nine(band, sift(band, bounds, 0), weak)
    for first in range(0, vectors_in(band), WIDTH):
        store(wanted + first, load(wanted + first) & load(grades + first))
    return sift(band, wanted, 0)


@routine
def begin_level(level: LevelRecord, work: CellWork) -> None:
    """Make the scratch memory ready for any of a level's rows of cells."""
    blank_map(work.band, level.cell_height, map_pitch(level.width - 2 * BORDER), level.stride)


@inline
def rows_read(level: LevelRecord, cell_rows: int) -> int:
    """Return how many of a level's rows must be built for its first `cell_rows`. The last takes all."""
    if cell_rows == level.cell_rows:
        return level.height
    return BORDER + cell_rows * level.cell_height + _RADIUS if cell_rows else 0


@routine
def candidates(
    canvas: Canvas, level: LevelRecord, row: int, table: Columns, work: CellWork, out: Pointer
) -> int:
    """Write the candidates of one `row` of cells to `out`, and return their number."""
    width, weak, top = canvas.width - 2 * BORDER, level.weak, BORDER + row * level.cell_height
    pitch, first_cell = map_pitch(width), row * (table.cell[width - 1] + 1)
    base = (256 - level.lowest << _SCORE_SHIFT) + (first_cell << _CELL_SHIFT) + (top << 16) + BORDER
    pixels, rows = (
        canvas.pixels + top * canvas.stride + BORDER,
        min(level.cell_height, canvas.height - BORDER - top),
    )
    band = Band(
        pixels, canvas.stride, first_strength(work.band, pitch), pitch, rows, table.threshold, work.band
    )
    screen(band, _RADIUS, weak)
    score_nine(band, sift(band, work.band.bounds, weak), weak)
    fill_bytes(work.floor, width, weak)
    total = _collect(band, sift(band, work.band.grades, weak), table, work, base, out)
    if weak and _open_empty_cells(total, width, level.cell_width, table, work):
        total += _collect(band, _score_empty_cells(band, weak, work), table, work, base, out + total)
    erase(band)
    return total


@inline
def candidate_of(x: int, y: int, cell: int, score: int) -> int:
    """Return a corner as a candidate."""
    return 255 - score << _SCORE_SHIFT | cell << _CELL_SHIFT | y << 16 | x


@inline
def cell_of(candidate: int) -> int:
    """Return the number of a candidate's cell."""
    return (candidate & (1 << _SCORE_SHIFT) - 1) >> _CELL_SHIFT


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
