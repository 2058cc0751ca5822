"""The descriptor: 256 brightness tests, turned to the keypoint's angle."""

import numpy as np

from senseline.orb.common.constants import (
    COSINE_SERIES,
    PATTERN,
    QUARTER_TURN,
    QUARTERS_PER_RADIAN,
    RADIANS_PER_DEGREE,
    SINE_SERIES,
)


def cos_sin(degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 cosines and sines of angles from 0 to 360 degrees, with the bits of glibc's sincosf.

    ORB-SLAM3 calls that function. It is not correctly rounded, and its last bit now and then moves a sample
    of the descriptor to another pixel, so the order of these float64 operations is part of the specification.
    """
    radians = (degrees * RADIANS_PER_DEGREE).astype(np.float64)
    quarters = np.trunc(radians * QUARTERS_PER_RADIAN + 0.5)
    rest = radians - quarters * QUARTER_TURN
    square = rest * rest
    cube, fourth = square * rest, square * square
    (s1, s2, s3), (c1, c2, c3, c4) = SINE_SERIES, COSINE_SERIES
    sin = ((rest + cube * s1) + (cube * square) * (s2 + square * s3)).astype(np.float32)
    cos = (((1 + square * c1) + fourth * c2) + (fourth * square) * (c3 + square * c4)).astype(np.float32)
    quadrant = quarters.astype(int) % 4
    return np.choose(quadrant, [cos, -sin, -cos, sin]), np.choose(quadrant, [sin, cos, -sin, -cos])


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
    1. Take cosine and sine: in float32, with the bits of glibc's sincosf.
    2. Turn the pattern: in float32, and round each sample to a pixel.
    3. Compare each pair: its bit is 1 if the first sample is the darker.
    """
    cos, sin = cos_sin(angle[:, None, None])
    x, y = PATTERN[..., 0].astype(np.float32), PATTERN[..., 1].astype(np.float32)
    columns = xy[:, 0, None, None] + np.rint(x * cos - y * sin).astype(np.int32)
    rows = xy[:, 1, None, None] + np.rint(x * sin + y * cos).astype(np.int32)
    samples = blurred[rows, columns]
    return np.packbits(samples[..., 0] < samples[..., 1], axis=1, bitorder="little")
