"""Finding candidates cell by cell, so that faint regions get corners too."""

import numpy as np

from senseline.orb.common.constants import BORDER
from senseline.orb.common.levels import Level
from senseline.orb.reference.corners import peaks, scores


def candidates(image: np.ndarray, level: Level, threshold: int, min_threshold: int) -> np.ndarray:
    """Find a level's corners cell by cell, with a lower threshold where there would be none.

    One threshold for a whole image would leave faint regions empty. Cells are at least 35 pixels on a side,
    and tile the level from 19 pixels inside its edge.

    Parameters
    ----------
    image
        A level's pixels.
    level
        Its geometry.
    threshold
        The least score to try first.
    min_threshold
        The least score in a cell where no corner reaches `threshold`.

    Returns
    -------
    points : (N, 3) integers
        x, y and score: cells row by row, and raster order within each.

    Steps
    -----
    1. Score every pixel: with FAST's ring of 16 and an arc of 9.
    2. Take the next cell: its survivors beat their eight neighbours, ignoring those in other cells.
    3. Any reach the threshold? If so, go to step 5.
    4. Lower the threshold: to `min_threshold`, for this cell.
    5. Keep those that reach it.
    6. Last cell? If not, go to step 2.
    """
    score = scores(image)[:-BORDER, :-BORDER]
    cell_width, cell_height = level.cell
    found = []
    for top in range(BORDER, score.shape[0], cell_height):
        for left in range(BORDER, score.shape[1], cell_width):
            cell = score[top : top + cell_height, left : left + cell_width]
            survivors = peaks(cell)  # Neighbours in other cells are ignored.
            keep = survivors & (cell >= threshold)
            if not keep.any():
                keep = survivors & (cell >= min_threshold)
            y, x = np.nonzero(keep)
            found.append(np.stack([left + x, top + y, cell[keep]], axis=1))
    return np.concatenate(found)


def allowed(points: np.ndarray, level: Level, mask: np.ndarray) -> np.ndarray:
    """Return the candidates whose position in the original image touches only allowed pixels.

    A position between pixels touches all those around it.
    """
    position = points[:, :2].astype(np.float32) * level.scale
    (left, top), (right, bottom) = np.floor(position).astype(int).T, np.ceil(position).astype(int).T
    touched = [mask[y, x] for y in (top, bottom) for x in (left, right)]
    return np.compress(np.all(touched, axis=0), points, axis=0)
