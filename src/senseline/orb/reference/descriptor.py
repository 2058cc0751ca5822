"""The descriptor: 256 brightness tests, turned to the keypoint's angle."""

import numpy as np

from senseline.orb.tables import PATTERN, RADIANS_PER_DEGREE


def describe(blurred: np.ndarray, xy: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """32 bytes per keypoint. Test i, set when its first sample is darker, is bit i % 8 of byte i // 8."""
    radians = (angle * RADIANS_PER_DEGREE).astype(np.float64)[:, None, None]
    cos, sin = np.cos(radians).astype(np.float32), np.sin(radians).astype(np.float32)
    x, y = PATTERN[..., 0].astype(np.float32), PATTERN[..., 1].astype(np.float32)
    columns = xy[:, 0, None, None] + np.rint(x * cos - y * sin).astype(np.int32)
    rows = xy[:, 1, None, None] + np.rint(x * sin + y * cos).astype(np.int32)
    samples = blurred[rows, columns]
    return np.packbits(samples[..., 0] < samples[..., 1], axis=1, bitorder="little")
