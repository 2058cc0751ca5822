"""The blur of a strip that is one vector wide, keeping the last six rows of horizontal sums in registers.

The taps are all even, and halving them lets the first pass stay in 16 bits.
"""

from senseline.orb.tables import BLUR_TAPS
from senseline.simd import (
    FORMS,
    I8,
    I16,
    I32,
    Pointer,
    Vector,
    dot_pairs,
    inline,
    interleave_high,
    interleave_low,
    load,
    pack,
    prefetch,
    round_off,
    routine,
    splat,
    store,
    truncate,
    view,
    widen,
)
from senseline.simd.scratch import ALIGNMENT

_OUTER, _MIDDLE, _INNER, _CENTRE = (tap // 2 for tap in BLUR_TAPS[:4])
#: This is subtracted from each first-pass sum, so that the sum of two fits a signed 16 bits.
_BIAS = 255 * 128 // 2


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
def _strip_by_pairs(source: Pointer, target: Pointer, stride: int, rows: int) -> None:
    """Even and odd columns travel in separate vectors, which is how `dot_pairs` delivers them."""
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


@inline
def _sum_row(address: Pointer) -> Vector:
    """Return the horizontal sums of the columns that start at `address`."""
    outer = widen(load(address - 3)) + widen(load(address + 3))
    middle = widen(load(address - 2)) + widen(load(address + 2))
    inner = widen(load(address - 1)) + widen(load(address + 1))
    return outer * _OUTER + middle * _MIDDLE + inner * _INNER + widen(load(address)) * _CENTRE


@inline
def _sum_column(a: Vector, b: Vector, c: Vector, centre: Vector, e: Vector, f: Vector, g: Vector) -> Vector:
    """Return the blurred pixels, given seven rows of horizontal sums."""
    total = widen(a + g) * _OUTER + widen(b + f) * _MIDDLE + widen(c + e) * _INNER + widen(centre) * _CENTRE
    return truncate(round_off(total, 14))


@routine
def _strip_by_widening(source: Pointer, target: Pointer, stride: int, rows: int) -> None:
    """Two rows go at a time, which halves the moves between registers. The last may be one too many."""
    a, b, c = _sum_row(source - 3 * stride), _sum_row(source - 2 * stride), _sum_row(source - stride)
    d, e, f = _sum_row(source), _sum_row(source + stride), _sum_row(source + 2 * stride)
    for y in range(0, rows, 2):
        prefetch(source + (y + 3) * stride + ALIGNMENT)
        g, h = _sum_row(source + (y + 3) * stride), _sum_row(source + (y + 4) * stride)
        store(target + y * stride, _sum_column(a, b, c, d, e, f, g))
        store(target + (y + 1) * stride, _sum_column(b, c, d, e, f, g, h))
        a, b, c, d, e, f = c, d, e, f, g, h


#: Blur `rows` rows from `source` into `target`.
blur_strip = _strip_by_pairs if FORMS.has_dot_pairs else _strip_by_widening
