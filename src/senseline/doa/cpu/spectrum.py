"""One snapshot's null spectrum and its minima. A vector runs along the azimuths here.

Sensors that lie opposite each other about the array's centre have conjugate responses. So they share one
*term* of the sum, which halves the work for a line, or any other symmetric array.
"""

from typing import NamedTuple

import numpy as np

from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import SAME_MINIMUM, SPARE_CANDIDATES
from senseline.doa.cpu.lanes import (
    LANES,
    Complex,
    add_dot,
    add_scaled,
    get,
    get_complex,
    lane_complex,
    put_complex,
    zero,
)
from senseline.doa.cpu.setup import Setup
from senseline.simd import (
    F32,
    SPILL,
    Floats,
    Int32s,
    Pointer,
    UInt32s,
    append_lanes,
    bits,
    inline,
    load,
    maximum,
    minimum,
    prefetch,
    routine,
    splat,
    store,
)
from senseline.simd.scratch import aligned

#: This many azimuths are taken at a time. They fill four vectors, so that eight sums are in flight.
BLOCK = 4 * LANES
_OPPOSITE = 1e-8  # Sensors within this many wavelengths of being opposite differ by less than rounding.
_LINE = 16  # This many floats fill a cache line.


class Search(NamedTuple):
    """Scratch memory for a snapshot's minima."""

    spectrum: Floats  # This has rows of `pitch`, inside a border.
    weights: Floats  # What `fold` makes of the signal's eigenvectors.
    minima: UInt32s
    places: Int32s  # The deepest so far, each as row * columns + column.
    depths: Floats


def _blocks(plan: Plan) -> int:
    return -(-len(plan.grid.azimuths) // BLOCK)


def pitch(plan: Plan) -> int:
    return _blocks(plan) * BLOCK + LANES


def sizes(plan: Plan) -> Search:
    slots = plan.max_sources + SPARE_CANDIDATES
    points, weights = (len(plan.grid.elevations) + 3) * pitch(plan), 4 * plan.max_sources * plan.size * LANES
    return Search(points, weights, pitch(plan) + SPILL, slots, slots)


def terms_of(plan: Plan) -> np.ndarray:
    """Return each term's sensor, and the one that lies exactly opposite it or else -1."""
    gaps = abs(plan.positions[:, None] + plan.positions).max(axis=2)
    sensors, nearest = np.arange(plan.size), gaps.argmin(axis=1)
    is_paired = (gaps.min(axis=1) < _OPPOSITE * plan.wavelengths.min()) & (nearest[nearest] == sensors)
    opposites = np.where(is_paired & (nearest != sensors), nearest, -1)
    return np.stack([sensors, opposites], axis=1, dtype=np.int32)[opposites < sensors]


def steering_table(plan: Plan, terms: np.ndarray) -> np.ndarray:
    """Return the complex responses by wavelength, elevation, block, term, vector, part and lane."""
    shape = len(plan.grid.elevations), _blocks(plan), len(terms), 4, 2, LANES
    table = aligned(len(plan.wavelengths) * int(np.prod(shape)), np.float32).reshape(-1, *shape)
    padding = (0, 0), (0, -len(plan.grid.azimuths) % BLOCK), (0, 0)
    for part, wavelength in zip(table, plan.wavelengths, strict=True):
        steering = np.pad(plan.steering(wavelength)[..., terms[:, 0]], padding)
        blocks = steering.reshape(*shape[:2], 4, LANES, len(terms)).transpose(0, 1, 4, 2, 3)
        part[..., 0, :], part[..., 1, :] = blocks.real, blocks.imag
    return table


@routine
def fold(signal: Pointer, sources: int, terms: Pointer, setup: Setup, weights: Pointer) -> None:
    """Write what the real and the imaginary part of each term's response are multiplied by, in every lane."""
    for source in range(sources):
        vector = signal + 2 * source * setup.size * LANES
        for term in range(setup.terms):
            own, opposite = get_complex(vector, terms[2 * term]), terms[2 * term + 1]
            other = get_complex(vector, opposite) if opposite >= 0 else zero()
            place = 2 * (source * setup.terms + term)
            put_complex(weights, place, (own[0] + other[0], own[1] + other[1]))
            put_complex(weights, place + 1, (own[1] - other[1], other[0] - own[0]))


@inline
def _add_term(total: Complex, responses: Pointer, vector: int, even: Complex, odd: Complex) -> Complex:
    return add_scaled(
        add_scaled(total, even, get(responses, 2 * vector)), odd, get(responses, 2 * vector + 1)
    )


@inline
def first_point(search: Search, setup: Setup) -> Pointer:
    return search.spectrum + setup.pitch + LANES


@routine
def null_spectrum(
    steering: Pointer, weights: Pointer, sources: int, setup: Setup, out: Pointer, ahead: Pointer, wanted: int
) -> None:
    """Write the spectrum of the lane that `weights` points into, and fetch `wanted` floats at `ahead`."""
    n, terms, fetched = setup.size, setup.terms, 0
    for row in range(setup.rows):
        for left in range(0, setup.columns, BLOCK):
            e0 = e1 = e2 = e3 = splat(F32, 0)
            for source in range(sources):
                a = b = c = d = zero()
                for term in range(terms):
                    place, responses = 2 * (source * terms + term), steering + 2 * term * BLOCK
                    even, odd = lane_complex(weights, place), lane_complex(weights, place + 1)
                    prefetch(ahead + min(fetched, wanted))
                    fetched += _LINE
                    a, b = _add_term(a, responses, 0, even, odd), _add_term(b, responses, 1, even, odd)
                    c, d = _add_term(c, responses, 2, even, odd), _add_term(d, responses, 3, even, odd)
                e0, e1, e2, e3 = add_dot(e0, a, a), add_dot(e1, b, b), add_dot(e2, c, c), add_dot(e3, d, d)
            address = out + row * setup.pitch + left
            for energy in (e0, e1, e2, e3):
                store(address, maximum(splat(F32, n) - energy, 0))
                address += LANES
            steering += 2 * terms * BLOCK


@inline
def _offer(search: Search, coordinates: Pointer, count: int, room: int, place: int, depth: float) -> int:
    """Put a minimum among the `count` deepest, unless it repeats a deeper one. Return the new count."""
    rival, here = 0, coordinates + 3 * place
    for slot in range(count):
        there = coordinates + 3 * search.places[slot]
        x, y, z = here[0] - there[0], here[1] - there[1], here[2] - there[2]
        if x * x + y * y + z * z < SAME_MINIMUM:
            rival = slot
            break
        rival = slot if search.depths[slot] > search.depths[rival] else rival
    else:
        if count < room:
            search.places[count], search.depths[count] = place, depth
            return count + 1
    if depth < search.depths[rival]:
        search.places[rival], search.depths[rival] = place, depth
    return count


@inline
def _is_lowest(depth: float, below: Pointer, above: Pointer) -> bool:
    """Return whether a point is above none of its neighbours in the rows on either side."""
    return depth <= min(below[-1], below[0], below[1], above[-1], above[0], above[1])


@routine
def candidates(search: Search, coordinates: Pointer, room: int, gate: float, setup: Setup) -> int:
    """List up to `room` of the deepest distinct minima under `gate` in `search.places`, and count them."""
    spectrum, columns, count = first_point(search, setup), setup.columns, 0
    for row in range(setup.rows):
        line = spectrum + row * setup.pitch
        line[-1] = line[columns - 1] if setup.closed else np.inf
        line[columns] = line[0] if setup.closed else np.inf
    for row in range(setup.rows):
        line, found, ceiling = spectrum + row * setup.pitch, 0, gate
        south, north = row == 0 and setup.bottom == -90, row == setup.rows - 1 and setup.top == 90
        if setup.rows > 1 and (south or north):  # A pole has a whole row for neighbours.
            for column in range(columns):
                ceiling = min(ceiling, line[column + (setup.pitch if south else -setup.pitch)])
        for left in range(0, columns, BLOCK):
            mask = 0
            for offset in range(0, BLOCK, LANES):
                address = line + left + offset
                lowest = minimum(minimum(load(address - 1), load(address + 1)), ceiling)
                mask |= bits(load(address) <= lowest) << offset
            found += append_lanes(search.minima + found, mask, left)
        below, above = line - setup.pitch * (row > 0), line + setup.pitch * (row < setup.rows - 1)
        for index in range(found):
            column = search.minima[index]
            if column < columns and (
                setup.rows == 1 or _is_lowest(line[column], below + column, above + column)
            ):
                count = _offer(search, coordinates, count, room, row * columns + column, line[column])
    return count
