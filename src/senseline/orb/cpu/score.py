"""The FAST score of a band of rows, a vector of pixels at a time.

A band passes through `screen`, a scoring stage and `peaks`. Each hands the next a list of the
vectors still in play, as ``y << 16 | x``, so none branches on the pixels.

The band's map holds each pixel's *strength*: by how much its arc's contrast exceeds the
column's threshold. That is 0 for no corner, and otherwise ``score - threshold + 1``. Columns
past the band's edge have the threshold 255, so whatever lies there has no strength.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from senseline.orb import tables
from senseline.simd import (
    U8,
    WIDTH,
    Pointer,
    Table,
    Vector,
    any_above,
    anywhere,
    inline,
    load,
    maximum,
    minimum,
    prefetch,
    routine,
    saturating_sub,
    splat,
    stack,
    store,
)

_RING_X, _RING_Y = (Table(axis) for axis in np.array(tables.ring(7)).T)
_AHEAD = 36  # Scoring is bound by arithmetic, so it has time to prefetch this many rows ahead.
_TWO_RINGS = 2 * len(tables.ring(tables.MAX_WINDOW))


class Band(NamedTuple):
    """The rows being scored. Both pointers are at the first pixel scored, and rows are padded to vectors."""

    pixels: Pointer
    stride: int
    strength: Pointer
    pitch: int  # This is the row stride of `strength`.
    thresholds: Pointer  # There is one for each column.
    listed: Pointer


@anywhere
def map_pitch(columns: int) -> int:
    """Return the bytes in a row of the strength map: whole vectors, and a spare one between rows."""
    return columns + -columns % WIDTH + WIDTH


@anywhere
def map_size(rows: int, columns: int) -> int:
    """Return the bytes that `blank_map` needs."""
    return (rows + 2) * map_pitch(columns) + WIDTH


@inline
def position(place: int) -> tuple[int, int]:
    """Return the x and y packed in the low 32 bits of `place`."""
    return place & 0xFFFF, place >> 16 & 0xFFFF


@inline
def clear(address: Pointer, length: int) -> None:
    """Zero `length` bytes, rounded up to whole vectors."""
    for x in range(0, length, WIDTH):
        store(address + x, splat(U8, 0))


@inline
def blank_map(memory: Pointer, rows: int, pitch: int) -> Pointer:
    """Make an all-zero map, with a spare row above and below, and return its first pixel."""
    clear(memory, (rows + 2) * pitch + WIDTH)
    return memory + pitch + WIDTH


@routine
def erase(band: Band, count: int) -> None:
    """Blank the map for the next band. Only listed vectors hold anything."""
    for index in range(count):
        x, y = position(band.listed[index])
        store(band.strength + y * band.pitch + x, splat(U8, 0))


@inline
def _contrast(centre: Vector, bright: Vector, dark: Vector) -> Vector:
    return maximum(saturating_sub(bright, centre), saturating_sub(centre, dark))


@inline
def most_strength(band: Band, row: Pointer, x: int, radius: int) -> Vector:
    """Return a bound on the strengths of a vector of pixels, from four pixels of their rings."""
    north, south = load(row + x - radius * band.stride), load(row + x + radius * band.stride)
    west, east = load(row + x - radius), load(row + x + radius)
    # An arc longer than half the ring holds one of any two opposite pixels.
    bright = minimum(maximum(north, south), maximum(west, east))
    dark = maximum(minimum(north, south), minimum(west, east))
    return saturating_sub(_contrast(load(row + x), bright, dark), load(band.thresholds + x))


@inline
def screen(band: Band, rows: int, radius: int) -> int:
    """List the vectors that may hold a corner, and return their number."""
    count = 0
    for y in range(rows):
        row = band.pixels + y * band.stride
        for x in range(0, band.pitch - WIDTH, WIDTH):
            band.listed[count] = y << 16 | x
            count += any_above(most_strength(band, row, x, radius), 0)
    return count


@inline
def _record(band: Band, place: int, contrast: Vector, kept: int) -> int:
    """Write a vector's strength, and keep it listed if it holds a corner."""
    x, y = position(place)
    strength = saturating_sub(contrast, load(band.thresholds + x))
    store(band.strength + y * band.pitch + x, strength)
    band.listed[kept] = place
    return kept + any_above(strength, 0)


def _arc_network(every: Callable[..., Vector], either: Callable[..., Vector]) -> Callable[[Pointer], Vector]:
    """Build the network that reduces each arc of nine by `every`, and eight of the 16 arcs by `either`.

    Neighbouring arcs share all but their ends, so the shared pixels are factored out. The two
    halves have their pairs in common too, which leaves 41 operations for the whole ring.
    """

    @inline
    def eight_arcs(ring: Pointer) -> Vector:
        # This covers the arcs that start at pixels 0 to 7. `p12` spans pixels 1 and 2, and so on in
        # hexadecimal.
        p12, p34, p56 = every(ring[1], ring[2]), every(ring[3], ring[4]), every(ring[5], ring[6])
        p9a, pbc, pde = every(ring[9], ring[10]), every(ring[11], ring[12]), every(ring[13], ring[14])
        from_0_to_3 = either(every(p12, either(ring[0], ring[9])), every(p9a, either(ring[2], ring[11])))
        from_4_to_7 = either(every(p56, either(ring[4], ring[13])), every(pde, either(ring[6], ring[15])))
        best = either(every(every(p34, p56), from_0_to_3), every(every(p9a, pbc), from_4_to_7))
        return every(best, every(ring[7], ring[8]))

    return eight_arcs


_brightest_of_eight = _arc_network(minimum, maximum)
_darkest_of_eight = _arc_network(maximum, minimum)


@routine
def score_nine(band: Band, count: int) -> int:
    """Score the listed vectors for arcs of nine on the 16-pixel ring, and return how many stay listed."""
    ring = stack(U8, 24)
    kept = 0
    for index in range(count):
        place = band.listed[index]
        x, y = position(place)
        address = band.pixels + y * band.stride + x
        prefetch(address + _AHEAD * band.stride)
        for k in range(16):
            ring[k] = load(address + _RING_Y[k] * band.stride + _RING_X[k])
        for k in range(8):
            ring[16 + k] = ring[k]
        bright = maximum(_brightest_of_eight(ring), _brightest_of_eight(ring + 8))
        dark = minimum(_darkest_of_eight(ring), _darkest_of_eight(ring + 8))
        kept = _record(band, place, _contrast(load(address), bright, dark), kept)
    return kept


@routine
def score_any(band: Band, count: int, offsets: Pointer, length: int, arc: int) -> int:
    """Do what `score_nine` does, for any `arc` on the ring of `length` pixels at `offsets`."""
    low, high = stack(U8, _TWO_RINGS), stack(U8, _TWO_RINGS)
    kept = 0
    for index in range(count):
        place = band.listed[index]
        x, y = position(place)
        address = band.pixels + y * band.stride + x
        for k in range(length):
            low[k] = high[k] = low[length + k] = high[length + k] = load(address + offsets[k])
        # low[k] and high[k] become the extremes of the `span` pixels from k, over doubling spans.
        span = 1
        while 2 * span < arc:
            for k in range(length + arc - 2 * span):
                low[k], high[k] = minimum(low[k], low[k + span]), maximum(high[k], high[k + span])
            span *= 2
        bright, dark = splat(U8, 0), splat(U8, 255)
        for k in range(length):  # Two overlapping spans make an arc.
            bright = maximum(bright, minimum(low[k], low[k + arc - span]))
            dark = minimum(dark, maximum(high[k], high[k + arc - span]))
        kept = _record(band, place, _contrast(load(address), bright, dark), kept)
    return kept


@inline
def _highest_of_three(address: Pointer, pitch: int) -> Vector:
    return maximum(maximum(load(address - pitch), load(address + pitch)), load(address))


@inline
def peaks(address: Pointer, pitch: int, sees_left: Vector, sees_right: Vector) -> Vector:
    """Return the mask of the strengths that exceed their eight neighbours.

    A zero in `sees_left` or `sees_right` hides the three neighbours on that side.
    """
    sides = maximum(
        _highest_of_three(address - 1, pitch) & sees_left, _highest_of_three(address + 1, pitch) & sees_right
    )
    return load(address) > maximum(sides, maximum(load(address - pitch), load(address + pitch)))
