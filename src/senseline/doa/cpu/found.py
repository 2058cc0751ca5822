"""Each lane's bearings while the later stages work on them, and writing those that are reported."""

import math
from typing import NamedTuple

import numpy as np

from senseline.doa.cpu.lanes import LANES, get, nearest, put
from senseline.doa.cpu.refine import EMPTY
from senseline.doa.cpu.setup import Setup
from senseline.doa.cpu.subspace import rank
from senseline.simd import F32, Floats, Pointer, Vector, absolute, inline, log, routine, select, splat

_DECIBELS = 10 / math.log(10)


class Found(NamedTuple):
    """The bearings, of which a *column* holds one for each lane."""

    azimuth: Floats
    elevation: Floats
    snr: Floats  # A ratio of powers, and 0 where a lane has no bearing in the column.
    fit: Floats
    order: Floats


def sizes(most: int) -> Found:
    return Found(*[max(most, 2) * LANES] * len(Found._fields))  # Multipath always has room for its pair.


@inline
def clear(found: Found, columns: int) -> None:
    for column in range(max(columns, 2)):
        for field in found:
            put(field, column, splat(F32, 0))


@inline
def replace(
    found: Found, column: int, mask: Vector, azimuth: Vector, elevation: Vector, snr: Vector, fit: Vector
) -> None:
    """Put a bearing into a column, in the lanes of the `mask`."""
    put(found.azimuth, column, select(mask, azimuth, get(found.azimuth, column)))
    put(found.elevation, column, select(mask, elevation, get(found.elevation, column)))
    put(found.snr, column, select(mask, snr, get(found.snr, column)))
    put(found.fit, column, select(mask, fit, get(found.fit, column)))


@inline
def count_of(found: Found, columns: int) -> Vector:
    count = splat(F32, 0)
    for column in range(columns):
        count = select(get(found.snr, column) > 0, count + 1, count)
    return count


@routine
def crop(found: Found, columns: int, setup: Setup) -> None:
    """Empty the azimuths outside the sector or under the squelch, order the rest, and give SNRs in dB."""
    for column in range(columns):
        azimuth, snr = get(found.azimuth, column), get(found.snr, column)
        azimuth -= nearest((azimuth - setup.middle) * (1 / 360)) * 360
        decibels = log(snr) * _DECIBELS
        kept = (snr > 0) & (splat(F32, setup.squelch) <= decibels)
        if setup.reach < 0:  # Rounding must not take an azimuth out of the turn.
            azimuth = select(azimuth < setup.middle - 180, azimuth + 360, azimuth)
            azimuth = select(azimuth < setup.middle + 180, azimuth, setup.middle - 180)
        else:
            kept &= absolute(azimuth - setup.middle) <= setup.reach
        put(found.azimuth, column, select(kept, azimuth, EMPTY))
        put(found.snr, column, decibels)
    for column in range(columns):
        put(found.order, column, rank(found.azimuth, columns, column))


@inline
def write(found: Found, columns: int, lane: int, most: int, out: Pointer) -> int:
    """Write a lane's rows of `Directions.values` once they are cropped, and return its count."""
    count = 0
    for index in range(4 * most):
        out[index] = np.nan
    for offset in range(lane, columns * LANES, LANES):
        if found.azimuth[offset] < EMPTY:
            column = out + int(found.order[offset])
            column[0], column[most] = found.azimuth[offset], found.elevation[offset]
            column[2 * most], column[3 * most] = found.snr[offset], found.fit[offset]
            count += 1
    return count
