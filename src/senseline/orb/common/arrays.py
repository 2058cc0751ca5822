"""The six arrays that an extractor's back end returns."""

from typing import NamedTuple

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.common.levels import Level


class FeatureArrays(NamedTuple):
    """The arrays of `Features`, each with a row for every feature."""

    xy: np.ndarray
    angle: np.ndarray
    response: np.ndarray
    size: np.ndarray
    octave: np.ndarray
    descriptors: np.ndarray


#: The shape of a row and the type of each of those arrays, in order.
ARRAYS: dict[str, tuple[tuple[int, ...], type]] = {
    "xy": ((2,), np.float32),
    "angle": ((), np.float32),
    "response": ((), np.float32),
    "size": ((), np.float32),
    "octave": ((), np.int32),
    "descriptors": ((DESCRIPTOR_BYTES,), np.uint8),
}


def of_level(
    level: Level, octave: int, points: np.ndarray, angle: np.ndarray, descriptors: np.ndarray
) -> FeatureArrays:
    """Return the features of one level, whose `points` are x, y and score in its own pixels."""
    return FeatureArrays(
        points[:, :2].astype(np.float32) * level.scale,
        angle,
        points[:, 2].astype(np.float32),
        np.full(len(points), level.keypoint_size, np.float32),
        np.full(len(points), octave, np.int32),
        descriptors,
    )


def join(parts: list[FeatureArrays]) -> FeatureArrays:
    """Concatenate the features of several parts. With no parts, the arrays are empty."""
    if len(parts) == 1:
        return parts[0]
    empty: list[np.ndarray] = [np.empty((0, *row), dtype) for row, dtype in ARRAYS.values()]
    return FeatureArrays._make(np.concatenate(arrays) for arrays in zip(empty, *parts, strict=True))


def lapping_last(arrays: FeatureArrays, first_x: int, last_x: int) -> FeatureArrays:
    """Move the features whose x is from `first_x` to `last_x` to the end, in reverse order."""
    if last_x == 0:  # No feature lies at x = 0, so none would move.
        return arrays
    lapping = (first_x <= arrays.xy[:, 0]) & (arrays.xy[:, 0] <= last_x)
    order = np.concatenate([np.flatnonzero(~lapping), np.flatnonzero(lapping)[::-1]])
    return FeatureArrays._make(array.take(order, axis=0) for array in arrays)
