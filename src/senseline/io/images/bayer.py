"""Grey from a *mosaic*, the raw picture of a sensor each of whose pixels sees one colour."""

from itertools import product

import numpy as np

_SHIFT = 14
_WEIGHTS = {"r": 4899, "g": 9617, "b": 1868}  # These are OpenCV's, and sum to 1 << _SHIFT.


def to_grey(mosaic: np.ndarray, order: str) -> np.ndarray:
    """Return the grey of a uint8 or uint16 mosaic, whose first 2x2 pixels have the colours in `order`.

    The colours that a pixel lacks are the means of its neighbours that have them. The outermost pixels
    repeat those within.
    """
    height, width = mosaic.shape
    if min(height, width) < 3:
        raise ValueError(f"a Bayer image needs 3 pixels on a side, and this is {width}x{height}")
    values, grey = mosaic.astype(np.uint32), np.empty((height - 2, width - 2), mosaic.dtype)
    for y, x in product((1, 2), repeat=2):
        total = np.full(grey[y - 1 :: 2, x - 1 :: 2].shape, 2 << _SHIFT, np.uint32)
        around = {
            (dy, dx): order[(y + dy) % 2 * 2 + (x + dx) % 2] for dy, dx in product((-1, 0, 1), repeat=2)
        }
        for colour, weight in _WEIGHTS.items():
            steps = [(0, 0)] if around[0, 0] == colour else [at for at in around if around[at] == colour]
            parts = [values[y + dy : height - 1 + dy : 2, x + dx : width - 1 + dx : 2] for dy, dx in steps]
            total += sum(parts[1:], parts[0]) * (4 // len(steps) * weight)
        grey[y - 1 :: 2, x - 1 :: 2] = total >> _SHIFT + 2
    return np.pad(grey, 1, "edge")
