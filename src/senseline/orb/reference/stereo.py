"""Depth from a rectified pair, as ORB-SLAM3 finds it. All arithmetic on positions is float32."""

from collections.abc import Sequence

import numpy as np

from senseline.orb.common import levels
from senseline.orb.common.arrays import FeatureArrays
from senseline.orb.common.constants import BLOCK_RADIUS, COST_OVER_MEDIAN, LEAST_DISPARITY, STEREO_DISTANCE
from senseline.orb.common.parameters import Parameters
from senseline.orb.interface import Depths
from senseline.orb.reference.pipeline import build_pyramid, extract


def _partner(
    left: FeatureArrays, index: int, right: FeatureArrays, scales: np.ndarray, limit: np.float32
) -> int | None:
    """Return the right feature in the same rows whose descriptor is nearest, if that is near enough."""
    (x, y), (xs, ys), reach = left.xy[index], right.xy.T, 2 * scales[right.octave]
    qualifies = (np.floor(ys - reach) <= int(y)) & (int(y) <= np.ceil(ys + reach))
    qualifies &= (abs(right.octave - left.octave[index]) <= 1) & (x - limit <= xs) & (xs <= x)
    candidates = np.flatnonzero(qualifies)
    distances = np.bitwise_count(right.descriptors[candidates] ^ left.descriptors[index]).sum(
        axis=1, dtype=int
    )
    return candidates[distances.argmin()] if distances.min(initial=256) < STEREO_DISTANCE else None


def _refine(
    left: np.ndarray, right: np.ndarray, x: int, y: int, right_x: int
) -> tuple[np.float32, int] | None:
    """Return the column of the right level at which the left one's block fits best, and the cost there."""
    if not 2 * BLOCK_RADIUS <= right_x < right.shape[1] - 2 * BLOCK_RADIUS - 1:
        return None

    def block(level: np.ndarray, column: int) -> np.ndarray:
        return level[
            y - BLOCK_RADIUS : y + BLOCK_RADIUS + 1, column - BLOCK_RADIUS : column + BLOCK_RADIUS + 1
        ].astype(int)

    columns = range(right_x - BLOCK_RADIUS, right_x + BLOCK_RADIUS + 1)
    costs = [int(abs(block(left, x) - block(right, column)).sum()) for column in columns]
    if (best := costs.index(min(costs))) in {0, len(costs) - 1}:
        return None
    before, cost, after = costs[best - 1 : best + 2]
    vertex = np.float32(before - after) / np.float32(2 * (before + after - 2 * cost))
    return np.float32(columns[best]) + vertex, cost


def depths(
    sides: Sequence[FeatureArrays],
    pyramids: Sequence[list[np.ndarray]],
    scales: np.ndarray,
    bf: np.float32,
    limit: np.float32,
) -> Depths:
    """Match each left feature along its rows, and turn its disparity into a depth.

    Parameters
    ----------
    sides, pyramids
        The features and the levels of the left and the right image.
    scales
        Each level's scale.
    bf, limit
        The focal length times the baseline, and the disparity that a match must stay under.

    Steps
    -----
    1. Find a partner: the nearest descriptor in the same rows, further left, within one octave.
    2. Slide a block: 11 pixels square, by up to 5 either way, on the left feature's level.
    3. Fit a parabola: through the least cost and its neighbours.
    4. Take the disparity, and the depth.
    5. Drop the matches that cost over about twice the median.
    """
    left, right = sides
    u_right, depth = np.full((2, len(left.xy)), -1, np.float32)
    costs = {}
    for index, ((x, y), octave) in enumerate(zip(left.xy, left.octave, strict=True)):
        if (partner := _partner(left, index, right, scales, limit)) is None:
            continue
        on_level = (int(float(each * (1 / scales[octave])) + 0.5) for each in (x, y, right.xy[partner, 0]))
        if (refined := _refine(pyramids[0][octave], pyramids[1][octave], *on_level)) is None:
            continue
        u = scales[octave] * refined[0]
        if 0 <= (disparity := x - u) < limit:
            if disparity == 0:
                disparity, u = np.float32(LEAST_DISPARITY), float(x) - LEAST_DISPARITY
            u_right[index], depth[index], costs[index] = u, bf / disparity, refined[1]
    if costs:
        too_costly = COST_OVER_MEDIAN * np.float32(sorted(costs.values())[len(costs) // 2])
        dropped = [index for index, cost in costs.items() if cost >= too_costly]
        u_right[dropped] = depth[dropped] = -1
    return Depths(u_right, depth)


def extract_stereo(
    images: Sequence[np.ndarray],
    masks: Sequence[np.ndarray | None],
    parameters: Parameters,
    bf: np.float32,
    most_disparity: np.float32,
    threads: int,
) -> tuple[FeatureArrays, FeatureArrays, Depths]:
    """Return the features of both images, and the left ones' depths."""
    left, right = (extract(image, mask, parameters, 1) for image, mask in zip(images, masks, strict=True))
    scales = np.array([level.scale for level in levels.levels(parameters, images[0].shape)], np.float32)
    pyramids = [build_pyramid(image, parameters) for image in images]
    return left, right, depths((left, right), pyramids, scales, bf, most_disparity)
