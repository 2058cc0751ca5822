"""Guided matching. The second set is sorted by row, so each search tests one short run of it in vectors."""

from typing import NamedTuple

import numpy as np

from senseline.orb.common.arrays import FeatureArrays
from senseline.orb.common.constants import DESCRIPTOR_BYTES, TURN_WINDOW
from senseline.orb.cpu.rows import LANES, Rows, first_lanes, row_of, row_sizes, sort_by_row
from senseline.orb.interface import Search
from senseline.simd import (
    Addresses,
    Array1,
    Array2,
    Int32s,
    Int64s,
    Pointer,
    append_lanes,
    bits,
    hamming,
    inline,
    kernel,
    load,
    pointer,
    routine,
    scratch,
    stack,
    unpack,
)

_MOST_ROWS = 4096
_BITS = 32  # A key is a distance shifted by this much, plus an index, so the least key wins and breaks ties.
_INDEX, _NONE = 2**_BITS - 1, 257 << _BITS
_VOTES = 360 + 2 * TURN_WINDOW


class _Work(NamedTuple):
    rows: Rows
    keys: Int64s
    holders: Int64s  # Each feature of the second set has the least key that chose it.
    turns: Int32s


@inline
def _look_up(
    rows: Rows, height: int, x: np.float32, y: np.float32, radius: np.float32, low: int, high: int
) -> int:
    """List the features within `radius` of a position, from octave `low` to `high`, and count them."""
    reach, square, found = radius + np.float32(1), np.float64(radius * radius), 0
    stop = rows.starts[row_of(y + reach, height) + 1]
    for first in range(rows.starts[row_of(y - reach, height)], stop, LANES):
        across, down, octaves = load(rows.x + first) - x, load(rows.y + first) - y, load(rows.octave + first)
        near = (across * across + down * down <= square) & (octaves <= high) & (octaves > low - 1)
        found += append_lanes(rows.near + found, first_lanes(bits(near), stop - first), first)
    return found


@inline
def _choose(
    own: Pointer, descriptors: Pointer, octaves: Pointer, found: int, search: Search, work: _Work
) -> int:
    """Return the key of the best listed candidate, or `_NONE` if it fails a test."""
    best = rival = _NONE
    for candidate in range(found):
        other = work.rows.origin[work.rows.near[candidate]]
        work.keys[candidate] = hamming(own, descriptors + other * DESCRIPTOR_BYTES) << _BITS | other
        best = min(best, work.keys[candidate])
    if best >> _BITS > search.max_distance:
        return _NONE
    for candidate in range(found if search.ratio < np.inf else 0):
        key = work.keys[candidate]
        rival = min(
            rival, key if (key != best) & (octaves[key & _INDEX] == octaves[best & _INDEX]) else _NONE
        )
    return best if rival == _NONE or best >> _BITS < search.ratio * (rival >> _BITS) else _NONE


@routine
def _dominant(turns: Pointer, count: int) -> int:
    votes, best, most = stack(np.int32, _VOTES), 0, -1
    for degree in range(_VOTES):
        votes[degree] = 0
    for index in range(count):
        votes[TURN_WINDOW + turns[index]] += 1
    for degree in range(TURN_WINDOW):  # The circle is closed by a copy of each end beyond the other.
        votes[degree], votes[360 + TURN_WINDOW + degree] = votes[360 + degree], votes[TURN_WINDOW + degree]
    for degree in range(360):
        support = 0
        for offset in range(2 * TURN_WINDOW + 1):
            support += votes[degree + offset] * (TURN_WINDOW + 1 - abs(offset - TURN_WINDOW))
        best, most = (degree, support) if support > most else (best, most)
    return best


@kernel("guided matching")
def _nearby(
    octave_a: Array1[np.int32],
    angle_a: Array1[np.float32],
    descriptors_a: Array2[np.uint8],
    expected: Array2[np.float32],
    radii: Array1[np.float32],
    octave_b: Array1[np.int32],
    angle_b: Array1[np.float32],
    descriptors_b: Array2[np.uint8],
    xy: Array2[np.float32],
    search: Search,
    memory: Addresses,
    out: Array2[np.int32],
) -> int:
    work, matches, height, chosen, held, kept = unpack(_Work, memory), pointer(out), 1, 0, 0, 0
    for other in range(len(xy)):
        work.holders[other], height = _NONE, max(height, row_of(xy[other, 1], _MOST_ROWS) + 1)
    sort_by_row(pointer(xy), pointer(octave_b), len(xy), height, work.rows)
    for index in range(len(expected)):
        low, high = octave_a[index] - search.octaves, octave_a[index] + search.octaves
        found = _look_up(work.rows, height, expected[index, 0], expected[index, 1], radii[index], low, high)
        key = _choose(
            pointer(descriptors_a[index]), pointer(descriptors_b), pointer(octave_b), found, search, work
        )
        if key != _NONE:
            other, match = key & _INDEX, matches + 3 * chosen
            work.holders[other] = min(work.holders[other], key - other + index)
            match[0], match[1], match[2], chosen = index, other, key >> _BITS, chosen + 1
    for place in range(chosen):
        index, other, distance = matches[3 * place], matches[3 * place + 1], matches[3 * place + 2]
        matches[3 * held], matches[3 * held + 1], matches[3 * held + 2] = index, other, distance
        work.turns[held] = int(np.rint(angle_a[index] - angle_b[other])) % 360
        held += work.holders[other] & _INDEX == index
    dominant = _dominant(work.turns, held)
    for place in range(held):
        for field in range(3):
            matches[3 * kept + field] = matches[3 * place + field]
        kept += abs((work.turns[place] - dominant + 540) % 360 - 180) <= search.max_turn
    return kept


def nearby(
    a: FeatureArrays, b: FeatureArrays, expected: np.ndarray, radii: np.ndarray, search: Search
) -> np.ndarray:
    """Return a row for each match: its index in `a`, its index in `b`, and their distance."""
    room = 1 << max(len(a.xy), len(b.xy)).bit_length()  # Frames of about the same count share their memory.
    memory = scratch.take(_Work(row_sizes(room, _MOST_ROWS), room, room, room))[1]
    out = np.empty((len(expected), 3), np.int32)
    sides = a.octave, a.angle, a.descriptors, expected, radii, b.octave, b.angle, b.descriptors, b.xy
    return out[: _nearby(*sides, search, memory, out)]
