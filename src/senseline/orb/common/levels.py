"""The geometry of the pyramid, which every back end follows.

The rounding here affects the features, so the choice of float32 or float64 matters at every step.
"""

import math
from typing import NamedTuple

import numpy as np

from senseline.orb.common.constants import CELL, MARGIN, PATCH_SIZE
from senseline.orb.common.parameters import Parameters

_ONE = np.float32(1)


class Level(NamedTuple):
    """One image of the pyramid, with its scale to the original and the `quota` of features it aims for."""

    width: int
    height: int
    scale: np.float32
    quota: int

    @property
    def area(self) -> tuple[int, int]:
        """The width and height that the quadtree divides."""
        return self.width - 2 * MARGIN, self.height - 2 * MARGIN

    @property
    def cell(self) -> tuple[int, int]:
        """The width and height of the cells that corners are sought in."""
        width, height = (math.ceil(side / (side // CELL)) for side in self.area)
        return width, height

    @property
    def keypoint_size(self) -> int:
        """The patch's side in pixels of the original image."""
        return int(np.float32(PATCH_SIZE) * self.scale)

    @property
    def root_count(self) -> int:
        """How many nodes the quadtree begins with, side by side."""
        width, height = self.area
        return max(1, math.floor(float(np.float32(width) / np.float32(height)) + 0.5))

    def most_candidates(self, rows: int) -> int:
        """Return an upper bound on the candidate corners in `rows` rows of any image.

        After suppression, two corners can be neighbours only across the edge of a cell.
        """
        cell_width, cell_height = self.cell
        return (self.width + self.width // cell_width + 1) * (rows + rows // cell_height + 1) // 4

    @property
    def most_nodes(self) -> int:
        """An upper bound on the quadtree's nodes at any one time, and so on the level's keypoints."""
        return min(max(self.quota + 3, 4 * self.root_count), self.most_candidates(self.height))

    def roots(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the edges of the quadtree's roots, and the root that each x of the area belongs to."""
        width, count = self.area[0], self.root_count
        step = np.float32(width) / np.float32(count)
        edges = step * np.arange(count + 1, dtype=np.float32)
        owners = np.arange(width, dtype=np.float32) / step
        return edges.astype(np.int64), owners.astype(np.int64)


def quotas(parameters: Parameters) -> list[int]:
    """Return how many features each level aims for: a geometric series, with the remainder on the last."""
    ratio = _ONE / np.float32(parameters.scale_factor)
    series = _ONE - np.float32(float(ratio) ** parameters.n_levels)
    share = np.float32(parameters.n_features) * (_ONE - ratio) / series
    shares = []
    for _ in range(parameters.n_levels - 1):
        shares.append(round(float(share)))
        share *= ratio
    return [*shares, max(parameters.n_features - sum(shares), 0)]


def levels(parameters: Parameters, shape: tuple[int, ...]) -> list[Level]:
    """Return the levels for an image of `shape`, stopping at the first that is too small for a cell."""
    found = []
    scale = _ONE
    for quota in quotas(parameters):
        height, width = (round(float(np.float32(side) * (_ONE / scale))) for side in shape)
        level = Level(width, height, scale, quota)
        if min(level.area) < CELL:
            break
        found.append(level)
        scale *= np.float32(parameters.scale_factor)
    return found


def resize_taps(source: int, target: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each output along one axis, its two source indices and their weights out of 2048."""
    position = ((np.arange(target) + 0.5) * (1 / (target / source)) - 0.5).astype(np.float32)
    first = np.floor(position)
    fraction = position - first
    indices = np.minimum(np.stack([first, first + 1], axis=1), source - 1)
    weights = np.rint(np.stack([_ONE - fraction, fraction], axis=1) * np.float32(2048))
    return indices.astype(np.int32), weights.astype(np.int32)
