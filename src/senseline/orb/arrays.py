"""The six arrays that an extractor's back end returns."""

import numpy as np

from senseline.orb.tables import DESCRIPTOR_BYTES

#: In order: the shape of a row, and the type.
ARRAYS: dict[str, tuple[tuple[int, ...], type]] = {
    "xy": ((2,), np.float32),
    "angle": ((), np.float32),
    "response": ((), np.float32),
    "size": ((), np.float32),
    "octave": ((), np.int32),
    "descriptors": ((DESCRIPTOR_BYTES,), np.uint8),
}


def join(parts: list[list[np.ndarray]]) -> list[np.ndarray]:
    """The arrays of several parts, end to end; empty ones if there is no part."""
    if len(parts) == 1:
        return parts[0]
    empty: list[np.ndarray] = [np.empty((0, *row), dtype) for row, dtype in ARRAYS.values()]
    return [np.concatenate(arrays) for arrays in zip(empty, *parts, strict=True)]


def lapping_last(arrays: list[np.ndarray], first_x: int, last_x: int) -> list[np.ndarray]:
    """Move the features from `first_x` to `last_x` to the end, in reverse order."""
    if last_x == 0:  # no feature lies on the edge
        return arrays
    x = arrays[0][:, 0]
    lapping = (first_x <= x) & (x <= last_x)
    order = np.concatenate([np.flatnonzero(~lapping), np.flatnonzero(lapping)[::-1]])
    return [array.take(order, axis=0) for array in arrays]
