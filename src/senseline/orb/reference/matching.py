"""Nearest neighbours by Hamming distance."""

import numpy as np

from senseline.orb.interface import Neighbours


def _distances(descriptor: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.bitwise_count(descriptor ^ others).sum(axis=1, dtype=np.int32)


def nearest(a: np.ndarray, b: np.ndarray, threads: int) -> Neighbours:
    """Find each descriptor's nearest in the other set, by trying them all.

    The distance between two descriptors is the number of bits in which they differ.

    Parameters
    ----------
    a, b
        Two sets of descriptors.
    threads
        Unused.

    Returns
    -------
    nearest : (N,) int32
        For each row of `a`, the nearest of `b`, and the first of equals.
    distance : (N,) int32
        Its distance.
    second_distance : (N,) int32
        The runner-up's distance, or over 256 if there is none.
    nearest_in_a : (M,) int32
        For each row of `b`, the nearest of `a`.

    Steps
    -----
    1. Count differing bits: between a row of `a` and every row of `b`.
    2. Note the two least.
    3. Do the same from `b`: for the cross-check.
    """
    index, least, second = np.empty((3, len(a)), np.int32)
    for row, descriptor in enumerate(a):
        distances = _distances(descriptor, b)
        index[row] = distances.argmin()
        least[row], second[row] = np.sort(np.append(distances, 257))[:2]
    back = np.array([_distances(descriptor, a).argmin() for descriptor in b], np.int32)
    return Neighbours(index, least, second, back)
