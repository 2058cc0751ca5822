"""Each channel's constant offset, by the rule of `doa.offsets`. Each lane takes every `team`-th sample."""

from typing import Any

import numpy as np

from senseline.doa.cuda.layout import Setup
from senseline.doa.cuda.numbers import ZERO, add_inner, add_power, power
from senseline.doa.rules import ALIKE_OFFSETS, BEACON_OVER_CHANCE, BEACON_OVER_EQUAL, LEAST_TO_COUNT
from senseline.gpu import as_complex, device, f32, f64, i32, team_least, team_sum, team_sync, u32, u64

_RUN = 16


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
def _channel_sums(channel: np.ndarray, lane: int, team: int) -> tuple[Any, Any, Any]:
    """Return the sums of the lane's real parts, imaginary parts and powers, in float64."""
    real, imaginary, energy, sample = f64(0), f64(0), f64(0), int(lane)
    while sample + (_RUN - 1) * team < len(channel):  # A run has no branches, so its loads wait together.
        # Differences from one sample sum exactly in a constant channel, which must come out silent.
        pivot, differences, powers = as_complex(channel[u64(sample)]), ZERO, f32(0)
        for step in range(_RUN):
            value = as_complex(channel[u64(sample + step * team)])
            differences, powers = differences + (value - pivot), add_power(powers, value)
        real += _RUN * f64(pivot.real) + differences.real
        imaginary += _RUN * f64(pivot.imag) + differences.imag
        energy, sample = energy + powers, sample + _RUN * team
    while sample < len(channel):
        value = as_complex(channel[u64(sample)])
        real, imaginary, energy = real + value.real, imaginary + value.imag, energy + power(value)
        sample += team
    return real, imaginary, energy


@device
def find_offsets(
    setup: Setup, snapshot: np.ndarray, out: np.ndarray, sensors: int, size: int, lane: int, team: int
) -> Any:
    """Write what to subtract from each channel. Return the snapshot's energy, or 0 if that is nothing."""
    length, energy = snapshot.shape[1], f64(0)
    is_offset = setup.removes_offset != 0 and length >= LEAST_TO_COUNT
    if is_offset:
        total, squares, each = ZERO, f32(0), 1 / length
        for sensor in range(sensors):
            real, imaginary, own_energy = _channel_sums(snapshot[sensor], lane, team)
            real, imaginary = team_sum(real, f64, team), team_sum(imaginary, f64, team)
            mean, energy = complex(f32(real * each), f32(imaginary * each)), energy + own_energy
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
