"""The FAST score, and suppression."""

import numpy as np

from senseline.orb.tables import ring


def scores(image: np.ndarray, arc: int = 9, window: int = 7) -> np.ndarray:
    """For each pixel, the largest threshold at which it is a corner; -1 if there is none, or no room."""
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
    """Where the score is strictly above its eight neighbours'. No corner, or no pixel, counts as 0."""
    height, width = score.shape
    padded = np.pad(np.maximum(score, 0), 1)
    neighbours = [
        padded[y : y + height, x : x + width] for y in range(3) for x in range(3) if (x, y) != (1, 1)
    ]
    return score > np.max(neighbours, axis=0)


def fast(
    image: np.ndarray, threshold: int, arc: int, window: int, nms: bool, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and scores of the corners, in raster order."""
    score = scores(image, arc, window)
    keep = score >= threshold
    if nms:
        keep &= peaks(score)
    y, x = np.nonzero(keep)
    return np.stack([x, y], axis=1).astype(np.int32), score[keep].astype(np.int32)
