"""Dealing covariances out to lanes, and preparing them to be decomposed.

Calibration and averaging are linear in the sums, so one table of weights does both.
"""

from typing import NamedTuple

import numpy as np

from senseline.doa.common.thresholds import ASYMMETRY, LEAST_ENERGY, MOST_ENERGY
from senseline.doa.cpu.lanes import LANES, get, put
from senseline.simd import (
    F32,
    Floats,
    Int32s,
    Pointer,
    Vector,
    anywhere,
    fma,
    inline,
    minimum,
    routine,
    select,
    splat,
)


class Mixing(NamedTuple):
    """The table that turns sums into the lower triangle, whose entry (i, j) is number ``i * size + j``."""

    shape: Int32s  # The size, and the number of sums that go into each real entry.
    sources: Int32s  # These list those sums, for each real entry in turn.
    weights: Floats


@anywhere
def place_of(row: int, column: int) -> int:
    """Return which of a lane's sums is the real part of an entry in the lower triangle."""
    return row * (row + 1) + 2 * column


def mixing(gains: np.ndarray, subarrays: int = 1, opposites: np.ndarray | None = None) -> Mixing:
    """Return the table that divides out the `gains`, and averages as a `Plan` describes."""
    size = len(gains) - subarrays + 1
    rows, columns = np.tril_indices(size)
    pairs = [(rows, columns)] + ([] if opposites is None else [(opposites[columns], opposites[rows])])
    i, j = (
        np.stack([axis + shift for axis in both for shift in range(subarrays)], 1)
        for both in zip(*pairs, strict=True)
    )
    # Each term is (real sum + 1j * imaginary sum) times a correction. Above the diagonal it is conjugated.
    correction = 1 / (gains[i] * gains[j].conj())
    factors = np.stack([correction, 1j * np.sign(i - j) * correction], axis=2) / abs(correction).max()
    weights = np.stack([factors.real, factors.imag], axis=1).reshape(2 * len(rows), -1)
    places = np.add.outer(place_of(np.maximum(i, j), np.minimum(i, j)), [0, 1])
    sources = places.reshape(len(rows), -1).repeat(2, axis=0)
    terms = int((weights != 0).sum(axis=1).max())
    used = np.argsort(weights == 0, axis=1, kind="stable")[:, :terms]
    return Mixing(
        np.array([size, terms], np.int32),
        np.ascontiguousarray(np.take_along_axis(sources, used, 1), np.int32),
        np.ascontiguousarray(np.take_along_axis(weights, used, 1), np.float32),
    )


@inline
def deal(matrix: Pointer, pitch: int, sensors: int, sums: Pointer) -> None:
    """Copy a lower triangle into the lane that `sums` points into."""
    for row in range(sensors):
        for index in range(0, 2 * row + 2, 2):
            sums[0], sums[LANES] = matrix[index], matrix[index + 1]
            sums += 2 * LANES
        matrix += pitch


@routine
def is_covariance(matrix: Pointer, pitch: int, sensors: int) -> bool:
    """Return whether a given matrix is Hermitian, with no two channels more than fully coherent."""
    is_sound = True
    for row in range(sensors):
        power = np.float64(matrix[row * (pitch + 2)])
        for column in range(row + 1):
            below, above = matrix + row * pitch + 2 * column, matrix + column * pitch + 2 * row
            x, y, most = np.float64(below[0]), np.float64(below[1]), power * matrix[column * (pitch + 2)]
            is_sound &= (x - above[0]) ** 2 + (y + above[1]) ** 2 < ASYMMETRY * ASYMMETRY * most
            is_sound &= x * x + y * y < (1 + ASYMMETRY) * most
    return is_sound


@inline
def usable_lanes(sums: Pointer, floors: Vector, sensors: int) -> Vector:
    """Return 1 where every channel has more energy than its floor and all are in range, and else 0."""
    total, least = splat(F32, 0), splat(F32, MOST_ENERGY)
    for channel in range(sensors):
        energy = get(sums, place_of(channel, channel))
        total, least = total + energy, minimum(least, energy)
    return select((least > floors) & (total > LEAST_ENERGY) & (total < MOST_ENERGY), splat(F32, 1), 0)


@inline
def _entry(sums: Pointer, table: Mixing, index: int, terms: int) -> Vector:
    value = get(sums, table.sources[index * terms]) * table.weights[index * terms]
    for term in range(index * terms + 1, (index + 1) * terms):
        value = fma(get(sums, table.sources[term]), table.weights[term], value)
    return value


@routine
def assemble(sums: Pointer, wanted: Vector, table: Mixing, matrix: Pointer) -> None:
    """Write the covariance with a trace of 1 in the lanes where `wanted` is 1, and zeros in the others."""
    size, terms, trace = table.shape[0], table.shape[1], splat(F32, 0)
    for row in range(size):
        trace += _entry(sums, table, place_of(row, row), terms)
    scale = splat(F32, 1) / trace
    for row in range(size):
        for part in range(2 * row + 2):
            value = _entry(sums, table, place_of(row, 0) + part, terms) * scale
            put(matrix, 2 * row * size + part, select(wanted > 0, value, 0))
