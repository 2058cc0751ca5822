"""Where the sensors are, and the convention for angles."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments
from senseline._base.objects import Settings, shown

#: In metres a second.
SPEED_OF_LIGHT, SPEED_OF_SOUND = 299_792_458.0, 343.0
MAX_SENSORS = 64
_TOLERANCE = 2e-3  # This share of the array's size allows for the rounding of typed positions.


def unit_vectors(azimuth: ArrayLike, elevation: ArrayLike = 0) -> np.ndarray:
    """Return (..., 3) directions, from degrees counter-clockwise from +x and degrees above the x-y plane."""
    around, up = np.radians(azimuth, dtype=float), np.radians(elevation, dtype=float)
    forward = np.cos(around) * (level := np.cos(up))
    vectors = np.empty((*forward.shape, 3))
    vectors[..., 0], vectors[..., 1], vectors[..., 2] = forward, np.sin(around) * level, np.sin(up)
    return vectors


class Array(Settings):
    """The positions of 2 to 64 sensors in metres, as (sensors, 2) or (sensors, 3), in channel order.

    Raises
    ------
    ValueError
        If the positions have another shape, are not finite real numbers, or hold the same place twice.

    Examples
    --------
    >>> from senseline import doa
    >>> triangle = doa.Array([[0, 0], [0.3, 0], [0, 0.4]])
    >>> len(triangle), triangle.aperture
    (3, 0.5)
    >>> doa.Array.linear(2, spacing=0.5)
    Array([[0.0, 0.0, 0.0], [0.0, 0.5, 0.0]])
    """

    def __init__(self, positions: ArrayLike) -> None:
        given = np.asarray(positions)
        if given.ndim != 2 or given.shape[1] not in (2, 3) or given.dtype.kind not in "uif":
            raise ValueError(
                f"positions must be real numbers, (sensors, 2 or 3), not {given.dtype} {given.shape}"
            )
        arguments.integer("the number of sensors", len(given), 2, MAX_SENSORS)
        if not np.isfinite(given).all():
            raise ValueError("positions must be finite")
        self.positions = np.pad(given.astype(float), ((0, 0), (0, 3 - given.shape[1])))
        if len(same := np.argwhere(np.triu(self._distances(self.positions) == 0, 1))):
            raise ValueError(f"sensors {same[0, 0]} and {same[0, 1]} have the same position")

    @classmethod
    def linear(cls, n: int, spacing: float) -> Self:
        """Return `n` sensors along +y from the origin, so that broadside is 0°."""
        n = arguments.integer("the number of sensors", n, 2, MAX_SENSORS)
        return cls(np.outer(np.arange(n), [0, arguments.real("spacing", spacing, 0, 1e9)]))

    @classmethod
    def circular(cls, n: int, radius: float, *, clockwise: bool = False) -> Self:
        """Return `n` sensors around the origin, starting on +x and by default going counter-clockwise."""
        n = arguments.integer("the number of sensors", n, 2, MAX_SENSORS)
        around = np.arange(n) * (-360 if clockwise else 360) / n
        return cls(arguments.real("radius", radius, 0, 1e9) * unit_vectors(around))

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"Array({shown(self.positions.round(9) + 0)})"  # Adding zero drops the sign of -0.0.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Array) and np.array_equal(self.positions, other.positions)

    def __hash__(self) -> int:
        return hash(tuple(self.positions.flat))

    def _distances(self, points: np.ndarray) -> np.ndarray:
        """Return the distance from each of `points` to each sensor."""
        return np.linalg.norm(points[:, None] - self.positions, axis=2)

    @property
    def aperture(self) -> float:
        """The greatest distance between two sensors."""
        return float(self._distances(self.positions).max())

    def steering(self, azimuth: ArrayLike, elevation: ArrayLike = 0, wavelength: float = 1.0) -> np.ndarray:
        """Return the (..., sensors) responses to a direction u, which are exp(+j2π p·u/λ) at position p."""
        return np.exp(2j * np.pi / wavelength * (unit_vectors(azimuth, elevation) @ self.positions.T))

    def broadside(self) -> float | None:
        """Return the azimuth square to the sensors, if they lie on a line seen from above, and else None.

        It is over -90°, and at most 90°.
        """
        plan = self.positions[:, :2] - self.positions[:, :2].mean(axis=0)
        _, (along, across), (_, normal) = np.linalg.svd(plan)
        if along <= 1e-9 * self.aperture:
            raise ValueError("the sensors lie on a vertical line, which cannot tell azimuths apart")
        if across > _TOLERANCE * along:
            return None
        return 90 - round(90 - math.degrees(math.atan2(normal[1], normal[0])), 6) % 180

    def opposites(self) -> np.ndarray | None:
        """Return the sensor opposite each one, if the array is symmetric about its centre, and else None."""
        distances = self._distances(2 * self.positions.mean(axis=0) - self.positions)
        return distances.argmin(axis=1) if distances.min(axis=1).max() <= _TOLERANCE * self.aperture else None

    def is_uniform_line(self) -> bool:
        """Return whether the sensors are evenly spaced along a line, in order."""
        even = np.linspace(self.positions[0], self.positions[-1], len(self))
        return bool(abs(even - self.positions).max() <= _TOLERANCE * self.aperture)
