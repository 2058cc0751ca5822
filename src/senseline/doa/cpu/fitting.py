"""Believing each lane's count only if steering vectors fit it, and measuring the sources."""

import math

from senseline.doa.cpu.lanes import LANES, get, inner, power, put
from senseline.doa.cpu.refine import EMPTY, Nulls
from senseline.doa.cpu.setup import Setup
from senseline.doa.rules import (
    FEW_SAMPLES,
    GAP_IN_COLOURED_NOISE,
    GAP_IN_WHITE_NOISE,
    LEAST_NOISE,
    MOST_ALLOWANCE,
    STRAY_PROJECTION,
)
from senseline.simd import (
    F32,
    Pointer,
    Vector,
    equal,
    inline,
    log,
    maximum,
    minimum,
    routine,
    select,
    splat,
    sqrt,
)

_DECIBELS = -10 / math.log(10)


@inline
def next_count(powers: Pointer, size: int, proposed: Vector, below: Vector) -> Vector:
    """Return the greatest count under `below` at which the descending eigenvalues step down, or else 0."""
    found, least = splat(F32, 0), get(powers, size - 1)
    for count in range(1, size):
        factor = select(proposed > count, splat(F32, GAP_IN_COLOURED_NOISE), GAP_IN_WHITE_NOISE)
        first_noise = get(powers, count)
        steps_down = get(powers, count - 1) - first_noise > factor * (first_noise - least)
        found = select(steps_down & (below > count), splat(F32, count), found)
    return found


@inline
def fits(
    nulls: Nulls,
    slots: int,
    powers: Pointer,
    most_depths: Pointer,
    size: int,
    sources: Vector,
    samples: float,
) -> Vector:
    """Return the mask of the lanes that have as many deep enough nulls as `sources`."""
    weakest, limit, deep = splat(F32, 0), splat(F32, 0), splat(F32, 0)
    for count in range(1, size):
        weakest = select(equal(sources, count), get(powers, count - 1), weakest)
        limit = select(equal(sources, count), splat(F32, most_depths[count]), limit)
    limit *= maximum(sqrt(weakest / get(powers, 0)), min(FEW_SAMPLES / samples, MOST_ALLOWANCE))
    for slot in range(slots):
        deep = select((get(nulls.azimuth, slot) < EMPTY) & (get(nulls.depth, slot) < limit), deep + 1, deep)
    return equal(deep, sources)


@routine
def measure(
    nulls: Nulls, slots: int, signal: Pointer, most: int, powers: Pointer, sources: Vector, setup: Setup
) -> None:
    """Write the signal-to-noise ratio of each slot's source in decibels."""
    n, noise, dimensions = setup.size, splat(F32, 0), splat(F32, setup.size) - sources
    for index in range(n):
        noise = select(sources > index, noise, noise + get(powers, index))
    noise = maximum(noise / dimensions, LEAST_NOISE)
    faintest = noise * LEAST_NOISE
    for slot in range(slots):
        stray = minimum(maximum(get(nulls.depth, slot), 0), n) * STRAY_PROJECTION / dimensions
        total, steering = splat(F32, 0), nulls.steering + 2 * slot * n * LANES
        for source in range(most):  # A lane's eigenvectors past its own count are zeros.
            share = maximum(power(inner(signal + 2 * source * n * LANES, steering, 0, n)) - stray, 0)
            total += share / maximum(get(powers, source) - noise, faintest)
        total = maximum(total, splat(F32, n) / maximum(get(powers, 0) - noise, faintest))
        put(nulls.snr_db, slot, log(noise * total) * _DECIBELS)
