"""The mask and the quadtree alone, for a back end that finds its candidates elsewhere."""

import numpy as np

from senseline.orb.common.parameters import Parameters
from senseline.orb.cpu.cells import keep_allowed
from senseline.orb.cpu.layout import TABLE_ARRAYS, Tables, Work, layout
from senseline.orb.cpu.levels import Levels
from senseline.orb.cpu.quadtree import distribute
from senseline.simd import Addresses, Array2, kernel, pointer, scratch, unpack

_NO_MASK = np.empty((0, 0), np.uint8)
_ORDER_BITS = 23


@kernel("the quadtree")
def _thin(
    count: int,
    mask: Array2[np.uint8],
    levels: Levels,
    tables: Array2[np.int64],
    octave: int,
    memory: Addresses,
) -> int:
    work, level, kept = unpack(Work, memory), pointer(levels)[octave], count
    if len(mask):
        kept = keep_allowed(work.candidates, count, level.scale, pointer(mask), mask.shape[1])
    bins = unpack(Tables, pointer(tables) + octave * TABLE_ARRAYS).bins
    return distribute(work.candidates, kept, kept < count, level, bins, work.tree)


def thin(
    points: np.ndarray, mask: np.ndarray | None, parameters: Parameters, shape: tuple[int, ...], octave: int
) -> np.ndarray:
    """Return the keypoints among a level's candidates, which are x, y and score in the specified order."""
    plan = layout(parameters, shape)
    assert plan
    (work, memory), (x, y, score) = scratch.take(plan.sizes), points.astype(np.int64).T
    # A candidate is packed as in `cells`, but with its place in the order where that has its cell.
    work.candidates[: len(x)] = (255 - score) << 32 + _ORDER_BITS | np.arange(len(x)) << 32 | y << 16 | x
    allowed = _NO_MASK if mask is None else mask
    count = _thin(len(x), allowed, plan.levels, plan.table_addresses, octave, memory)
    return points[work.candidates[:count] >> 32 & 2**_ORDER_BITS - 1]
