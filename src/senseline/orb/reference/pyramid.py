"""Shrinking one level into the next."""

import numpy as np

from senseline.orb.common.levels import resize_taps


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resample a level bilinearly in fixed point, with the roundings of OpenCV's INTER_LINEAR.

    Output d samples the source at (d + 0.5) * source / target - 0.5. Where bits are dropped matters: rounding
    only once would change which corners are found.

    Parameters
    ----------
    image
        The level above.
    width, height
        The size of the new level.

    Returns
    -------
    level : (height, width) uint8
        The new level.

    Steps
    -----
    1. Weigh the neighbours: the two nearest columns, and rows, get weights that add up to 2048.
    2. Blend across: take the weighted sum, and drop 4 bits.
    3. Blend down: drop 16 bits from each product, add them and 2, and drop 2 bits.
    """
    columns, across = resize_taps(image.shape[1], width)
    rows, down = resize_taps(image.shape[0], height)
    wide = (image[:, columns[:, 0]] * across[:, 0] + image[:, columns[:, 1]] * across[:, 1]) >> 4
    # Each product loses its low bits before the two are added.
    upper = (wide[rows[:, 0]] * down[:, :1]) >> 16
    lower = (wide[rows[:, 1]] * down[:, 1:]) >> 16
    return np.asarray((upper + lower + 2) >> 2, np.uint8)
