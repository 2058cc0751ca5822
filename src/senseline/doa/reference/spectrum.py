"""The null spectrum on the grid, and its minima."""

import numpy as np

from senseline.doa.plan import SAME_MINIMUM, SPARE_CANDIDATES, Plan


def null_spectrum(steering: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The energy of each steering vector that lies outside the `signal` subspace."""
    return np.maximum(steering.shape[-1] - (abs(steering @ signal.conj().T) ** 2).sum(axis=-1), 0)


def distinct_minima(plan: Plan, values: np.ndarray, allowed: np.ndarray, most: int) -> list[tuple[int, int]]:
    """The row and column of up to `most` `allowed` minima, lowest first, that repeat no lower one."""
    chosen: list[tuple[int, int]] = []
    for place in sorted(map(tuple, np.argwhere(plan.grid.minima(values) & allowed)), key=values.__getitem__):
        apart = (plan.phase_coordinates[place] - plan.phase_coordinates[other] for other in chosen)
        if len(chosen) < most and all(gap @ gap >= SAME_MINIMUM for gap in apart):
            chosen.append(place)
    return chosen


def candidates(plan: Plan, spectrum: np.ndarray, sources: int) -> list[tuple[int, int]]:
    """The row and column of the deepest distinct minima."""
    deep = spectrum < plan.gate(sources) * (plan.size - sources)
    return distinct_minima(plan, spectrum, deep, sources + SPARE_CANDIDATES)
