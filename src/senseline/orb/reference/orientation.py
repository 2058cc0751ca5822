"""A keypoint's orientation: the direction of its patch's centroid."""

import numpy as np

from senseline.orb.common.constants import ARCTAN, ARCTAN_EPSILON, PATCH_RADIUS, disc


def moments(image: np.ndarray, xy: np.ndarray, threads: int = 1) -> np.ndarray:
    """Sum each pixel times its offset from the centre, over a disc of 749 pixels.

    The two sums point from the centre towards the patch's brighter side, and turn with the image. Their
    magnitudes are at most 624,240.

        m10 = sum(x * I(x, y))    m01 = sum(y * I(x, y))

    Parameters
    ----------
    image
        Grey pixels.
    xy
        The centres, at least 15 pixels inside it.
    threads
        Unused.

    Returns
    -------
    moments : (N, 2) int32
        m10 and m01.

    Steps
    -----
    1. Take a pixel of the disc.
    2. Add it to both sums: times its x offset, and times its y offset.
    3. Last pixel? If not, go to step 1.
    """
    result = np.zeros((len(xy), 2), np.int32)
    for y, x in np.argwhere(disc()) - PATCH_RADIUS:
        result += image[xy[:, 1] + y, xy[:, 0] + x, None] * np.array([x, y], np.int32)
    return result


def angles(moment: np.ndarray) -> np.ndarray:
    """Give each pair of moments its direction, atan2(m01, m10).

    This is OpenCV's polynomial, with every step rounded to float32. An exact arctangent would turn some
    samples of the descriptor onto other pixels.

    Parameters
    ----------
    moment
        m10 and m01.

    Returns
    -------
    angle : (N,) float32
        Degrees from +x towards +y, 0 to 360.

    Steps
    -----
    1. Divide the magnitudes: the smaller by the larger, which gives c from 0 to 1.
    2. Take the arctangent: c times a cubic in c squared.
    3. Unfold the octant: subtract from 90 if m01 is the larger, from 180 if m10 < 0, and from 360 if m01 < 0.
    """
    x, y = moment.astype(np.float32).T
    c = np.minimum(abs(x), abs(y)) / (np.maximum(abs(x), abs(y)) + ARCTAN_EPSILON)
    square = c * c
    angle = (((ARCTAN[3] * square + ARCTAN[2]) * square + ARCTAN[1]) * square + ARCTAN[0]) * c
    angle = np.where(abs(y) > abs(x), 90 - angle, angle)
    angle = np.where(x < 0, 180 - angle, angle)
    return np.where(y < 0, 360 - angle, angle)
