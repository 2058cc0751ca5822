"""Steering each bearing at its signal's own wavelength, by the reference's rules."""

import math
from typing import NamedTuple

import numpy as np

from senseline.doa.common import frequency_offset
from senseline.doa.common.frequency_offset import (
    LEAST_CORRELATION,
    LONGEST_STEP,
    MOST_PAIRS,
    RETUNING_STEPS,
    SPREAD_PAIRS,
)
from senseline.doa.common.plan import Plan
from senseline.doa.cpu.directions import (
    Direction,
    angle_of,
    cos_sin,
    difference,
    dot,
    steer,
    transformed,
    unit_vector,
)
from senseline.doa.cpu.found import Found
from senseline.doa.cpu.lanes import (
    LANES,
    add_product,
    clip,
    conjugate,
    get,
    get_complex,
    inner,
    lane_complex,
    nearest,
    negated,
    product,
    put,
    put_complex,
    repeated_complex,
    scaled,
)
from senseline.doa.cpu.products import Run
from senseline.doa.cpu.setup import Setup
from senseline.simd import (
    F32,
    Floats,
    Pointer,
    Table,
    Vector,
    fma,
    inline,
    load,
    load_first,
    maximum,
    recast,
    routine,
    select,
    splat,
    sqrt,
    stack,
    store,
    swap_pairs,
    total_pairs,
)

_stride_for = inline(frequency_offset.stride_for)
_SIGNS = Table(np.tile(np.array([1, -1], np.float32), LANES))
_DEGREES = math.degrees(1)


class Beams(NamedTuple):
    """Scratch memory."""

    offsets: Floats  # Each snapshot's, one after another.
    steering: Floats  # This is complex, for each column of bearings.
    weights: Floats  # So are these, which pass one bearing and null the rest once they are conjugated.
    pairs: Floats
    beam: Floats
    turns: Floats  # These are complex: each bearing's correlation from one sample to the next.
    ratios: Floats  # Each bearing's frequency over the carrier.


def sizes(plan: Plan) -> Beams:
    n, columns = len(plan.array), max(plan.max_sources, 2) * LANES
    if not plan.relative_band:
        return Beams(0, 0, 0, 0, 0, 0, columns)
    vectors, beam = 2 * n * columns, 4 * MOST_PAIRS + LANES
    return Beams(2 * n * LANES, vectors, vectors, 4 * n * SPREAD_PAIRS, beam, 2 * columns, columns)


@inline
def _subtract(vector: Pointer, other: Pointer, times: tuple[Vector, Vector], n: int) -> None:
    for sensor in range(n):
        value = add_product(get_complex(vector, sensor), get_complex(other, sensor), negated(times))
        put_complex(vector, sensor, value)


@routine
def aim_beams(found: Found, columns: int, positions: Pointer, gains: Pointer, n: int, work: Beams) -> None:
    """Write the weights, one bearing at a time by Greville's recursion for the pseudo-inverse."""
    size = 2 * n * LANES
    for column in range(columns):
        steering, weights = work.steering + column * size, work.weights + column * size
        steer(positions, n, unit_vector(get(found.azimuth, column), get(found.elevation, column)), steering)
        present = select(get(found.snr, column) > 0, splat(F32, 1), 0)
        for sensor in range(n):
            gain = present * gains[2 * sensor], present * gains[2 * sensor + 1]
            put_complex(steering, sensor, product(get_complex(steering, sensor), gain))
            put_complex(weights, sensor, get_complex(steering, sensor))
        for other in range(column):
            put_complex(work.turns, other, inner(work.weights + other * size, steering, 0, n))
            _subtract(weights, work.steering + other * size, get_complex(work.turns, other), n)
        scale = splat(F32, 1) / (inner(weights, weights, 0, n)[0] + 1e-6)
        for sensor in range(n):
            put_complex(weights, sensor, scaled(get_complex(weights, sensor), scale))
        for other in range(column):
            _subtract(work.weights + other * size, weights, conjugate(get_complex(work.turns, other)), n)
    for part in range(2 * columns):
        put(work.turns, part, splat(F32, 0))


@routine
def pairs_in(snapshot: Run, n: int, out: Pointer) -> tuple[Run, int]:
    """Return samples that hold a snapshot's pairs, and how far the later of each lies from the earlier."""
    stride = _stride_for(snapshot.length)
    if stride == 1:
        return snapshot, 1
    count = (snapshot.length - 2) // stride + 1
    for sensor in range(n):
        channel = recast(snapshot.start + sensor * snapshot.stride, np.int64)
        earlier = recast(out, np.int64) + 2 * sensor * count
        for pair in range(count):
            earlier[pair], earlier[count + pair] = channel[pair * stride], channel[pair * stride + 1]
    return Run(out, 4 * count, 2 * count), count


@inline
def _form_beam(samples: Run, n: int, offsets: Pointer, weights: Pointer, beam: Pointer) -> None:
    floats = 2 * samples.length
    whole = floats - floats % LANES
    for offset in range(0, floats, LANES):
        store(beam + offset, splat(F32, 0))
    for sensor in range(n):
        channel, centre = samples.start + sensor * samples.stride, repeated_complex(offsets + 2 * sensor)
        real, imaginary = lane_complex(weights, sensor)
        imaginary *= load(_SIGNS)
        for offset in range(0, whole, LANES):
            x = load(channel + offset) - centre
            store(beam + offset, fma(x, real, fma(swap_pairs(x), imaginary, load(beam + offset))))
        if whole < floats:
            x = load_first(channel + whole, floats - whole) - centre
            store(beam + whole, fma(x, real, fma(swap_pairs(x), imaginary, load(beam + whole))))


@inline
def _total(values: Vector) -> np.float32:
    lanes = stack(np.float32, LANES)
    store(lanes, total_pairs(values + swap_pairs(values)))
    return lanes[0]


@routine
def correlate_beams(
    found: Found, columns: int, lane: int, samples: Run, lag: int, n: int, work: Beams
) -> None:
    """Write the turns of one lane's bearings, from `samples` whose pairs lie `lag` apart."""
    floats = 2 * (samples.length - lag)
    for column in range(columns):
        if not found.snr[column * LANES + lane] > 0:
            continue
        weights = work.weights + 2 * column * n * LANES + lane
        _form_beam(samples, n, work.offsets + 2 * lane * n, weights, work.beam)
        energy = real = imaginary = splat(F32, 0)
        for offset in range(0, floats, LANES):
            earlier = load_first(work.beam + offset, floats - offset)
            later = load_first(work.beam + offset + 2 * lag, floats - offset)
            energy, real = fma(earlier, earlier, energy), fma(earlier, later, real)
            imaginary = fma(earlier, swap_pairs(later), imaginary)
        turn, power = work.turns + 2 * column * LANES + lane, _total(energy)
        turn[0], turn[LANES] = _total(real) / power, _total(imaginary * load(_SIGNS)) / power


@inline
def find_ratios(columns: int, band: float, work: Beams) -> None:
    """Turn the correlations into frequencies."""
    for column in range(columns):
        real, imaginary = get_complex(work.turns, column)
        has_centre = fma(real, real, imaginary * imaginary) > LEAST_CORRELATION * LEAST_CORRELATION
        put(work.ratios, column, select(has_centre, angle_of(imaginary, real) * (band / 360) + 1, 1))


@inline
def _on_a_line(azimuth: Vector, ratio: Vector, broadside: float) -> Vector:
    """Return the azimuth whose sine from the nearer broadside is less by the `ratio`."""
    square = nearest((azimuth - broadside) * (1 / 180)) * 180 + broadside
    cos, sin = cos_sin(azimuth - square)
    return square + angle_of(sin, sqrt(maximum(fma(cos, cos, (ratio - 1) * (ratio + 1)), 0)))


@inline
def _step(error: Direction, along: Direction, inertia: Pointer) -> Vector:
    radians = dot(error, along) / (dot(transformed(inertia, along), along) + 1e-30)
    return clip(radians * _DEGREES, -LONGEST_STEP, LONGEST_STEP)


@routine
def retune(found: Found, columns: int, ratios: Pointer, inertia: Pointer, setup: Setup) -> None:
    """Move each bearing to the direction whose phases at its own wavelength are nearest."""
    for column in range(columns):
        azimuth, elevation = get(found.azimuth, column), get(found.elevation, column)
        ratio = get(ratios, column)
        if setup.is_line:
            put(found.azimuth, column, _on_a_line(azimuth, ratio, setup.broadside))
            continue
        (x, y, z), level = unit_vector(azimuth, elevation), cos_sin(elevation)[0]
        wanted = x / ratio, y / ratio, z / ratio
        for _ in range(RETUNING_STEPS):
            error = transformed(inertia, difference(wanted, unit_vector(azimuth, elevation)))
            cos, sin = cos_sin(azimuth)
            azimuth += _step(error, (-sin * level, cos * level, splat(F32, 0)), inertia)
            if setup.rows > 1:
                elevation += _step(error, unit_vector(azimuth, elevation + 90), inertia)
                elevation = clip(elevation, setup.bottom, setup.top)
        put(found.azimuth, column, azimuth)
        put(found.elevation, column, elevation)
