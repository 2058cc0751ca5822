"""Covariances. A vector runs along the samples here, and the results are dealt out to lanes.

The matrix is covered by *tiles* of 16 real sums, which stay in registers: four sensors with each
other, or two with four earlier ones. Calibration and averaging are linear in those sums, so one
table of weights does them and puts the entries in order.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from senseline import parallel
from senseline.doa.array import MAX_SENSORS
from senseline.doa.cpu.lanes import LANES, get, put
from senseline.doa.cpu.setup import Setup
from senseline.doa.plan import Plan
from senseline.doa.rules import LEAST_ENERGY, MOST_ENERGY
from senseline.simd import (
    F32,
    F64,
    Floats,
    Int32s,
    Pointer,
    Table,
    Vector,
    add_pairs,
    fma,
    inline,
    kernel,
    load,
    load_first,
    minimum,
    pointer,
    prefetch,
    recast,
    routine,
    select,
    splat,
    stack,
    store,
    swap_pairs,
    to_float,
)

TILE = 16
#: This is about 0.1 ms of work, which is what waking a thread can cost.
SAMPLES_PER_THREAD = 128 * 1024
_VECTORS = TILE // LANES
_HALVINGS = LANES.bit_length() - 1
_RUN = 32 * LANES  # This many floats are summed in float32, before they go into a float64 total.
_NO_OFFSETS = np.zeros(MAX_SENSORS * LANES, np.float32)
_SIGNS = Table(np.tile(np.array([-1, 1], np.float32), LANES))
_WITHIN = [(row, column) for column, row in combinations(range(4), 2)]
_ROW, _COLUMN = (Table(axis) for axis in np.array(_WITHIN).T)


class Mixing(NamedTuple):
    """The table that turns tiles into the lower triangle, whose entry (i, j) is number ``i * size + j``."""

    energies: Int32s  # These say which sum is each channel's energy.
    sources: Int32s  # These list the sums that go into each real entry in turn.
    weights: Floats


def _tiles(sensors: int) -> list[tuple[int, int, bool]]:
    """Return each sum's row, its column and whether it is the imaginary part, in the order computed."""
    sums = []
    for top in range(0, sensors, 4):
        sums += [(top + row, top + column, part) for row, column in _WITHIN for part in (False, True)]
        sums += [(top + row, top + row, False) for row in range(4)]
        for pair, left in product(range(top, min(top + 4, sensors), 2), range(0, top, 4)):
            sums += product(range(pair, pair + 2), range(left, left + 4), (False, True))
    return sums


@cache
def sum_count(sensors: int) -> int:
    return len(_tiles(sensors))


@cache
def _places(sensors: int) -> np.ndarray:
    """Return, for both parts of each entry of the matrix, the sum that it is and the sign that it takes."""
    place, sign = places = np.zeros((2, sensors, sensors, 2), np.int32)
    for index, (row, column, part) in enumerate(_tiles(sensors)):
        if row < sensors:
            place[row, column, int(part)] = place[column, row, int(part)] = index
            sign[column, row, int(part)], sign[row, column, int(part)] = -1 if part else 1, 1
    return places


def mixing(plan: Plan) -> tuple[Mixing, int]:
    """Return the table for `plan`, and the number of terms in each entry."""
    place, sign = _places(len(plan.array))
    rows, columns = np.tril_indices(plan.size)
    pairs = [(rows, columns)] + (
        [] if plan.opposites is None else [(plan.opposites[columns], plan.opposites[rows])]
    )
    i, j = (
        np.stack([axis + shift for axis in both for shift in range(plan.subarrays)], 1)
        for both in zip(*pairs, strict=True)
    )
    # Each term is (real sum + 1j * imaginary sum) times a correction.
    correction = 1 / (plan.gains[i] * plan.gains[j].conj())
    factors = (correction / abs(correction).max())[..., None] * sign[i, j] * np.array([1, 1j])
    weights = np.stack([factors.real, factors.imag], axis=1).reshape(2 * len(rows), -1)
    sources = place[i, j].reshape(len(rows), -1).repeat(2, axis=0)
    terms = int((weights != 0).sum(axis=1).max())
    used = np.argsort(weights == 0, axis=1, kind="stable")[:, :terms]
    kept = np.take_along_axis(sources, used, 1), np.take_along_axis(weights, used, 1).astype(np.float32)
    return Mixing(place[..., 0].diagonal().copy(), *map(np.ascontiguousarray, kept)), terms


@inline
def _add_pair(sums: Pointer, a: Vector, b: Vector) -> None:
    """Add the products that make up a * conj(b). The imaginary part gets its signs at the end."""
    sums[0], sums[1] = fma(a, b, sums[0]), fma(a, swap_pairs(b), sums[1])


@inline
def _within(sums: Pointer, x: Pointer) -> None:
    for pair in range(6):
        _add_pair(sums + 2 * pair, x[_ROW[pair]], x[_COLUMN[pair]])
    for row in range(4):
        sums[12 + row] = fma(x[row], x[row], sums[12 + row])


@inline
def _between(sums: Pointer, x: Pointer) -> None:
    for pair in range(8):
        _add_pair(sums + 2 * pair, x[4 + pair // 4], x[pair % 4])


def _tile(step: Callable[[Pointer, Pointer], None], rows: int, pairs: int) -> Callable[..., None]:
    """Return the routine for a tile of `rows` channels, whose first sums are `pairs` complex numbers."""

    @routine
    def tile(
        snapshot: Pointer, offsets: Pointer, channels: Pointer, length: int, ahead: Pointer, out: Pointer
    ) -> None:
        sums, x, totals = stack(F32, TILE), stack(F32, 6), stack(F64, _VECTORS)
        starts, centres = stack(np.int64, 6), stack(F32, 6)
        for row in range(rows):
            starts[row], centres[row] = channels[row] * length, get(offsets, channels[row])
        for index in range(_VECTORS):
            totals[index] = splat(F64, 0)
        for first in range(0, length, _RUN):
            run = min(_RUN, length - first)
            whole = first + run - run % LANES
            for index in range(TILE):
                sums[index] = splat(F32, 0)
            for offset in range(first, whole, LANES):
                for row in range(rows):
                    x[row] = load(snapshot + starts[row] + offset) - centres[row]
                prefetch(ahead + offset)
                step(sums, x)
            if run % LANES:
                for row in range(rows):
                    centre = load_first(offsets + channels[row] * LANES, run % LANES)
                    x[row] = load_first(snapshot + starts[row] + whole, run % LANES) - centre
                step(sums, x)

            for pair in range(pairs):
                sums[2 * pair + 1] *= load(_SIGNS)
            for halving in range(1, _HALVINGS + 1):
                for index in range(TILE >> halving):
                    sums[index] = add_pairs(sums[2 * index], sums[2 * index + 1])
            for index in range(_VECTORS):
                totals[index] += to_float(sums[index], F64)
        for index in range(_VECTORS):
            store(out + index * LANES, to_float(totals[index], F32))

    return tile


_tile_within, _tile_between = _tile(_within, 4, 6), _tile(_between, 6, 8)


@routine
def sum_tiles(
    snapshot: Pointer, offsets: Pointer, sensors: int, length: int, ahead: Pointer, out: Pointer
) -> None:
    """Write the sums of a snapshot with `length` floats in each channel, less a vector of `offsets` for each.

    Meanwhile, each tile fetches one channel of the snapshot at `ahead`.
    """
    channels, tile = stack(np.int64, 6), 0
    for top in range(0, sensors, 4):
        for row in range(4):
            channels[row] = min(top + row, sensors - 1)  # Past the last sensor, the sums are not used.
        _tile_within(
            snapshot, offsets, channels, length, ahead + min(tile, sensors - 1) * length, out + tile * TILE
        )
        tile += 1
        for pair in range(top, min(top + 4, sensors), 2):
            channels[4], channels[5] = pair, min(pair + 1, sensors - 1)
            for left in range(0, top, 4):
                for row in range(4):
                    channels[row] = left + row
                _tile_between(
                    snapshot,
                    offsets,
                    channels,
                    length,
                    ahead + min(tile, sensors - 1) * length,
                    out + tile * TILE,
                )
                tile += 1


@routine
def assemble(sums: Pointer, floors: Vector, table: Mixing, setup: Setup, matrix: Pointer) -> Vector:
    """Write each lane's covariance with a trace of 1, or zeros. Return 1 where it is usable, and else 0."""
    total, least = splat(F32, 0), splat(F32, MOST_ENERGY)
    for channel in range(setup.sensors):
        energy = get(sums, table.energies[channel])
        total, least = total + energy, minimum(least, energy)
    usable = (least > floors) & (total > LEAST_ENERGY) & (total < MOST_ENERGY)

    term, trace = 0, splat(F32, 0)
    for row in range(setup.size):
        for entry in range(2 * row * setup.size, 2 * (row * setup.size + row + 1)):
            value = splat(F32, 0)
            for _ in range(setup.terms):
                value = fma(get(sums, table.sources[term]), table.weights[term], value)
                term += 1
            put(matrix, entry, value)
        trace += get(matrix, 2 * (row * setup.size + row))
    scale = splat(F32, 1) / trace
    for row in range(setup.size):
        for entry in range(2 * row * setup.size, 2 * (row * setup.size + row + 1)):
            put(matrix, entry, select(usable, get(matrix, entry) * scale, 0))
    return select(usable, splat(F32, 1), 0)


@kernel("covariances")
def _correlate(snapshots: np.ndarray, zeros: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(snapshots)):
        samples = recast(pointer(snapshots[index]), np.float32)
        sum_tiles(
            samples, pointer(zeros), snapshots.shape[1], 2 * snapshots.shape[2], samples, pointer(out[index])
        )


def correlate(snapshots: np.ndarray, threads: int) -> np.ndarray:
    """Return the sum over each snapshot's samples of x times x conjugated."""
    place, sign = _places(snapshots.shape[1])
    sums = np.empty((len(snapshots), sum_count(snapshots.shape[1])), np.float32)
    parts = [
        slice(*span) for span in parallel.spans(len(sums), min(threads, snapshots.size // SAMPLES_PER_THREAD))
    ]
    parallel.apply(lambda part: _correlate(snapshots[part], _NO_OFFSETS, sums[part]), parts, threads)
    return np.multiply(sums.take(place, axis=1), sign, dtype=np.float32).view(np.complex64)[..., 0]
