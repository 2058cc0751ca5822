"""Rounding vectors to bytes: one vector of floats at a time, or four of sums."""

from typing import NamedTuple

from senseline.conv.cpu.setup import LANES, Setup
from senseline.simd import (
    F32,
    FORMS,
    I16,
    I32,
    U8,
    Pointer,
    Vector,
    inline,
    load,
    maximum,
    minimum,
    pack_clipped,
    round_to_int,
    saturating_add,
    splat,
    to_float,
)

_ROUNDS_LARGE = FORMS.rounds_large
_FAR = 2.0**16


class Rounding(NamedTuple):
    """The limits of a result before its zero point is added, and the zero point itself."""

    low: Vector
    high: Vector
    zero_point: Vector


@inline
def rounding(low: int, high: int, zero_point: int) -> Rounding:
    return Rounding(splat(F32, low - zero_point), splat(F32, high - zero_point), splat(I32, zero_point))


@inline
def rounded(values: Vector, by: Rounding) -> Vector:
    """Clip `values`, round them and add the zero point.

    The limits are whole numbers, so clipping can come first, which keeps huge values from overflowing.
    """
    return round_to_int(minimum(maximum(values, by.low), by.high)) + by.zero_point


class Narrowing(NamedTuple):
    """A layer's zero point in words, and in bytes its limits and the bits to invert."""

    zero_point: Vector
    low: Vector
    high: Vector
    flip: Vector
    is_plain: bool  # The limits are those of a byte, and nothing is inverted.


@inline
def narrowing(low: int, high: int, zero_point: int, flip: int) -> Narrowing:
    is_plain = high - low == 255 and not flip
    return Narrowing(splat(I16, zero_point), splat(U8, low), splat(U8, high), splat(U8, flip), is_plain)


@inline
def narrowing_of(setup: Setup) -> Narrowing:
    return narrowing(setup.low, setup.high, setup.zero_point, setup.out_flip)


@inline
def scaled(sums: Vector, scales: Pointer, vector: int) -> Vector:
    """Return `sums` times one `vector` of `scales`, rounded. `outliers` sees to it that they fit."""
    product = to_float(sums, F32) * load(scales + vector * LANES)
    return round_to_int(product if _ROUNDS_LARGE else minimum(maximum(product, -_FAR), _FAR))


@inline
def narrowed(a: Vector, b: Vector, c: Vector, d: Vector, by: Narrowing) -> Vector:
    """Move four rounded vectors by the zero point and clip them, as bytes in the order of `pack`.

    Packing first lets each later instruction serve two vectors or four.
    """
    first = saturating_add(pack_clipped(a, b), by.zero_point)
    second = saturating_add(pack_clipped(c, d), by.zero_point)
    packed = pack_clipped(first, second)
    return packed if by.is_plain else minimum(maximum(packed, by.low), by.high) ^ by.flip
