"""Refining grid minima into bearings, by Newton's method on the spectrum itself."""

from typing import NamedTuple

import numpy as np

from senseline.doa.common.array import unit_vectors
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import (
    ALIKE,
    ALIKE_AT_EDGE,
    EDGE_HANDICAP,
    EDGE_MARGIN,
    NEAR_EDGE,
    NEWTON_STEPS,
    UNSETTLED,
    search_limits,
)


class Null(NamedTuple):
    """Where the search ended, and what it last saw.

    Attributes
    ----------
    azimuth, elevation
        In degrees.
    depth
        The spectrum's value.
    settled
        Whether it had stopped falling.
    at_edge
        Whether the grid's edge held it back.
    steering
        The steering vector.
    """

    azimuth: float
    elevation: float
    depth: float
    settled: bool
    at_edge: bool
    steering: np.ndarray


def _shape_at(plan: Plan, signal: np.ndarray, azimuth: float, elevation: float) -> tuple[np.ndarray, ...]:
    """Return the steering vector, the spectrum's value, and half its slope and curvature by the degree."""
    phases = 2 * np.pi / plan.wavelengths[0] * plan.positions
    steering = np.exp(1j * phases @ unit_vectors(azimuth, elevation))
    sideways = unit_vectors(azimuth + 90) * np.cos(np.radians(elevation))
    # The rates of change of each sensor's phase.
    rates = np.radians([sideways, unit_vectors(azimuth, elevation + 90)]) @ phases.T

    terms = signal.conj() * steering
    value, first = terms.sum(axis=1), terms @ rates.T
    second = np.einsum("km,am,bm->kab", terms, rates, rates)
    slope = (value.conj() @ first).imag
    # This leaves out the bending of the path itself, which would stall the search at the end of a line.
    curvature = (np.tensordot(value.conj(), second, 1) - first.conj().T @ first).real
    return steering, plan.size - (abs(value) ** 2).sum(), slope, curvature


def refine(plan: Plan, signal: np.ndarray, row: int, column: int) -> Null:
    """Descend from a grid point to the bottom of its null.

    The spectrum's slope and curvature have closed forms, so the angle does not depend on the grid.

    Parameters
    ----------
    plan
        The estimator's settings.
    signal
        The eigenvectors.
    row, column
        Where to start, on the grid.

    Steps
    -----
    1. Take slope and curvature: at the present direction.
    2. Step to the bottom: of that parabola, by at most a cell and within the grid.
    3. Third step? If not, go to step 1.
    4. Judge the null: one that is still falling lies outside the grid.
    """
    azimuths, left, right, across = search_limits(plan.grid.azimuths, plan.grid.closed)
    elevations, bottom, top, up = search_limits(plan.grid.elevations, False)
    azimuth, elevation = azimuths[column], elevations[row]
    for _ in range(NEWTON_STEPS):
        azimuth = np.clip(azimuth, left + EDGE_MARGIN, right - EDGE_MARGIN)
        elevation = np.clip(elevation, bottom + EDGE_MARGIN, top - EDGE_MARGIN) if up else elevation
        steering, depth, slope, curvature = _shape_at(plan, signal, azimuth, elevation)
        bend = max(curvature[0, 0], 1e-20)
        gain, rise = slope[0] ** 2 / bend, 0
        if up:  # Elevation goes first, so that azimuth can allow for where its bounds stop it.
            coupling = curvature[0, 1] / bend
            tilt = slope[1] - coupling * slope[0]
            wanted = -tilt / max(curvature[1, 1] - coupling * curvature[0, 1], 1e-20)
            rise = np.clip(elevation + np.clip(wanted, -up, up), bottom, top) - elevation
        turn = np.clip(-(slope[0] + curvature[0, 1] * rise) / bend, -across, across)
        azimuth, elevation = np.clip(azimuth + turn, left, right), elevation + rise
    ends = 2 * (azimuth < left + NEAR_EDGE) + (azimuth > right - NEAR_EDGE)
    depth = depth + EDGE_HANDICAP * plan.size * ends
    at_edge = ends > 0 or (up > 0 and not bottom + NEAR_EDGE < elevation < top - NEAR_EDGE)
    return Null(azimuth, elevation, float(depth), gain < UNSETTLED * plan.size, at_edge, steering)


def distinct(plan: Plan, nulls: list[Null], sources: int) -> list[Null]:
    """Choose the nulls to report.

    Two candidates may have descended into one null, and the two ends of a line can be one direction.

    Parameters
    ----------
    plan
        The estimator's settings.
    nulls
        The refined candidates.
    sources
        The most to keep.

    Returns
    -------
    nulls : list
        Deepest first.

    Steps
    -----
    1. Sort the settled nulls: by depth.
    2. Drop repeats: those whose steering vector is like a deeper one's.
    3. Keep the first few.
    """
    nulls = sorted((null for null in nulls if null.settled), key=lambda null: null.depth)

    def repeats(null: Null, deeper: Null) -> bool:
        likeness = abs(np.vdot(deeper.steering, null.steering) / plan.size) ** 2
        return likeness > (ALIKE_AT_EDGE if null.at_edge else ALIKE)

    return [null for rank, null in enumerate(nulls) if not any(repeats(null, d) for d in nulls[:rank])][
        :sources
    ]
