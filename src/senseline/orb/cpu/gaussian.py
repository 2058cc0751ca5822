"""The blur of a strip that is one vector wide: sums across each row, and then down seven rows of those.

The taps are all even, and halving them lets the first pass stay in 16 bits. With `dot_pairs`, even and odd
columns travel in separate vectors, which is how it delivers them. Without it, lanes are widened.
"""

import numpy as np

from senseline.orb.common.constants import BLUR_TAPS
from senseline.simd import (
    FORMS,
    I8,
    I16,
    I32,
    U8,
    WIDENED,
    WIDTH,
    Pointer,
    Table,
    Vector,
    dot_pairs,
    inline,
    interleave_high,
    interleave_low,
    load,
    pack,
    pinned,
    prefetch,
    recast,
    round_off,
    routine,
    select,
    splat,
    stack,
    store,
    truncate,
    view,
    widen,
)
from senseline.simd.scratch import ALIGNMENT

_OUTER, _MIDDLE, _INNER, _CENTRE = (tap // 2 for tap in BLUR_TAPS[:4])
#: This is subtracted from each first-pass sum, so that the sum of two fits a signed 16 bits. It lowers the
#: result by 127.5, so dropping the fraction and adding 128 rounds it.
_BIAS = 255 * 128 // 2
MOST_ROWS = 64
_SUMS = 2 * (MOST_ROWS + 6)
#: An even column weighs the pairs that begin 3 and 1 to its left, and 1 and 3 to its right.
_EVEN = (_OUTER, _MIDDLE), (_INNER, _CENTRE), (_INNER, _MIDDLE), (_OUTER, 0)
_PAIRS = [*_EVEN, *np.flip(_EVEN)] if FORMS.has_dot_pairs else [(tap // 2,) * 2 for tap in BLUR_TAPS]
_WEIGHTS, _WEIGHT_COUNT = Table(np.tile(np.array(_PAIRS, np.int8), WIDTH // 2)), len(_PAIRS)


@inline
def _hold_weights(weights: Pointer) -> None:
    """Load the weights of the first pass. LLVM would fetch a constant anew for every row."""
    for index in range(_WEIGHT_COUNT):
        weights[index] = pinned(load(_WEIGHTS + index * WIDTH))


@inline
def _across_by_pairs(address: Pointer, w: Pointer, sums: Pointer) -> None:
    a, b, c, d = load(address - 3), load(address - 1), load(address + 1), load(address + 3)
    sums[0] = dot_pairs(a, w[0]) + dot_pairs(b, w[1]) + dot_pairs(c, w[2]) + dot_pairs(d, w[3]) - _BIAS
    sums[1] = dot_pairs(a, w[4]) + dot_pairs(b, w[5]) + dot_pairs(c, w[6]) + dot_pairs(d, w[7]) - _BIAS


@inline
def _weigh_rows(sums: Pointer, gain: int) -> tuple[Vector, Vector]:
    """Return `gain` times the vertical sums, for the lower and for the upper half of each block."""
    outer, middle, inner, centre = sums[0] + sums[12], sums[2] + sums[10], sums[4] + sums[8], sums[6]
    far = view(splat(I32, gain * (_OUTER | _MIDDLE << 16)), I16)
    near = view(splat(I32, gain * (_INNER | _CENTRE << 16)), I16)
    low = dot_pairs(interleave_low(outer, middle), far) + dot_pairs(interleave_low(inner, centre), near)
    high = dot_pairs(interleave_high(outer, middle), far) + dot_pairs(interleave_high(inner, centre), near)
    return low, high


@inline
def _fourth_bytes() -> Vector:
    """Return the mask for `_merge`. If LLVM knew its value, it would make three operations of one."""
    return pinned(view(splat(I32, -1 << 24), I8)) < 0


@inline
def _merge(even: Vector, odd: Vector, fourth: Vector) -> Vector:
    """Return the third byte of each lane of `even` and the fourth of `odd`, as one signed 16-bit value."""
    return view(select(fourth, view(odd, I8), view(even, I8)), I32) >> 16


@inline
def _down_by_pairs(sums: Pointer, fourth: Vector) -> Vector:
    # The gains put a blurred pixel, which lies 14 bits up, in the third or the fourth byte.
    (even_low, even_high), (odd_low, odd_high) = _weigh_rows(sums, 1 << 2), _weigh_rows(sums + 1, 1 << 10)
    return view(pack(_merge(even_low, odd_low, fourth), _merge(even_high, odd_high, fourth)), U8) ^ 128


@inline
def _across_by_widening(address: Pointer, w: Pointer, sums: Pointer) -> None:
    total = widen(splat(U8, 0))
    for tap in range(7):
        total += widen(load(address + tap - 3)) * widen(view(w[tap], U8))
    recast(sums, WIDENED)[0] = total


@inline
def _down_by_widening(sums: Pointer, _: Vector) -> Vector:
    row = recast(sums, WIDENED)
    outer, middle, inner = widen(row[0] + row[6]), widen(row[1] + row[5]), widen(row[2] + row[4])
    total = outer * _OUTER + middle * _MIDDLE + inner * _INNER + widen(row[3]) * _CENTRE
    return truncate(round_off(total, 14))


#: These write a row's horizontal sums as two vectors, and make blurred pixels of seven such rows.
_write_sums = _across_by_pairs if FORMS.has_dot_pairs else _across_by_widening
_read_sums = _down_by_pairs if FORMS.has_dot_pairs else _down_by_widening


@routine
def _strip_through_memory(source: Pointer, target: Pointer, stride: int, rows: int) -> None:
    sums, weights = stack(I16, _SUMS), stack(I8, 8)  # Each row has two vectors of sums.
    _hold_weights(weights)
    for y in range(rows + 6):
        # Walking down a column defeats the processor's prefetcher, so ask for the next strip's lines.
        prefetch(source + (y - 3) * stride + 2 * ALIGNMENT)
        _write_sums(source + (y - 3) * stride, weights, sums + 2 * y)
    fourth = _fourth_bytes()
    for y in range(rows):
        prefetch(target + y * stride + ALIGNMENT)
        store(target + y * stride, _read_sums(sums + 2 * y, fourth))


@inline
def _move_up(s: Pointer) -> None:
    """This is spelt out because LLVM makes a loop into memmove, which keeps the sums out of registers."""
    s[0], s[2], s[4], s[6], s[8], s[10] = s[2], s[4], s[6], s[8], s[10], s[12]


@routine
def _strip_in_registers(source: Pointer, target: Pointer, stride: int, rows: int) -> None:
    sums, weights, fourth = stack(I16, 14), stack(I8, 8), _fourth_bytes()
    _hold_weights(weights)
    for index in range(14):
        sums[index] = splat(I16, 0)
    for y in range(-6, rows):
        prefetch(source + (y + 3) * stride + 2 * ALIGNMENT)
        prefetch(target + y * stride + ALIGNMENT)
        _move_up(sums)
        _move_up(sums + 1)
        _write_sums(source + (y + 3) * stride, weights, sums + 2 * 6)
        if y >= 0:
            store(target + y * stride, _read_sums(sums, fourth))


#: Blur up to `MOST_ROWS` rows. Only AVX-512 has the registers for all the sums and taps.
blur_strip = _strip_in_registers if WIDTH == 64 else _strip_through_memory
