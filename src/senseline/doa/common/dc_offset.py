"""Telling a receiver's constant offset from a beacon that lies exactly on the carrier.

Both are the mean of each channel's samples. A beacon's mean has the phases of some direction, and an offset's
does not. This is the rule for all back ends, and the host applies it itself to samples that it pools.
"""

import numpy as np

from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import (
    ALIKE_OFFSETS,
    BEACON_OVER_CHANCE,
    BEACON_OVER_EQUAL,
    LEAST_TO_COUNT,
)


def offset_of(plan: Plan, mean: np.ndarray, energy: float, samples: int) -> np.ndarray:
    """Decide what to subtract from each channel of a snapshot.

    Parameters
    ----------
    plan
        The estimator's settings.
    mean
        The mean of each channel.
    energy
        The sum of the squared magnitudes of all the samples.
    samples
        How many each channel has.

    Returns
    -------
    offset : (sensors,) complex128
        The mean if it is an offset, and zeros if it is a beacon.

    Steps
    -----
    1. Is the mean more than chance? Any signal has a small one. If not, go to step 5.
    2. Does it fit a direction? If not, go to step 5.
    3. Does it differ between the channels? A converter gives them all the same. If not, go to step 5.
    4. Keep it: it is a beacon, and the work is done.
    5. Subtract it.
    """
    if not plan.removes_offset or samples < LEAST_TO_COUNT:
        return np.zeros_like(mean)
    power = np.vdot(mean, mean).real
    if not samples * samples * power > BEACON_OVER_CHANCE * energy:
        return mean
    calibrated = (mean / plan.gains)[: plan.size]
    fits = abs(plan.first_steering @ calibrated.conj()) ** 2
    misfit = 1 - fits.max() / max(plan.size * np.vdot(calibrated, calibrated).real, 1e-300)
    unequal = 1 - abs(mean.sum()) ** 2 / (len(mean) * power)
    is_beacon = misfit < plan.beacon_misfit and unequal > max(BEACON_OVER_EQUAL * misfit, ALIKE_OFFSETS)
    return np.zeros_like(mean) if is_beacon else mean


def offsets(plan: Plan, snapshots: np.ndarray) -> np.ndarray:
    """Return the (batch, sensors) offsets of (batch, sensors, samples) `snapshots`."""
    means, energies = snapshots.mean(axis=2), np.vecdot(snapshots, snapshots).real.sum(axis=1, dtype=float)
    pairs = zip(means.astype(complex), energies, strict=True)
    return np.reshape([offset_of(plan, *pair, snapshots.shape[2]) for pair in pairs], means.shape)
