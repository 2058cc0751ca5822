"""Copying bytes from one layout to another, touching none beyond them."""

import numpy as np

from senseline.simd import (
    U8,
    WIDTH,
    Pointer,
    inline,
    interleave_high,
    interleave_low,
    load,
    load_pieces,
    load_short,
    routine,
    stack,
    store,
    store_pieces,
)
from senseline.simd.rows import copy_bytes

#: `transpose` works in squares of this side, so it needs at least as many rows and columns.
SQUARE = 16
_SQUARES = WIDTH // SQUARE


@inline
def copy_run(source: Pointer, target: Pointer, length: int, flip: int) -> None:
    """Copy `length` bytes with the bits `flip` inverted. A pixel is often shorter than a vector."""
    if length >= WIDTH:
        copy_bytes(source, target, length, flip)
    elif length > 32:
        store(target, load_short(source, 32) ^ flip)
        store(target + length - 32, load_short(source + length - 32, 32) ^ flip)
    elif length >= 16:
        store(target, load_short(source, 16) ^ flip)
        store(target + length - 16, load_short(source + length - 16, 16) ^ flip)
    elif length >= 8:
        store(target, load_short(source, 8) ^ flip)
        store(target + length - 8, load_short(source + length - 8, 8) ^ flip)
    elif length >= 4:
        store(target, load_short(source, 4) ^ flip)
        store(target + length - 4, load_short(source + length - 4, 4) ^ flip)
    elif length:
        target[0], target[length >> 1] = source[0] ^ flip, source[length >> 1] ^ flip
        target[length - 1] = source[length - 1] ^ flip


@inline
def _shuffle(rows: Pointer, out: Pointer) -> None:
    """Interleave each row of the upper half with its partner in the lower. Four such rounds transpose."""
    for row in range(SQUARE // 2):
        out[2 * row] = interleave_low(rows[row], rows[row + SQUARE // 2])
        out[2 * row + 1] = interleave_high(rows[row], rows[row + SQUARE // 2])


@routine
def transpose(source: Pointer, rows: int, columns: int, pitch: int, target: Pointer) -> None:
    """Write the columns of rows that are `pitch` apart, one after another."""
    starts, places = stack(np.int64, _SQUARES), stack(np.int64, _SQUARES)
    first, second = stack(U8, SQUARE), stack(U8, SQUARE)
    for left in range(0, columns, WIDTH):
        whole = left + WIDTH <= columns
        for square in range(_SQUARES):
            starts[square] = min(left + square * SQUARE, columns - SQUARE)
            places[square] = starts[square] * rows
        for wanted in range(0, rows, SQUARE):
            top = min(wanted, rows - SQUARE)
            for row in range(SQUARE):
                line = source + (top + row) * pitch
                first[row] = load(line + left) if whole else load_pieces(line, starts, SQUARE)
            _shuffle(first, second)
            _shuffle(second, first)
            _shuffle(first, second)
            _shuffle(second, first)
            for column in range(SQUARE):
                store_pieces(target + column * rows + top, places, SQUARE, first[column])
