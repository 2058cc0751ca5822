"""A keypoint's orientation: the direction of its patch's centroid."""

import numpy as np

from senseline.orb.tables import ARCTAN, ARCTAN_EPSILON, PATCH_RADIUS, disc


def moments(image: np.ndarray, xy: np.ndarray, threads: int = 1) -> np.ndarray:
    """m10 and m01 of the disc around each position."""
    result = np.zeros((len(xy), 2), np.int32)
    for y, x in np.argwhere(disc()) - PATCH_RADIUS:
        result += image[xy[:, 1] + y, xy[:, 0] + x, None] * np.array([x, y], np.int32)
    return result


def angles(moment: np.ndarray) -> np.ndarray:
    """atan2(m01, m10) in degrees, by OpenCV's polynomial, with every step rounded to float32."""
    x, y = moment.astype(np.float32).T
    c = np.minimum(abs(x), abs(y)) / (np.maximum(abs(x), abs(y)) + ARCTAN_EPSILON)
    square = c * c
    angle = (((ARCTAN[3] * square + ARCTAN[2]) * square + ARCTAN[1]) * square + ARCTAN[0]) * c
    angle = np.where(abs(y) > abs(x), 90 - angle, angle)
    angle = np.where(x < 0, 180 - angle, angle)
    return np.where(y < 0, 360 - angle, angle)
