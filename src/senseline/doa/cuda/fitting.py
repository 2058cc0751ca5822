"""Believing a count only if steering vectors fit it, and measuring the sources."""

import math
from typing import Any

import numpy as np

from senseline.doa.common.multipath import fits_badly
from senseline.doa.common.thresholds import (
    CLEAR_OF_LEAST,
    CLEAR_OF_NEXT,
    FEW_SAMPLES,
    GAP_IN_COLOURED_NOISE,
    GAP_IN_WHITE_NOISE,
    LEAST_NOISE,
    MOST_ALLOWANCE,
    OVER_FLAT_NOISE,
    SAMPLING_SPREAD,
    SCATTER_COSINE,
    STRAY_PROJECTION,
    WIDE_SCATTER,
    least_step,
)
from senseline.doa.cuda.directions import response
from senseline.doa.cuda.layout import Setup
from senseline.doa.cuda.numbers import ZERO, add_inner, decibels, from_decibels, power
from senseline.doa.cuda.refine import AZIMUTH, DEPTH, ELEVATION, EMPTY, X, Y, Z, likeness, rank_of
from senseline.doa.cuda.spectrum import Signal
from senseline.gpu import device, f32, i32, u64

_fits_badly, _least_step = device(fits_badly), device(least_step)


@device
def _steps_down(powers: np.ndarray, order: np.ndarray, n: int, count: int, factor: Any, samples: Any) -> bool:
    last, first_noise, least = powers[order[u64(count - 1)]], powers[order[u64(count)]], powers[order[n - 1]]
    step, spread, noises = last - first_noise, first_noise - least, n - count
    if not step > factor * spread:
        return False
    if last > min(f32(CLEAR_OF_NEXT) * first_noise, f32(CLEAR_OF_LEAST) * least):
        return True
    total = f32(0)
    for index in range(count, n):
        total += powers[order[u64(index)]]
    chance = f32(SAMPLING_SPREAD) * total / f32(noises) * f32(math.sqrt(f32(noises - 1) / samples))
    is_flat = step > f32(OVER_FLAT_NOISE) * (spread - chance)
    return is_flat and last > f32(_least_step(count, noises)) * first_noise


@device
def next_count(powers: np.ndarray, order: np.ndarray, n: int, proposed: int, below: int, samples: Any) -> int:
    """Return the greatest count under `below` at which the eigenvalues step down, or else 0."""
    for count in range(below - 1, 0, -1):
        factor = f32(GAP_IN_COLOURED_NOISE) if proposed > count else f32(GAP_IN_WHITE_NOISE)
        if _steps_down(powers, order, n, count, factor, samples):
            return count
    return 0


@device
def fits(
    setup: Setup, nulls: np.ndarray, slots: int, powers: np.ndarray, signal: Signal, samples: float
) -> bool:
    """Return whether there are as many deep enough nulls as sources."""
    ratio = powers[signal.order[u64(signal.sources - 1)]] / powers[signal.order[0]]
    amplitude = max(f32(math.sqrt(ratio)), min(f32(FEW_SAMPLES) / samples, f32(MOST_ALLOWANCE)))
    limit, deep = setup.most_depths[u64(signal.sources)] * amplitude, 0
    for slot in range(slots):
        deep += i32(nulls[u64(slot), AZIMUTH] < EMPTY and nulls[u64(slot), DEPTH] < limit)
    return deep == signal.sources


@device
def _snr_db(positions: np.ndarray, null: np.ndarray, powers: np.ndarray, signal: Signal, n: int) -> Any:
    noise, total = f32(0), f32(0)
    for index in range(signal.sources, n):
        noise += powers[signal.order[u64(index)]]
    noise = max(noise / f32(n - signal.sources), f32(LEAST_NOISE))
    stray = f32(STRAY_PROJECTION) * max(null[DEPTH], f32(0)) / f32(n - signal.sources)
    faintest = noise * f32(LEAST_NOISE)
    for source in range(signal.sources):
        which, share = signal.order[u64(source)], ZERO
        for sensor in range(n):
            heard = response(positions, sensor, (null[X], null[Y], null[Z]))
            share = add_inner(share, signal.vectors[which, sensor], heard)
        total += max(power(share) - stray, f32(0)) / max(powers[which] - noise, faintest)
    total = max(total, f32(n) / max(powers[signal.order[0]] - noise, faintest))
    return -decibels(noise * total)


@device
def report(
    setup: Setup,
    nulls: np.ndarray,
    slots: int,
    powers: np.ndarray,
    signal: Signal,
    out: np.ndarray,
    n: int,
    lane: int,
    team: int,
) -> None:
    """Write the chosen nulls by ascending azimuth, as the rows azimuth, elevation, SNR and fit of `out`."""
    for slot in range(lane, slots, team):
        null = nulls[u64(slot)]
        if null[AZIMUTH] < EMPTY:
            place = u64(rank_of(nulls, slots, AZIMUTH, slot))
            out[0, place], out[1, place] = null[AZIMUTH], null[ELEVATION]
            out[2, place] = _snr_db(setup.positions, null, powers, signal, n)
            out[3, place] = min(f32(1) - null[DEPTH] / f32(n), f32(1))


@device
def may_be_multipath(reported: np.ndarray, count: int, signals: int, sensors: int, samples: Any) -> bool:
    """Return whether the snapshot's one signal may be two paths, given what `report` wrote."""
    if count != 1:
        return signals == 1
    return _fits_badly(from_decibels(-reported[2, 0]), reported[3, 0], sensors, samples)


@device
def may_be_scattered(positions: np.ndarray, nulls: np.ndarray, slots: int, n: int) -> bool:
    """Return whether two chosen nulls may be neighbours. Their likeness is at least 1 less their distance."""
    for slot in range(slots):
        for other in range(slot):
            a, b = nulls[u64(slot)], nulls[u64(other)]
            cosine = a[X] * b[X] + a[Y] * b[Y] + a[Z] * b[Z]
            are_near = a[AZIMUTH] < EMPTY and b[AZIMUTH] < EMPTY and cosine > f32(SCATTER_COSINE)
            if are_near and likeness(positions, a, b, n) > f32(1 - WIDE_SCATTER):
                return True
    return False
