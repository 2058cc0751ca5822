"""The descriptor: 256 brightness tests, turned to the keypoint's angle."""

import numpy as np

from senseline.orb.tables import PATTERN, RADIANS_PER_DEGREE


def describe(blurred: np.ndarray, xy: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Compare 256 pairs of pixels around each keypoint.

    The pairs are those of Rublee and others (2011). They turn with the keypoint's angle, and reach up to 18
    pixels from it.

    Parameters
    ----------
    blurred
        The smoothed level.
    xy
        The keypoints' positions in it.
    angle
        Their angles, in degrees.

    Returns
    -------
    descriptors : (N, 32) uint8
        Test i is bit i % 8 of byte i // 8.

    Steps
    -----
    1. Take cosine and sine: in float64, narrowed to float32.
    2. Turn the pattern: in float32, and round each sample to a pixel.
    3. Compare each pair: its bit is 1 if the first sample is the darker.
    """
    radians = (angle * RADIANS_PER_DEGREE).astype(np.float64)[:, None, None]
    cos, sin = np.cos(radians).astype(np.float32), np.sin(radians).astype(np.float32)
    x, y = PATTERN[..., 0].astype(np.float32), PATTERN[..., 1].astype(np.float32)
    columns = xy[:, 0, None, None] + np.rint(x * cos - y * sin).astype(np.int32)
    rows = xy[:, 1, None, None] + np.rint(x * sin + y * cos).astype(np.int32)
    samples = blurred[rows, columns]
    return np.packbits(samples[..., 0] < samples[..., 1], axis=1, bitorder="little")
