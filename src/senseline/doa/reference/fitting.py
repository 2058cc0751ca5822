"""Believing a count of sources only if steering vectors fit it, and measuring those that do."""

import numpy as np

from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import (
    CLEAR_OF_LEAST,
    CLEAR_OF_NEXT,
    FEW_SAMPLES,
    GAP_IN_COLOURED_NOISE,
    GAP_IN_WHITE_NOISE,
    LEAST_NOISE,
    MOST_ALLOWANCE,
    OVER_FLAT_NOISE,
    SAMPLING_SPREAD,
    STRAY_PROJECTION,
    least_step,
)
from senseline.doa.reference.refine import Null


def plausible_counts(powers: np.ndarray, proposed: int, samples: int) -> list[int]:
    """List the counts, up to the one that MDL proposes, at which the eigenvalues step down.

    MDL counts all that is not white noise, which includes uneven, coupled and band-limited noise. Such noise
    spreads the eigenvalues smoothly, while a source stands apart from them.

    Parameters
    ----------
    powers
        The eigenvalues, in descending order.
    proposed
        MDL's count.
    samples
        How many the snapshot has.

    Returns
    -------
    counts : list
        From the greatest down.

    Steps
    -----
    1. Take the step: from the last eigenvalue of the sources to the first of the noise.
    2. Compare it: with the spread of the noise's eigenvalues. Under MDL's count it must be three times that.
    3. Is it a large step? If so, stop.
    4. Require flat noise: coupling leaves a slope, whose top is no source. Sampling explains some spread.
    """

    def steps_down(count: int) -> bool:
        last, noise = powers[count - 1], powers[count:]
        step, spread = last - noise[0], noise[0] - noise[-1]
        if not step > spread * (GAP_IN_WHITE_NOISE if count == proposed else GAP_IN_COLOURED_NOISE):
            return False
        if last > min(CLEAR_OF_NEXT * noise[0], CLEAR_OF_LEAST * noise[-1]):
            return True
        chance = SAMPLING_SPREAD * noise.mean() * np.sqrt((len(noise) - 1) / samples)
        return step > OVER_FLAT_NOISE * (spread - chance) and last > least_step(count, len(noise)) * noise[0]

    return list(filter(steps_down, range(proposed, 0, -1)))


def fits(plan: Plan, powers: np.ndarray, nulls: list[Null], sources: int, samples: int) -> bool:
    """Decide whether the spectrum for `sources` has that many nulls which are deep enough.

    A null's *misfit* is its depth over the spectrum's mean level. A weak source must fit better than a strong
    one to be believed, since the errors of the array's calibration also look like weak sources.

    Parameters
    ----------
    plan
        The estimator's settings.
    powers
        The eigenvalues, in descending order.
    nulls
        The distinct nulls.
    sources
        The count that is being tried.
    samples
        How many the snapshot has.

    Returns
    -------
    believed : bool
        Whether to report the nulls.

    Steps
    -----
    1. Are there enough nulls? If not, stop.
    2. Set the limit: it falls with the amplitude of the weakest source, against the strongest.
    3. Compare the shallowest null with it.
    """
    amplitude = max(np.sqrt(powers[sources - 1] / powers[0]), min(FEW_SAMPLES / samples, MOST_ALLOWANCE))
    limit = plan.most_depth(sources) * amplitude
    return len(nulls) == sources and bool(max(null.depth for null in nulls) < limit)


def snr_db(powers: np.ndarray, projections: np.ndarray, null: Null) -> float:
    """Return the power of a null's source at each sensor, over that of the noise.

    For independent sources, the power is the reciprocal of the sum over the signal's eigenvectors of the
    steering vector's share in each, its `projections`, divided by its eigenvalue less the noise.
    """
    sources, size = len(projections), len(powers)
    noise = max(powers[sources:].mean(), LEAST_NOISE)
    above = np.maximum(powers[:sources] - noise, LEAST_NOISE * noise)
    # What misses the subspace also strays into its weak eigenvectors, where it would count for far too much.
    stray = STRAY_PROJECTION * max(null.depth, 0) / (size - sources)
    shares = np.maximum(projections - stray, 0)
    return -10 * np.log10(noise * max((shares / above).sum(), size / above[0]))
