"""Smoothing the parts of a level that descriptors will sample.

The taps are all even, and halving them lets the first pass stay in 16 bits. Even and odd columns
travel in separate vectors, which is how `dot_pairs` delivers them.
"""

from senseline.orb.cpu.pyramid import Canvas
from senseline.orb.cpu.score import clear
from senseline.orb.tables import BLUR_TAPS, BORDER, PATTERN_REACH
from senseline.simd import (
    I8,
    I16,
    I32,
    WIDTH,
    Pointer,
    Vector,
    dot_pairs,
    inline,
    interleave_high,
    interleave_low,
    load,
    pack,
    prefetch,
    routine,
    splat,
    store,
    view,
)
from senseline.simd.scratch import ALIGNMENT

_OUTER, _MIDDLE, _INNER, _CENTRE = (tap // 2 for tap in BLUR_TAPS[:4])
#: This is subtracted from each first-pass sum, so that the sum of two fits a signed 16 bits.
_BIAS = 255 * 128 // 2
_FIRST = BORDER - PATTERN_REACH  # This is the first row and column that can be sampled.
_TILE_ROWS = 8
_PATCH_TILES = -(-(_TILE_ROWS + 2 * PATTERN_REACH) // _TILE_ROWS)


@inline
def mark_count(width: int, height: int) -> int:
    """Return the bytes of scratch memory that `blur_around` needs."""
    return (width // WIDTH + 1) * (height // _TILE_ROWS + 1) + WIDTH


@inline
def _weigh(pairs: Vector, first: int, second: int) -> Vector:
    return dot_pairs(pairs, view(splat(I16, first | second << 8), I8))


@inline
def _across(address: Pointer) -> tuple[Vector, Vector]:
    """Return the horizontal sums for the even and for the odd columns that start at `address`."""
    a, b, c, d = load(address - 3), load(address - 1), load(address + 1), load(address + 3)
    even = (
        _weigh(a, _OUTER, _MIDDLE)
        + _weigh(b, _INNER, _CENTRE)
        + _weigh(c, _INNER, _MIDDLE)
        + _weigh(d, _OUTER, 0)
    )
    odd = (
        _weigh(a, 0, _OUTER)
        + _weigh(b, _MIDDLE, _INNER)
        + _weigh(c, _CENTRE, _INNER)
        + _weigh(d, _MIDDLE, _OUTER)
    )
    return even - _BIAS, odd - _BIAS


@inline
def _down(a: Vector, b: Vector, c: Vector, centre: Vector, e: Vector, f: Vector, g: Vector) -> Vector:
    """Return the blurred pixels, given seven rows of horizontal sums."""
    outer, middle, inner = a + g, b + f, c + e
    far, near = view(splat(I32, _OUTER | _MIDDLE << 16), I16), view(splat(I32, _INNER | _CENTRE << 16), I16)
    rounding = splat(I32, 128 * _BIAS + (1 << 13))
    low = (
        rounding
        + dot_pairs(interleave_low(outer, middle), far)
        + dot_pairs(interleave_low(inner, centre), near)
    )
    high = (
        rounding
        + dot_pairs(interleave_high(outer, middle), far)
        + dot_pairs(interleave_high(inner, centre), near)
    )
    return pack(low >> 14, high >> 14)


@routine
def _blur_strip(source: Pointer, target: Pointer, stride: int, rows: int) -> None:
    """Blur `rows` rows of one vector's width, keeping the last six horizontal sums in registers."""
    e0 = e1 = e2 = e3 = e4 = e5 = o0 = o1 = o2 = o3 = o4 = o5 = splat(I16, 0)
    for y in range(-6, rows):
        # Walking down a column defeats the processor's prefetcher, so ask for the next strip's lines.
        prefetch(source + (y + 3) * stride + 2 * ALIGNMENT)
        prefetch(target + y * stride + ALIGNMENT)
        even, odd = _across(source + (y + 3) * stride)
        if y >= 0:
            store(
                target + y * stride,
                _down(e0, e1, e2, e3, e4, e5, even) | _down(o0, o1, o2, o3, o4, o5, odd) << 8,
            )
        e0, e1, e2, e3, e4, e5 = e1, e2, e3, e4, e5, even
        o0, o1, o2, o3, o4, o5 = o1, o2, o3, o4, o5, odd


@routine
def blur_around(source: Canvas, target: Pointer, xy: Pointer, count: int, marks: Pointer) -> None:
    """Blur every tile that a keypoint's patch touches into `target`, which has the stride of `source`."""
    pixels, stride, width, height = source
    strips, tiles = width // WIDTH + 1, height // _TILE_ROWS + 1
    clear(marks, strips * tiles)
    for index in range(count):  # Mark the tiles that hold each patch's top row.
        left, top = xy[2 * index] - BORDER, xy[2 * index + 1] - BORDER
        for x in range(0, 2 * PATTERN_REACH + WIDTH, WIDTH):
            marks[(left + min(x, 2 * PATTERN_REACH)) // WIDTH * tiles + top // _TILE_ROWS] = 1

    for strip in range(strips):
        start = stop = 0  # These bound the run of tiles being gathered.
        for tile in range(tiles + _PATCH_TILES):
            marked = tile < tiles and marks[strip * tiles + tile]
            stop = tile + _PATCH_TILES if marked else stop
            if tile >= stop:
                if start < stop:
                    offset = (_FIRST + start * _TILE_ROWS) * stride + _FIRST + strip * WIDTH
                    rows = min(stop * _TILE_ROWS, height - 2 * _FIRST) - start * _TILE_ROWS
                    _blur_strip(pixels + offset, target + offset, stride, rows)
                start = tile + 1
