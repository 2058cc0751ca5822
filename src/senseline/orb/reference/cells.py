"""Finding candidates cell by cell, so that faint regions get corners too."""

import numpy as np

from senseline.orb.plan import Level
from senseline.orb.reference.corners import peaks, scores
from senseline.orb.tables import BORDER


def candidates(image: np.ndarray, level: Level, threshold: int, min_threshold: int) -> np.ndarray:
    """Rows of x, y and score: cells row by row, and raster order within each."""
    score = scores(image)[:-BORDER, :-BORDER]
    cell_width, cell_height = level.cell
    found = []
    for top in range(BORDER, score.shape[0], cell_height):
        for left in range(BORDER, score.shape[1], cell_width):
            cell = score[top : top + cell_height, left : left + cell_width]
            survivors = peaks(cell)  # neighbours in other cells are ignored
            keep = survivors & (cell >= threshold)
            if not keep.any():
                keep = survivors & (cell >= min_threshold)
            y, x = np.nonzero(keep)
            found.append(np.stack([left + x, top + y, cell[keep]], axis=1))
    return np.concatenate(found)


def allowed(points: np.ndarray, level: Level, mask: np.ndarray) -> np.ndarray:
    """The candidates whose position in the original image touches only allowed pixels, however rounded."""
    position = points[:, :2].astype(np.float32) * level.scale
    (left, top), (right, bottom) = np.floor(position).astype(int).T, np.ceil(position).astype(int).T
    touched = [mask[y, x] for y in (top, bottom) for x in (left, right)]
    return np.compress(np.all(touched, axis=0), points, axis=0)
