"""Undoing PNG's filters, for a vector of rows at a time.

A filter stores each pixel less a prediction from its neighbours to the left, above, and above left. So a row
cannot be restored in vectors, but a diagonal can. Each lane takes a row, and runs one pixel behind the lane
before. Square *tiles* are transposed on the way in and out, which turns such diagonals into vectors. Each
byte of a pixel is filtered apart from the others, so it makes a *plane* that is restored by itself.
"""

from typing import NamedTuple

import numpy as np

from senseline.simd import (
    U8,
    WIDTH,
    WINDOW,
    Array1,
    Array3,
    Bytes,
    Pointer,
    Table,
    Vector,
    equal,
    inline,
    kernel,
    load,
    lookup_across,
    maximum,
    minimum,
    pointer,
    routine,
    scratch,
    select,
    splat,
    stack,
    store,
    zip_high,
    zip_low,
)
from senseline.simd.rows import copy_bytes

_SUB, _UP, _AVERAGE, _PAETH = 1, 2, 3, 4
_LANES = Table(np.arange(WIDTH, dtype=np.uint8))
_TILE, _ROUNDS, _TWO_VECTORS = WIDTH * WIDTH, WIDTH.bit_length() - 1, 2 * WIDTH


class _Room(NamedTuple):
    filtered: Bytes


@routine
def _transpose(tile: Pointer, spare: Pointer) -> tuple[Pointer, Pointer]:
    """Return the transposed tile, and whichever of the two is left spare."""
    for _ in range(_ROUNDS):
        for row in range(WIDTH // 2):
            upper, lower = load(tile + row * WIDTH), load(tile + row * WIDTH + _TILE // 2)
            store(spare + 2 * row * WIDTH, zip_low(upper, lower))
            store(spare + 2 * row * WIDTH + WIDTH, zip_high(upper, lower))
        tile, spare = spare, tile
    return tile, spare


@inline
def _distance(a: Vector, b: Vector) -> Vector:
    return maximum(a, b) - minimum(a, b)


@inline
def _paeth(left: Vector, above: Vector, corner: Vector) -> Vector:
    """Return the neighbour nearest to ``left + above - corner``, without leaving 8 bits."""
    to_left, to_above = _distance(above, corner), _distance(left, corner)
    # If both lie on one side of the corner then it is the furthest, and any great distance will do.
    between, far = _distance(to_left, to_above), splat(U8, 255)
    left_is_low = left <= corner
    to_corner = select(above <= corner, select(left_is_low, far, between), select(left_is_low, between, far))
    return select(minimum(to_left, to_above) <= to_corner, select(to_left <= to_above, left, above), corner)


@inline
def _predict(filters: Vector, left: Vector, above: Vector, corner: Vector) -> Vector:
    guess = select(equal(filters, _UP), above, select(equal(filters, _SUB), left, 0))
    guess = select(equal(filters, _AVERAGE), (left & above) + ((left ^ above) >> 1), guess)
    return select(equal(filters, _PAETH), _paeth(left, above, corner), guess)


@inline
def _shifted(first: Pointer, values: Vector, spare: Pointer) -> Vector:
    """Return the byte at `first`, followed by all but the last of `values`."""
    if WINDOW == 64:
        return lookup_across(values, splat(U8, first[0]), load(_LANES + 0) - 1)
    spare[0] = first[0]
    store(spare + 1, values)
    return load(spare)


@routine
def _band(source: Pointer, width: int, rows: int, target: Pointer, pitch: int) -> None:
    """Restore up to a vector of rows, below the row that lies before `target`."""
    tile, spare, lanes = stack(np.uint8, _TILE), stack(np.uint8, _TILE), stack(np.uint8, _TWO_VECTORS)
    for row in range(WIDTH):
        lanes[row] = source[min(row, rows - 1) * (width + 1)]
    filters, left, corner = load(lanes), splat(U8, 0), splat(U8, 0)
    for x in range(0, width + rows - 1, WIDTH):
        for row in range(WIDTH):
            # A row has a byte for its filter, which cancels the step back of one pixel.
            store(tile + row * WIDTH, load(source + min(row, rows - 1) * width + 1 + x))
        tile, spare = _transpose(tile, spare)
        for step in range(WIDTH):
            above = _shifted(target + (x + step - pitch), left, lanes)
            left = load(tile + step * WIDTH) + _predict(filters, left, above, corner)
            if x == 0:  # Lanes that have yet to reach their first pixel stay zero.
                left = select(load(_LANES + 0) <= step, left, 0)
            store(tile + step * WIDTH, left)
            corner = above
        tile, spare = _transpose(tile, spare)
        for row in range(rows):
            store(target + row * (pitch - 1) + x, load(tile + row * WIDTH))


@inline
def _split(filtered: Pointer, width: int, rows: int, step: int, plane: int, out: Pointer) -> None:
    """Write one plane of some filtered rows to `out`, each with its filter."""
    for row in range(rows):
        source, target = filtered + row * (width * step + 1), out + row * (width + 1)
        target[0] = source[0]
        for x in range(width):
            target[1 + x] = source[1 + x * step + plane]


@kernel("the PNG decoder")
def _restore(
    filtered: Array1[np.uint8],
    height: int,
    width: int,
    bands: Array3[np.uint8],
    spare: Array1[np.uint8],
    pixels: Array3[np.uint8],
) -> None:
    step, _, pitch = bands.shape
    for top in range(0, height, WIDTH):
        rows, source = min(WIDTH, height - top), pointer(filtered) + top * (width * step + 1)
        for plane in range(step):
            above = pointer(bands[plane]) + WIDTH
            if step > 1:
                _split(source, width, rows, step, plane, pointer(spare))
            _band(pointer(spare) if step > 1 else source, width, rows, above + pitch, pitch)
            for row in range(rows):
                restored = above + (row + 1) * pitch
                out = pointer(pixels) + (top + row) * width * step + plane
                if step > 1:
                    for x in range(width):
                        out[x * step] = restored[x]
                else:
                    copy_bytes(restored, out, width, 0)
            copy_bytes(above + rows * pitch, above, width, 0)


def room(height: int, width: int) -> np.ndarray:
    """Return this thread's memory for a picture's filtered rows. What lies past its end may be read."""
    size = height * (width + 1)
    return scratch.take(_Room(size + 2 * WIDTH))[0].filtered[:size]


def restore(filtered: np.ndarray, height: int, width: int, step: int) -> np.ndarray:
    """Return the (height, width, `step`) bytes of the rows in `filtered`, which is from `room`."""
    # A plane's band has the row above it, and margins for the lanes that are before or past their rows.
    bands = np.zeros((step, WIDTH + 1, width + 3 * WIDTH), np.uint8)
    spare, pixels = np.empty(WIDTH * (width + 3), np.uint8), np.empty((height, width, step), np.uint8)
    _restore(filtered, height, width, bands, spare, pixels)
    return pixels
