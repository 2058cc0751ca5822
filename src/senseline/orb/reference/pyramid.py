"""Shrinking one level into the next."""

import numpy as np

from senseline.orb.plan import resize_taps


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Bilinear resampling in fixed point, with the roundings of OpenCV's INTER_LINEAR."""
    columns, across = resize_taps(image.shape[1], width)
    rows, down = resize_taps(image.shape[0], height)
    wide = (image[:, columns[:, 0]] * across[:, 0] + image[:, columns[:, 1]] * across[:, 1]) >> 4
    # Each product loses its low bits before the two are added.
    upper = (wide[rows[:, 0]] * down[:, :1]) >> 16
    lower = (wide[rows[:, 1]] * down[:, 1:]) >> 16
    return np.asarray((upper + lower + 2) >> 2, np.uint8)
