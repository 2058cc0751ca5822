"""What an estimator asks of a back end, and the rules that all back ends share."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from senseline import arguments
from senseline.doa import grid
from senseline.doa.array import Array

#: A back end's count for a snapshot that is silent in some channel, not finite, or out of range.
UNUSABLE = -1
#: The range of a snapshot's total energy in which float32 products lose nothing that matters.
LEAST_ENERGY, MOST_ENERGY = 1e-20, 1e36

# Eigenvalues are fractions of their sum.
#: One below this is rounding, not a source.
RANK_FLOOR = 2e-6

#: Candidates refined beyond the number of sources, since the grid's order of depth is rough.
SPARE_CANDIDATES = 3
#: Grid minima whose phases differ by less than this, in mean square radians, are one minimum.
SAME_MINIMUM = 1e-4
NEWTON_STEPS = 3
#: A null lies outside the grid if another step would still gain this fraction of full scale.
UNSETTLED = 0.05
#: A null this alike to a deeper one repeats it. One held back by the grid's edge may be its slope.
ALIKE, ALIKE_AT_EDGE = 1 - 1e-4, 0.9
#: Of full scale, added to the depth of a null at the grid's last azimuth, and twice at its first. The ends
#: of a half-wavelength line are one direction, and rounding should not choose between them.
EDGE_HANDICAP = 1e-4
#: Degrees inside an edge at which slopes are taken. At the end of a line they would all be zero.
EDGE_MARGIN = 0.01
#: Degrees from an edge within which a null counts as held back by it.
NEAR_EDGE = 0.1

# Wideband.
#: A bin below this fraction of the strongest holds only the window's leakage, and gets no vote.
LEAKAGE = 1e-5
#: Of full scale, added to each bin's nulls. Otherwise one that lands on a grid point would dwarf all others.
SOFTENING = 1e-3
#: Standard deviations by which the bins must dip together, for a block to have a source.
LEAST_AGREEMENT = 6
#: Of the highest peak, for one beyond the bins' usual count.
LEAST_HEIGHT = 0.1

_MOST_TABLE_ENTRIES = 2**26


@dataclass(frozen=True, eq=False)
class Plan:
    """How to get from snapshots to subspaces, and where to search.

    Attributes
    ----------
    wavelengths
        Snapshot i is at wavelength i, counting round and round.
    gains
        Each channel is divided by its own.
    subarrays
        How many shifted parts of the array are averaged.
    opposites
        For forward-backward averaging, the sensor of a subarray that lies opposite each; else None.
    most
        The most sources.
    counting
        Whether MDL counts the sources, or there are taken to be `most`.
    floor
        An eigenvalue must be above this to be a source.
    """

    array: Array
    grid: grid.Grid
    wavelengths: np.ndarray
    gains: np.ndarray
    subarrays: int
    opposites: np.ndarray | None
    most: int
    counting: bool
    floor: float = RANK_FLOOR

    @cached_property
    def size(self) -> int:
        """Sensors in a subarray: the order of the covariance, and the spectrum's full scale."""
        return len(self.array) - self.subarrays + 1

    @cached_property
    def positions(self) -> np.ndarray:
        """Those of a subarray, from its centre, which keeps phases small."""
        return self.array.positions[: self.size] - self.array.positions[: self.size].mean(axis=0)

    def gate(self, sources: int) -> float:
        """The level that a minimum must be under, as a fraction of the spectrum's mean.

        A lone null may be shallow, more so if the count was given. Among several, it is a sidelobe.
        """
        return 0.5 if sources > 1 else 0.75 if self.counting else 0.9

    def steering(self, wavelength: float) -> np.ndarray:
        """(elevations, azimuths, size) responses."""
        return Array(self.positions).steering(self.grid.azimuths, self.grid.elevations[:, None], wavelength)

    @cached_property
    def phase_coordinates(self) -> np.ndarray:
        """A point in space for each of the grid's, such that distances are r.m.s. differences of phase."""
        spread = np.linalg.qr(np.pad(self.positions, ((0, 1), (0, 0))), mode="r") / self.size**0.5
        return 2 * np.pi / self.wavelengths[0] * self.grid.directions() @ spread.T


@lru_cache
def mdl_terms(samples: int) -> tuple[float, float, float]:
    """MDL's weight of evidence, its penalty for each parameter, and what is added to each eigenvalue.

    Without that loading, rounding would pass for structure in noise-free data. It grows with the
    evidence, so that the weakest source that can be counted stays about 50 dB under the total.
    """
    weight = float(min(samples, 10**6))
    return weight, math.log(weight) / 2, 3e-7 * weight**0.5


def search_limits(axis: np.ndarray, closed: bool) -> tuple[np.ndarray, float, float, float]:
    """Along one axis: where the search starts from each point, its bounds, and its longest step."""
    starts, gaps = axis.copy(), np.diff(axis)
    step = max(gaps.max(), 0.5) if len(gaps) else 0  # on a fine grid, rounding can hide the lowest point
    if closed:
        return starts, -1e6, 1e6, step
    if len(gaps):
        starts[[0, -1]] += gaps[0] / 4, -gaps[-1] / 4
    return starts, axis[0], axis[-1], step


def _gains(gains: ArrayLike | None, sensors: int) -> np.ndarray:
    values = np.ones(sensors, complex) if gains is None else np.array(gains, complex)
    if values.shape != (sensors,) or not (np.isfinite(values) & (values != 0)).all():
        raise ValueError(f"gains must be {sensors} finite complex numbers, none of them zero")
    return values / abs(values).max()


def make(
    array: Array,
    wavelengths: np.ndarray,
    azimuths: ArrayLike | None,
    elevations: ArrayLike | None,
    sources: int | None,
    gains: ArrayLike | None,
    *,
    counting: bool,
    forward_backward: bool = False,
    subarrays: int = 1,
) -> tuple[Plan, str | None]:
    """Check an estimator's options. Returns its plan, and any ambiguity, of which it also warns."""
    if not isinstance(array, Array):
        raise TypeError(f"array must be a doa.Array, not {type(array).__name__}; use doa.Array(positions)")
    subarrays = arguments.integer("subarrays", subarrays, 1, len(array) - 1)
    if subarrays > 1 and not array.is_uniform_line():
        raise ValueError("spatial smoothing (subarrays) needs evenly spaced sensors in order along a line")
    part = Array(array.positions[: len(array) - subarrays + 1])
    opposites = part.opposites() if forward_backward else None
    if forward_backward and opposites is None:
        raise ValueError("forward-backward averaging needs an array that is symmetric about its centre")
    most = len(part) - 1
    if sources is not None:
        most = arguments.integer(
            f"sources, for {len(part)} sensors{' in a subarray' * (subarrays > 1)},", sources, 1, most
        )

    searched = grid.make(array, wavelengths.min(), azimuths, elevations)
    if len(wavelengths) * math.prod(searched.shape) * len(part) > _MOST_TABLE_ENTRIES:
        raise ValueError(f"frequencies x grid points x sensors is over the limit of {_MOST_TABLE_ENTRIES:,}")
    if ambiguity := grid.ambiguity(searched, part, wavelengths):
        warnings.warn(ambiguity, grid.AmbiguityWarning, stacklevel=3)
    return Plan(
        array, searched, wavelengths, _gains(gains, len(array)), subarrays, opposites, most, counting
    ), ambiguity
