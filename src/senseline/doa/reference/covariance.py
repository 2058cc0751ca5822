"""From a snapshot to the covariance that is decomposed."""

import numpy as np

from senseline.doa.plan import LEAST_ENERGY, MOST_ENERGY, Plan


def covariance(plan: Plan, snapshot: np.ndarray) -> np.ndarray | None:
    """Calibrated, averaged and scaled to a trace of 1; or None if the snapshot is unusable."""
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
