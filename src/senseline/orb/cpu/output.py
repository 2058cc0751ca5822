"""The arrays of the features, in one block that the kernel writes and the caller keeps."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from senseline.orb.common.arrays import ARRAYS, FeatureArrays
from senseline.simd import Pointer, Table, inline, recast, routine
from senseline.simd.rows import copy_bytes

_ROWS = [np.dtype((dtype, row)) for row, dtype in ARRAYS.values()]
*_STARTS, FEATURE_BYTES = accumulate((row.itemsize for row in _ROWS), initial=0)
_, _ANGLE, _RESPONSE, _SIZE, _OCTAVE, _DESCRIPTORS = _STARTS
_PARTS = [(row.shape, row.base, start) for row, start in zip(_ROWS, _STARTS, strict=True)]
_PART_COUNT, _PART_STARTS = len(_ROWS), Table(np.array(_STARTS))
_ROW_BYTES = Table(np.array([row.itemsize for row in _ROWS]))


class Output(NamedTuple):
    """The six arrays of `Features`, flat."""

    xy: Pointer
    angle: Pointer
    response: Pointer
    size: Pointer
    octave: Pointer
    descriptors: Pointer


@inline
def output_at(block: Pointer, room: int) -> Output:
    """Return the arrays in a block that has `room` for that many features."""
    return Output(
        recast(block, np.float32),
        recast(block + _ANGLE * room, np.float32),
        recast(block + _RESPONSE * room, np.float32),
        recast(block + _SIZE * room, np.float32),
        recast(block + _OCTAVE * room, np.int32),
        block + _DESCRIPTORS * room,
    )


@routine
def move(
    source: Pointer, source_room: int, first: int, block: Pointer, room: int, row: int, count: int
) -> None:
    """Copy `count` features from row `first` of one block to `row` of another."""
    for part in range(_PART_COUNT):
        start, size = _PART_STARTS[part], _ROW_BYTES[part]
        copy_bytes(
            source + start * source_room + first * size, block + start * room + row * size, count * size, 0
        )


def arrays_in(block: np.ndarray, room: int, count: int) -> FeatureArrays:
    """Return the first `count` features of a block. A few are copied, so that they do not hold on to it."""
    views = [np.ndarray((count, *row), dtype, block, start * room) for row, dtype, start in _PARTS]
    return FeatureArrays(*(views if 2 * count > room else [view.copy() for view in views]))
