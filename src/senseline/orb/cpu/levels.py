"""The geometry of the pyramid, worked out in compiled code, which Python and the C library share.

It follows `plan`, where each rounding is explained.
"""

from typing import Annotated

import numpy as np

from senseline.orb.common.constants import BORDER, CELL, MARGIN, PATCH_SIZE
from senseline.orb.cpu.orientation import LANES
from senseline.simd import WIDTH, Pointer, Record, anywhere, inline, routine
from senseline.simd.scratch import ALIGNMENT

#: The rows and columns mirrored around a level, which is as far out as the blur of a sampled pixel reads.
MIRRORED = 2
_DEEPEST_BINS = 6


class Settings(Record):
    """The fields of `Parameters` that shape the levels."""

    n_features: int
    n_levels: int
    threshold: int
    min_threshold: int
    scale_factor: np.float32


class LevelRecord(Record):
    """The facts of a `plan.Level`, with those of its layout in memory."""

    width: int
    height: int
    stride: int
    canvas_bytes: int
    kept_at: int  # Where its canvas begins in a pyramid that is kept whole.
    quota: int
    cell_width: int
    cell_height: int
    cell_rows: int
    first_slot: int  # The most features of the levels before it, each with a vector to spare.
    lowest: int  # The lower of the two thresholds.
    weak: int  # The greatest strength that falls short of the extractor's first threshold.
    roots: int
    bin_depth: int
    most_nodes: int
    scale: np.float32
    size: np.float32


#: An array of those, as a kernel's argument.
Levels = Annotated[np.ndarray, LevelRecord.dtype]


@anywhere
def most_candidates(level: LevelRecord, rows: int) -> int:
    """Return an upper bound on the candidate corners in `rows` rows of any image."""
    return (level.width + level.width // level.cell_width + 1) * (rows + rows // level.cell_height + 1) // 4


@inline
def _shape(level: LevelRecord, settings: Settings) -> None:
    """Fill in all that follows from a level's size, scale and quota."""
    across, down = level.width - 2 * MARGIN, level.height - 2 * MARGIN
    level.cell_width, level.cell_height = -(-across // (across // CELL)), -(-down // (down // CELL))
    level.cell_rows = -(-(level.height - 2 * BORDER) // level.cell_height)
    level.size = np.float32(int(np.float32(PATCH_SIZE) * level.scale))
    # One map of strengths serves both thresholds. A score of 0 is never above a neighbour's.
    level.lowest = max(1, min(settings.threshold, settings.min_threshold))
    level.weak = max(settings.threshold - level.lowest, 0)
    level.roots = max(1, int(np.float64(np.float32(across) / np.float32(down)) + 0.5))
    level.most_nodes = min(max(level.quota + 3, 4 * level.roots), most_candidates(level, level.height))
    level.bin_depth = 0  # The bins lie deep enough that evenly spread points meet the quota.
    while level.bin_depth < _DEEPEST_BINS and level.roots << 2 * level.bin_depth < 3 * level.quota:
        level.bin_depth += 1
    # A row is an odd number of cache lines, so that a column spreads over all the cache's sets.
    level.stride = (-(-(level.width + WIDTH + MIRRORED) // ALIGNMENT) | 1) * ALIGNMENT
    # Two spare rows cover the offset of the first pixel, and the rows that descriptors load but do not use.
    level.canvas_bytes = level.stride * (level.height + 2 * MIRRORED + 2)


@routine
def plan_levels(settings: Settings, width: int, height: int, levels: Pointer) -> int:
    """Write the levels of an image, up to the first that is too small for a cell, and return their number."""
    one = scale = np.float32(1)
    ratio, shared, kept, slots = one / settings.scale_factor, 0, 0, 0
    series = one - np.float32(np.float64(ratio) ** np.float64(settings.n_levels))
    share = np.float32(settings.n_features) * (one - ratio) / series
    for octave in range(settings.n_levels):
        level, is_last = levels[octave], octave == settings.n_levels - 1
        level.width = int(np.rint(np.float32(width) * (one / scale)))
        level.height = int(np.rint(np.float32(height) * (one / scale)))
        if min(level.width, level.height) < CELL + 2 * MARGIN:
            return octave
        level.quota = max(settings.n_features - shared, 0) if is_last else int(np.rint(share))
        level.scale, level.kept_at, level.first_slot = scale, kept, slots
        _shape(level, settings)
        shared, kept = shared + level.quota, kept + level.canvas_bytes
        slots += level.most_nodes + LANES
        share, scale = share * ratio, scale * settings.scale_factor
    return settings.n_levels
