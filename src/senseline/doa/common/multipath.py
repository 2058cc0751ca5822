"""The rules for multipath, which back ends share.

A signal and its reflection are *coherent*: they share one eigenvector, which is a weighted sum of their two
steering vectors. MUSIC gives that eigenvector the one direction which fits it best, and that may lie between
the two. So where a single source fits worse than its noise explains, two paths are fitted to the eigenvector.
No real array is calibrated perfectly, so that happens to most strong sources.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from senseline.doa.common.plan import Plan

#: With fewer sensors than this, some pair of directions fits any eigenvector exactly.
LEAST_SENSORS = 4
#: A single source that leaves less than this share of its eigenvector is not in doubt.
LEAST_MISFIT = 0.0005
#: Few calibrations are as bad as the first misfit. If a pair leaves under the second share of it, the
#: stronger of the pair is a better bearing than the one direction is.
GROSS_MISFIT, GROSS_SHARE = 0.1, 0.04
#: A second path with less than this of the first one's power barely moves its bearing.
WEAKEST = 0.1
#: Two paths whose steering vectors overlap by more than this are one.
MOST_ALIKE = 0.9
#: This much is taken as the least difference of two steering vectors, so that their amplitudes stay finite.
LEAST_UNLIKE = 1e-4
#: A step closes at most this share of the gap between two paths. As they meet, the fit turns to rounding.
MOST_CLOSING = 0.25
#: One of a pair captures at least this share of what the best single direction does.
LEADING = 0.25
#: A plane wave replaces a grossly ill-fitting direction if it leaves under this share of that one's misfit.
WAVE_SHARE = 0.25
#: This much of a wave's misfit is put down to noise, before a pair is set against it.
WAVE_ALLOWANCE = 1e-4
#: A wave's horizontal part is between these. Under the first it has no clear azimuth, and the second allows
#: for an array whose size is given too small.
LEAST_LEVEL, MOST_LEVEL = 0.2, 1.25
#: The numbers of Gauss-Newton steps for a pair of paths, and for one plane wave.
PAIR_STEPS, WAVE_STEPS = 6, 4

_CHANCE = 0.002  # The errors of a calibration pass for a second path this often.
_MOST_SHARE = 0.12  # However many sensors there are, a pair may leave no more of one direction's misfit.
_POINTS_PER_BEAM, _MOST_POINTS, _MOST_SLANTS = 5, 256, 16


class Search(NamedTuple):
    """Where and how to look for a pair of paths. It uses the whole array, whatever is averaged.

    Attributes
    ----------
    positions
        The sensors' positions from their centre, in wavelengths.
    azimuths, step
        The coarse grid and its spacing, in degrees.
    elevation
        That of the paths, if the signal has no bearing yet.
    low, high
        The bounds of a path's azimuth.
    margin
        The greatest share of one path's misfit that a pair may leave.
    slants : (slants, 2)
        The horizontal and the vertical part of the plane waves that are tried at each azimuth. A line has
        none, since every plane wave looks to it like one of the searched directions.
    to_wave : (3, sensors)
        Takes errors of phase to the change of direction that explains them best.
    """

    positions: np.ndarray
    azimuths: np.ndarray
    step: float
    elevation: float
    low: float
    high: float
    margin: float
    slants: np.ndarray
    to_wave: np.ndarray


def _slants(aperture: float) -> np.ndarray:
    levels = np.linspace(LEAST_LEVEL, 1.1, min(math.ceil(3 * aperture) + 2, _MOST_SLANTS))
    return np.stack([levels, np.sqrt((1 - levels**2).clip(0))], axis=1)


def search_of(plan: Plan) -> Search | None:
    """Return the search for `plan`, or None if it resolves no multipath."""
    array, grid, wavelength = plan.array, plan.grid, plan.wavelengths[0]
    if len(array) < LEAST_SENSORS or len(plan.wavelengths) > 1:
        return None
    first = grid.azimuths[0]
    span = 360 if grid.closed else grid.azimuths[-1] - first
    beams = math.radians(span) * max(array.aperture / wavelength, 1)
    points = min(math.ceil(_POINTS_PER_BEAM * beams) + 1, _MOST_POINTS)
    positions = (array.positions - array.positions.mean(axis=0)) / wavelength
    low, high = (-1e6, 1e6) if grid.closed else (first, first + span)
    return Search(
        positions,
        first + (np.arange(points) + 0.5) * span / points,
        span / points,
        grid.elevations[abs(grid.elevations).argmin()],
        low,
        high,
        min(_CHANCE ** (1 / (len(array) - 3)), _MOST_SHARE),
        _slants(array.aperture / wavelength) if plan.broadside is None else np.empty((0, 2)),
        np.linalg.pinv(math.tau * positions, rtol=0.01),
    )


def fits_badly(noise_over_signal: Any, fit: Any, sensors: int, samples: Any) -> Any:
    """Return whether a single source fits worse than its noise explains. It takes numbers or vectors."""
    noise, misfit = noise_over_signal / sensors, -fit + 1
    return (misfit > noise * (noise + 1) * (8 * sensors / samples)) & (misfit > LEAST_MISFIT)
