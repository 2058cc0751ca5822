"""Fitting two coherent paths, or one plane wave, to an eigenvector, by the reference's rules.

The lanes of a team share the coarse searches. The steps that follow are short, so each lane takes them all.
Steering vectors here have entries of magnitude 1, and so a squared length of `n`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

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
)
from senseline.doa.cuda.directions import (
    DEGREES,
    Direction,
    along,
    cos_sin,
    minus,
    plus,
    response,
    sideways,
    times,
    unit_vector,
)
from senseline.doa.cuda.numbers import ZERO, add_inner, clip, decibels, dot, power, scaled
from senseline.doa.interface import AZIMUTH, ELEVATION, FIT, SNR_DB
from senseline.gpu import device, f32, i32, team_least, team_sync, u64

_RATE = np.float32(math.tau * math.radians(1))  # This converts turns per radian to radians per degree.


class Search(NamedTuple):
    """`common.multipath.Search` in float32, with the cosine and the sine of each azimuth."""

    positions: np.ndarray
    azimuths: np.ndarray
    step: np.float32
    elevation: np.float32
    low: np.float32
    high: np.float32
    margin: np.float32
    slants: np.ndarray
    to_wave: np.ndarray
    headings: np.ndarray


class _Pair(NamedTuple):
    azimuths: tuple[Any, Any]
    powers: tuple[Any, Any]
    misfit: Any


@device
def _share(search: Search, vector: np.ndarray, direction: Direction, n: int) -> Any:
    """Return the product of `vector` with a steering vector."""
    total = ZERO
    for sensor in range(n):
        total = add_inner(total, response(search.positions, sensor, direction), vector[sensor])
    return total


@device
def _misfit(search: Search, vector: np.ndarray, direction: Direction, n: int) -> Any:
    return f32(1) - power(_share(search, vector, direction, n)) / f32(n)


@device
def _overlap(search: Search, a: Direction, b: Direction, n: int) -> Any:
    """Return the product of two steering vectors, as if their lengths were 1."""
    total, gap = ZERO, minus(b, a)
    for sensor in range(n):
        total += response(search.positions, sensor, gap)
    return scaled(total, f32(1) / f32(n))


@device
def _on_grid(search: Search, point: int, slant: Any) -> Direction:
    return slant[0] * search.headings[u64(point), 0], slant[0] * search.headings[u64(point), 1], slant[1]


@device
def _best_on_grid(
    search: Search, vector: np.ndarray, elevation: Any, shares: np.ndarray, n: int, lane: int, team: int
) -> tuple[Any, Any]:
    """Return the two coarse azimuths whose steering vectors together capture the most of `vector`."""
    points, slant, strongest = len(search.azimuths), cos_sin(elevation), f32(0)
    for point in range(lane, points, team):
        shares[u64(point)] = share = _share(search, vector, _on_grid(search, point, slant), n)
        strongest = max(strongest, f32(power(share)))
    team_sync(team)
    least, most, best = -f32(LEADING) * team_least(-strongest, i32(0), team)[0], f32(-1), i32(0)
    for first in range(points):
        if power(shares[first]) > least:
            for second in range(lane, points, team):
                a, b = shares[first], shares[u64(second)]
                overlap = _overlap(search, _on_grid(search, first, slant), _on_grid(search, second, slant), n)
                captured, alike = power(a) + power(b) - f32(2) * dot(a, overlap * b), power(overlap)
                captured = f32(captured / (f32(1) - alike)) if alike < f32(MOST_ALIKE) else f32(0)
                if captured > most:
                    most, best = captured, i32(first * points + second)
    best = team_least(-most, best, team)[1]
    return search.azimuths[u64(best // points)], search.azimuths[u64(best % points)]


@device
def _amplitudes(overlap: Any, first: Any, second: Any, n: int) -> tuple[Any, Any]:
    """Return how much of two steering vectors best makes up a vector, given its products with them."""
    scale = f32(1) / (f32(n) * max(f32(1) - power(overlap), f32(LEAST_UNLIKE)))
    return scaled(first - overlap * second, scale), scaled(add_inner(second, -overlap, first), scale)


@device
def _slope(search: Search, sensor: int, direction: Direction, part: Any) -> Any:
    """Return how one path's `part` of an entry changes with its azimuth, for each degree."""
    rate = _RATE * along(search.positions[u64(sensor)], sideways(direction))
    return complex(-rate * part.imag, rate * part.real)


@device
def _try_pair(
    search: Search, vector: np.ndarray, azimuths: tuple[Any, Any], elevation: Any, n: int
) -> tuple[_Pair, Any, Any]:
    """Return the least-squares fit of two paths, and the Gauss-Newton step of each azimuth."""
    a, b = unit_vector(azimuths[0], elevation), unit_vector(azimuths[1], elevation)
    overlap = _overlap(search, a, b, n)
    of_a, of_b = _amplitudes(overlap, _share(search, vector, a, n), _share(search, vector, b, n), n)
    misfit = pull_a = pull_b = normal_aa = normal_ab = normal_bb = f32(0)
    a_along_a = a_along_b = b_along_a = b_along_b = ZERO  # Each slope's product with each steering vector.
    for sensor in range(n):
        at_a, at_b = response(search.positions, sensor, a), response(search.positions, sensor, b)
        slope_a, slope_b = _slope(search, sensor, a, at_a * of_a), _slope(search, sensor, b, at_b * of_b)
        residual = vector[sensor] - at_a * of_a - at_b * of_b
        misfit, pull_a, pull_b = (
            misfit + power(residual),
            pull_a + dot(slope_a, residual),
            pull_b + dot(slope_b, residual),
        )
        normal_aa, normal_bb = normal_aa + power(slope_a), normal_bb + power(slope_b)
        normal_ab += dot(slope_a, slope_b)
        a_along_a, a_along_b = add_inner(a_along_a, at_a, slope_a), add_inner(a_along_b, at_b, slope_a)
        b_along_a, b_along_b = add_inner(b_along_a, at_a, slope_b), add_inner(b_along_b, at_b, slope_b)

    # What a change of the amplitudes could do as well is taken out of the slopes.
    first, second = _amplitudes(overlap, a_along_a, a_along_b, n)
    normal_aa += f32(1e-12) - dot(a_along_a, first) - dot(a_along_b, second)
    first, second = _amplitudes(overlap, b_along_a, b_along_b, n)
    normal_ab -= dot(a_along_a, first) + dot(a_along_b, second)
    normal_bb += f32(1e-12) - dot(b_along_a, first) - dot(b_along_b, second)
    scale = f32(1) / max(normal_aa * normal_bb - normal_ab * normal_ab, f32(1e-30))
    step_a, step_b = normal_bb * pull_a - normal_ab * pull_b, normal_aa * pull_b - normal_ab * pull_a
    powers = f32(n) * power(of_a), f32(n) * power(of_b)
    return (
        _Pair(azimuths, powers, misfit if power(overlap) < f32(MOST_ALIKE) else f32(1)),
        step_a * scale,
        step_b * scale,
    )


@device
def _fit_pair(search: Search, vector: np.ndarray, azimuths: tuple[Any, Any], elevation: Any, n: int) -> _Pair:
    steps_left = PAIR_STEPS
    while True:
        pair, step_a, step_b = _try_pair(search, vector, azimuths, elevation, n)
        if not steps_left:
            return pair
        step_a, step_b = clip(step_a, -search.step, search.step), clip(step_b, -search.step, search.step)
        gap = azimuths[1] - azimuths[0]
        gap -= f32(360) * f32(math.floor(gap / f32(360) + f32(0.5)))
        closing = (step_a - step_b) * gap / (gap * gap + f32(1e-12))
        scale = f32(1) / max(closing / f32(MOST_CLOSING), f32(1))
        azimuths = (
            clip(azimuths[0] + step_a * scale, search.low, search.high),
            clip(azimuths[1] + step_b * scale, search.low, search.high),
        )
        steps_left -= 1


@device
def _fit_wave(search: Search, vector: np.ndarray, n: int, lane: int, team: int) -> Direction:
    points, most, best = len(search.azimuths), f32(-1), i32(0)
    for slant in range(len(search.slants)):
        for point in range(lane, points, team):
            captured = f32(power(_share(search, vector, _on_grid(search, point, search.slants[slant]), n)))
            if captured > most:
                most, best = captured, i32(slant * points + point)
    best = team_least(-most, best, team)[1]
    direction = _on_grid(search, best % points, search.slants[u64(best // points)])
    for _ in range(WAVE_STEPS):
        start, mean = direction, _share(search, vector, direction, n)
        for sensor in range(n):
            turned = add_inner(ZERO, response(search.positions, sensor, start) * mean, vector[sensor])
            change = search.to_wave[0, sensor], search.to_wave[1, sensor], search.to_wave[2, sensor]
            direction = plus(direction, times(change, f32(math.atan2(turned.imag, turned.real))))
    return direction


@device
def _paths_against(search: Search, pair: _Pair, misfit: Any, is_single: bool) -> int:
    """Return how many of the pair to report in place of one path with this misfit."""
    if min(pair.powers[0], pair.powers[1]) <= f32(WEAKEST) * max(pair.powers[0], pair.powers[1]):
        return 0
    if pair.misfit < search.margin * misfit:
        return 2
    return int(is_single and misfit > f32(GROSS_MISFIT) and pair.misfit < f32(GROSS_SHARE) * misfit)


@device
def _write(bearings: np.ndarray, column: int, azimuth: Any, elevation: Any, snr: Any, misfit: Any) -> None:
    bearings[AZIMUTH, u64(column)], bearings[ELEVATION, u64(column)] = azimuth, elevation
    bearings[SNR_DB, u64(column)], bearings[FIT, u64(column)] = decibels(snr), f32(1) - misfit


@device
def resolve_paths(
    search: Search,
    vector: np.ndarray,
    snr: Any,
    bearings: np.ndarray,
    count: int,
    shares: np.ndarray,
    n: int,
    lane: int,
    team: int,
) -> int:
    """Replace `count` bearings by anything that fits the eigenvector better. Return how many there are."""
    elevation = bearings[ELEVATION, 0] if count else search.elevation
    misfit = f32(GROSS_MISFIT)
    if count == 1:
        misfit = _misfit(search, vector, unit_vector(bearings[AZIMUTH, 0], elevation), n)
    # This search also makes the first lane wait, before it writes, until all have read the bearings.
    pair = _fit_pair(
        search, vector, _best_on_grid(search, vector, elevation, shares, n, lane, team), elevation, n
    )
    paths = _paths_against(search, pair, misfit, count == 1)
    if len(search.slants) and (paths or misfit >= f32(GROSS_MISFIT)):
        wave = _fit_wave(search, vector, n, lane, team)
        level = f32(math.sqrt(wave[0] * wave[0] + wave[1] * wave[1]))
        wave_misfit = _misfit(search, vector, wave, n) if level < f32(MOST_LEVEL) else f32(1)
        explains = paths > 0 or wave_misfit < f32(WAVE_SHARE) * min(misfit, f32(GROSS_MISFIT))
        paths = _paths_against(search, pair, min(misfit, wave_misfit - f32(WAVE_ALLOWANCE)), count == 1)
        if explains and not paths:
            if lane == 0:
                _write(bearings, 0, DEGREES * f32(math.atan2(wave[1], wave[0])), elevation, snr, wave_misfit)
            return int(level > f32(LEAST_LEVEL))
    paths = min(paths, bearings.shape[1])
    if lane == 0:
        for column in range(paths):
            which = column ^ int(pair.powers[1] > pair.powers[0])
            _write(bearings, column, pair.azimuths[which], elevation, pair.powers[which] * snr, pair.misfit)
    return paths if paths else count
