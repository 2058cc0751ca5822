"""Splitting a covariance into signal and noise."""

import numpy as np

from senseline.doa.plan import Plan
from senseline.doa.rules import mdl_terms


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
        The size of the signal subspace.

    Steps
    -----
    1. Bound the count: by the eigenvalues that are more than rounding.
    2. Was a count given? If so, stop.
    3. Take each length: from no source up to one less than the sensors.
    4. Choose the shortest.
    """
    most = min(plan.max_sources, int((powers > plan.floor).sum()))
    if not plan.counting:
        return most
    weight, penalty, loading = mdl_terms(samples)
    lengths = []
    for sources in range(plan.size):
        noise = powers[sources:].clip(0) + loading
        spread = len(noise) * np.log(noise.mean()) - np.log(noise).sum()
        lengths.append(weight * spread + penalty * sources * (2 * plan.size - sources))
    return min(most, int(np.argmin(lengths)))


def signal_space(plan: Plan, covariance: np.ndarray, samples: int) -> np.ndarray:
    """Find the subspace that the sources span.

    It is usually smaller than the noise subspace, so the spectrum costs less from this side.

    Parameters
    ----------
    plan
        The estimator's settings.
    covariance
        Of one snapshot.
    samples
        How many the snapshot has.

    Returns
    -------
    signal : (sources, size) complex128
        Unit eigenvectors, strongest first.

    Steps
    -----
    1. Decompose the covariance.
    2. Count the sources.
    3. Keep that many eigenvectors.
    """
    powers, vectors = np.linalg.eigh(covariance)
    return vectors.T[::-1][: count(plan, powers[::-1], samples)]
