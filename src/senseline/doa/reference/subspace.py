"""Splitting a covariance into signal and noise."""

import numpy as np

from senseline.doa.plan import Plan, mdl_terms


def count(plan: Plan, powers: np.ndarray, samples: int) -> int:
    """The number of sources, from the eigenvalues in descending order.

    MDL (Wax and Kailath, 1985) weighs how unequal the remaining ones are against the parameters spent.
    """
    most = min(plan.most, int((powers > plan.floor).sum()))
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
    """(sources, size) eigenvectors."""
    powers, vectors = np.linalg.eigh(covariance)
    return vectors.T[::-1][: count(plan, powers[::-1], samples)]
