"""Multipath, by the reference's rules: fitting two coherent paths, or one plane wave, in each lane."""

import math
from typing import NamedTuple

import numpy as np

from senseline.doa.common import multipath
from senseline.doa.common.multipath import (
    GROSS_MISFIT,
    GROSS_SHARE,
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
from senseline.doa.common.thresholds import LEAST_NOISE
from senseline.doa.cpu import coarse
from senseline.doa.cpu.directions import Direction, angle_of, cos_sin, steer, steer_with_rates, unit_vector
from senseline.doa.cpu.found import Found, count_of, replace
from senseline.doa.cpu.lanes import (
    LANES,
    Complex,
    add_dot,
    add_product,
    add_scaled,
    any_lane,
    clip,
    conjugate,
    get,
    get_complex,
    inner,
    nearest,
    negated,
    power,
    product,
    put,
    scaled,
    zero,
)
from senseline.doa.cpu.setup import Setup
from senseline.simd import (
    F32,
    Floats,
    Pointer,
    Vector,
    bits,
    equal,
    fma,
    inline,
    maximum,
    minimum,
    routine,
    select,
    splat,
    sqrt,
)

_fits_badly = inline(multipath.fits_badly)
_RADIANS = math.radians(1)


class PathTables(NamedTuple):
    """The arrays of a `paths.Search`."""

    positions: Floats
    to_wave: Floats
    grid: coarse.Grid


class Paths(NamedTuple):
    """Scratch memory."""

    starts: Floats  # These are up to three numbers for each lane, which a search gives or takes.
    steering: Floats  # This is complex, for two paths.
    rates: Floats  # For the azimuths of two paths.
    search: coarse.Coarse


class _Pair(NamedTuple):
    """Two paths, stronger first, and the share of the eigenvector that they leave."""

    azimuths: tuple[Vector, Vector]
    powers: tuple[Vector, Vector]
    misfit: Vector


def sizes(search: multipath.Search | None, sensors: int) -> Paths:
    return Paths(3 * LANES, 4 * sensors * LANES, 2 * sensors * LANES, coarse.sizes(search, sensors))


@inline
def doubtful_lanes(found: Found, columns: int, signals: Vector, sensors: int, samples: float) -> Vector:
    """Return 1 in the lanes whose one signal may be two paths, and else 0."""
    badly = _fits_badly(splat(F32, 1) / get(found.snr, 0), get(found.fit, 0), sensors, samples)
    is_doubtful = select(equal(count_of(found, columns), 1), badly, equal(signals, 1))
    return select(is_doubtful, splat(F32, 1), 0)


@routine
def _misfit(vector: Pointer, direction: Direction, positions: Pointer, n: int, steering: Pointer) -> Vector:
    """Return the share of `vector` that one direction leaves, summed so that a small one keeps its digits."""
    steer(positions, n, direction, steering)
    amplitude, left = scaled(inner(steering, vector, 0, n), splat(F32, -1 / n)), splat(F32, 0)
    for sensor in range(n):
        left += power(add_product(get_complex(vector, sensor), get_complex(steering, sensor), amplitude))
    return left


@inline
def _amplitudes(
    vector: Pointer, first: Pointer, second: Pointer, n: int
) -> tuple[Complex, Complex, Complex, Vector]:
    """Return both paths' least-squares amplitudes, their overlap, and the reciprocal of the determinant."""
    a = b = overlap = zero()
    for sensor in range(n):
        p, q, v = get_complex(first, sensor), get_complex(second, sensor), get_complex(vector, sensor)
        a, b = add_product(a, conjugate(p), v), add_product(b, conjugate(q), v)
        overlap = add_product(overlap, conjugate(p), q)
    overlap = scaled(overlap, splat(F32, 1 / n))
    inverse = splat(F32, 1 / n) / maximum(-power(overlap) + 1, LEAST_UNLIKE)
    a, b = add_product(a, negated(overlap), b), add_product(b, negated(conjugate(overlap)), a)
    return scaled(a, inverse), scaled(b, inverse), overlap, inverse


@routine
def _fit_pair(
    vector: Pointer, elevation: tuple[Vector, Vector], positions: Pointer, work: Paths, setup: Setup
) -> _Pair:
    """Descend from the azimuths in `work.starts`, at an elevation given by its cosine and sine."""
    n, one, other = setup.sensors, get(work.starts, 0), get(work.starts, 1)
    first, second = work.steering, work.steering + 2 * n * LANES
    rates, other_rates = work.rates, work.rates + n * LANES
    for steps_left in range(PAIR_STEPS, -1, -1):
        steer_with_rates(positions, n, one, elevation, first, rates, None)
        steer_with_rates(positions, n, other, elevation, second, other_rates, None)
        a, b, overlap, inverse = _amplitudes(vector, first, second, n)

        # These sum the residual along each path's slope, and the slopes' products with each other.
        pull = other_pull = lean = other_lean = twist = zero()
        misfit = bend = other_bend = splat(F32, 0)
        for sensor in range(n):
            p, q = get_complex(first, sensor), get_complex(second, sensor)
            rate, other_rate = get(rates, sensor), get(other_rates, sensor)
            residual = add_product(add_product(get_complex(vector, sensor), p, negated(a)), q, negated(b))
            misfit, both = add_dot(misfit, residual, residual), product(conjugate(p), q)
            pull = add_scaled(pull, product(conjugate(p), residual), rate)
            other_pull = add_scaled(other_pull, product(conjugate(q), residual), other_rate)
            lean, other_lean = add_scaled(lean, both, rate), add_scaled(other_lean, both, other_rate)
            twist = add_scaled(twist, both, rate * other_rate)
            bend, other_bend = fma(rate, rate, bend), fma(other_rate, other_rate, other_bend)
        if not steps_left:
            break

        # The amplitudes follow the azimuths, so only the slopes' parts outside both paths count.
        bend = fma(-power(lean), inverse, bend) * power(a) + 1e-12
        other_bend = fma(-power(other_lean), inverse, other_bend) * power(b) + 1e-12
        twist = add_scaled(twist, product(product(lean, other_lean), conjugate(overlap)), inverse)
        coupling = add_dot(splat(F32, 0), a, product(b, twist))
        slope, other_slope = product(conjugate(a), pull)[1], product(conjugate(b), other_pull)[1]
        scale = splat(F32, 1) / maximum(bend * other_bend - coupling * coupling, 1e-30)
        move = clip((other_bend * slope - coupling * other_slope) * scale, -setup.step, setup.step)
        other_move = clip((bend * other_slope - coupling * slope) * scale, -setup.step, setup.step)
        gap = other - one - nearest((other - one) * (1 / 360)) * 360
        closing = (move - other_move) * gap / fma(gap, gap, 1e-12)
        share = splat(F32, MOST_CLOSING) / maximum(closing, MOST_CLOSING)
        one = clip(fma(move, share, one), setup.low, setup.high)
        other = clip(fma(other_move, share, other), setup.low, setup.high)

    is_first = power(b) <= power(a)
    azimuths = select(is_first, one, other), select(is_first, other, one)
    powers = maximum(power(a), power(b)) * n, minimum(power(a), power(b)) * n
    return _Pair(azimuths, powers, select(power(overlap) < MOST_ALIKE, misfit, 1))


@routine
def _fit_wave(vector: Pointer, wanted: int, table: PathTables, work: Paths, setup: Setup) -> Direction:
    """Return the plane wave that fits best, in the lanes of the mask `wanted`."""
    n = setup.sensors
    for lane in range(LANES):
        start = np.float32(0), np.float32(0), np.float32(0)
        if wanted >> lane & 1:
            start = coarse.best_wave(vector + lane, table.grid, table.positions, work.search, setup)
        for axis in range(3):
            work.starts[axis * LANES + lane] = start[axis]
    x, y, z = get(work.starts, 0), get(work.starts, 1), get(work.starts, 2)
    for _ in range(WAVE_STEPS):
        steer(table.positions, n, (x, y, z), work.steering)
        amplitude = inner(work.steering, vector, 0, n)
        for sensor in range(n):
            expected = product(get_complex(work.steering, sensor), amplitude)
            real, imaginary = product(conjugate(expected), get_complex(vector, sensor))
            error, weights = angle_of(imaginary, real) * _RADIANS, table.to_wave + sensor
            x, y, z = fma(error, weights[0], x), fma(error, weights[n], y), fma(error, weights[2 * n], z)
    return x, y, z


@inline
def _paths_against(pair: _Pair, misfit: Vector, is_single: Vector, margin: float) -> Vector:
    """Return how many of the pair to report in place of one path with this misfit."""
    is_gross = is_single & (misfit > GROSS_MISFIT) & (pair.misfit < misfit * GROSS_SHARE)
    count = select(pair.misfit < misfit * margin, splat(F32, 2), select(is_gross, splat(F32, 1), 0))
    return select(pair.powers[1] > pair.powers[0] * WEAKEST, count, 0)


@inline
def _snr(powers: Pointer, n: int) -> Vector:
    """Return the strongest signal's power at each sensor over that of all the rest."""
    noise, strongest = splat(F32, 0), get(powers, 0)
    for index in range(1, n):
        noise += get(powers, index)
    noise = maximum(noise / (n - 1), strongest * LEAST_NOISE)
    return maximum(strongest / noise - 1, LEAST_NOISE) / n


@routine
def resolve_paths(
    found: Found,
    columns: int,
    doubtful: Vector,
    vector: Pointer,
    powers: Pointer,
    table: PathTables,
    work: Paths,
    setup: Setup,
) -> None:
    """Replace the bearings of the `doubtful` lanes where multipath, or a raised source, explains them better.

    `vector` is the whole array's strongest eigenvector, and `powers` are its eigenvalues.
    """
    n, is_single = setup.sensors, equal(count_of(found, columns), 1)
    elevation = select(get(found.snr, 0) > 0, get(found.elevation, 0), setup.elevation)
    level, height = cos_sin(elevation)
    put(work.starts, 0, level)
    put(work.starts, 1, height)
    for lane in range(LANES):
        if bits(doubtful > 0) >> lane & 1:
            start = work.starts + lane
            first, second = coarse.best_pair(
                vector + lane, start[0], start[LANES], table.grid, table.positions, work.search, setup
            )
            start[0], start[LANES] = table.grid.azimuths[first], table.grid.azimuths[second]
    pair = _fit_pair(vector, (level, height), table.positions, work, setup)

    single = unit_vector(get(found.azimuth, 0), elevation)
    misfit = select(is_single, _misfit(vector, single, table.positions, n, work.steering), GROSS_MISFIT)
    count, snr = _paths_against(pair, misfit, is_single, setup.margin) * doubtful, _snr(powers, n)
    is_raised, may_be_raised = count < 0, (count > 0) | (splat(F32, GROSS_MISFIT) <= misfit * doubtful)
    if setup.slants and any_lane(may_be_raised):
        x, y, _ = wave = _fit_wave(vector, bits(may_be_raised), table, work, setup)
        level = sqrt(fma(x, x, y * y))
        left = select(level < MOST_LEVEL, _misfit(vector, wave, table.positions, n, work.steering), 1)
        explains = may_be_raised & ((count > 0) | (left < minimum(misfit, GROSS_MISFIT) * WAVE_SHARE))
        fewer = _paths_against(pair, minimum(misfit, left - WAVE_ALLOWANCE), is_single, setup.margin)
        count = select(may_be_raised, fewer, 0)
        is_raised = explains & equal(count, 0)
        replace(
            found, 0, is_raised, angle_of(y, x), elevation, select(level > LEAST_LEVEL, snr, 0), -left + 1
        )

    for column in range(1, columns):
        put(found.snr, column, select(is_raised | (count > 0), splat(F32, 0), get(found.snr, column)))
    for path in range(min(setup.max_sources, 2)):
        strength = pair.powers[path] * snr
        replace(found, path, count > path, pair.azimuths[path], elevation, strength, -pair.misfit + 1)
