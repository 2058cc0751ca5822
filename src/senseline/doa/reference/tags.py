"""The scanner and the finder."""

import numpy as np


def scan(spectra: np.ndarray, threshold: np.float32, region: int, threads: int) -> np.ndarray:
    """Return 1 for each region with a point below the threshold."""
    below = (spectra < threshold).reshape(len(spectra), spectra.shape[1] // region, region)
    return below.max(axis=2).astype(np.int32)


def find(spectra: np.ndarray, tags: np.ndarray, threshold: np.float32, threads: int) -> np.ndarray:
    """Replace each tagged inner region's tag by the index of its last minimum."""
    found, points = tags.copy(), spectra.shape[1]
    region = points // tags.shape[1]
    for index in range(region, points - region):
        left, here, right = spectra[:, index - 1 : index + 2].T
        is_minimum = (here < threshold) & (here < left) & (here < right)
        found[is_minimum & (tags[:, index // region] != 0), index // region] = index
    return found
