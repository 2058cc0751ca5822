"""Bearings from eigenvalues and spectra alone, for a back end that gives no eigenvectors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from senseline.doa.common.array import Array
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import EDGE_HANDICAP
from senseline.doa.interface import Directions, Measured, Spectra
from senseline.doa.reference.reading import bearings_of, spectra_of
from senseline.doa.reference.refine import Null
from senseline.doa.reference.subspace import count


class _Vertex(NamedTuple):
    """The lowest point of a parabola along one axis, and the weights that interpolate its points there."""

    angle: float
    points: np.ndarray
    weights: np.ndarray


def _vertex(angles: np.ndarray, closed: bool, values: np.ndarray, lowest: int) -> _Vertex:
    """Fit a parabola around the `lowest` of `values`. Near a null, the spectrum is one."""
    if len(angles) < 3:
        return _Vertex(angles[lowest], np.array([lowest]), np.ones(1))
    middle = lowest if closed else np.clip(lowest, 1, len(angles) - 2)
    turns, points = np.divmod(middle + np.arange(-1, 2), len(angles))
    offsets = angles[points] + 360 * turns - angles[lowest]
    inverse = np.linalg.inv(np.vander(offsets))
    bend, slope, _ = inverse @ values[points]
    offset = np.clip(-slope / (2 * bend), offsets[0], offsets[2]) if bend > 0 else 0.0
    return _Vertex(angles[lowest] + offset, points, np.vander([offset], 3)[0] @ inverse)


class _Sampled:
    """A snapshot whose spectrum is known only on the grid."""

    def __init__(self, plan: Plan, measured: Measured, samples: int) -> None:
        self._plan, self._measured, self.powers = plan, measured, measured.powers
        self.proposed = count(plan, self.powers + measured.rounding, samples)
        self._vertices: dict[tuple[float, float], tuple[_Vertex, _Vertex]] = {}

    def spectrum(self, sources: int) -> np.ndarray:
        return (
            self._measured.spectrum(sources) if sources else np.full(self._plan.grid.shape, self._plan.size)
        )

    def _between(self, sources: int, up: _Vertex, across: _Vertex) -> float:
        return float(up.weights @ self.spectrum(sources)[np.ix_(up.points, across.points)] @ across.weights)

    def refined(self, sources: int, row: int, column: int) -> Null:
        plan, grid, values = self._plan, self._plan.grid, self.spectrum(sources)
        up = _vertex(grid.elevations, False, values[:, column], row)
        across = _vertex(grid.azimuths, grid.closed, up.weights @ values[up.points], column)
        self._vertices[across.angle, up.angle] = up, across
        ends = (
            0 if grid.closed else 2 * (across.angle <= grid.azimuths[0]) + (across.angle >= grid.azimuths[-1])
        )
        depth = max(self._between(sources, up, across), 0) + EDGE_HANDICAP * plan.size * ends
        steering = Array(plan.positions).steering(across.angle, up.angle, plan.wavelengths[0])
        return Null(across.angle, up.angle, depth, True, ends > 0, steering)

    def projections(self, sources: int, null: Null) -> np.ndarray:
        # Each further source takes its own eigenvector's energy out of the spectrum.
        vertices = self._vertices[null.azimuth, null.elevation]
        return -np.diff([self._between(taken, *vertices) for taken in range(sources + 1)])


def read_spectra(plan: Plan, measured: Iterable[Measured], batch: int, samples: int) -> Spectra:
    """Return the spectra of a `batch`, each for the count that its eigenvalues and its nulls support."""
    return spectra_of(
        plan, ((each.place, _Sampled(plan, each, samples)) for each in measured), batch, samples
    )


def read_bearings(plan: Plan, measured: Iterable[Measured], batch: int, samples: int) -> Directions:
    """Return the bearings of a `batch`, from the minima of its spectra."""
    return bearings_of(
        plan, ((each.place, _Sampled(plan, each, samples)) for each in measured), batch, samples
    )
