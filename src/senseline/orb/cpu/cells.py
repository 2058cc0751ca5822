"""Finding a level's candidates, one row of cells at a time.

A candidate is one integer: ``(255 - score) << 52 | cell << 32 | y << 16 | x``. The least of any
set has the best score, and among equals comes first in the specified order, so candidates can
be found and moved in any order.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from senseline.orb.cpu.score import (
    Band,
    clear,
    column_thresholds,
    map_pitch,
    peaks,
    score_nine,
    screen,
    whole_vectors,
)
from senseline.orb.plan import Level
from senseline.orb.tables import BORDER
from senseline.simd import (
    U8,
    WIDTH,
    Pointer,
    append_lanes,
    bits,
    inline,
    load,
    maximum,
    pointer,
    recast,
    routine,
    scratch,
    select,
    splat,
    store,
)

SCORE_SHIFT = 52
_CELL_SHIFT = 32


class Work(NamedTuple):
    """Scratch memory for a row of cells."""

    strength: np.ndarray
    listed: np.ndarray
    peaks: np.ndarray  # a bit mask for each listed vector
    floor: np.ndarray  # by column: first the strongest peak, then the strength that a peak must exceed
    found: np.ndarray


def most_candidates(level: Level, height: int) -> int:
    """A bound for `height` rows: peaks touch only across the edge of a cell."""
    cell_width, cell_height = level.cell
    return (level.width + level.width // cell_width + 1) * (height + height // cell_height + 1) // 4


def work_sizes(level: Level) -> list[tuple[int, type]]:
    """The size and type of each of `Work`."""
    rows, pitch = level.cell[1], map_pitch(level.width - 2 * BORDER)
    vectors = rows * pitch // WIDTH
    return [
        ((rows + 2) * pitch + WIDTH, np.uint8),
        (vectors, np.uint32),
        (vectors, np.int64),
        (pitch, np.uint8),
        (most_candidates(level, rows) + 16, np.uint32),
    ]


def column_table(level: Level, threshold: int) -> np.ndarray:
    """Bytes by column: its threshold, whether it sees to the left and to the right, and (two) its cell."""
    columns, cell_width = level.width - 2 * BORDER, level.cell[0]
    cell, within = np.divmod(np.arange(whole_vectors(columns)), cell_width)
    sees = np.where([within > 0, within < cell_width - 1], 255, 0).astype(np.uint8)
    return np.concatenate(
        [column_thresholds(columns, threshold), *sees, cell.astype(np.uint16).view(np.uint8)]
    )


@routine
def _suppress(band: Band, count: int, masks: Pointer, strongest: Pointer) -> None:
    """Mark the peaks of each listed vector, and note the strongest in each column."""
    span = band.pitch - WIDTH
    clear(strongest, span)
    for index in range(count):
        y, x = band.listed[index] >> 16, band.listed[index] & 0xFFFF
        at, column = band.strength + y * band.pitch + x, band.thresholds + x
        is_peak = peaks(at, band.pitch, load(column + span), load(column + 2 * span))
        masks[index] = bits(is_peak)
        store(strongest + x, maximum(load(strongest + x), select(is_peak, load(at), 0)))


@routine
def _choose_thresholds(floor: Pointer, columns: int, cell_width: int, weak: int) -> None:
    """Turn each column's strongest peak into `weak` if its cell has a peak above that, else 0."""
    for left in range(0, columns, cell_width):
        right = min(left + cell_width, columns)
        strong = 0
        for x in range(left, right, WIDTH):
            strong |= bits(load(floor + x) > weak) << (64 - min(right - x, WIDTH))
        for x in range(left, right):
            floor[x] = weak if strong else 0


@routine
def candidates(pixels: Pointer, level: Any, table: Pointer, work: Work, out: Pointer) -> int:
    """Write the level's candidates to `out`, and return their number."""
    columns = level.width - 2 * BORDER
    span = (columns + WIDTH - 1) // WIDTH * WIDTH
    pitch = span + WIDTH
    strength, masks, floor, found = (
        pointer(work.strength) + pitch + WIDTH,
        pointer(work.peaks),
        pointer(work.floor),
        pointer(work.found),
    )
    cell_of = recast(table + 3 * span, np.uint16)
    total = first_cell = 0
    for top in range(BORDER, level.height - BORDER, level.cell_height):
        band = Band(
            pixels + top * level.stride + BORDER, level.stride, strength, pitch, table, pointer(work.listed)
        )
        count = score_nine(band, screen(band, min(level.cell_height, level.height - BORDER - top), 3))
        _suppress(band, count, masks, floor)
        _choose_thresholds(floor, columns, level.cell_width, level.weak)

        kept = 0
        for index in range(count):
            place = band.listed[index]
            y, x = place >> 16, place & 0xFFFF
            passes = bits(load(strength + y * pitch + x) > load(floor + x))
            kept += append_lanes(found + kept, masks[index] & passes, place)

        base = ((256 - table[0]) << SCORE_SHIFT) + (first_cell << _CELL_SHIFT) + (top << 16) + BORDER
        for index in range(kept):
            place = found[index]
            y, x = place >> 16, place & 0xFFFF
            out[total + index] = (
                base - (strength[y * pitch + x] << SCORE_SHIFT) + (cell_of[x] << _CELL_SHIFT) + place
            )
        total += kept
        first_cell += cell_of[columns - 1] + 1
    return total


@inline
def position(candidate: int) -> tuple[int, int]:
    """A candidate's x and y."""
    return candidate & 0xFFFF, candidate >> 16 & 0xFFFF


@routine
def keep_allowed(points: Pointer, count: int, scale: np.float32, mask: Pointer, stride: int) -> int:
    """Drop the candidates whose position in the original image touches a zero of `mask`."""
    kept = 0
    for index in range(count):
        x, y = position(points[index])
        across, down = np.float32(x) * scale, np.float32(y) * scale
        left, top = int(across), int(down)
        right, bottom = left + (across > left), top + (down > top)
        upper, lower = mask + top * stride, mask + bottom * stride
        points[kept] = points[index]
        kept += min(upper[left], upper[right], lower[left], lower[right]) != 0
    return kept
