"""The FAST score of a band of rows, a vector of pixels at a time.

A band passes through `screen`, a scoring stage and suppression. Each stage writes a *grade* for the vectors
that it handles, and `sift` then lists those still in play, so none branches on the pixels. Listing them on
the way would be slower: a load can be made to wait until the addresses of all earlier stores are known.

The band's map holds each pixel's *strength*: by how much its arc's contrast exceeds the
column's threshold. That is 0 for no corner, and otherwise ``score - threshold + 1``. Columns
past the band's edge have the threshold 255, so whatever lies there has no strength.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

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
    opaque,
    pinned,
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
def blank_map(work: BandWork, rows: int, pitch: int, stride: int) -> None:
    """Make an all-zero map, with a spare row above and below."""
    clear(work.map, (rows + 2) * pitch + WIDTH)
    across = pitch // WIDTH
    for y in range(rows):
        for column in range(across):
            vector, x = y * across + column, column * WIDTH
            work.places[vector], work.offsets[vector] = y << 16 | x, y * stride + x


@inline
def first_strength(work: BandWork, pitch: int) -> Pointer:
    """Return the map's first pixel."""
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


Extremes = tuple[Vector, Vector]  # A value for bright arcs, and one for dark arcs.


@inline
def _every(a: Extremes, b: Extremes) -> Extremes:
    return pinned(minimum(a[0], b[0])), pinned(maximum(a[1], b[1]))


@inline
def _either(a: Extremes, b: Extremes) -> Extremes:
    return pinned(maximum(a[0], b[0])), pinned(minimum(a[1], b[1]))


@inline
def _pixel(address: Pointer, stride: int, k: int) -> Extremes:
    value = load(address + _RING_Y[k] * stride + _RING_X[k])
    return value, value


def _middle_network(every: Callable[..., Vector], either: Callable[..., Vector]) -> Callable[..., Any]:
    """Build the step of `_score_in_order` that has registers for only one polarity at a time."""

    @inline
    def step(
        address: Pointer, stride: int, held: Any, u0: Vector, u4: Vector, p12: Vector, p9a: Vector
    ) -> Any:
        (r5, r6, r13, r14), address = held, opaque(address)
        p56, pde = pinned(every(r5, r6)), pinned(every(r13, r14))
        u0, u4 = pinned(every(u0, p56)), pinned(every(u4, pde))
        a, b = either(r13, _pixel(address, stride, 4)[0]), either(r6, _pixel(address, stride, 15)[0])
        u2 = pinned(every(either(every(a, p56), every(b, pde)), p9a))
        a, b = either(r5, _pixel(address, stride, 12)[0]), either(r14, _pixel(address, stride, 7)[0])
        return u0, u2, u4, pinned(every(either(every(a, pde), every(b, p56)), p12))

    return step


_bright_step, _dark_step = _middle_network(minimum, maximum), _middle_network(maximum, minimum)


@routine
def _score_in_order(band: Band, count: int, weak: int) -> None:
    """Do the same network in an order that fits 16 registers, for which some pixels are loaded twice.

    `u0`, `u2`, `u4` and `u6` each gather four arcs, from the pixels 0, 4, 8 and 12.
    """
    coming, s = _pixels_of(band, 0), band.stride
    for index in range(count):
        vector, p, coming = band.work.listed[index], coming, _pixels_of(band, index + 1)
        prefetch(p + _AHEAD * s)
        r1, r2, r9, r10 = _pixel(p, s, 1), _pixel(p, s, 2), _pixel(p, s, 9), _pixel(p, s, 10)
        p12, p9a = _every(r1, r2), _every(r9, r10)
        u0 = _either(_every(_either(_pixel(p, s, 0), r9), p12), _every(_either(_pixel(p, s, 11), r2), p9a))
        u4 = _either(_every(_either(_pixel(p, s, 8), r1), p9a), _every(_either(_pixel(p, s, 3), r10), p12))

        held = _pixel(p, s, 5)[0], _pixel(p, s, 6)[0], _pixel(p, s, 13)[0], _pixel(p, s, 14)[0]
        b0, b2, b4, b6 = _bright_step(p, s, held, u0[0], u4[0], p12[0], p9a[0])
        d0, d2, d4, d6 = _dark_step(p, s, held, u0[1], u4[1], p12[1], p9a[1])

        p = opaque(p)
        p34 = _every(_pixel(p, s, 3), _pixel(p, s, 4))
        u0, u6 = _every((b0, d0), p34), _every((b6, d6), p34)
        pbc = _every(_pixel(p, s, 11), _pixel(p, s, 12))
        low, high = _either(u0, _every((b2, d2), pbc)), _either(_every((b4, d4), pbc), u6)
        low = _every(low, _every(_pixel(p, s, 7), _pixel(p, s, 8)))
        bright, dark = _either(low, _every(high, _every(_pixel(p, s, 15), _pixel(p, s, 0))))
        _record(band, vector, _contrast(load(p), bright, dark), weak)


#: Score the listed vectors for arcs of nine on the 16-pixel ring.
score_nine = _score_together if REGISTERS > 16 else _score_in_order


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
