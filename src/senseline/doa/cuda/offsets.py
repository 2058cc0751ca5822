"""Each channel's constant offset, by the rule of `doa.offsets`. Each lane takes every `team`-th sample."""

from typing import Any

import numpy as np

from senseline.doa.cuda.layout import Setup
from senseline.doa.cuda.numbers import ZERO, add_inner, power
from senseline.doa.rules import ALIKE_OFFSETS, BEACON_OVER_CHANCE, BEACON_OVER_EQUAL, LEAST_TO_COUNT
from senseline.gpu import device, f32, f64, i32, team_least, team_sum, team_sync, u32, u64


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
            total = add_inner(total, calibrated, setup.steering[u64(first + sensor * team)])
        best, point = max(best, power(total)), u32(point + team)
    return f32(1) + team_least(-best, i32(0), team)[0] / (f32(n) * energy)


@device
def find_offsets(
    setup: Setup, snapshot: np.ndarray, out: np.ndarray, sensors: int, size: int, lane: int, team: int
) -> Any:
    """Write what to subtract from each channel. Return the snapshot's energy, or 0 if that is nothing."""
    length, energy = snapshot.shape[1], f64(0)
    is_offset = setup.removes_offset != 0 and length >= LEAST_TO_COUNT
    if is_offset:
        total, squares = ZERO, f32(0)
        for sensor in range(sensors):
            real, imaginary = f64(0), f64(0)
            for sample in range(lane, length, team):
                value = snapshot[sensor, u64(sample)]
                real, imaginary, energy = real + value.real, imaginary + value.imag, energy + power(value)
            real, imaginary = team_sum(real, f64, team), team_sum(imaginary, f64, team)
            mean = complex(f32(real) / f32(length), f32(imaginary) / f32(length))
            total, squares = total + mean, squares + power(mean)
            if lane == 0:
                out[sensor] = mean
        energy = team_sum(energy, f64, team)
        team_sync(team)
        if f64(squares) * length * length > BEACON_OVER_CHANCE * energy:
            unequal = f32(1) - power(total) / (f32(sensors) * squares)
            misfit = _misfit(setup, out, size, lane, team)
            differs = unequal > max(f32(BEACON_OVER_EQUAL) * misfit, f32(ALIKE_OFFSETS))
            is_offset = not (misfit < setup.beacon_misfit and differs)
    team_sync(team)
    if not is_offset:
        for sensor in range(lane, sensors, team):
            out[u64(sensor)] = ZERO
    team_sync(team)
    return energy if is_offset else f64(0)
