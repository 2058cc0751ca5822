"""Taking each channel's constant offset out of the sums of products, by the rule of `doa.offsets`.

A second pass over the samples would take as long as the first. So a small offset is subtracted from the sums,
and only one that is large enough to cost them precision is subtracted from the samples.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from senseline.doa.cuda.layout import Setup, Shape
from senseline.doa.cuda.numbers import ZERO, add_inner, power, scaled
from senseline.doa.cuda.products import correlator
from senseline.doa.rules import (
    ALIKE_OFFSETS,
    BEACON_OVER_CHANCE,
    BEACON_OVER_EQUAL,
    LEAST_LEFT,
    LEAST_TO_COUNT,
)
from senseline.gpu import as_complex, device, f32, f64, i32, team_least, team_sum, team_sync, u32, u64

_LARGE = 0.25  # An offset is large if it has more than this share of its channel's energy.


@device
def _share_means(totals: np.ndarray, length: int, means: np.ndarray, lane: int, team: int) -> None:
    """Write each channel's mean, from its products with the channel of ones."""
    sensors, each = len(means), 1 / length
    for own in range(len(totals)):
        sensor = own * team + lane - sensors * (sensors + 1) // 2
        if 0 <= sensor < sensors:
            means[u64(sensor)] = scaled(totals[own], each).conjugate()
    team_sync(team)


@device
def _weigh(
    pairs: np.ndarray, totals: np.ndarray, length: int, means: np.ndarray, lane: int, team: int
) -> tuple[Any, bool]:
    """Return the snapshot's energy, and whether the mean of some channel is large."""
    energy, large = f64(0), i32(0)
    for own in range(len(totals)):
        entry = u64(own * team + lane)
        if entry < len(pairs) and pairs[entry, 0] == pairs[entry, 1]:
            energy += totals[own].real
            large = i32(large + (length * f64(power(means[pairs[entry, 0]])) > _LARGE * totals[own].real))
    return team_sum(energy, f64, team), team_sum(large, i32, team) > 0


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
def _is_offset(
    setup: Setup, means: np.ndarray, energy: Any, length: int, size: int, lane: int, team: int
) -> bool:
    """Return whether the means are to be subtracted."""
    if not setup.removes_offset or length < LEAST_TO_COUNT:
        return False
    total, squares = ZERO, f32(0)
    for sensor in range(len(means)):
        total, squares = total + means[sensor], squares + power(means[sensor])
    if not f64(squares) * length * length > BEACON_OVER_CHANCE * energy:
        return True
    unequal = f32(1) - power(total) / (f32(len(means)) * squares)
    misfit = _misfit(setup, means, size, lane, team)
    differs = unequal > max(f32(BEACON_OVER_EQUAL) * misfit, f32(ALIKE_OFFSETS))
    return not (misfit < setup.beacon_misfit and differs)


@device
def _subtract_means(
    pairs: np.ndarray, totals: np.ndarray, length: int, means: np.ndarray, lane: int, team: int
) -> None:
    for own in range(len(totals)):
        entry = u64(own * team + lane)
        if entry < len(means) * (len(means) + 1) // 2:
            totals[own] -= scaled(
                add_inner(ZERO, means[pairs[entry, 1]], means[pairs[entry, 0]]), f64(length)
            )


def centred_correlator(shape: Shape) -> Callable[..., Any]:
    """Return the device function that sums a snapshot's products, less any offset."""
    correlate, sensors, size, team = correlator(shape), shape.sensors, shape.size, shape.team

    @device
    def sum_products(
        setup: Setup,
        snapshot: np.ndarray,
        means: np.ndarray,
        offsets: np.ndarray,
        buffer: np.ndarray,
        totals: np.ndarray,
        lane: int,
    ) -> Any:
        """Fill the lane's `totals`, and return the energy at or under which a channel is silent."""
        length, energy, again = snapshot.shape[1], f64(0), False
        while True:
            for own in range(len(totals)):
                totals[own] = 0
            correlate(snapshot, offsets[: sensors * again], setup.pairs, buffer, totals, lane)
            _share_means(totals, length, means, lane, team)
            if again:  # These means are what rounding left in the first ones.
                break
            energy, again = _weigh(setup.pairs, totals, length, means, lane, team)
            if not _is_offset(setup, means, energy, length, size, lane, team):
                return f64(0)
            if not again:
                break
            for sensor in range(lane, sensors, team):
                offsets[u64(sensor)] = means[u64(sensor)]
            team_sync(team)
        _subtract_means(setup.pairs, totals, length, means, lane, team)
        return LEAST_LEFT * energy

    return sum_products
