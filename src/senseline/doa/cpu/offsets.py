"""Each channel's constant offset, by the rule of `doa.offsets`. A vector runs along the samples here."""

import numpy as np

from senseline.doa.cpu.lanes import LANES, get, put
from senseline.doa.cpu.setup import Setup
from senseline.doa.cpu.spectrum import Search, first_point, null_spectrum
from senseline.doa.rules import ALIKE_OFFSETS, BEACON_OVER_CHANCE, BEACON_OVER_EQUAL, LEAST_TO_COUNT
from senseline.simd import (
    F32,
    F64,
    Pointer,
    fma,
    inline,
    load,
    load_first,
    routine,
    splat,
    stack,
    store,
    to_float,
    total_pairs,
)

_RUN = 32 * LANES  # This many floats are summed in float32, before they go into a float64 total.


@inline
def _means(snapshot: Pointer, sensors: int, length: int, means: Pointer) -> float:
    """Write each channel's mean into every pair of lanes of a vector, and return the snapshot's energy."""
    energy, lanes = splat(F32, 0), stack(np.float32, LANES)
    for sensor in range(sensors):
        channel, total = snapshot + sensor * length, splat(F64, 0)
        for first in range(0, length, _RUN):
            run = min(_RUN, length - first)
            sums = load_first(channel + first + run - run % LANES, run % LANES)
            squares = sums * sums
            for offset in range(first, first + run - run % LANES, LANES):
                values = load(channel + offset)
                sums, squares = sums + values, fma(values, values, squares)
            total, energy = total + to_float(sums, F64), energy + squares
        put(means, sensor, total_pairs(to_float(total, F32)) * (2 / length))
    store(lanes, total_pairs(energy))
    return lanes[0] + lanes[1]


@routine
def _misfit(
    means: Pointer, corrections: Pointer, steering: Pointer, vector: Pointer, search: Search, setup: Setup
) -> float:
    """Return the share of the calibrated mean that its best direction leaves out. `vector` is scratch."""
    power = 1e-300
    for sensor in range(setup.size):
        x = means[sensor * LANES]
        y = means[sensor * LANES + 1]
        c = corrections[2 * sensor]
        s = corrections[2 * sensor + 1]
        vector[2 * sensor * LANES], vector[(2 * sensor + 1) * LANES] = x * c - y * s, x * s + y * c
        power += (float(x) ** 2 + float(y) ** 2) * (c * c + s * s)
    for part in range(2 * setup.size):
        vector[part * LANES] /= power**0.5
    spectrum, least = first_point(search, setup), np.float32(setup.size)
    null_spectrum(steering, vector, 1, setup, spectrum, steering, 0)
    for row in range(setup.rows):
        for column in range(setup.columns):
            least = min(least, spectrum[row * setup.pitch + column])
    return float(least) / setup.size


@routine
def find_offsets(
    snapshot: Pointer,
    length: int,
    corrections: Pointer,
    steering: Pointer,
    vector: Pointer,
    search: Search,
    setup: Setup,
    out: Pointer,
) -> float:
    """Write what to subtract from each channel of `length` floats. Return the energy, or 0 if it is none."""
    samples, energy, is_offset = length // 2, 0.0, False
    if setup.removes_offset and samples >= LEAST_TO_COUNT:
        energy, is_offset = _means(snapshot, setup.sensors, length, out), True
        sums, squares, lanes = splat(F32, 0), splat(F32, 0), stack(np.float32, 32)
        for sensor in range(setup.sensors):
            sums, squares = sums + get(out, sensor), fma(get(out, sensor), get(out, sensor), squares)
        store(lanes, sums * sums)
        store(lanes + 16, squares)
        power = float(lanes[16] + lanes[17])
        if samples * samples * power > BEACON_OVER_CHANCE * energy:
            unequal = 1 - (lanes[0] + lanes[1]) / (setup.sensors * power)
            misfit = _misfit(out, corrections, steering, vector, search, setup)
            is_offset = not (
                misfit < setup.beacon_misfit and unequal > max(BEACON_OVER_EQUAL * misfit, ALIKE_OFFSETS)
            )
    if not is_offset:
        for sensor in range(setup.sensors):
            put(out, sensor, splat(F32, 0))
    return energy if is_offset else 0.0
