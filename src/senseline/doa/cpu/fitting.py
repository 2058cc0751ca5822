"""Believing each lane's count only if steering vectors fit it, and measuring the sources."""

import math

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
    STRAY_PROJECTION,
    least_step,
)
from senseline.doa.cpu.lanes import LANES, any_lane, get, inner, power, put
from senseline.doa.cpu.refine import EMPTY, Nulls
from senseline.doa.cpu.setup import Setup
from senseline.simd import (
    F32,
    Pointer,
    Vector,
    equal,
    inline,
    maximum,
    minimum,
    routine,
    select,
    splat,
)

_least_step = inline(least_step)


@routine
def list_counts(powers: Pointer, size: int, proposed: Vector, samples: float, fewer: Pointer) -> Vector:
    """Return the greatest count up to the `proposed` one at which the eigenvalues step down, or else 0.

    Entry k of `fewer` gets the greatest such count under k.
    """
    found, noise, least = splat(F32, 0), splat(F32, 0), get(powers, size - 1)
    for count in range(size - 1, 0, -1):
        noise += get(powers, count)
        put(fewer, count, noise)  # Until it is overwritten below, it holds the sum of the noise.
    count = 1
    while any_lane(proposed > count - 1):
        last, first_noise, noises = get(powers, count - 1), get(powers, count), size - count
        step, spread = last - first_noise, first_noise - least
        factor = select(proposed > count, splat(F32, GAP_IN_COLOURED_NOISE), GAP_IN_WHITE_NOISE)
        is_clear = last > minimum(first_noise * CLEAR_OF_NEXT, least * CLEAR_OF_LEAST)
        chance = get(fewer, count) * (SAMPLING_SPREAD * math.sqrt((noises - 1) / samples) / noises)
        is_flat = step > (spread - chance) * OVER_FLAT_NOISE
        is_flat &= last > first_noise * _least_step(count, noises)
        steps_down = (proposed > count - 1) & (step > factor * spread) & (is_clear | is_flat)
        put(fewer, count, found)
        found, count = select(steps_down, splat(F32, count), found), count + 1
    return found


@inline
def depth_limit(powers: Pointer, most_depths: Pointer, sources: int, samples: float) -> float:
    """Return the depth under which that many nulls must lie, in the lane that `powers` points into."""
    amplitude = math.sqrt(powers[(sources - 1) * LANES] / powers[0])
    return most_depths[sources] * max(amplitude, min(FEW_SAMPLES / samples, MOST_ALLOWANCE))


@inline
def fits(nulls: Nulls, slots: int, limit: Vector, sources: Vector) -> Vector:
    """Return the mask of the lanes that have as many nulls under the `limit` as `sources`."""
    deep = splat(F32, 0)
    for slot in range(slots):
        deep = select((get(nulls.azimuth, slot) < EMPTY) & (get(nulls.depth, slot) < limit), deep + 1, deep)
    return equal(deep, sources)


@routine
def measure(
    nulls: Nulls, slots: int, signal: Pointer, most: int, powers: Pointer, sources: Vector, setup: Setup
) -> None:
    """Write the signal-to-noise ratio of each slot's source."""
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
        put(nulls.snr, slot, splat(F32, 1) / (noise * total))
