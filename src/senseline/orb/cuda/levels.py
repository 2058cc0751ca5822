"""Where each level lies in a frame's scratch memory, as a table that kernels read."""

from typing import NamedTuple

import numpy as np

from senseline.gpu import device, u32
from senseline.orb.common import levels as plan

#: A level is stored with SIDE mirrored pixels (one word) at each side, and ABOVE rows above and below.
SIDE, ABOVE = 4, 3


class Place(NamedTuple):
    """A level's geometry. Offsets count from the start of the frame's own row of each array."""

    width: int
    height: int
    pitch: int  # The bytes from row to row, a whole number of words.
    origin: int  # The byte offset of pixel (0, 0).
    quota: int
    size: int  # The size of the level's keypoints.
    first_point: int
    first_node: int


class Totals(NamedTuple):
    """The memory that all the levels of one frame take together."""

    pyramid: int  # This counts bytes.
    points: int
    nodes: int  # This also bounds the keypoints.


def places(levels: list[plan.Level]) -> tuple[list[Place], Totals]:
    """Lay the levels out end to end, each with room for the most candidates that any image can give."""
    found, start, points, nodes = [], 0, 0, 0
    for level in levels:
        pitch = -(-level.width // 4) * 4 + 2 * SIDE
        origin = start + ABOVE * pitch + SIDE
        found.append(
            Place(level.width, level.height, pitch, origin, level.quota, level.keypoint_size, points, nodes)
        )
        start += pitch * (level.height + 2 * ABOVE)
        points, nodes = points + level.most_candidates(level.height), nodes + level.most_nodes
    return found, Totals(start, points, nodes)


@device
def place_of(table: np.ndarray, octave: int) -> Place:
    """Return row `octave` of the int64 table of places, as a `Place`."""
    row = table[u32(octave)]
    return Place(u32(row[0]), u32(row[1]), u32(row[2]), row[3], row[4], row[5], row[6], row[7])
