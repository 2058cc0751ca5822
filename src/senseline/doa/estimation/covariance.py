"""The covariance of an array's samples, which is where any estimator begins."""

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import parallel
from senseline.backends import Backend
from senseline.doa.interface import COVARIANCES


def covariance(snapshots: ArrayLike, *, backend: Backend = "cpu", threads: int | None = None) -> np.ndarray:
    """Return each snapshot's sample covariance: the mean over its samples of x times x conjugated.

    Parameters
    ----------
    snapshots : (batch, sensors, samples) complex
        Or one (sensors, samples) snapshot, which gives one matrix.
    backend, threads
        As for `Music`.

    Returns
    -------
    covariance : (batch, sensors, sensors) complex64
        A Hermitian matrix for each snapshot.

    Raises
    ------
    ValueError
        If the snapshots are not complex, or have another shape.

    Examples
    --------
    >>> from senseline import doa
    >>> doa.covariance([[1, 1j], [2, 2j]]).real.tolist()
    [[1.0, 2.0], [2.0, 4.0]]
    """
    array = np.asarray(snapshots)
    if (
        array.dtype.kind != "c"
        or array.ndim not in (2, 3)
        or not (array.shape[-1] and 0 < array.shape[-2] <= 64)
    ):
        raise ValueError(
            f"snapshots must be complex samples of 1 to 64 sensors, not {array.dtype} {array.shape}"
        )
    batch = np.ascontiguousarray(array, np.complex64).reshape(-1, *array.shape[-2:])
    sums = COVARIANCES.on(backend).correlate(batch, parallel.thread_count(threads))
    return (sums / np.float32(array.shape[-1])).reshape(*array.shape[:-1], array.shape[-2])
