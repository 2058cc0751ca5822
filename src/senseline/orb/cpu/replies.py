"""Reading the ``orb`` core's replies.

Their framing and ranges are checked, so that a damaged one cannot reach outside its memory. They have no
checksum, so a bit that flips on the way may go unnoticed.
"""

import numpy as np

from senseline.orb.common.commands import RECORD_LANES, ROW_MARK, WORD_BYTES
from senseline.orb.common.constants import BORDER, DESCRIPTOR_BYTES
from senseline.orb.cpu.cells import candidate_of, cell_of, score_of
from senseline.orb.cpu.commands import FEATURE_WORDS, stride_of
from senseline.orb.cpu.levels import LevelRecord, most_candidates
from senseline.orb.cpu.output import Output
from senseline.orb.cpu.score import position
from senseline.simd import Pointer, inline, recast, routine, trailing_zeros
from senseline.simd.rows import copy_bytes


@inline
def cells_in(level: LevelRecord) -> int:
    """Return an upper bound on the number of a level's cells."""
    return level.cell_rows * (level.width // level.cell_width + 1)


@routine
def separate(reply: Pointer, words: int, into: LevelRecord, pixels: Pointer) -> int:
    """Move the next level's rows out of a search's reply, and its records to the front.

    Return the number of records, or -1 if the rows are not those of the level `into`.
    """
    stride, at, records, rows = stride_of(into.width), 0, 0, 0
    while at < words:
        if reply[at] != ROW_MARK:
            reply[records], records, at = reply[at], records + 1, at + 1
            continue
        start, at = at + 1, at + 1 + stride // WORD_BYTES
        if at > words or rows == into.height:
            return -1
        copy_bytes(recast(reply + start, np.uint8), pixels + rows * stride, stride, 0)
        rows += 1
    return records if rows == into.height else -1


@routine
def read_corners(
    records: Pointer, count: int, level: LevelRecord, cells: Pointer, strong: Pointer, out: Pointer
) -> int:
    """Write a level's candidates: each cell's strong corners, or if it has none, all. Count them, or give -1.

    `cells` has the cell of each column that is scored, and `strong` has room for a byte for each cell.
    """
    for cell in range(cells_in(level)):
        strong[cell] = 0
    across, least_strong = cells[level.width - 2 * BORDER - 1] + 1, level.lowest + level.weak
    first_cell, bottom, found, room = 0, BORDER + level.cell_height, 0, most_candidates(level, level.height)
    for index in range(count):
        (left, y), scores = position(records[index]), records[index] >> 32 & 0xFFFFFFFF
        if not bottom - level.cell_height <= y < level.height - BORDER or found + RECORD_LANES > room:
            return -1
        while y >= bottom:  # Records come in order of y, which spares a division that a Cortex-A9 lacks.
            first_cell, bottom = first_cell + across, bottom + level.cell_height
        while scores:
            shift = trailing_zeros(scores) & -8
            x, score = left + (shift >> 3), scores >> shift & 255
            if not BORDER <= x < level.width - BORDER:
                return -1
            cell, scores = first_cell + cells[x - BORDER], scores ^ score << shift
            strong[cell] |= score >= least_strong
            out[found], found = candidate_of(x, y, cell, score), found + 1
    kept = 0
    for index in range(found):
        out[kept] = candidate = out[index]
        kept += (score_of(candidate) >= least_strong) | (strong[cell_of(candidate)] == 0)
    return kept


@routine
def read_features(reply: Pointer, points: Pointer, rows: Pointer, count: int, out: Output) -> bool:
    """Put each feature in its row of `out`. Return whether they are those of the keypoints in `points`."""
    for index in range(count):
        feature, row = reply + index * FEATURE_WORDS, rows[index]
        if feature[0] & 0xFFFFFFFF != points[index]:
            return False
        out.angle[row] = recast(feature, np.float32)[1]
        copy_bytes(
            recast(feature + 1, np.uint8), out.descriptors + row * DESCRIPTOR_BYTES, DESCRIPTOR_BYTES, 0
        )
    return True
