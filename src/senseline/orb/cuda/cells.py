"""Finding candidate corners, with a block of threads for each cell.

A candidate is packed into one int64, so that the least is the best. From the top bit down, it holds 255 minus
its score, its cell, y and x. That settles every tie, so the order in which blocks append them does not
matter. The cell has 20 bits, which is eight times the cells in the largest level.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from senseline import gpu
from senseline.gpu import cuda, device, f32, i32, i64, multiply_exactly, u32, u64
from senseline.orb.common import levels as plan
from senseline.orb.common.constants import BORDER
from senseline.orb.cuda.levels import place_of
from senseline.orb.cuda.score import PITCH, THREADS, is_peak, new_tile, scorer

_RADIUS = 3
_ROW_WORDS = PITCH // 4
_score = scorer(7, 9)

#: The columns of a level's tally: the candidates found, whether the mask removed any, and the points chosen.
FOUND, MASKED, CHOSEN = range(3)


class Search(NamedTuple):
    """The tables of the corner search, which are the same for every frame."""

    cells: np.ndarray
    scales: np.ndarray
    thresholds: np.ndarray  # These are tried in turn.


def search(levels: list[plan.Level], threshold: int, min_threshold: int) -> Search:
    """Return the search tables.

    A cell's row has its level, left, top, width, height and number in the level.
    """
    cells = []
    for octave, level in enumerate(levels):
        (width, height), right, bottom = level.cell, level.width - BORDER, level.height - BORDER
        corners = product(range(BORDER, bottom, height), range(BORDER, right, width))
        cells += [
            (octave, left, top, min(width, right - left), min(height, bottom - top), number)
            for number, (top, left) in enumerate(corners)
        ]
    thresholds = [threshold, min_threshold] if min_threshold < threshold else [threshold]
    scales = np.array([level.scale for level in levels])
    return Search(*map(gpu.upload, (np.array(cells, np.uint32), scales, np.array(thresholds, np.int32))))


@device
def position(point: int) -> tuple[int, int]:
    return u32(point & 0xFFFF), u32(point >> 16 & 0xFFFF)


@device
def score_of(point: int) -> int:
    return 255 - (point >> 52)


@device
def _allowed(mask: np.ndarray, x: int, y: int, scale: np.float32) -> bool:
    """Return whether a position in the original image touches only allowed pixels, however it is rounded."""
    across, down = multiply_exactly(f32(x), scale), multiply_exactly(f32(y), scale)
    left, top = u32(across), u32(down)
    right, bottom = u32(left + (across > f32(left))), u32(top + (down > f32(top)))
    return min(mask[top, left], mask[top, right], mask[bottom, left], mask[bottom, right]) != 0


@gpu.kernel("ORB's corner search", THREADS)
def _candidates(
    pyramid: np.ndarray,
    places: np.ndarray,
    table: Search,
    mask: np.ndarray,
    points: np.ndarray,
    tallies: np.ndarray,
) -> None:
    frame, cell = u64(cuda.blockIdx.y), table.cells[u64(cuda.blockIdx.x)]
    octave, left, top, width, height = u32(cell[0]), u32(cell[1]), u32(cell[2]), u32(cell[3]), u32(cell[4])
    level, tally = place_of(places, octave), tallies[frame, octave]

    # The tile starts at a whole word.
    tile, words = new_tile(), pyramid[frame]
    tile_left, tile_top = u32((left - _RADIUS) & ~3), u32(top - _RADIUS)
    first, needed = (
        (level.origin + tile_top * level.pitch + tile_left) >> 2,
        left + width + _RADIUS - tile_left,
    )
    index = u32(cuda.threadIdx.x)
    while index < u32((height + 2 * _RADIUS) * _ROW_WORDS):
        row, word = u32(index // u32(_ROW_WORDS)), u32(index % u32(_ROW_WORDS))
        if u32(4 * word) < u32(needed):
            tile.words[index] = words[u64(first + u32(row * (level.pitch >> 2) + word))]
        index = u32(index + THREADS)

    corner = u32(_RADIUS * PITCH + left - tile_left)
    for attempt in range(len(table.thresholds)):
        listed = _score(tile, corner, width, height, i32(table.thresholds[attempt]))
        survived, index = 0, u32(cuda.threadIdx.x)
        while index < listed:
            spot, index = u32(tile.listed[index]), u32(index + THREADS)
            if tile.strengths[spot] and is_peak(tile, spot):
                survived = 1
                x, y = u32(tile_left + spot % u32(PITCH)), u32(tile_top + spot // u32(PITCH))
                if mask.size and not _allowed(mask, x, y, table.scales[octave]):
                    tally[MASKED] = 1
                    continue
                point = (256 - i64(tile.strengths[spot])) << 52 | i64(cell[5]) << 32 | i64(y << 16 | x)
                points[frame, u64(level.first_point + cuda.atomic.add(tally, FOUND, 1))] = point
        if cuda.syncthreads_or(i32(survived)):
            break


def candidates(
    pyramid: np.ndarray,
    places: np.ndarray,
    table: Search,
    mask: np.ndarray,
    points: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Fill each level's part of `points`, in no particular order. An empty `mask` allows every position."""
    tallies.fill(0)
    _candidates[len(table.cells), len(pyramid)](pyramid, places, table, mask, points, tallies)
