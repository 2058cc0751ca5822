"""Bilinear resampling by byte lookups.

Eight neighbouring outputs, a *piece*, nearly always read from one *window* of 16 columns and 4 rows. Each
output then has a *code* of 16 bits: its column and row in the window, and its two fractions. The few
*strays* that lie outside their piece's window, or across the image's edge, are done one by one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from senseline.simd import (
    F32,
    I8,
    I32,
    SPILL,
    U8,
    U16,
    WIDTH,
    WINDOW,
    Addresses,
    Array1,
    Array2,
    Int32s,
    Pointer,
    Table,
    UInt16s,
    UInt32s,
    Vector,
    addresses,
    anywhere,
    append_lanes,
    bits,
    dot_pairs,
    equal,
    inline,
    kernel,
    load,
    load_first,
    load_pieces,
    lookup,
    maximum,
    minimum,
    multiply_high,
    narrow,
    pointer,
    prefetch,
    recast,
    round_to_int,
    routine,
    scratch,
    select,
    splat,
    store,
    store_narrowed,
    unpack,
    view,
)

_PIECE, _COLUMNS, _ROWS = 8, 16, 4
_BLACK = _COLUMNS - 1  # No output can begin in a window's last column, so that code gives black.
_LANES, _HALF = F32.lanes, WIDTH // 2
_IS_SECOND_PIECE = Table((np.arange(_LANES) >= _PIECE).astype(np.int32))
# A lookup may reach further than one window, so each piece's picks start at its own.
_FIRST_PICKS = Table((np.arange(_HALF) // _PIECE * _COLUMNS % WINDOW * 0x101 + 0x100).astype(np.uint16))


class Image(NamedTuple):
    """The pixels to resample, whose rows follow each other. It is at least as large as a window."""

    pixels: Pointer
    width: int
    height: int


class Maps(NamedTuple):
    """The position in the image of each output."""

    x: Pointer
    y: Pointer
    columns: int
    rows: int


class Tables(NamedTuple):
    """Maps that have been encoded. Each row of codes is padded to whole vectors."""

    codes: UInt16s
    starts: Int32s
    strays: Int32s  # Each has its place in the output, and its x and y.


class Row(NamedTuple):
    """The scratch memory for one row of outputs."""

    x: Int32s  # The positions, in 32nds of a pixel.
    y: Int32s
    left: Int32s  # The corners of the pieces' windows.
    top: Int32s
    codes: UInt16s
    starts: Int32s
    strays: UInt32s


@inline
def _fixed(positions: Pointer, count: int, side: int) -> Vector:
    """Return positions in 32nds. All that lie well outside the image, or are NaN, become alike."""
    return round_to_int(minimum(maximum(load_first(positions, count), -2), side) * 32)


@inline
def _of_pieces(values: Pointer, first: int) -> Vector:
    piece = values + first // _PIECE
    return select(load(_IS_SECOND_PIECE) > 0, splat(I32, piece[1]), piece[0])


@routine
def _encode(
    map_x: Pointer, map_y: Pointer, count: int, image: Image, row: Row, codes: Pointer, starts: Pointer
) -> int:
    """Write the codes and the windows of `count` outputs, list their strays in `row`, and count those."""
    padded, strays = count + -count % WIDTH, 0
    for first in range(0, padded, _LANES):
        store(row.x + first, _fixed(map_x + first, count - first, image.width))
        store(row.y + first, _fixed(map_y + first, count - first, image.height))
    for piece in range(padded // _PIECE):
        first, last = min(piece * _PIECE, count - 1), min(piece * _PIECE + _PIECE, count) - 1
        left = max(min(min(row.x[first], row.x[last]) >> 5, image.width - _COLUMNS), 0)
        top = max(min(min(row.y[first], row.y[last]) - 4 >> 5, image.height - _ROWS), 0)
        row.left[piece], row.top[piece], starts[piece] = left, top, top * image.width + left
    for first in range(0, padded, _LANES):
        x, y = load(row.x + first), load(row.y + first)
        column, line = (x >> 5) - _of_pieces(row.left, first), (y >> 5) - _of_pieces(row.top, first)
        fits = (column > -1) & (column < _COLUMNS - 1) & (line > -1) & (line < _ROWS - 1)
        store_narrowed(
            codes + first, select(fits, column | line << 4 | (x & 31) << 6 | (y & 31) << 11, _BLACK)
        )
        touches = (x > -32) & (x < 32 * image.width) & (y > -32) & (y < 32 * image.height)
        stray = bits(touches) & ~bits(fits) & (1 << max(min(count - first, _LANES), 0)) - 1
        if stray:
            strays += append_lanes(row.strays + strays, stray, first)
    return strays


@inline
def _blend(image: Image, codes: Pointer, starts: Pointer) -> Vector:
    """Return half a vector of outputs, in 16-bit lanes."""
    code = load(codes)
    picks, line = view((code & 15) * 0x101 + load(_FIRST_PICKS) & (WINDOW - 1) * 0x101, U8), code & 0x30
    upper = lower = splat(U16, 0)
    for row in range(_ROWS):
        pairs = view(lookup(load_pieces(image.pixels + row * image.width, starts, _COLUMNS), picks), U16)
        if row < _ROWS - 1:
            upper = select(equal(line, row << 4), pairs, upper) if row else pairs
        lower = select(equal(line, row - 1 << 4), pairs, lower) if row > 1 else pairs
    weights, down = view((code >> 6 & 31) * 255 + 32, I8), (code & 0xF800) >> 1
    above, below = (
        view(dot_pairs(view(upper, U8), weights), U16),
        view(dot_pairs(view(lower, U8), weights), U16),
    )
    # The difference is raised by 8192 to keep it positive, which adds 256 times the fraction. Both factors
    # must stay below 2**15.
    value = above + multiply_high(below - above + 8192 << 1, down) - (down >> 2) + 16 >> 5
    return select(equal(code & 15, _BLACK), splat(U16, 0), value)


@routine
def _resample(image: Image, codes: Pointer, starts: Pointer, count: int, out: Pointer) -> None:
    """Write `count` outputs, and any more that the last vector covers."""
    for first in range(0, count, WIDTH):
        windows = starts + first // _PIECE
        prefetch(image.pixels + windows[0] + 2 * _ROWS * image.width)
        low, high = (
            _blend(image, codes + first, windows),
            _blend(image, codes + first + _HALF, windows + _HALF // _PIECE),
        )
        store(out + first, narrow(low, high))


@inline
def _one_output(image: Image, x: int, y: int) -> int:
    total = 512
    for row in range(max(y >> 5, 0), min((y >> 5) + 2, image.height)):
        for column in range(max(x >> 5, 0), min((x >> 5) + 2, image.width)):
            weight = (32 - abs(x - 32 * column)) * (32 - abs(y - 32 * row))
            total += weight * image.pixels[row * image.width + column]
    return total >> 10


@kernel("resampling")
def _remap(
    pixels: Array2[np.uint8],
    map_x: Array2[np.float32],
    map_y: Array2[np.float32],
    memory: Addresses,
    out: Array1[np.uint8],
) -> None:
    image, row, count = (
        Image(pointer(pixels), pixels.shape[1], len(pixels)),
        unpack(Row, memory),
        map_x.shape[1],
    )
    for y in range(len(map_x)):
        strays = _encode(pointer(map_x[y]), pointer(map_y[y]), count, image, row, row.codes, row.starts)
        _resample(image, row.codes, row.starts, count, pointer(out) + y * count)
        for stray in range(strays):
            x = row.strays[stray]
            pointer(out)[y * count + x] = _one_output(image, row.x[x], row.y[x])


@anywhere
def _padded(columns: int) -> int:
    return columns + -columns % WIDTH


@anywhere
def table_sizes(columns: int, rows: int) -> Tables:
    """Return the sizes of the tables for maps of that size, of which every output may be a stray."""
    return Tables(rows * _padded(columns), rows * _padded(columns) // _PIECE, 3 * rows * columns)


@anywhere
def row_sizes(columns: int) -> Row:
    """Return the sizes of the scratch memory for a row of outputs."""
    padded = columns + WIDTH
    return Row(padded, padded, padded, padded, padded, padded, padded + SPILL)


@anywhere
def least_size(width: int, height: int) -> tuple[int, int]:
    """Return an image's size once it holds a window. Black may be added, as all beyond it is black anyway."""
    return max(width, _COLUMNS), max(height, _ROWS)


@routine
def tabulate(image: Image, maps: Maps, row: Row, out: Tables) -> int:
    """Encode every row of the maps for images of one size, and count the strays."""
    total, columns = 0, maps.columns
    for y in range(maps.rows):
        first, at = y * columns, y * _padded(columns)
        codes, starts = out.codes + at, out.starts + at // _PIECE
        for stray in range(_encode(maps.x + first, maps.y + first, columns, image, row, codes, starts)):
            x, entry, total = row.strays[stray], out.strays + 3 * total, total + 1
            entry[0], entry[1], entry[2] = first + x, row.x[x], row.y[x]
    return total


@routine
def apply(image: Image, tables: Tables, columns: int, rows: int, strays: int, out: Pointer) -> None:
    """Resample an image by encoded maps. `out` has a vector to spare."""
    for y in range(rows):
        at = y * _padded(columns)
        _resample(image, tables.codes + at, tables.starts + at // _PIECE, columns, out + y * columns)
    for stray in range(strays):
        entry = tables.strays + 3 * stray
        out[entry[0]] = _one_output(image, entry[1], entry[2])


@kernel("the tables for resampling")
def _tabulate(
    width: int,
    height: int,
    map_x: Array2[np.float32],
    map_y: Array2[np.float32],
    memory: Addresses,
    out: Addresses,
) -> int:
    image = Image(recast(pointer(out), np.uint8), width, height)  # Only its size is used.
    maps = Maps(pointer(map_x), pointer(map_y), map_x.shape[1], len(map_x))
    return tabulate(image, maps, unpack(Row, memory), unpack(Tables, out))


@kernel("rectification")
def _apply(
    pixels: Array2[np.uint8], tables: Addresses, columns: int, rows: int, strays: int, out: Array1[np.uint8]
) -> None:
    image = Image(pointer(pixels), pixels.shape[1], len(pixels))
    apply(image, unpack(Tables, tables), columns, rows, strays, pointer(out))


def _memory(columns: int) -> np.ndarray:
    return scratch.take(row_sizes(columns))[1]


def _holding_a_window(image: np.ndarray) -> np.ndarray:
    height, width = image.shape
    least = least_size(width, height)
    return (
        image if least == (width, height) else np.pad(image, ((0, least[1] - height), (0, least[0] - width)))
    )


def remap(image: np.ndarray, map_x: np.ndarray, map_y: np.ndarray) -> np.ndarray:
    """Return the image's values at the maps' positions."""
    out = np.empty(map_x.size + WIDTH, np.uint8)
    _remap(_holding_a_window(image), map_x, map_y, _memory(map_x.shape[1]), out)
    return out[: map_x.size].reshape(map_x.shape)


def prepare(
    shape: tuple[int, int], map_x: np.ndarray, map_y: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Encode the maps once, and return a function that remaps an image of `shape`."""
    (rows, columns), sizes = map_x.shape, table_sizes(*map_x.shape[::-1])
    tables = Tables(*map(scratch.aligned, sizes, (np.uint16, np.int32, np.int32)))
    strays = _tabulate(*least_size(shape[1], shape[0]), map_x, map_y, _memory(columns), addresses(tables))
    tables = tables._replace(strays=tables.strays[: 3 * strays].copy())
    held = tables, addresses(tables)

    def resample(image: np.ndarray) -> np.ndarray:
        out = np.empty(rows * columns + WIDTH, np.uint8)
        _apply(_holding_a_window(image), held[1], columns, rows, strays, out)
        return out[: rows * columns].reshape(rows, columns)

    return resample
