"""What an estimator asks of a back end."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments
from senseline.doa.common import grid
from senseline.doa.common.array import Array
from senseline.doa.common.grid import Grid
from senseline.doa.common.thresholds import CROWDED_MISFIT, LONE_MISFIT, RANK_FLOOR, SHARED_MISFIT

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
    max_sources
        The most sources that a snapshot can have.
    counting
        Whether MDL counts the sources, or there are taken to be `max_sources`.
    floor
        An eigenvalue must be above this to be a source.
    fitting
        Whether a count is believed only if steering vectors fit it.
    overflow
        The count to take if MDL's is over `max_sources`. With 0 it is `max_sources`.
    removes_offset
        Whether each channel's mean is subtracted.
    keeps_beacons
        Whether a mean that fits a direction is left in.
    sector
        The part of the grid whose bearings are reported, or None for all of it.
    squelch
        Bearings with a signal-to-noise ratio under this many decibels are dropped.
    relative_band
        The sample rate over the carrier, or 0 if no signal's frequency is measured.
    """

    array: Array
    grid: Grid
    wavelengths: np.ndarray
    gains: np.ndarray
    subarrays: int
    opposites: np.ndarray | None
    max_sources: int
    counting: bool
    floor: float = RANK_FLOOR
    fitting: bool = False
    overflow: int = 0
    removes_offset: bool = False
    keeps_beacons: bool = True
    sector: Grid | None = None
    squelch: float | None = None
    relative_band: float = 0

    @cached_property
    def reported(self) -> Grid:
        """The grid to which bearings are cropped."""
        return self.sector or self.grid

    @cached_property
    def keeping_offsets(self) -> "Plan":
        """The same plan, for snapshots that stand in for covariances."""
        return replace(self, removes_offset=False)

    @cached_property
    def size(self) -> int:
        """A subarray's number of sensors, which is the covariance's order and the spectrum's full scale."""
        return len(self.array) - self.subarrays + 1

    @cached_property
    def positions(self) -> np.ndarray:
        """The positions of a subarray's sensors from its centre, which keeps phases small."""
        return self.array.positions[: self.size] - self.array.positions[: self.size].mean(axis=0)

    @cached_property
    def broadside(self) -> float | None:
        """The azimuth square to the array, if it is a line."""
        return self.array.broadside()

    def gate(self, sources: int) -> float:
        """Return the level that a minimum must be under, as a fraction of the spectrum's mean.

        A lone null may be shallow, more so if the count was given. Among several, it is a sidelobe.
        """
        return 0.5 if sources > 1 else 0.75 if self.counting else 0.9

    def ceiling(self, sources: int) -> float:
        """Return the `gate` in the spectrum's own units."""
        return self.gate(sources) * (self.size - sources)

    def most_depth(self, sources: int) -> float:
        """Return the depth under which the nulls of that many equal sources must lie, to be believed.

        With a single noise vector, the spectrum has deep nulls by chance.
        """
        shared = SHARED_MISFIT if sources < self.size - 1 else CROWDED_MISFIT
        return (LONE_MISFIT if sources == 1 else shared) * (self.size - sources)

    @cached_property
    def beacon_misfit(self) -> float:
        """The misfit under which a mean is a beacon. About one random offset in 200 gets under it."""
        return min((0.002 / self.size) ** (1 / (self.size - 1)), 0.2) if self.keeps_beacons else -1

    @cached_property
    def first_steering(self) -> np.ndarray:
        """The (points, size) responses at the first wavelength."""
        return self.steering(self.wavelengths[0]).reshape(-1, self.size)

    def steering(self, wavelength: float) -> np.ndarray:
        """Return the (elevations, azimuths, size) responses."""
        return Array(self.positions).steering(self.grid.azimuths, self.grid.elevations[:, None], wavelength)

    @cached_property
    def phase_spread(self) -> np.ndarray:
        """The 3 x 3 matrix that takes directions to points whose distances are r.m.s. phase differences."""
        spread = np.linalg.qr(np.pad(self.positions, ((0, 1), (0, 0))), mode="r") / self.size**0.5
        return 2 * np.pi / self.wavelengths[0] * spread

    @cached_property
    def phase_coordinates(self) -> np.ndarray:
        """That point for each of the grid's."""
        return self.grid.directions() @ self.phase_spread.T

    @cached_property
    def inertia(self) -> np.ndarray:
        """The 3 x 3 sums of the products of the sensors' coordinates about their centre, at a trace of 1."""
        centred = self.array.positions - self.array.positions.mean(axis=0)
        return centred.T @ centred / (centred**2).sum()


def checked_gains(gains: ArrayLike | None, sensors: int) -> np.ndarray:
    """Return each channel's complex gain, scaled so that the largest has a magnitude of 1."""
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
    """Check an estimator's options. Return its plan and any ambiguity, of which it also warns."""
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
            f"sources, for {len(part)} sensors{' in a subarray' if subarrays > 1 else ''},", sources, 1, most
        )

    searched = grid.make(array, wavelengths, azimuths, elevations)
    if len(wavelengths) * math.prod(searched.shape) * len(part) > _MOST_TABLE_ENTRIES:
        raise ValueError(f"frequencies x grid points x sensors is over the limit of {_MOST_TABLE_ENTRIES:,}")
    if ambiguity := grid.ambiguity(searched, part, wavelengths):
        warnings.warn(ambiguity, grid.AmbiguityWarning, stacklevel=3)
    return Plan(
        array, searched, wavelengths, checked_gains(gains, len(array)), subarrays, opposites, most, counting
    ), ambiguity
