"""The null spectrum on the grid, and its minima."""

import numpy as np

from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import SAME_MINIMUM, SPARE_CANDIDATES


def null_spectrum(steering: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """Find the energy of each steering vector that lies outside the signal subspace.

    A steering vector a has an energy of n, the number of sensors. With the signal's eigenvectors e:

        null(a) = n - sum(|conj(e) . a| ** 2)

    Parameters
    ----------
    steering
        For each elevation and azimuth of the grid.
    signal
        The eigenvectors.

    Returns
    -------
    spectrum : (elevations, azimuths) float64
        From 0, at a source, to n.

    Steps
    -----
    1. Project: each steering vector onto each eigenvector.
    2. Subtract what is captured: from the number of sensors.
    """
    return np.maximum(steering.shape[-1] - (abs(steering @ signal.conj().T) ** 2).sum(axis=-1), 0)


def distinct_minima(plan: Plan, values: np.ndarray, allowed: np.ndarray, most: int) -> list[tuple[int, int]]:
    """Return the row and column of up to `most` `allowed` minima, lowest first, that repeat no lower one."""
    chosen: list[tuple[int, int]] = []
    for place in sorted(map(tuple, np.argwhere(plan.grid.minima(values) & allowed)), key=values.__getitem__):
        apart = (plan.phase_coordinates[place] - plan.phase_coordinates[other] for other in chosen)
        if len(chosen) < most and all(gap @ gap >= SAME_MINIMUM for gap in apart):
            chosen.append(place)
    return chosen


def candidates(plan: Plan, spectrum: np.ndarray, sources: int) -> list[tuple[int, int]]:
    """List the minima of the spectrum that may be sources.

    Depth is judged against the spectrum's own mean, not a fixed threshold, so a weak source is not lost. The
    grid's order of depth is rough, so three more are kept than there are sources.

    Parameters
    ----------
    plan
        The estimator's settings.
    spectrum
        On the grid.
    sources
        Their number.

    Returns
    -------
    places : list
        The row and column of each, deepest first.

    Steps
    -----
    1. Find the minima: points above no neighbour. A full circle wraps, and edges count.
    2. Keep the deep ones.
    3. Drop repeats: those whose phases equal a deeper one's.
    """
    deep = spectrum < plan.ceiling(sources)
    return distinct_minima(plan, spectrum, deep, sources + SPARE_CANDIDATES)
