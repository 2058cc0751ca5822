"""Joining the bearings into which MUSIC splits a source that is scattered, or that moves."""

import numpy as np

from senseline.doa.common.array import unit_vectors
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import NARROW_SCATTER, POINT_SOURCES, SCATTER_COSINE, WIDE_SCATTER
from senseline.doa.interface import AZIMUTH, ELEVATION, FIT, SNR_DB


def merge_scatter(plan: Plan, bearings: np.ndarray, signals: int) -> np.ndarray:
    """Report a source that is spread over a few degrees as one bearing.

    A spread source has a second eigenvalue, and MUSIC explains that by two close bearings. It has a third one
    too, which is about as far under the second as that is under the first. So a close pair is believed if it
    is strong enough for that third eigenvalue to have shown, and a wider pair unless one does show.

    Parameters
    ----------
    plan
        The estimator's settings.
    bearings
        A column for each bearing: its azimuth, elevation, signal-to-noise ratio and fit.
    signals
        How many eigenvalues stand apart from the noise.

    Returns
    -------
    bearings : (4, groups) float64
        A column for each group.

    Steps
    -----
    1. Link the neighbours: bearings within about 0.4 of a beam, and 20°.
    2. Unlink two point sources: a pair with no sign of a third eigenvalue, unless it is in a narrow chain.
    3. Join each group: at its mean direction by power, with the sum of the powers.
    """
    directions, powers = unit_vectors(bearings[AZIMUTH], bearings[ELEVATION]), 10 ** (bearings[SNR_DB] / 10)
    apart = (((directions[:, None] - directions) @ plan.phase_spread.T) ** 2).sum(axis=2)
    near = (apart < WIDE_SCATTER) & (directions @ directions.T > SCATTER_COSINE)
    narrow = near & (apart <= NARROW_SCATTER)
    in_chain = narrow.sum(axis=1) > 2  # Each bearing counts itself.
    first = powers[:, None] + powers
    second = powers[:, None] * powers * apart / first
    are_points = (second * second / first > POINT_SOURCES) | (apart > NARROW_SCATTER) & (
        signals <= len(powers)
    )
    linked = near & ~are_points | narrow & (in_chain[:, None] | in_chain)

    groups = np.unique(np.linalg.matrix_power(linked, len(linked)), axis=0)
    totals = groups @ powers
    shares = groups * powers / totals[:, None]
    x, y, z = (shares @ directions).T
    angles = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    merged = np.vstack([angles, 10 * np.log10(totals), shares @ bearings[FIT]])
    return np.where(groups.sum(axis=1) > 1, merged, bearings[:, groups.argmax(axis=1)])
