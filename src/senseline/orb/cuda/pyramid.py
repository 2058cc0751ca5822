"""Shrinking one level into the next. A thread makes a word of pixels in each of a few rows.

The tables also cover the mirrored border, and copy the image to the first level with weights of 1 and 0.
"""

from typing import Any, NamedTuple

import numpy as np

from senseline import gpu
from senseline.gpu import cuda, device, u32, u64
from senseline.orb.common import levels
from senseline.orb.cuda.levels import ABOVE, SIDE, Place

_THREADS = gpu.block_size(128)
_ROWS = 4


class Taps(NamedTuple):
    """The resampling tables. Each stored column and row has two source offsets, and then their weights."""

    columns: np.ndarray
    rows: np.ndarray
    source: np.int64  # The byte offset of the source's pixel (0, 0).
    target: np.int64  # The index of the target's first stored word.


def taps(above: Place, level: Place) -> Taps:
    """Return the tables for making `level` from the level or image `above`."""
    columns = np.hstack(levels.resize_taps(above.width, level.width))
    rows = np.hstack(levels.resize_taps(above.height, level.height))
    rows[:, :2] *= above.pitch
    columns = np.pad(columns, ((SIDE, level.pitch - SIDE - level.width), (0, 0)), "reflect")
    rows = np.pad(rows, ((ABOVE, ABOVE), (0, 0)), "reflect")
    target = (level.origin - ABOVE * level.pitch - SIDE) // 4
    # Neighbouring threads read neighbouring entries: the order is byte of the word, field, word.
    by_word = np.ascontiguousarray(columns.reshape(-1, 16).T)
    return Taps(gpu.upload(by_word), gpu.upload(rows), np.int64(above.origin), np.int64(target))


@device
def _across(row: np.ndarray, start: Any, column: np.ndarray) -> int:
    left, right = row[u64(start + column[0])], row[u64(start + column[1])]
    return u32(left * column[2] + right * column[3]) >> 4


@gpu.kernel("ORB's pyramid", _THREADS)
def _resize(source: np.ndarray, table: Taps, target: np.ndarray) -> None:
    words, height = u32(table.columns.shape[1]), u32(len(table.rows))
    job, frame = u32(cuda.grid(1)), u64(cuda.blockIdx.y)
    top, word = u32(job // words * _ROWS), u32(job % words)
    pixels, out = source[frame], target[frame]
    columns = cuda.local.array((4, 4), np.uint32)
    for field in range(16):
        columns[field >> 2, field & 3] = table.columns[field, word]

    for step in range(_ROWS):
        y = u32(top + step)
        if y < height:
            row, packed = table.rows[y], u32(0)
            for byte in range(4):
                # Each product loses its low bits before the two are added.
                upper = u32(_across(pixels, table.source + u32(row[0]), columns[byte]) * u32(row[2])) >> 16
                lower = u32(_across(pixels, table.source + u32(row[1]), columns[byte]) * u32(row[3])) >> 16
                packed = u32(packed | (upper + lower + 2) >> 2 << 8 * byte)
            out[u64(table.target + u32(y * words + word))] = packed


def resize(source: np.ndarray, table: Taps, pyramid: np.ndarray) -> None:
    """Make one level in the (frames, words) `pyramid`, from (frames, bytes) `source`."""
    jobs = table.columns.shape[1] * gpu.blocks_for(len(table.rows), _ROWS)
    _resize[gpu.blocks_for(jobs, _THREADS), len(pyramid)](source, table, pyramid)
