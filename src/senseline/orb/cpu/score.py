"""The FAST score of a band of rows, a vector of pixels at a time.

A band passes through `screen`, a scoring stage and suppression. Each stage writes a *grade* for the vectors
that it handles, and `sift` then lists those still in play, so none branches on the pixels. Listing them on
the way would be slower: a load can be made to wait until the addresses of all earlier stores are known.

The band's map holds each pixel's *strength*: by how much its arc's contrast exceeds the
column's threshold. That is 0 for no corner, and otherwise ``score - threshold + 1``. Columns
past the band's edge have the threshold 255, so whatever lies there has no strength.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from senseline.orb.common import constants
from senseline.simd import (
    REGISTERS,
    SPILL,
    U8,
    WIDTH,
    Bytes,
    Int64s,
    Pointer,
    Table,
    UInt32s,
    Vector,
    anywhere,
    append_lanes,
    bits,
    grade,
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
from senseline.simd.lists import append_dense

_RING_X, _RING_Y = (Table(axis) for axis in np.array(constants.ring(7)).T)
_AHEAD = 36  # Scoring is bound by arithmetic, so it has time to prefetch this many rows ahead.
_TWO_RINGS = 2 * len(constants.ring(constants.MAX_WINDOW))


class BandWork(NamedTuple):
    """Scratch memory for a band. Vectors are numbered as they lie in the map, with its spare ones."""

    map: Bytes
    places: UInt32s  # This has each vector's position, as ``y << 16 | x``.
    offsets: Int64s  # This has the offset of its pixels.
    bounds: Bytes  # This has each vector's grade from `screen`.
    grades: Bytes  # This has its grade from scoring, or 0.
    listed: UInt32s
    masks: Int64s  # This has a bit mask for each listed vector.


class Band(NamedTuple):
    """The rows being scored. Both pointers are at the first pixel scored, and rows are padded to vectors."""

    pixels: Pointer
    stride: int
    strength: Pointer
    pitch: int  # The row stride of `strength`.
    rows: int
    thresholds: Pointer  # There is one for each column.
    work: BandWork


@anywhere
def map_pitch(columns: int) -> int:
    """Return the bytes in a row of the strength map: whole vectors, and a spare one between rows."""
    return columns + -columns % WIDTH + WIDTH


@anywhere
def band_sizes(rows: int, columns: int) -> BandWork:
    """Return the sizes of the scratch memory for a band."""
    pitch = map_pitch(columns)
    vectors, padded = rows * pitch // WIDTH, rows * pitch // WIDTH + WIDTH
    return BandWork((rows + 2) * pitch + WIDTH, vectors, vectors, padded, padded, vectors + SPILL, vectors)


@inline
def vectors_in(band: Band) -> int:
    """Return the number of vectors in a band."""
    return band.rows * band.pitch // WIDTH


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
def blank_map(work: BandWork, rows: int, pitch: int, stride: int) -> Pointer:
    """Make an all-zero map, with a spare row above and below, and return its first pixel."""
    clear(work.map, (rows + 2) * pitch + WIDTH)
    across = pitch // WIDTH
    for y in range(rows):
        for column in range(across):
            vector, x = y * across + column, column * WIDTH
            work.places[vector], work.offsets[vector] = y << 16 | x, y * stride + x
    return work.map + pitch + WIDTH


@routine
def sift(band: Band, grades: Pointer, limit: int) -> int:
    """List the vectors whose grades exceed `limit`, and return their number."""
    count, vectors = 0, vectors_in(band)
    store(grades + vectors, splat(U8, 0))
    for first in range(0, vectors, WIDTH):
        mask = bits(load(grades + first) > limit)
        if mask:
            count += append_dense(band.work.listed + count, mask, first)
    band.work.listed[count] = 0  # Loops look one entry ahead.
    return count


@routine
def list_pixels(band: Band, count: int, out: Pointer) -> int:
    """Write the places of the pixels in the masks of the listed vectors, and return their number."""
    work, total = band.work, 0
    for index in range(count):
        total += append_lanes(out + total, work.masks[index], work.places[work.listed[index]])
    return total


@routine
def erase(band: Band) -> None:
    """Blank the map for the next band. Only vectors with a grade hold anything."""
    for index in range(sift(band, band.work.grades, 0)):
        store(band.strength + band.work.listed[index] * WIDTH, splat(U8, 0))


@inline
def _contrast(centre: Vector, bright: Vector, dark: Vector) -> Vector:
    return maximum(saturating_sub(bright, centre), saturating_sub(centre, dark))


@inline
def screen(band: Band, radius: int, weak: int) -> None:
    """Grade each vector by a bound on its strengths, from four pixels of the ring."""
    bounds = band.work.bounds
    for y in range(band.rows):
        row = band.pixels + y * band.stride
        for x in range(0, band.pitch - WIDTH, WIDTH):
            north, south = load(row + x - radius * band.stride), load(row + x + radius * band.stride)
            west, east = load(row + x - radius), load(row + x + radius)
            # An arc longer than half the ring holds one of any two opposite pixels.
            bright = minimum(maximum(north, south), maximum(west, east))
            dark = maximum(minimum(north, south), minimum(west, east))
            bound = saturating_sub(_contrast(load(row + x), bright, dark), load(band.thresholds + x))
            bounds[0], bounds = grade(bound, weak), bounds + 1
        bounds[0], bounds = 0, bounds + 1  # The spare vector.
    clear(band.work.grades, vectors_in(band))


@inline
def _record(band: Band, vector: int, contrast: Vector, weak: int) -> None:
    """Write a vector's strengths and its grade."""
    strength = saturating_sub(contrast, load(band.thresholds + position(band.work.places[vector])[0]))
    store(band.strength + vector * WIDTH, strength)
    band.work.grades[vector] = grade(strength, weak)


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


@inline
def _pixels_of(band: Band, index: int) -> Pointer:
    """Return the address of a listed vector. Loops ask one turn early, so that their loads need not wait."""
    return band.pixels + band.work.offsets[band.work.listed[index]]


@inline
def _load_ring(address: Pointer, stride: int, ring: Pointer) -> None:
    """Load the 16 pixels of each lane's ring, and then the first eight again."""
    for k in range(16):
        ring[k] = load(address + _RING_Y[k] * stride + _RING_X[k])
    for k in range(8):
        ring[16 + k] = ring[k]


@routine
def _score_together(band: Band, count: int, weak: int) -> None:
    ring, coming = stack(U8, 24), _pixels_of(band, 0)
    for index in range(count):
        vector, address, coming = band.work.listed[index], coming, _pixels_of(band, index + 1)
        prefetch(address + _AHEAD * band.stride)
        _load_ring(address, band.stride, ring)
        bright = maximum(_brightest_of_eight(ring), _brightest_of_eight(ring + 8))
        dark = minimum(_darkest_of_eight(ring), _darkest_of_eight(ring + 8))
        _record(band, vector, _contrast(load(address), bright, dark), weak)


@routine
def _score_in_turn(band: Band, count: int, weak: int) -> None:
    """Score bright arcs and then dark ones. Loading the ring twice beats spilling it from 16 registers."""
    ring, coming = stack(U8, 24), _pixels_of(band, 0)
    for index in range(count):
        vector, address, coming = band.work.listed[index], coming, _pixels_of(band, index + 1)
        prefetch(address + _AHEAD * band.stride)
        _load_ring(address, band.stride, ring)
        bright = maximum(_brightest_of_eight(ring), _brightest_of_eight(ring + 8))
        store(band.strength + vector * WIDTH, bright)
    coming = _pixels_of(band, 0)
    for index in range(count):
        vector, address, coming = band.work.listed[index], coming, _pixels_of(band, index + 1)
        _load_ring(address, band.stride, ring)
        dark = minimum(_darkest_of_eight(ring), _darkest_of_eight(ring + 8))
        _record(band, vector, _contrast(load(address), load(band.strength + vector * WIDTH), dark), weak)


#: Score the listed vectors for arcs of nine on the 16-pixel ring.
score_nine = _score_together if REGISTERS > 16 else _score_in_turn


@routine
def score_any(band: Band, count: int, offsets: Pointer, length: int, arc: int) -> None:
    """Do what `score_nine` does, for any `arc` on the ring of `length` pixels at `offsets`."""
    low, high = stack(U8, _TWO_RINGS), stack(U8, _TWO_RINGS)
    for index in range(count):
        vector = band.work.listed[index]
        address = band.pixels + band.work.offsets[vector]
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
        _record(band, vector, _contrast(load(address), bright, dark), 0)


@inline
def _highest_of_three(address: Pointer, pitch: int) -> Vector:
    return maximum(maximum(load(address - pitch), load(address + pitch)), load(address))


@inline
def neighbours(address: Pointer, pitch: int, sees_left: Vector, sees_right: Vector) -> Vector:
    """Return the greatest of each strength's eight neighbours. A strength above that is a *peak*.

    A zero in `sees_left` or `sees_right` hides the three neighbours on that side.
    """
    sides = maximum(
        _highest_of_three(address - 1, pitch) & sees_left, _highest_of_three(address + 1, pitch) & sees_right
    )
    return maximum(sides, maximum(load(address - pitch), load(address + pitch)))
