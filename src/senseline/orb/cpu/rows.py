"""Features sorted by row, so that those near any y are one run of each array."""

from typing import NamedTuple

import numpy as np

from senseline.simd import F32, SPILL, Floats, Int32s, Pointer, UInt32s, anywhere, inline, routine

LANES = F32.lanes


class Rows(NamedTuple):
    """The sorted features. The arrays are padded by a vector."""

    starts: Int32s  # These say where each row begins.
    origin: Int32s  # Each feature's place before sorting.
    x: Floats
    y: Floats
    octave: Int32s
    near: UInt32s  # This has room to list the features that a search finds.


@anywhere
def row_sizes(features: int, rows: int) -> Rows:
    """Return the sizes of the scratch memory for that many `features` in that many `rows`."""
    padded = features + LANES
    return Rows(rows + 2, padded, padded, padded, padded, padded + SPILL)


@inline
def row_of(y: np.float32, rows: int) -> int:
    """Return the row that holds `y`. The first and the last take all beyond them, and the first takes NaN."""
    return int(min(y, np.float32(rows - 1))) if y > 0 else 0


@routine
def sort_by_row(xy: Pointer, octave: Pointer, count: int, rows: int, out: Rows) -> None:
    """Fill `out` by a counting sort."""
    starts = out.starts
    for row in range(rows + 2):
        starts[row] = 0
    for index in range(count):
        starts[row_of(xy[2 * index + 1], rows) + 2] += 1
    for row in range(2, rows + 2):
        starts[row] += starts[row - 1]
    for index in range(count):  # This moves each row's cursor on to the start of the next row.
        cursor = starts + row_of(xy[2 * index + 1], rows) + 1
        place = cursor[0]
        out.origin[place], out.octave[place], cursor[0] = index, octave[index], place + 1
        out.x[place], out.y[place] = xy[2 * index], xy[2 * index + 1]


@inline
def first_lanes(mask: int, count: int) -> int:
    """Return the bits of a vector's `mask` that belong to its first `count` lanes."""
    return mask & (1 << min(count, LANES)) - 1
