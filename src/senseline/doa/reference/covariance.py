"""From a snapshot to the covariance that is decomposed."""

import numpy as np

from senseline.doa.plan import Plan
from senseline.doa.rules import LEAST_ENERGY, MOST_ENERGY


def covariance(plan: Plan, snapshot: np.ndarray) -> np.ndarray | None:
    """Correlate every sensor with every other.

    Sources that are copies of each other, as reflections are, share one eigenvector. Averaging over shifted
    or mirrored parts of the array changes their relative phases, and so separates them.

    Parameters
    ----------
    plan
        The estimator's settings.
    snapshot
        Each sensor's samples.

    Returns
    -------
    covariance : (size, size) complex128
        With a trace of 1; or None if the snapshot is unusable.

    Steps
    -----
    1. Usable? No channel is silent, and the energy suits float32. If not, stop.
    2. Divide out the gains.
    3. Add the copies: of subarrays and of the mirrored array, if they are asked for.
    4. Multiply and scale: the samples by their conjugate transpose.
    """
    samples = snapshot.astype(complex)
    energies = (abs(samples) ** 2).sum(axis=1)
    if not (energies.min() > 0 and LEAST_ENERGY < energies.sum() < MOST_ENERGY):
        return None
    samples /= plan.gains[:, None]
    parts = np.hstack([samples[first : first + plan.size] for first in range(plan.subarrays)])
    if plan.opposites is not None:
        parts = np.hstack([parts, parts[plan.opposites].conj()])
    matrix = parts @ parts.conj().T
    return matrix / matrix.trace().real


def correlate(snapshots: np.ndarray, threads: int) -> np.ndarray:
    """Return the sum over each snapshot's samples of x times x conjugated."""
    precise = snapshots.astype(complex)
    return (precise @ precise.conj().mT).astype(np.complex64)
