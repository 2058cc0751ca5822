"""Forming the covariance that is decomposed, from a snapshot."""

import numpy as np

from senseline.doa.offsets import offset_of
from senseline.doa.plan import Plan
from senseline.doa.rules import LEAST_ENERGY, LEAST_LEFT, MOST_ENERGY


def conditioned(plan: Plan, snapshot: np.ndarray) -> np.ndarray | None:
    """Return the (size, samples) that `covariance` multiplies, or None if the snapshot is unusable."""
    samples = snapshot.astype(complex)
    if not LEAST_ENERGY < (energy := np.vdot(samples, samples).real) < MOST_ENERGY:
        return None
    offset = offset_of(plan, samples.mean(axis=1), energy, samples.shape[1])
    samples -= offset[:, None]
    energies = (abs(samples) ** 2).sum(axis=1)
    if not (energies.min() > LEAST_LEFT * energy * offset.any() and energies.sum() > LEAST_ENERGY):
        return None
    samples /= plan.gains[:, None]
    parts = np.hstack([samples[first : first + plan.size] for first in range(plan.subarrays)])
    return parts if plan.opposites is None else np.hstack([parts, parts[plan.opposites].conj()])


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
    1. Subtract the offsets: each channel's mean, unless that is a beacon.
    2. Usable? No channel is silent, and the energy suits float32. If not, stop.
    3. Divide out the gains.
    4. Add the copies: of subarrays and of the mirrored array, if they are asked for.
    5. Multiply and scale: the samples by their conjugate transpose.
    """
    if (parts := conditioned(plan, snapshot)) is None:
        return None
    matrix = parts @ parts.conj().T
    return matrix / matrix.trace().real


def correlate(snapshots: np.ndarray, threads: int) -> np.ndarray:
    """Return the sum over each snapshot's samples of x times x conjugated."""
    precise = snapshots.astype(complex)
    return (precise @ precise.conj().mT).astype(np.complex64)
