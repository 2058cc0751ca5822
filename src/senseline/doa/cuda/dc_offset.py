"""Telling an offset from a beacon as `common.dc_offset` does, and putting a beacon back into the sums."""

from typing import Any

import numpy as np

from senseline.doa.common.thresholds import ALIKE_OFFSETS, BEACON_OVER_CHANCE, BEACON_OVER_EQUAL, LEAST_LEFT
from senseline.doa.cuda.covariance import take_share
from senseline.doa.cuda.layout import Setup
from senseline.doa.cuda.numbers import ZERO, add_inner, power
from senseline.doa.cuda.sums import add_means
from senseline.gpu import as_complex, device, f32, f64, i32, team_least, team_sum, team_sync, u32, u64


@device
def _misfit(setup: Setup, means: np.ndarray, n: int, lane: int, team: int) -> Any:
    """Return the share of the calibrated mean that its best direction leaves out."""
    energy, best, point = f32(1e-37), f32(0), u32(lane)
    for sensor in range(n):
        energy += power(means[sensor] * setup.corrections[sensor])
    while point < u32(len(setup.coordinates)):
        total, first = ZERO, (point - lane) * n + lane
        for sensor in range(n):
            calibrated = means[sensor] * setup.corrections[sensor]
            total = add_inner(total, calibrated, as_complex(setup.steering[u64(first + sensor * team)]))
        best, point = max(best, power(total)), u32(point + team)
    return f32(1) + team_least(-best, i32(0), team)[0] / (f32(n) * energy)


@device
def _replace_sums(sums: np.ndarray, totals: np.ndarray, entries: int, lane: int, team: int) -> None:
    team_sync(team)
    for entry in range(lane, len(sums), team):
        sums[u64(entry)] = totals[u64(entry // team)] if entry < entries else ZERO


@device
def keep_beacon(
    setup: Setup,
    sums: np.ndarray,
    length: int,
    totals: np.ndarray,
    sensors: int,
    size: int,
    lane: int,
    team: int,
) -> Any:
    """Fill the lane's `totals` from a snapshot's `sums`, whose means over `length` samples were taken out.

    A beacon goes back into `sums` too, for later kernels, and leaves means of zero. Return the energy at or
    under which a channel is silent.
    """
    entries = sensors * (sensors + 1) // 2
    means, energy, total, squares = sums[entries:], f64(0), ZERO, f32(0)
    take_share(sums, totals, sensors, lane, team)
    if not length:
        return f64(0)
    for sensor in range(sensors):
        total, squares = total + means[sensor], squares + power(means[sensor])
    for sensor in range(lane, sensors, team):
        energy += sums[u64(sensor * (sensor + 3) // 2)].real
    energy = team_sum(energy, f64, team) + f64(squares) * length
    if f64(squares) * length * length > BEACON_OVER_CHANCE * energy:
        unequal = f32(1) - power(total) / (f32(sensors) * squares)
        misfit = _misfit(setup, means, size, lane, team)
        if misfit < setup.beacon_misfit and unequal > max(
            f32(BEACON_OVER_EQUAL) * misfit, f32(ALIKE_OFFSETS)
        ):
            add_means(setup.pairs, totals, length, means, sensors, lane, team)
            _replace_sums(sums, totals, entries, lane, team)
            return f64(0)
    return LEAST_LEFT * energy
