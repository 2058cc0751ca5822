"""Nearest neighbours by Hamming distance."""

import numpy as np


def _distances(descriptor: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.bitwise_count(descriptor ^ others).sum(axis=1, dtype=np.int32)


def nearest(a: np.ndarray, b: np.ndarray, threads: int) -> tuple[np.ndarray, ...]:
    """Each of `a`'s nearest in `b`, with the two least distances; then each of `b`'s nearest in `a`."""
    index, least, second = np.empty((3, len(a)), np.int32)
    for row, descriptor in enumerate(a):
        distances = _distances(descriptor, b)
        index[row] = distances.argmin()
        least[row], second[row] = np.sort(distances)[:2][[0, -1]]
    back = np.array([_distances(descriptor, a).argmin() for descriptor in b], np.int32)
    return index, least, second, back
