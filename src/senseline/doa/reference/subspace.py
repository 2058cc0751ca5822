"""Splitting a covariance into signal and noise."""

import numpy as np

from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import mdl_terms


def count(plan: Plan, powers: np.ndarray, samples: int) -> int:
    """Count the sources, by minimum description length.

    White noise has equal eigenvalues. MDL (Wax and Kailath, 1985) weighs how unequal the remaining ones are
    against the parameters that more sources would spend. For k sources, n sensors and N samples:

        length(k) = N * (n - k) * log(arithmetic / geometric mean of the rest) + k * (2n - k) * log(N) / 2

    Parameters
    ----------
    plan
        The estimator's settings.
    powers
        The eigenvalues, in descending order.
    samples
        How many the snapshot has.

    Returns
    -------
    sources : int
        The size of the signal subspace that MDL proposes.

    Steps
    -----
    1. Take each length: from no source up to one less than the sensors.
    2. Choose the shortest.
    3. Bound the count: by the eigenvalues that are more than rounding.
    """
    weight, penalty, loading = mdl_terms(samples)
    lengths = []
    for sources in range(plan.size):
        noise = powers[sources:].clip(0) + loading
        spread = len(noise) * np.log(noise.mean()) - np.log(noise).sum()
        lengths.append(weight * spread + penalty * sources * (2 * plan.size - sources))
    return min(int(np.argmin(lengths)), int((powers > plan.floor).sum()))


def subspace_size(plan: Plan, powers: np.ndarray, proposed: int) -> int:
    """Return how many sources to take if no fit is asked for: the number given, or else MDL's."""
    if not plan.counting:
        return min(plan.max_sources, int((powers > plan.floor).sum()))
    return proposed if proposed <= plan.max_sources else plan.overflow or plan.max_sources


def decompose(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split a covariance into its independent parts, strongest first.

    The eigenvectors of the sources span the *signal subspace*. It is usually smaller than the noise
    subspace, so the spectrum costs less from this side.

    Parameters
    ----------
    covariance
        That of one snapshot.

    Returns
    -------
    powers : (size,) float64
        The eigenvalues.
    vectors : (size, size) complex128
        The unit eigenvectors, one in each row.

    Steps
    -----
    1. Find the eigenvalues and eigenvectors.
    2. Sort them: by descending eigenvalue.
    """
    powers, vectors = np.linalg.eigh(covariance)
    return powers[::-1].clip(0), vectors.T[::-1]
