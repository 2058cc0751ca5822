"""Steering a signal that is off the tuned frequency at its own wavelength.

The phases across an array scale with frequency. So a bearing that was found at the carrier's wavelength is
moved to the direction which gives the same phases at the signal's own. For a line that is exact.
"""

from typing import NamedTuple

import numpy as np

from senseline.doa.array import unit_vectors
from senseline.doa.estimator import AZIMUTH, ELEVATION
from senseline.doa.plan import Plan

# A signal that is less correlated from sample to sample fills most of the band, and has no centre.
_LEAST_CORRELATION = 0.5
_MOST_PAIRS = 4096  # This many pairs of samples, spread over a snapshot, give its frequencies well enough.
_STEPS = 2


class Lags(NamedTuple):
    """(batch, sensors, sensors) sums of products: of each sample with itself, and with the one before."""

    same: np.ndarray
    following: np.ndarray

    @classmethod
    def of(cls, snapshots: np.ndarray, offsets: np.ndarray) -> "Lags":
        """Return the lags of (batch, sensors, samples) `snapshots`, less their (batch, sensors) `offsets`."""
        stride = snapshots.shape[2] // _MOST_PAIRS + 1 | 1
        earlier, later = (
            part - offsets[..., None] for part in (snapshots[..., :-1:stride], snapshots[..., 1::stride])
        )
        return cls(earlier @ earlier.conj().mT, later @ earlier.conj().mT)


def nulling_weights(steering: np.ndarray) -> np.ndarray:
    """Return (..., sources, sensors) weights, each of which passes one steering vector and nulls the rest."""
    overlaps = steering.conj() @ steering.mT + 1e-6 * np.eye(steering.shape[-2])
    return np.linalg.solve(overlaps, steering.conj())


def cycles_per_sample(plan: Plan, values: np.ndarray, lags: Lags) -> np.ndarray:
    """Return the (batch, most) frequency of each bearing's signal, from how fast its phase turns."""
    azimuth, elevation = np.nan_to_num(values[:, [AZIMUTH, ELEVATION]]).swapaxes(0, 1)
    steering = plan.array.steering(azimuth, elevation, plan.wavelengths[0]) * plan.gains
    steering *= np.isfinite(values[:, AZIMUTH, :, None])
    weights = nulling_weights(steering)
    power, turned = (np.vecdot(weights, weights @ each) for each in lags)
    return np.where(abs(turned) > _LEAST_CORRELATION * abs(power), np.angle(turned) / (2 * np.pi), 0)


def retuned(plan: Plan, values: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Return `values` for signals at `ratios` times the carrier, which broadcast to (batch, most)."""
    centred = plan.array.positions - plan.array.positions.mean(axis=0)
    azimuth, elevation = values[:, AZIMUTH].astype(float), values[:, ELEVATION].astype(float)
    wanted = unit_vectors(azimuth, elevation) / np.asarray(ratios)[..., None]
    values, level = values.copy(), np.cos(np.radians(elevation))
    if (broadside := plan.broadside) is not None:
        broadside = broadside + 180 * np.rint((azimuth - broadside) / 180)
        sine = np.vecdot(wanted, unit_vectors(broadside + 90)) / level
        values[:, AZIMUTH] = broadside + np.degrees(np.arcsin(sine.clip(-1, 1)))
        return values
    # Any other array takes the direction whose phases are nearest, by Gauss and Newton's method.
    weights = centred.T @ centred
    for _ in range(_STEPS):
        error = (wanted - unit_vectors(azimuth, elevation)) @ weights
        sideways = unit_vectors(azimuth + 90) * level[..., None]
        azimuth += np.degrees(
            np.vecdot(error, sideways) / (np.vecdot(sideways @ weights, sideways) + 1e-30)
        ).clip(-5, 5)
        if len(plan.grid.elevations) > 1:
            up = unit_vectors(azimuth, elevation + 90)
            elevation += np.degrees(np.vecdot(error, up) / (np.vecdot(up @ weights, up) + 1e-30)).clip(-5, 5)
            elevation = elevation.clip(*plan.grid.elevations[[0, -1]])
    values[:, AZIMUTH], values[:, ELEVATION] = azimuth, elevation
    return values
