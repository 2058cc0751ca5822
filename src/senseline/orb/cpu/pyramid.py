"""Building each level, inside a mirrored border."""

import numpy as np

from senseline.orb.plan import resize_taps
from senseline.simd import (
    I8,
    I16,
    U8,
    U16,
    WIDTH,
    WINDOW,
    Pointer,
    Vector,
    dot_pairs,
    inline,
    load,
    load_pieces,
    lookup,
    multiply_high,
    narrow,
    recast,
    routine,
    splat,
    store,
    view,
)

#: Rows and columns mirrored around a level: as far as the blur of any described pixel reads.
MIRRORED = 2
_PIECES = WIDTH // WINDOW


def tap_table(source: int, target: int) -> np.ndarray:
    """Two indices and two weights for each output along an axis."""
    return np.hstack(resize_taps(source, target))


def column_tables(source: int, target: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The columns' taps arranged for `resize`, or None where they lie too far apart for `lookup`.

    For each half vector of outputs: where its windows of source pixels start; then which bytes
    of them to pick, and their weights as 16 * coarse + fine, so that both parts fit a signed byte.
    """
    indices, weights = (
        np.pad(part, ((0, -target % WIDTH), (0, 0)), "edge") for part in resize_taps(source, target)
    )
    windows = indices.reshape(-1, WINDOW)
    picks = windows - windows[:, :1]
    if picks.max() >= WINDOW:
        return None
    coarse = np.minimum(weights >> 4, 127)
    parts = [part.reshape(-1, WIDTH) for part in (picks, coarse, weights - 16 * coarse)]
    return windows[:, 0], np.hstack(parts).astype(np.uint8)


@inline
def _across(row: Pointer, starts: Pointer, taps: Pointer) -> Vector:
    """Half a vector of horizontal sums, less their four low bits."""
    pairs = lookup(load_pieces(row, starts, WINDOW), load(taps))
    coarse = dot_pairs(pairs, view(load(taps + WIDTH), I8))
    return view(coarse + (dot_pairs(pairs, view(load(taps + 2 * WIDTH), I8)) >> 4), U16)


@routine
def resize(
    source: Pointer,
    stride: int,
    target: Pointer,
    pitch: int,
    width: int,
    height: int,
    rows: Pointer,
    starts: Pointer,
    taps: Pointer,
) -> None:
    """Fill `target`, whose rows are `pitch` apart, with `source` resampled."""
    for y in range(height):
        upper, lower = source + rows[4 * y] * stride, source + rows[4 * y + 1] * stride
        up, down = splat(U16, rows[4 * y + 2]), splat(U16, rows[4 * y + 3])
        start, tap = starts, taps
        for x in range(0, width, WIDTH):
            left = multiply_high(_across(upper, start, tap), up) + multiply_high(
                _across(lower, start, tap), down
            )
            start, tap = start + _PIECES, tap + 3 * WIDTH
            right = multiply_high(_across(upper, start, tap), up) + multiply_high(
                _across(lower, start, tap), down
            )
            start, tap = start + _PIECES, tap + 3 * WIDTH
            store(target + y * pitch + x, narrow((left + 2) >> 2, (right + 2) >> 2))


@routine
def resize_steeply(
    source: Pointer,
    stride: int,
    target: Pointer,
    pitch: int,
    width: int,
    height: int,
    rows: Pointer,
    columns: Pointer,
) -> None:
    """`resize` a pixel at a time, for ratios above 2. Such levels are small."""
    for y in range(height):
        for x in range(width):
            tap, value = columns + 4 * x, 2
            for side in range(2):
                row = source + rows[4 * y + side] * stride
                value += (((row[tap[0]] * tap[2] + row[tap[1]] * tap[3]) >> 4) * rows[4 * y + 2 + side]) >> 16
            target[y * pitch + x] = value >> 2


@inline
def copy_row(source: Pointer, target: Pointer, length: int) -> None:
    """Copy `length` bytes, at least a vector of them, touching none beyond."""
    for x in range(0, length - WIDTH, WIDTH):
        store(target + x, load(source + x))
    store(target + length - WIDTH, load(source + length - WIDTH))


@routine
def mirror(pixels: Pointer, stride: int, width: int, height: int) -> None:
    """Reflect a level about its edge pixels."""
    for y in range(height):
        row = pixels + y * stride
        for x in range(1, MIRRORED + 1):
            row[-x], row[width - 1 + x] = row[x], row[width - 1 - x]
    top, bottom = pixels - MIRRORED, pixels - MIRRORED + (height - 1) * stride
    for y in range(1, MIRRORED + 1):
        copy_row(top + y * stride, top - y * stride, width + 2 * MIRRORED)
        copy_row(bottom - y * stride, bottom + y * stride, width + 2 * MIRRORED)
