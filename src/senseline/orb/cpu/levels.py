"""The record that tells compiled code about one level of the pyramid."""

import numpy as np

from senseline.simd import Record


class LevelRecord(Record):
    """The facts of a `plan.Level`, with those of its layout in memory."""

    width: int
    height: int
    stride: int
    quota: int
    cell_width: int
    cell_height: int
    weak: int  # This is the greatest strength that falls short of the extractor's first threshold.
    roots: int
    bin_depth: int
    scale: np.float32
    size: np.float32
