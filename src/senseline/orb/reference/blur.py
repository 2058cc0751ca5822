"""The smoothing that precedes the descriptor's tests."""

import numpy as np

from senseline.orb.common.constants import BLUR_TAPS


def blur(image: np.ndarray) -> np.ndarray:
    """Smooth a level with a 7x7 Gaussian in fixed point.

    A test of two single pixels would be at the mercy of noise. The taps are 18 34 48 56 48 34 18, which add
    up to 256.

    Parameters
    ----------
    image
        One level of the pyramid.

    Returns
    -------
    blurred : uint8
        The smoothed level, of the same size.

    Steps
    -----
    1. Mirror the edges: by three pixels, without repeating the outermost.
    2. Filter across, then down: with no rounding between.
    3. Round once: add 32,768, and drop 16 bits.
    """
    height, width = image.shape
    padded = np.pad(image, len(BLUR_TAPS) // 2, mode="reflect").astype(np.int32)
    across = np.sum([tap * padded[:, x : x + width] for x, tap in enumerate(BLUR_TAPS)], axis=0)
    both = sum(tap * across[y : y + height] for y, tap in enumerate(BLUR_TAPS))
    return np.asarray((both + 32768) >> 16, np.uint8)
