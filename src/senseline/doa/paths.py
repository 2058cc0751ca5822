"""Telling two coherent paths from one source between them.

A signal and its reflection share one eigenvector, which is a weighted sum of their two steering vectors.
MUSIC gives that eigenvector the one direction which fits it best, and that may lie between the two. So where
a lone source fits worse than its noise explains, a pair of directions is fitted to the eigenvector. This is
rare enough, and the same for all back ends, to run on the host.
"""

import math
from typing import NamedTuple

import numpy as np

from senseline import devices
from senseline.doa.array import unit_vectors
from senseline.doa.estimator import AZIMUTH, ELEVATION, FIT, SNR_DB
from senseline.doa.interface import Directions
from senseline.doa.plan import Plan
from senseline.doa.rules import LEAST_NOISE, fits_badly

#: With fewer sensors than this, some pair of directions fits any eigenvector exactly.
LEAST_SENSORS = 4
_CHANCE = 0.002  # The errors of a calibration pass for a second path this often.
_MOST_SHARE = 0.12  # However many sensors there are, a pair may leave no more of one direction's misfit.
# Few calibrations are as bad as the first misfit. If a pair leaves under the second share of it, one of the
# pair is a better bearing than the one direction is.
_GROSS_MISFIT, _GROSS_SHARE = 0.1, 0.04
_WEAKEST = 0.1  # A second path with less than this of the first one's power barely moves its bearing.
_MOST_ALIKE = 0.9
_POINTS_PER_BEAM, _MOST_POINTS, _STEPS = 5, 256, 6
_AT_A_TIME = 1 << 21  # This bounds the number of pairs in memory.


class _Pair(NamedTuple):
    """Each eigenvector's two (batch, 2) azimuths and powers, and the share of it that they leave."""

    azimuths: np.ndarray
    powers: np.ndarray
    residual: np.ndarray


def doubtful(found: Directions, size: int, samples: int) -> np.ndarray:
    """Return the indices of the snapshots whose one signal may be two paths, on any device."""
    if found.plain or not (devices.holds(found.counts, 1) or devices.holds(found.signals, 1)):
        return np.empty(0, int)
    misfits = fits_badly(10 ** (-found.values[:, SNR_DB, 0] / 10), found.values[:, FIT, 0], size, samples)
    return np.flatnonzero(np.where(found.counts == 1, misfits, found.signals == 1))


def _steering(phases: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray | float) -> np.ndarray:
    return np.exp(1j * unit_vectors(azimuth, elevation) @ phases.T) / math.sqrt(len(phases))


def _best_on_grid(grid: np.ndarray, steering: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return the two of the `grid`'s azimuths whose unit steering vectors capture the most of each vector."""
    first, second = np.nonzero(np.triu(abs(overlaps := steering.conj() @ steering.T) ** 2 < _MOST_ALIKE))
    if not len(first):
        return np.tile(grid[[0, -1]], (len(vectors), 1))
    overlap = overlaps[first, second].astype(np.complex64)
    shares = (vectors @ steering.conj().T).astype(np.complex64)
    powers, cross = abs(shares) ** 2, (shares[:, first].conj() * overlap * shares[:, second]).real
    best = ((powers[:, first] + powers[:, second] - 2 * cross) / (1 - abs(overlap) ** 2)).argmax(axis=1)
    return grid[np.stack([first[best], second[best]], axis=1)]


def _fit_pair(plan: Plan, phases: np.ndarray, vectors: np.ndarray, elevation: float) -> _Pair:
    """Search a coarse grid of pairs, then descend by Gauss and Newton's method."""
    low = plan.grid.azimuths[0]
    high = plan.grid.azimuths[0] + 360 if plan.grid.closed else plan.grid.azimuths[-1]
    beams = math.radians(high - low) * max(plan.array.aperture / plan.wavelengths[0], 1)
    grid, step = np.linspace(
        low, high, min(math.ceil(_POINTS_PER_BEAM * beams) + 2, _MOST_POINTS), retstep=True
    )
    parts = np.array_split(vectors, len(vectors) * len(grid) ** 2 // _AT_A_TIME + 1)
    azimuths = np.concatenate(
        [_best_on_grid(grid, _steering(phases, grid, elevation), part) for part in parts]
    )
    for remaining in reversed(range(_STEPS + 1)):
        basis = _steering(phases, azimuths, elevation).mT
        solver = np.linalg.inv(basis.conj().mT @ basis + 1e-9 * np.eye(2)) @ basis.conj().mT
        amplitudes = solver @ vectors[..., None]
        residual = vectors[..., None] - basis @ amplitudes
        if remaining:
            rates = np.radians(unit_vectors(azimuths + 90) @ phases.T).mT * math.cos(math.radians(elevation))
            slopes = 1j * rates * basis * amplitudes.mT
            slopes -= basis @ (solver @ slopes)
            normal = (slopes.conj().mT @ slopes).real + 1e-12 * np.eye(2)
            azimuths = azimuths + np.linalg.solve(normal, (slopes.conj().mT @ residual).real)[..., 0].clip(
                -step, step
            )
            azimuths = azimuths if plan.grid.closed else azimuths.clip(low, high)
    distinct = abs(np.vecdot(basis[..., 0], basis[..., 1])) ** 2 < _MOST_ALIKE
    return _Pair(
        azimuths, abs(amplitudes[..., 0]) ** 2, np.where(distinct, (abs(residual) ** 2).sum(axis=(1, 2)), 1)
    )


def resolve(plan: Plan, covariances: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the doubtful snapshots' `values`, with those that are two paths replaced.

    Both paths are given if they fit the eigenvector far better than chance. If they fit it less well than
    that, but no calibration could explain the misfit of one direction, the stronger path alone is given.
    """
    n, phases = len(plan.array), 2 * np.pi / plan.wavelengths[0] * plan.array.positions
    powers, vectors = np.linalg.eigh(covariances / np.outer(plan.gains, plan.gains.conj()))
    noise = np.maximum(powers[:, :-1].mean(axis=1), LEAST_NOISE * powers[:, -1])
    snr, lone = np.maximum(powers[:, -1] / noise - 1, LEAST_NOISE) / n, values[:, :, 0].astype(float)
    misfit = (
        1 - abs(np.vecdot(_steering(phases, lone[:, AZIMUTH], lone[:, ELEVATION]), vectors[..., -1])) ** 2
    )
    misfit, elevations = np.where(counts == 1, misfit, _GROSS_MISFIT), np.nan_to_num(lone[:, ELEVATION])
    values, weakest = values.copy(), _CHANCE ** (1 / (n - 3))
    for elevation in np.unique(elevations):
        rows = np.flatnonzero(elevations == elevation)
        pair = _fit_pair(plan, phases, vectors[rows, :, -1], elevation)
        share = pair.residual / misfit[rows]
        comparable = pair.powers.min(axis=1) > _WEAKEST * pair.powers.max(axis=1)
        both = comparable & (share < min(weakest, _MOST_SHARE))
        one = comparable & (counts[rows] == 1) & (misfit[rows] > _GROSS_MISFIT) & (share < _GROSS_SHARE)
        levels, fit = 10 * np.log10(pair.powers.clip(1e-30) * snr[rows, None]), 1 - pair.residual[:, None]
        paths = np.stack(np.broadcast_arrays(pair.azimuths, elevation, levels, fit), axis=1)
        paths = np.take_along_axis(paths, np.argsort(-pair.powers)[:, None], 2)[..., : values.shape[2]]
        paths[~both, :, 1:] = np.nan
        values[rows[both | one]] = np.nan
        values[rows[both | one], :, : paths.shape[2]] = paths[both | one]
    return values
