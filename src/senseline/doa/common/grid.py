"""The directions that are searched."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from senseline.doa.common.array import Array, unit_vectors

MAX_POINTS = 1_000_000
_LINE_POINTS, _CIRCLE_POINTS = 256, 384  # Both of these suit the tag format.
_PROBES = 48


class AmbiguityWarning(UserWarning):
    """The array cannot tell some of the searched directions apart."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Every azimuth at every elevation, in degrees. A `closed` grid wraps around in azimuth."""

    azimuths: np.ndarray
    elevations: np.ndarray
    closed: bool

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.elevations), len(self.azimuths)

    @property
    def middle(self) -> float:
        return float(self.azimuths[0] + self.azimuths[-1]) / 2

    @property
    def half_span(self) -> float:
        return float(self.azimuths[-1] - self.azimuths[0]) / 2

    def directions(self) -> np.ndarray:
        """Return the (elevations, azimuths, 3) unit vectors."""
        return unit_vectors(self.azimuths, self.elevations[:, None])

    def minima(self, values: np.ndarray, beyond: float = np.inf) -> np.ndarray:
        """Mark the (elevations, azimuths) `values` that exceed no neighbour. `beyond` is past open edges."""
        rows, columns = self.shape
        padded = np.full((rows + 2, columns + 2), beyond if rows > 1 else np.inf)
        padded[..., 1:-1, 1:-1] = values
        padded[..., 1:-1, [0, -1]] = values[..., [-1, 0]] if self.closed else beyond
        around = [padded[..., y : y + rows, x : x + columns] for y, x in product(range(3), repeat=2)]
        lowest = np.min(around, axis=0)
        for row, beside in ((0, 1), (-1, -2)):  # A pole is one direction, with a whole row for neighbours.
            if rows > 1 and abs(self.elevations[row]) == 90:
                lowest[row] = np.minimum(lowest[row], values[beside].min())
        return values <= lowest

    def wrapped(self, azimuth: np.ndarray) -> np.ndarray:
        """Return `azimuth` within the turn that a closed grid starts, as float32."""
        if not self.closed:
            return azimuth.astype(np.float32)
        start = self.azimuths[0]
        inside = ((azimuth - start) % 360 + start).astype(np.float32)
        return np.where(inside >= start + 360, np.float32(start), inside)


def _axis(name: str, values: ArrayLike, limit: float, least: int) -> np.ndarray:
    axis = np.atleast_1d(values)
    if axis.ndim != 1 or len(axis) < least or axis.dtype.kind not in "uif" or not (abs(axis) <= limit).all():
        raise ValueError(f"{name} must list at least {least} of the angles from {-limit} to {limit} degrees")
    if not (np.diff(axis.astype(float)) > 0).all():
        raise ValueError(f"{name} must ascend; to cross 0°, go from a negative angle")
    return axis.astype(float)


def reach(array: Array, wavelength: float) -> float:
    """Return the sine of the angle from broadside within which a line's directions are unambiguous.

    If all the sensors lie at multiples of some spacing, the phases repeat whenever the sine changes by a
    wavelength over that spacing. So it is 1 unless the spacing is over half a wavelength.
    """
    along = np.sort(array.positions @ unit_vectors((array.broadside() or 0) + 90)) / wavelength
    shortest = np.diff(along).min()
    for parts in range(1, int(min(shortest / 0.501, 64)) + 1):
        steps = np.rint((along - along[0]) * parts / shortest)
        spacing = (along[-1] - along[0]) / steps[-1]
        if spacing > 0.501 and abs(along - along[0] - steps * spacing).max() < 0.015 * spacing:
            return 0.5 / spacing
    return 1.0


def field_of_view(searched: Grid, array: Array, wavelength: float) -> tuple[Grid, slice]:
    """Widen a grid to all that the array can tell apart, and return the place of its own azimuths in that.

    A source outside the user's sector is still a signal, so a count can fit only if that is searched too.
    """
    first, last = searched.azimuths[[0, -1]]
    step = np.diff(make(array, np.array([wavelength]), None, None).azimuths[:2])[0]
    low, high = (first + last) / 2 - 180 + step / 2, (first + last) / 2 + 180 - step / 2
    if (broadside := array.broadside()) is not None:
        # The user may search behind the line.
        broadside += 180 * round(((first + last) / 2 - broadside) / 180)
        half = reach(array, wavelength)
        middle = np.sin(np.radians([first - broadside, last - broadside])).mean()
        middle = np.clip(middle, half - 1, 1 - half)
        low, high = broadside + np.degrees(np.arcsin(np.clip([middle - half, middle + half], -1, 1)))
    before = np.linspace(low, first, max(math.ceil((first - low) / step - 0.1), 0), endpoint=False)
    after = np.linspace(high, last, max(math.ceil((high - last) / step - 0.1), 0), endpoint=False)[::-1]
    azimuths = np.concatenate([before, searched.azimuths, after])
    if not searched.closed and len(searched.azimuths) < len(azimuths) <= MAX_POINTS // len(
        searched.elevations
    ):
        wider = Grid(azimuths, searched.elevations, broadside is None)
        # A sector that was narrowed to resolve an ambiguity must stay narrow.
        if not ambiguity(wider, array, np.array([wavelength])):
            return wider, slice(len(before), len(before) + len(searched.azimuths))
    return searched, slice(None)


def make(
    array: Array, wavelengths: np.ndarray, azimuths: ArrayLike | None, elevations: ArrayLike | None
) -> Grid:
    """Check a grid. By default it is at elevation 0: the circle, or a line's unambiguous sector."""
    broadside, wavelength = array.broadside(), wavelengths.min()
    if azimuths is None:
        span, points = (360, _CIRCLE_POINTS) if broadside is None else (180, _LINE_POINTS)
        # A large array gets a multiple of the usual points, so that each beam still has four.
        points *= math.ceil(2 * array.aperture / wavelength * math.radians(span) / points)
        if points > MAX_POINTS:
            raise ValueError(
                f"the array is {array.aperture / wavelength:,.0f} wavelengths across; check the units"
            )
        azimuths = np.arange(points) * span / points
        if broadside is not None:  # Over several wavelengths, the ambiguities differ and average out.
            half = math.degrees(math.asin(reach(array, wavelength))) if len(wavelengths) == 1 else 90
            azimuths = broadside + np.linspace(-half, half, points)
    around = _axis("azimuths", azimuths, 720, 3)
    up = np.zeros(1) if elevations is None else _axis("elevations", elevations, 90, 1)
    if len(around) * len(up) > MAX_POINTS:
        raise ValueError(f"the grid has {len(around) * len(up):,} points, over the limit of {MAX_POINTS:,}")
    gap = around[0] + 360 - around[-1]
    if gap < -1e-4:
        raise ValueError("azimuths must span at most 360 degrees")
    return Grid(around, up, bool(gap <= 1.001 * np.diff(around).max()))


def ambiguity(grid: Grid, array: Array, wavelengths: np.ndarray) -> str | None:
    """Name two searched directions that look alike to `array` at all `wavelengths`, if there are any.

    A likeness that only grows towards the grid's edge does not count: so a half-wavelength line,
    for which -90° and 90° are the same, is not ambiguous.
    """
    directions = grid.directions()
    points = directions.reshape(-1, 3)
    probes = np.unique(np.linspace(0, len(points) - 1, _PROBES).astype(int))
    likeness = np.zeros((len(probes), len(points)))
    for wavelength in (some := wavelengths[:: len(wavelengths) // 8 + 1]):
        steering = array.steering(grid.azimuths, grid.elevations[:, None], wavelength).reshape(
            len(points), -1
        )
        likeness += abs(steering[probes].conj() @ steering.T / len(array)) ** 2 / len(some)
    step = max(np.diff(grid.azimuths).max(), np.diff(grid.elevations).max(initial=0), 1)
    for probe, row in zip(probes, likeness, strict=True):
        far = points @ points[probe] < math.cos(math.radians(min(2 * step, 20)))
        if (alike := far & (row > 0.99)).any():
            alike &= grid.minima(-row.reshape(grid.shape), beyond=-np.inf).ravel()
            if alike.any():
                places = (divmod(index, len(grid.azimuths)) for index in (probe, alike.argmax()))
                a, b = (
                    f"{grid.azimuths[x]:.1f}°"
                    + (f" at elevation {grid.elevations[y]:.1f}°" if grid.shape[0] > 1 else "")
                    for y, x in places
                )
                return (
                    f"the searched directions are ambiguous: this array cannot tell azimuth {a} from {b}; "
                    "search a narrower range"
                )
    return None
