"""The sums of products in one *run* of a few hundred samples. A vector runs along the samples here.

The run is read from memory once: it is centred, and split into rows that stay in cache. These hold the real
parts, the imaginary parts and their sums, so that a complex product takes three multiplications, as in
Gauss's rule. Then the matrix is covered by *tiles* of 12 real sums, which fit 16 registers beside their
operands.

The result is a *record*. It holds the number of samples, each channel's mean, and a matrix whose lower
triangle has the sums of the products about those means. The sensors are padded to an even number.
"""

from typing import NamedTuple

import numpy as np

from senseline.doa.cpu.lanes import (
    LANE_NUMBERS,
    LANES,
    Complex,
    get_complex,
    put,
    put_complex,
    repeated_complex,
    zero,
)
from senseline.simd import (
    F32,
    Pointer,
    Vector,
    anywhere,
    even_lanes,
    fma,
    inline,
    load,
    load_first,
    odd_lanes,
    prefetch,
    routine,
    select,
    splat,
    store,
    total_blocks,
    total_pairs,
)

#: This many samples are summed in float32.
RUN = 256
#: A record's means begin at this float.
MEANS = 2
_STEP = 2 * LANES  # This many floats make a vector of real parts and one of imaginary parts.
_OTHER = 3 * LANES  # The parts of a pair's second sensor lie this many floats after those of its first.
#: A step of a pair of sensors fills this many floats of the rows.
ROWS_PER_STEP = 2 * _OTHER
_HELD = 4  # The rows of this many pairs of sensors stay in the first-level cache, while the others pass by.


Square = tuple[Vector, Vector, Vector, Vector]


class Run(NamedTuple):
    """Where a run's first sample is, the floats from one channel to the next, and its samples in each."""

    start: Pointer
    stride: int
    length: int


@anywhere
def row_pitch(sensors: int) -> int:
    """Return the floats in a row of a record's matrix."""
    return 2 * (sensors + sensors % 2)


@anywhere
def matrix_start(sensors: int) -> int:
    return MEANS + row_pitch(sensors)


@anywhere
def record_size(sensors: int) -> int:
    return matrix_start(sensors) + row_pitch(sensors) ** 2 // 2


@anywhere
def tile_count(sensors: int) -> int:
    pairs = (sensors + 1) // 2
    return pairs * (pairs - 1) // 2 + (pairs + 1) // 2


@inline
def _load_last(address: Pointer, count: int, centre: Vector) -> Vector:
    """Return the first `count` floats less `centre`, then zeros."""
    return select(load(LANE_NUMBERS) < count, load_first(address, count) - centre, 0)


@inline
def _mean(channel: Pointer, floats: int) -> Vector:
    """Return the mean in every pair of lanes. That of a constant is exact, so a dead channel leaves zeros."""
    first, whole = repeated_complex(channel), floats - floats % _STEP
    low = high = splat(F32, 0)
    for offset in range(0, whole, _STEP):
        low += load(channel + offset) - first
        high += load(channel + offset + LANES) - first
    for offset in range(whole, floats, LANES):
        low += _load_last(channel + offset, floats - offset, first)
    return fma(total_pairs(low + high), np.float32(2) / np.float32(floats), first)


@inline
def _put_parts(out: Pointer, low: Vector, high: Vector) -> None:
    real, imaginary = even_lanes(low, high), odd_lanes(low, high)
    put_complex(out, 0, (real, imaginary))
    put(out, 2, real + imaginary)


@inline
def _split(channel: Pointer, floats: int, centre: Vector, rows: Pointer) -> None:
    """Write a channel's parts into every second place of its pair's `rows`."""
    steps, rest = floats // _STEP, floats % _STEP
    for step in range(steps):
        low, high = load(channel + step * _STEP) - centre, load(channel + step * _STEP + LANES) - centre
        _put_parts(rows + step * ROWS_PER_STEP, low, high)
    if rest:
        low = _load_last(channel + steps * _STEP, rest, centre)
        high = _load_last(channel + steps * _STEP + LANES, rest - LANES, centre)
        _put_parts(rows + steps * ROWS_PER_STEP, low, high)


@inline
def _add(total: Complex, a: Complex, b: Complex) -> Complex:
    """Add a * conj(b)."""
    return fma(a[1], b[1], fma(a[0], b[0], total[0])), fma(-a[0], b[1], fma(a[1], b[0], total[1]))


@inline
def _add_powers(total: Complex, a: Complex, b: Complex) -> Complex:
    """Add the power of `a` to the first part, and that of `b` to the second."""
    return fma(a[1], a[1], fma(a[0], a[0], total[0])), fma(b[1], b[1], fma(b[0], b[0], total[1]))


@inline
def _store_totals(out: Pointer, first: Complex, second: Complex) -> None:
    """Write the totals over the lanes of four vectors."""
    low = even_lanes(first[0], first[1]) + odd_lanes(first[0], first[1])
    high = even_lanes(second[0], second[1]) + odd_lanes(second[0], second[1])
    store(out, total_blocks(even_lanes(low, high) + odd_lanes(low, high)))


@inline
def _fetch(ahead: Pointer, step: int, pace: int) -> None:
    prefetch(ahead + step * pace)
    if LANES > 8:  # Then a step can cover two cache lines.
        prefetch(ahead + step * pace + (pace >> 1))


@inline
def _add_square(sums: Square, row: Pointer, column: Pointer) -> Square:
    """Add the products of one part of two sensors with one part of two others."""
    a, b, c, d = load(row), load(row + _OTHER), load(column), load(column + _OTHER)
    return fma(a, c, sums[0]), fma(a, d, sums[1]), fma(b, c, sums[2]), fma(b, d, sums[3])


@inline
def _entry(sums: tuple[Square, Square, Square], index: int) -> Complex:
    real_by_imaginary, imaginary_by_real = sums[0][index], sums[1][index]
    return sums[2][index] - (real_by_imaginary + imaginary_by_real), imaginary_by_real - real_by_imaginary


@inline
def _between(
    rows: Pointer, columns: Pointer, steps: int, ahead: Pointer, pace: int, out: Pointer, pitch: int
) -> None:
    """Write the four entries of one pair of sensors with an earlier pair."""
    none = splat(F32, 0)
    real_by_imaginary = imaginary_by_real = sum_by_sum = none, none, none, none
    for step in range(steps):
        row, column = rows + step * ROWS_PER_STEP, columns + step * ROWS_PER_STEP
        _fetch(ahead, step, pace)
        real_by_imaginary = _add_square(real_by_imaginary, row, column + LANES)
        imaginary_by_real = _add_square(imaginary_by_real, row + LANES, column)
        sum_by_sum = _add_square(sum_by_sum, row + 2 * LANES, column + 2 * LANES)
    sums = real_by_imaginary, imaginary_by_real, sum_by_sum
    _store_totals(out, _entry(sums, 0), _entry(sums, 1))
    _store_totals(out + pitch, _entry(sums, 2), _entry(sums, 3))


@inline
def _store_within(corner: Pointer, pitch: int, cross: Complex, powers: Complex) -> None:
    _store_totals(corner + pitch, cross, powers)
    corner[0], corner[1], corner[pitch + 3] = corner[pitch + 3], 0, 0


@inline
def _within(
    rows: Pointer, pair: int, other: int, steps: int, ahead: Pointer, pace: int, matrix: Pointer, pitch: int
) -> None:
    """Write the three entries of a pair of sensors with itself, for two pairs."""
    first, second = rows + pair * steps * ROWS_PER_STEP, rows + other * steps * ROWS_PER_STEP
    ba = dc = powers_ba = powers_dc = zero()
    for step in range(steps):
        offset = step * ROWS_PER_STEP
        a, b = get_complex(first + offset, 0), get_complex(first + offset + _OTHER, 0)
        c, d = get_complex(second + offset, 0), get_complex(second + offset + _OTHER, 0)
        _fetch(ahead, step, pace)
        ba, powers_ba = _add(ba, b, a), _add_powers(powers_ba, b, a)
        dc, powers_dc = _add(dc, d, c), _add_powers(powers_dc, d, c)
    _store_within(matrix + pair * (2 * pitch + 4), pitch, ba, powers_ba)
    _store_within(matrix + other * (2 * pitch + 4), pitch, dc, powers_dc)


@inline
def _advance(ahead: Pointer, fetched: int, floats: int, stride: int) -> tuple[Pointer, int]:
    """Return the channel to fetch from and the place in it, once that many floats have been `fetched`."""
    if fetched < floats:
        return ahead, fetched
    return ahead + stride, 0


@routine
def sum_run(run: Run, sensors: int, centres: bool, ahead: Pointer, rows: Pointer, record: Pointer) -> None:
    """Write a run's record, whose means are zeros unless it `centres` the samples.

    Meanwhile the run that begins at `ahead` is fetched, at an even pace and at most a channel for each tile.
    """
    floats, pairs, pitch = 2 * run.length, (sensors + 1) // 2, row_pitch(sensors)
    steps = (floats + _STEP - 1) // _STEP
    size = steps * ROWS_PER_STEP
    record[0] = run.length
    for sensor in range(sensors):
        channel = run.start + sensor * run.stride
        centre = _mean(channel, floats) if centres else splat(F32, 0)
        store(record + MEANS + 2 * sensor, centre)  # What this spills is overwritten in turn.
        _split(channel, floats, centre, rows + (sensor >> 1) * size + (sensor & 1) * _OTHER)
    if sensors % 2:
        for step in range(steps):
            _put_parts(rows + (pairs - 1) * size + step * ROWS_PER_STEP + _OTHER, *zero())

    matrix, pace, fetched = record + matrix_start(sensors), _STEP, 0
    while pace > 1 and pace * tile_count(sensors) >= 2 * _STEP * sensors:
        pace >>= 1
    for top in range(0, pairs, _HELD):
        bottom = min(top + _HELD, pairs)
        for pair in range(top, bottom, 2):
            _within(rows, pair, min(pair + 1, pairs - 1), steps, ahead + fetched, pace, matrix, pitch)
            ahead, fetched = _advance(ahead, fetched + steps * pace, floats, run.stride)
        for column in range(bottom - 1):
            for pair in range(max(top, column + 1), bottom):
                out = matrix + 2 * pair * pitch + 4 * column
                _between(rows + pair * size, rows + column * size, steps, ahead + fetched, pace, out, pitch)
                ahead, fetched = _advance(ahead, fetched + steps * pace, floats, run.stride)
