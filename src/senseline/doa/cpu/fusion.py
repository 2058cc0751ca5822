"""Fusing the null spectra of frequency bins into one spectrum and its bearings, as the reference does."""

import math
from typing import Annotated

import numpy as np

from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import LEAST_HEIGHT, SOFTENING
from senseline.doa.cpu.layout import Tables, Work, layout
from senseline.doa.cpu.setup import Setup
from senseline.doa.cpu.spectrum import Search, candidates, first_point
from senseline.doa.interface import Fused
from senseline.simd import (
    Addresses,
    Array2,
    Array3,
    Pointer,
    inline,
    kernel,
    pointer,
    recast,
    routine,
    scratch,
    stack,
    unpack,
)


@inline
def _least(values: Pointer, count: int) -> np.float32:
    """Return the least of floats that are not negative. Those order as their bits do, which vectorises."""
    least, room = 2**31 - 1, stack(np.int32, 1)
    for index in range(count):
        least = min(least, recast(values, np.int32)[index])
    room[0] = least
    return recast(room, np.float32)[0]


@routine
def _vote(
    nulls: Pointer, counts: Pointer, agreement: float, setup: Setup, depths: Pointer, fused: Pointer
) -> int:
    """Write one block's spectrum. Return the median count of the bins that voted, or 0 if they disagree."""
    points, size = setup.rows * setup.columns, setup.size
    soft, voters, level, variance = np.float32(SOFTENING * size), 0, 0, 0
    for point in range(points):
        depths[point] = fused[point] = 0
    for index in range(setup.wavelengths):
        if counts[index]:
            voters, level = voters + 1, level + size - counts[index]
            variance += counts[index] * (size - counts[index])
            null = nulls + index * points
            least = _least(null, points) + soft
            for point in range(points):
                depths[point] += null[point]
                fused[point] += least / (null[point] + soft)

    agreed = voters > 0 and level - _least(depths, points) >= agreement * math.sqrt(variance / (size + 1))
    for point in range(points):
        fused[point] *= np.float32(1 / voters if agreed else 0)
    usual = reached = 0
    while agreed and 2 * reached < voters:
        usual += 1
        for index in range(setup.wavelengths):
            reached += counts[index] == usual
    return usual


@inline
def _vertex(axis: Pointer, count: int, values: Pointer, stride: int, index: int, closed: int) -> float:
    """Return the lowest point of the parabola through a minimum and its neighbours."""
    if not (closed or 0 < index < count - 1):
        return axis[index]
    before, after = (index - 1) % count, (index + 1) % count
    back, forward = (axis[index] - axis[before]) % 360, (axis[after] - axis[index]) % 360
    fall = values[before * stride] - values[index * stride]
    rise = values[after * stride] - values[index * stride]
    bend = fall * forward + rise * back
    return axis[index] + ((fall * forward**2 - rise * back**2) / (2 * bend) if bend > 0 else 0)


@routine
def _peaks(
    fused: Pointer,
    usual: int,
    most: int,
    search: Search,
    table: Tables,
    setup: Setup,
    azimuths: Pointer,
    elevations: Pointer,
) -> int:
    """Write the angles of a block's peaks by ascending azimuth, and return their number."""
    nulls = first_point(search, setup)
    for row in range(setup.rows):
        for column in range(setup.columns):
            nulls[row * setup.pitch + column] = np.float32(1) / fused[row * setup.columns + column]
    found, count = candidates(search, table.coordinates, most, 1e30, setup), 0
    for slot in range(found):
        higher, depth = 0, search.depths[slot]
        for other in range(found):
            higher += search.depths[other] < depth or (search.depths[other] == depth and other < slot)
        if higher >= usual and _least(search.depths, found) <= LEAST_HEIGHT * depth:
            continue
        row, column = divmod(search.places[slot], setup.columns)
        around = _vertex(table.azimuths, setup.columns, nulls + row * setup.pitch, 1, column, setup.closed)
        if setup.closed:
            around = (around - setup.start) % 360 + setup.start
            around = around if np.float32(around) < setup.start + 360 else setup.start
        place = count
        while place and azimuths[place - 1] > around:
            azimuths[place], elevations[place] = azimuths[place - 1], elevations[place - 1]
            place -= 1
        azimuths[place] = around
        elevations[place] = _vertex(table.elevations, setup.rows, nulls + column, setup.pitch, row, 0)
        count += 1
    return count


@kernel("wideband fusion")
def _fuse(
    counts: Array2[np.int32],
    spectra: Array3[np.float32],
    by_median: bool,
    agreement: float,
    setups: Annotated[np.ndarray, Setup.dtype],
    tables: Addresses,
    memory: Addresses,
    angles: Array3[np.float32],
    fused: Array3[np.float32],
) -> None:
    setup, table, work = pointer(setups)[0], unpack(Tables, tables), unpack(Work, memory)
    for block in range(len(counts)):
        nulls, out = pointer(spectra[block * setup.wavelengths]), pointer(fused[block])
        usual = _vote(nulls, pointer(counts[block]), agreement, setup, work.totals, out)
        azimuths, elevations = pointer(angles[0, block]), pointer(angles[1, block])
        for index in range(angles.shape[2]):
            azimuths[index] = elevations[index] = np.nan
        most = usual if by_median else angles.shape[2]
        if usual:
            _peaks(out, usual, most, work.search, table, setup, azimuths, elevations)


def fuse(
    plan: Plan, counts: np.ndarray, spectra: np.ndarray, most: int, by_median: bool, agreement: float
) -> Fused:
    """Return the azimuths and elevations of each block's bearings, and its spectrum."""
    known, blocks = layout(plan), len(counts)
    angles = np.empty((2, blocks, most), np.float32)
    fused = np.empty((blocks, *plan.grid.shape), np.float32)
    memory = scratch.take(known.sizes)[1]
    tables = known.setup, known.table_addresses, memory
    _fuse(counts, spectra, by_median, float(agreement), *tables, angles, fused)
    return Fused(angles[0], angles[1], fused)
