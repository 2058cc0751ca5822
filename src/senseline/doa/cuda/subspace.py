"""Ranking the eigenvalues, and counting the sources."""

import math

import numpy as np

from senseline.doa.cuda.layout import Setup
from senseline.gpu import device, f32, i32, team_sync, u64


@device
def rank(powers: np.ndarray, order: np.ndarray, n: int, lane: int, team: int) -> None:
    """Write the eigenvalues' indices to `order`, strongest first."""
    for index in range(lane, n, team):
        own, before = powers[u64(index)], 0
        for other in range(n):
            before += i32(powers[other] > own or (powers[other] == own and other < index))
        order[u64(before)] = index
    team_sync(team)


@device
def count(
    setup: Setup, mdl: tuple[np.float32, ...], powers: np.ndarray, order: np.ndarray, n: int
) -> tuple[int, int]:
    """Return the count that MDL proposes, and the size of the subspace if no fit is asked for."""
    most = 0
    for index in range(n):
        most += i32(powers[index] > setup.floor)
    weight, penalty, loading = mdl
    # In units of the least eigenvalue, the logarithms of noise are small, and lose little in cancelling.
    unit = f32(1) / (powers[order[n - 1]] + loading)
    total, logs, shortest, sources = f32(0), f32(0), f32(math.inf), 0
    for noise in range(1, n + 1):
        value = (powers[order[u64(n - noise)]] + loading) * unit
        total, logs = total + value, logs + f32(math.log(value))
        spread = f32(noise) * f32(math.log(total / f32(noise))) - logs
        length = weight * spread + penalty * f32((n - noise) * (n + noise))
        if length <= shortest:
            sources, shortest = n - noise, length
    proposed = min(sources, most)
    return proposed, min(proposed if setup.counting else most, int(setup.max_sources))
