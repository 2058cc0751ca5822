"""Where the fits of multipath begin, for one eigenvector. A vector runs along the coarse grid here.

A *block* is one vector of the grid's points. The last point is repeated to fill the last block.
"""

from typing import NamedTuple

import numpy as np

from senseline.doa.common.array import unit_vectors
from senseline.doa.common.multipath import LEADING, MOST_ALIKE, Search
from senseline.doa.cpu.directions import steer
from senseline.doa.cpu.lanes import (
    LANE_NUMBERS,
    LANES,
    add_dot,
    add_product,
    conjugate,
    get,
    get_complex,
    lane_complex,
    power,
    product,
    put,
    put_complex,
    scaled,
    zero,
)
from senseline.doa.cpu.setup import Setup
from senseline.simd import (
    F32,
    I32,
    SPILL,
    Floats,
    Pointer,
    UInt32s,
    Vector,
    append_lanes,
    bits,
    equal,
    fma,
    inline,
    load,
    maximum,
    round_to_int,
    routine,
    select,
    smallest,
    splat,
    view,
)
from senseline.simd.scratch import aligned_copy

_PLACES = 1024  # Two small numbers are held as the first times this, plus the second.


class Grid(NamedTuple):
    """The coarse grid's tables."""

    azimuths: Floats
    bearings: Floats  # Their cosines and sines, by block.
    slants: Floats
    # These two are for the search's own elevation, and are worked out afresh if the plan has several.
    steering: Floats  # This is complex, by block and sensor.
    overlaps: Floats  # These are complex: the `_project`ions of each point's steering vector, over its power.


class Coarse(NamedTuple):
    """Scratch memory."""

    steering: Floats
    shares: Floats
    powers: Floats
    overlaps: Floats
    leading: UInt32s


def blocks_of(search: Search | None) -> int:
    return -(-len(search.azimuths) // LANES) if search else 0


def _by_block(values: np.ndarray) -> np.ndarray:
    """Return complex (points, columns) as floats by block, column, part and lane."""
    blocks = values.reshape(len(values) // LANES, LANES, values.shape[1]).mT
    return np.stack([blocks.real, blocks.imag], axis=2)


def tables(search: Search | None) -> Grid:
    if search is None:
        return Grid._make([np.empty(0, np.float32)] * len(Grid._fields))
    azimuths = np.pad(search.azimuths, (0, -len(search.azimuths) % LANES), "edge")
    steering = np.exp(2j * np.pi * unit_vectors(azimuths, search.elevation) @ search.positions.T)
    overlaps = _by_block(steering.conj() @ steering.T / steering.shape[1]).swapaxes(0, 1)
    bearings = _by_block(np.exp(1j * np.radians(azimuths))[:, None])
    arrays = azimuths, bearings, search.slants, _by_block(steering), overlaps
    return Grid._make(aligned_copy(array, np.float32) for array in arrays)


def sizes(search: Search | None, sensors: int) -> Coarse:
    points = blocks_of(search) * LANES
    return Coarse(2 * points * sensors, 2 * points, points, 2 * points, points + SPILL)


@inline
def _steer_grid(
    grid: Grid, positions: Pointer, level: float, height: float, setup: Setup, out: Pointer
) -> None:
    for block in range(setup.blocks):
        cos, sin = get_complex(grid.bearings, block)
        direction = cos * level, sin * level, splat(F32, height)
        steer(positions, setup.sensors, direction, out + 2 * block * setup.sensors * LANES)


@inline
def _project(steering: Pointer, vector: Pointer, scale: float, setup: Setup, out: Pointer) -> None:
    """Write each point's conjugated steering vector times the lane that `vector` points into."""
    n = setup.sensors
    for block in range(setup.blocks):
        total = zero()
        for sensor in range(n):
            response = conjugate(get_complex(steering, block * n + sensor))
            total = add_product(total, response, lane_complex(vector, sensor))
        put_complex(out, block, scaled(total, splat(F32, scale)))


@inline
def _greatest(values: Vector) -> Vector:
    """Return the greatest value in every lane. None is negative, so they order as their bits do."""
    return view(splat(I32, -smallest(splat(I32, 0) - view(values, I32))), F32)


@inline
def _place_of_best(best: Vector, places: Vector) -> tuple[int, int]:
    place = smallest(round_to_int(select(equal(best, _greatest(best)), places, _PLACES * _PLACES)))
    return place // _PLACES, place % _PLACES


@routine
def best_pair(
    vector: Pointer, level: float, height: float, grid: Grid, positions: Pointer, work: Coarse, setup: Setup
) -> tuple[int, int]:
    """Return the two points that together capture the most of a lane's `vector`, at one elevation."""
    n, steering, strongest = setup.sensors, grid.steering, splat(F32, 0)
    if setup.rows > 1:
        steering = work.steering
        _steer_grid(grid, positions, level, height, setup, steering)
    _project(steering, vector, 1.0, setup, work.shares)
    for block in range(setup.blocks):
        put(work.powers, block, power(get_complex(work.shares, block)))
        strongest = maximum(get(work.powers, block), strongest)
    least, count = _greatest(strongest) * LEADING, 0
    for block in range(setup.blocks):
        is_leading = (get(work.powers, block) > least) & (load(LANE_NUMBERS) < setup.points - block * LANES)
        count += append_lanes(work.leading + count, bits(is_leading), block * LANES)

    best = places = splat(F32, 0)
    for index in range(count):
        first = work.leading[index]
        block, lane = first // LANES, first % LANES
        overlaps = grid.overlaps + 2 * first * setup.blocks * LANES
        if setup.rows > 1:
            overlaps = work.overlaps
            _project(steering, steering + 2 * block * n * LANES + lane, 1 / n, setup, overlaps)
        share = scaled(lane_complex(work.shares + lane, block), splat(F32, -2))
        own, place = splat(F32, work.powers[first]), load(LANE_NUMBERS) + first * _PLACES
        for other in range(setup.blocks):
            overlap = get_complex(overlaps, other)
            both = get(work.powers, other) + own
            alike = power(overlap)
            captured = add_dot(both, product(share, overlap), get_complex(work.shares, other)) / (-alike + 1)
            captured = select(alike < MOST_ALIKE, captured, 0)
            places, best = select(captured > best, place, places), maximum(captured, best)
            place += LANES
    return _place_of_best(best, places)


@routine
def best_wave(
    vector: Pointer, grid: Grid, positions: Pointer, work: Coarse, setup: Setup
) -> tuple[np.float32, np.float32, np.float32]:
    """Return the direction, among all the slants at all the points, that fits a lane's `vector` best."""
    best = places = splat(F32, 0)
    for slant in range(setup.slants):
        _steer_grid(grid, positions, grid.slants[2 * slant], grid.slants[2 * slant + 1], setup, work.steering)
        _project(work.steering, vector, 1.0, setup, work.shares)
        for block in range(setup.blocks):
            captured = power(get_complex(work.shares, block))
            place = fma(splat(F32, slant), _PLACES, load(LANE_NUMBERS) + block * LANES)
            places, best = select(captured > best, place, places), maximum(captured, best)
    slant, point = _place_of_best(best, places)
    bearing, level = grid.bearings + point // LANES * 2 * LANES + point % LANES, grid.slants[2 * slant]
    return level * bearing[0], level * bearing[LANES], grid.slants[2 * slant + 1]
