"""Resampling in plain NumPy: the specification that the other back end agrees with."""

from collections.abc import Callable
from functools import partial

import numpy as np

from senseline.cameras.interface import FRACTION_BITS

__all__ = ["prepare", "remap"]

_ONE = 1 << FRACTION_BITS


def _split(positions: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return whole pixels and their fractions. All that lies well outside the image, or is NaN, is alike."""
    fixed = np.rint(np.fmin(np.fmax(positions, -2), side) * _ONE).astype(np.int32)
    return fixed >> FRACTION_BITS, fixed & _ONE - 1


def remap(image: np.ndarray, map_x: np.ndarray, map_y: np.ndarray) -> np.ndarray:
    """Return the image's values at the maps' positions, by bilinear interpolation in integers."""
    (column, across), (row, down) = _split(map_x, image.shape[1]), _split(map_y, image.shape[0])
    padded = np.pad(image, 2).astype(np.int32)
    upper, lower = (
        (_ONE - across) * padded[y + 2, column + 2] + across * padded[y + 2, column + 3]
        for y in (row, row + 1)
    )
    return ((_ONE - down) * upper + down * lower + _ONE * _ONE // 2 >> 2 * FRACTION_BITS).astype(np.uint8)


def prepare(
    shape: tuple[int, int], map_x: np.ndarray, map_y: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that remaps an image."""
    return partial(remap, map_x=map_x, map_y=map_y)
