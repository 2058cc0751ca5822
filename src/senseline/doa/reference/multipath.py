"""Multipath: telling two coherent paths from one source between them."""

import math
from typing import NamedTuple

import numpy as np

from senseline.doa.common.array import unit_vectors
from senseline.doa.common.multipath import (
    GROSS_MISFIT,
    GROSS_SHARE,
    LEADING,
    LEAST_LEVEL,
    LEAST_UNLIKE,
    MOST_ALIKE,
    MOST_CLOSING,
    MOST_LEVEL,
    PAIR_STEPS,
    WAVE_ALLOWANCE,
    WAVE_SHARE,
    WAVE_STEPS,
    WEAKEST,
    Search,
    fits_badly,
)
from senseline.doa.common.thresholds import LEAST_NOISE
from senseline.doa.interface import AZIMUTH, ELEVATION, FIT, SNR_DB
from senseline.doa.reference.subspace import decompose


class Pair(NamedTuple):
    """Two paths' azimuths and powers, and the share of the eigenvector that they leave."""

    azimuths: np.ndarray
    powers: np.ndarray
    misfit: float


def _steering(search: Search, directions: np.ndarray) -> np.ndarray:
    """Return the (..., sensors) steering vectors, with a length of 1."""
    return np.exp(2j * np.pi * directions @ search.positions.T) / math.sqrt(len(search.positions))


def _misfit(search: Search, vector: np.ndarray, direction: np.ndarray) -> float:
    return 1 - abs(np.vdot(_steering(search, direction), vector)) ** 2


def _best_on_grid(search: Search, vector: np.ndarray, elevation: float) -> np.ndarray:
    """Return the two coarse azimuths whose steering vectors together capture the most of `vector`."""
    steering = _steering(search, unit_vectors(search.azimuths, elevation))
    shares = steering.conj() @ vector
    powers = abs(shares) ** 2
    leading = np.flatnonzero(powers > LEADING * powers.max())
    overlaps = steering[leading].conj() @ steering.T
    alike, cross = abs(overlaps) ** 2, (shares[leading, None].conj() * overlaps * shares).real
    captured = (powers[leading, None] + powers - 2 * cross) / np.maximum(1 - alike, LEAST_UNLIKE)
    first, second = np.unravel_index(np.where(alike < MOST_ALIKE, captured, 0).argmax(), captured.shape)
    return search.azimuths[[leading[first], second]]


def fit_pair(search: Search, vector: np.ndarray, elevation: float) -> Pair:
    """Fit two paths at one elevation to an eigenvector.

    Parameters
    ----------
    search
        The array, and the coarse grid.
    vector
        The eigenvector, with a length of 1.
    elevation
        In degrees.

    Steps
    -----
    1. Search the coarse grid: each direction that fits well alone, with every other.
    2. Solve for the amplitudes: by least squares.
    3. Seventh time? If so, stop.
    4. Move both azimuths: by a Gauss-Newton step of at most one cell that keeps them apart, and go to step 2.
    """
    azimuths = _best_on_grid(search, vector, elevation)
    for steps_left in reversed(range(PAIR_STEPS + 1)):
        basis = _steering(search, unit_vectors(azimuths, elevation)).T
        overlap = np.vdot(basis[:, 0], basis[:, 1])
        inverse = np.array([[1, -overlap], [-overlap.conj(), 1]]) / max(1 - abs(overlap) ** 2, LEAST_UNLIKE)
        solver = inverse @ basis.conj().T
        amplitudes = solver @ vector
        residual = vector - basis @ amplitudes
        if steps_left:
            sideways = unit_vectors(azimuths + 90) * math.cos(math.radians(elevation))
            slopes = 1j * np.radians(2 * np.pi * search.positions @ sideways.T) * basis * amplitudes
            normal = (slopes.conj().T @ (slopes - basis @ solver @ slopes)).real + 1e-12 * np.eye(2)
            step = np.linalg.solve(normal, (slopes.conj().T @ residual).real)
            step, gap = step.clip(-search.step, search.step), (azimuths[1] - azimuths[0] + 180) % 360 - 180
            closing = (step[0] - step[1]) * gap / (gap * gap + 1e-12)
            azimuths = (azimuths + step / max(closing / MOST_CLOSING, 1)).clip(search.low, search.high)
    misfit = np.vdot(residual, residual).real if abs(overlap) ** 2 < MOST_ALIKE else 1
    return Pair(azimuths, abs(amplitudes) ** 2, misfit)


def fit_wave(search: Search, vector: np.ndarray) -> np.ndarray:
    """Return the direction of the one plane wave that fits `vector` best.

    It may have any elevation and any length, so it also fits an array whose size is given wrongly.
    """
    level, height = search.slants.T[..., None, None]
    starts = (level * unit_vectors(search.azimuths) + height * [0, 0, 1]).reshape(-1, 3)
    direction = starts[abs(_steering(search, starts).conj() @ vector).argmax()]
    for _ in range(WAVE_STEPS):
        relative = _steering(search, direction).conj() * vector
        direction = direction + search.to_wave @ np.angle(relative * relative.sum().conj())
    return direction


def is_doubtful(bearings: np.ndarray, signals: int, sensors: int, samples: int) -> bool:
    """Return whether a snapshot's one signal may be two paths."""
    if bearings.shape[1] != 1:
        return signals == 1
    return bool(fits_badly(10 ** (-bearings[SNR_DB, 0] / 10), bearings[FIT, 0], sensors, samples))


def resolve_paths(search: Search, covariance: np.ndarray, bearings: np.ndarray) -> np.ndarray:
    """Test a single source that fits its steering vector poorly for multipath, by fitting two coherent paths.

    Errors of calibration also spoil a fit, and two paths always fit better than one. So they must fit better
    by a margin that such errors seldom reach.

    Parameters
    ----------
    search
        The array, and the coarse grid.
    covariance
        That of the whole array, without any averaging.
    bearings
        A column for each bearing so far: its azimuth, elevation, signal-to-noise ratio and fit.

    Returns
    -------
    bearings : (4, paths) float64
        Strongest first. They are the given ones if nothing fits better.

    Steps
    -----
    1. Fit a pair: to the strongest eigenvector, at the bearing's elevation.
    2. Does one path do? It fits tolerably, and the pair does not beat it by the margin. If so, stop.
    3. Fit one plane wave: from any elevation, unless the array is a line.
    4. Does the pair beat both by the margin? If so, go to step 6.
    5. Report the wave, if it explains the misfit: its source lies above the array, and the work is done.
    6. Report both paths: or only the stronger, if they fit less well but one path fits grossly ill.
    """
    powers, [vector, *_] = decompose(covariance)
    noise = max(powers[1:].mean(), LEAST_NOISE * powers[0])
    snr = max(powers[0] / noise - 1, LEAST_NOISE) / len(powers)
    is_single, elevation = (
        bearings.shape[1] == 1,
        bearings[ELEVATION, 0] if bearings.size else search.elevation,
    )
    single = unit_vectors(bearings[AZIMUTH, 0], elevation) if is_single else None
    pair = fit_pair(search, vector, elevation)

    def paths_against(misfit: float) -> int:
        """Return how many of the pair to report in place of one path with this misfit."""
        if pair.powers.min() <= WEAKEST * pair.powers.max():
            return 0
        if pair.misfit < search.margin * misfit:
            return 2
        return int(is_single and misfit > GROSS_MISFIT and pair.misfit < GROSS_SHARE * misfit)

    misfit = GROSS_MISFIT if single is None else _misfit(search, vector, single)
    paths = paths_against(misfit)
    if len(search.slants) and (paths or misfit >= GROSS_MISFIT):
        x, y, _ = wave = fit_wave(search, vector)
        wave_misfit = _misfit(search, vector, wave) if math.hypot(x, y) < MOST_LEVEL else 1
        explains = paths or wave_misfit < WAVE_SHARE * min(misfit, GROSS_MISFIT)
        paths = paths_against(min(misfit, wave_misfit - WAVE_ALLOWANCE))
        if explains and not paths:
            raised = [math.degrees(math.atan2(y, x)), elevation, 10 * math.log10(snr), 1 - wave_misfit]
            return np.array(raised)[:, None] if math.hypot(x, y) > LEAST_LEVEL else bearings[:, :0]
    if not paths:
        return bearings
    columns = np.broadcast_arrays(pair.azimuths, elevation, 10 * np.log10(pair.powers * snr), 1 - pair.misfit)
    return np.array(columns)[:, np.argsort(-pair.powers)[:paths]]
