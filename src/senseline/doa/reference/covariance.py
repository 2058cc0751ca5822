"""Forming the covariance that is decomposed, from a snapshot."""

import numpy as np

from senseline.doa.common.dc_offset import offset_of
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import LEAST_ENERGY, LEAST_LEFT, MOST_ENERGY
from senseline.doa.estimation.samples import are_covariances
from senseline.doa.interface import Moments


def _centred(plan: Plan, snapshot: np.ndarray) -> np.ndarray | None:
    """Return a snapshot less its offsets, or None if it is unusable."""
    samples = snapshot.astype(complex)
    if not LEAST_ENERGY < (energy := np.vdot(samples, samples).real) < MOST_ENERGY:
        return None
    offset = offset_of(plan, samples.mean(axis=1), energy, samples.shape[1])
    samples -= offset[:, None]
    energies = (abs(samples) ** 2).sum(axis=1)
    if not (energies.min() > LEAST_LEFT * energy * offset.any() and energies.sum() > LEAST_ENERGY):
        return None
    return samples


def conditioned(plan: Plan, snapshot: np.ndarray) -> np.ndarray | None:
    """Return (size, samples) whose products sum to `covariance`, or None if the snapshot is unusable."""
    if (samples := _centred(plan, snapshot)) is None:
        return None
    samples /= plan.gains[:, None]
    parts = np.hstack([samples[first : first + plan.size] for first in range(plan.subarrays)])
    return parts if plan.opposites is None else np.hstack([parts, parts[plan.opposites].conj()])


def calibrated(plan: Plan, given: np.ndarray, is_summed: bool) -> np.ndarray | None:
    """Return the whole array's covariance without its gains, or None if what is `given` is unusable."""
    if is_summed:
        sums = given.astype(complex) if are_covariances(given) else None
    else:
        sums = None if (samples := _centred(plan, given)) is None else samples @ samples.conj().T
    return None if sums is None else sums / np.outer(plan.gains, plan.gains.conj())


def covariance(plan: Plan, snapshot: np.ndarray, is_summed: bool = False) -> np.ndarray | None:
    """Correlate every sensor with every other.

    Sources that are copies of each other, as reflections are, share one eigenvector. Averaging over shifted
    or mirrored parts of the array changes their relative phases, and so separates them.

    Parameters
    ----------
    plan
        The estimator's settings.
    snapshot
        Each sensor's samples.
    is_summed
        Whether the snapshot is given as the sums of its products instead, from which no offset is removed.

    Returns
    -------
    covariance : (size, size) complex128
        With a trace of 1; or None if the snapshot is unusable.

    Steps
    -----
    1. Subtract the offsets: each channel's mean, unless that is a beacon.
    2. Usable? No channel is silent, and the energy suits float32. If not, stop.
    3. Multiply: the samples by their conjugate transpose.
    4. Divide out the gains.
    5. Add the copies: of subarrays and of the mirrored array, if they are asked for.
    """
    if (whole := calibrated(plan, snapshot, is_summed)) is None:
        return None
    parts = (slice(first, first + plan.size) for first in range(plan.subarrays))
    matrix = np.sum([whole[part, part] for part in parts], axis=0)
    if plan.opposites is not None:
        matrix += matrix[np.ix_(plan.opposites, plan.opposites)].conj()
    return matrix / matrix.trace().real


def moments(snapshots: np.ndarray, threads: int) -> Moments:
    """Return the moments of all the snapshots' samples together."""
    with np.errstate(invalid="ignore"):
        samples = np.concatenate(snapshots, axis=1, dtype=complex)
        mean = samples[:, 0] + (samples - samples[:, :1]).mean(axis=1)  # That of a constant is exact.
        samples -= mean[:, None]
        return Moments(samples.shape[1], mean, samples @ samples.conj().T)


def correlate(snapshots: np.ndarray, threads: int) -> np.ndarray:
    """Return the sum over each snapshot's samples of x times x conjugated."""
    precise = snapshots.astype(complex)
    return (precise @ precise.conj().mT).astype(np.complex64)
