"""The FAST score, and suppression."""

import numpy as np

from senseline.orb.common.constants import ring
from senseline.orb.interface import CornerArrays


def scores(image: np.ndarray, arc: int = 9, window: int = 7) -> np.ndarray:
    """Give each pixel the largest threshold at which it is a corner.

    An arc is only as good as its weakest pixel, and a pixel as good as its best arc. So one map of scores
    serves every threshold.

        score = max over arcs and both signs of (min over the arc of sign * (ring - centre)) - 1

    Parameters
    ----------
    image
        Grey pixels.
    arc
        The pixels in an arc.
    window
        The ring's diameter.

    Returns
    -------
    score : int16
        Each pixel's score, or -1 if it is no corner at any threshold, or the ring does not fit.

    Steps
    -----
    1. Take an arc: one starts at each pixel of the ring, and they wrap around.
    2. Find its contrast: by how much all of it is brighter than the centre, or darker.
    3. Last arc? If not, go to step 1.
    4. Score the best: its contrast less 1, as a corner must exceed the threshold.
    """
    radius = window // 2
    height, width = image.shape

    def shifted(x: int, y: int) -> np.ndarray:
        return image[radius + y : height - radius + y, radius + x : width - radius + x]

    centre = shifted(0, 0).astype(np.int16)
    circle = [shifted(x, y) for x, y in ring(window)]
    contrast = np.zeros_like(centre)
    for start in range(len(circle)):
        run = np.stack((circle + circle)[start : start + arc])
        brighter_by = run.min(axis=0) - centre
        darker_by = centre - run.max(axis=0)
        contrast = np.maximum(contrast, np.maximum(brighter_by, darker_by))
    return np.pad(contrast, radius) - 1


def peaks(score: np.ndarray) -> np.ndarray:
    """Suppress each corner that does not beat all eight of its neighbours.

    One corner in the scene lights up several pixels. Equal neighbours suppress each other, as in OpenCV.

    Parameters
    ----------
    score
        The score of each pixel.

    Returns
    -------
    peak : bool
        Where a corner survives.

    Steps
    -----
    1. Find the best neighbour: no corner, or no pixel, counts as 0.
    2. Keep a higher score: strictly higher.
    """
    height, width = score.shape
    padded = np.pad(np.maximum(score, 0), 1)
    neighbours = [
        padded[y : y + height, x : x + width] for y in range(3) for x in range(3) if (x, y) != (1, 1)
    ]
    return score > np.max(neighbours, axis=0)


def fast(image: np.ndarray, threshold: int, arc: int, window: int, nms: bool, threads: int) -> CornerArrays:
    """Return the positions and scores of the corners, in raster order."""
    score = scores(image, arc, window)
    keep = score >= threshold
    if nms:
        keep &= peaks(score)
    y, x = np.nonzero(keep)
    return CornerArrays(np.stack([x, y], axis=1).astype(np.int32), score[keep].astype(np.int32))
