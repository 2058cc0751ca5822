"""The smoothing that precedes the descriptor's tests."""

import numpy as np

from senseline.orb.tables import BLUR_TAPS


def blur(image: np.ndarray) -> np.ndarray:
    """A 7x7 Gaussian in fixed point, rounded once. The image is mirrored without repeating its edge."""
    height, width = image.shape
    padded = np.pad(image, len(BLUR_TAPS) // 2, mode="reflect").astype(np.int32)
    across = np.sum([tap * padded[:, x : x + width] for x, tap in enumerate(BLUR_TAPS)], axis=0)
    both = sum(tap * across[y : y + height] for y, tap in enumerate(BLUR_TAPS))
    return np.asarray((both + 32768) >> 16, np.uint8)
