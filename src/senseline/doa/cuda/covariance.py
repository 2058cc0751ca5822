"""Forming the covariance that is decomposed. Each lane owns every `team`-th entry of the triangle.

The matrix is stored by columns: ``matrix[j, i]`` is the entry in row i and column j.
"""

from typing import Any

import numpy as np

from senseline.doa.common.thresholds import LEAST_ENERGY, MOST_ENERGY
from senseline.doa.cuda.layout import Setup
from senseline.doa.cuda.numbers import ZERO, scaled
from senseline.gpu import device, f32, f64, i32, team_sum, team_sync, u32, u64


@device
def take_share(sums: np.ndarray, totals: np.ndarray, sensors: int, lane: int, team: int) -> None:
    """Fill the lane's `totals` from a snapshot's `sums`."""
    for own in range(len(totals)):
        totals[own] = sums[u64(min(own * team + lane, sensors * (sensors + 1) // 2 - 1))]


@device
def _store(pairs: np.ndarray, totals: np.ndarray, matrix: np.ndarray, n: int, lane: int, team: int) -> None:
    """Spread the entries of a triangle of order `n` over `matrix`, scaled to a trace of 1."""
    trace = f64(0)
    for own in range(len(totals)):
        entry = u64(own * team + lane)
        if entry < n * (n + 1) // 2 and pairs[entry, 0] == pairs[entry, 1]:
            trace += totals[own].real
    scale = 1 / team_sum(trace, f64, team)
    team_sync(team)
    for own in range(len(totals)):
        entry = u64(own * team + lane)
        if entry < n * (n + 1) // 2:
            row, column, value = pairs[entry, 0], pairs[entry, 1], scaled(totals[own], scale)
            value = complex(f32(value.real), f32(0 if row == column else value.imag))
            matrix[column, row], matrix[row, column] = value, value.conjugate()
    team_sync(team)


@device
def _averaged(matrix: np.ndarray, opposites: np.ndarray, row: int, column: int, subarrays: int) -> Any:
    total = ZERO
    for shift in range(subarrays):
        total += matrix[u64(column + shift), u64(row + shift)]
        if len(opposites):
            total += matrix[u64(i32(opposites[row]) + shift), u64(i32(opposites[column]) + shift)]
    return total


@device
def calibrate(
    setup: Setup, totals: np.ndarray, floor: Any, matrix: np.ndarray, sensors: int, lane: int, team: int
) -> bool:
    """Take the gains out of the sums, and spread them over `matrix`. Return False if they are unusable.

    A channel with no more energy than `floor` is silent.
    """
    energy, silent = f64(0), i32(0)
    for own in range(len(totals)):
        entry = u64(own * team + lane)
        if entry < sensors * (sensors + 1) // 2:
            if setup.pairs[entry, 0] == setup.pairs[entry, 1]:
                energy, silent = energy + totals[own].real, i32(silent + (totals[own].real <= floor))
            totals[own] *= setup.calibration[entry]
    energy, silent = team_sum(energy, f64, team), team_sum(silent, i32, team)
    if silent or not LEAST_ENERGY < energy < MOST_ENERGY:
        return False

    _store(setup.pairs, totals, matrix, sensors, lane, team)
    return True


@device
def average(
    setup: Setup, totals: np.ndarray, matrix: np.ndarray, sensors: int, size: int, lane: int, team: int
) -> None:
    """Average `matrix` over the subarrays and their mirror images, if that is asked for."""
    if size < sensors or len(setup.opposites):
        for own in range(len(totals)):
            entry = u64(own * team + lane)
            if entry < size * (size + 1) // 2:
                row, column = u32(setup.pairs[entry, 0]), u32(setup.pairs[entry, 1])
                totals[own] = _averaged(matrix, setup.opposites, row, column, sensors - size + 1)
        _store(setup.pairs, totals, matrix, size, lane, team)
