"""What the decoders give."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from senseline.io.images.bit_depth import Samples

#: An upright picture: a Pillow image of 8 bits a channel, or the samples as they are stored.
Picture = Image.Image | Samples
Page = Callable[[], Picture]

ORIENTATION_TAG = 274


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn and mirror `pixels` as an EXIF or TIFF orientation, from 1 to 8, says."""
    if orientation in {5, 6, 7, 8}:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in {3, 4, 7, 8} else 1, :: -1 if orientation in {2, 3, 6, 7} else 1]
