"""Steering a signal that is off the tuned frequency at its own wavelength."""

import numpy as np

from senseline.doa.common.array import unit_vectors
from senseline.doa.common.frequency_offset import (
    LEAST_CORRELATION,
    LONGEST_STEP,
    RETUNING_STEPS,
    nulling_weights,
)
from senseline.doa.common.plan import Plan
from senseline.doa.interface import AZIMUTH, ELEVATION


def frequency_ratios(plan: Plan, values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Measure the frequency of each bearing's signal, from how fast its phase turns.

    A bearing is read from the phases between sensors, which grow with frequency. So a signal that is 1% off
    the tuned frequency has a sine that is 1% wrong, unless it is steered at its own wavelength.

    Parameters
    ----------
    plan
        The estimator's settings.
    values
        The (batch, 4, most) bearings, padded with NaN.
    pairs
        The (batch, sensors, 2, pairs) successive samples, less their offsets.

    Returns
    -------
    ratios : (batch, most) float64
        Each frequency over the carrier.

    Steps
    -----
    1. Form a beam for each bearing: it passes that one and nulls the rest.
    2. Correlate each sample with the next.
    3. Is the correlation over a half? A signal that fills the band has no centre. If not, stop.
    4. Take its phase: that is the frequency in cycles a sample.
    """
    azimuth, elevation = np.nan_to_num(values[:, [AZIMUTH, ELEVATION]]).swapaxes(0, 1)
    steering = plan.array.steering(azimuth, elevation, plan.wavelengths[0]) * plan.gains
    weights = nulling_weights(steering * np.isfinite(values[:, AZIMUTH, :, None]))
    earlier, later = weights @ pairs[:, :, 0], weights @ pairs[:, :, 1]
    power, turned = np.vecdot(earlier, earlier).real, np.vecdot(earlier, later)
    cycles = np.where(abs(turned) > LEAST_CORRELATION * power, np.angle(turned) / (2 * np.pi), 0)
    return 1 + plan.relative_band * cycles


def retuned(plan: Plan, values: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Return `values` for signals at `ratios` times the carrier, which broadcast to (batch, most).

    Each takes the direction whose phases at its own wavelength are nearest. For a line that is exact.
    """
    azimuth, elevation = values[:, AZIMUTH].astype(float), values[:, ELEVATION].astype(float)
    wanted = unit_vectors(azimuth, elevation) / np.asarray(ratios)[..., None]
    values, level = values.copy(), np.cos(np.radians(elevation))
    if (broadside := plan.broadside) is not None:
        broadside = broadside + 180 * np.rint((azimuth - broadside) / 180)
        sine = np.vecdot(wanted, unit_vectors(broadside + 90)) / level
        values[:, AZIMUTH] = broadside + np.degrees(np.arcsin(sine.clip(-1, 1)))
        return values

    def step(error: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Return the Gauss-Newton step in degrees."""
        radians = np.vecdot(error, along) / (np.vecdot(along @ plan.inertia, along) + 1e-30)
        return np.degrees(radians).clip(-LONGEST_STEP, LONGEST_STEP)

    for _ in range(RETUNING_STEPS):
        error = (wanted - unit_vectors(azimuth, elevation)) @ plan.inertia
        azimuth += step(error, unit_vectors(azimuth + 90) * level[..., None])
        if len(plan.grid.elevations) > 1:
            elevation += step(error, unit_vectors(azimuth, elevation + 90))
            elevation = elevation.clip(*plan.grid.elevations[[0, -1]])
    values[:, AZIMUTH], values[:, ELEVATION] = azimuth, elevation
    return values
