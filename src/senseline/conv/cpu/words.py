"""The 16-bit kernel, which runs a band by one of Winograd's ways, or plainly on pixels that are widened once.

A *tile* is the block of outputs that one transform gives, or a single pixel along an axis that is plain. The
tiles of a *chunk* are transformed, multiplied at each point by a strip's weights, and transformed back.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from senseline.conv.cpu.rounding import narrowed, narrowing_of, scaled
from senseline.conv.cpu.setup import END, LANES, PIXEL_OFFSET, Setup, Tables
from senseline.conv.cpu.transforms import PLAIN, WAYS, Way
from senseline.simd import (
    I16,
    I32,
    REGISTERS,
    Pointer,
    dot_pairs,
    inline,
    load,
    prefetch_near,
    recast,
    routine,
    splat,
    stack,
    store,
    store_pieces,
    untangle,
    view,
)
from senseline.simd.linear import product_with

WORDS = I16.lanes
#: The products of this many tiles are summed together, and a chunk has at most the second number.
TOGETHER, MOST_TILES = 8 if REGISTERS == 32 else 6, 72
#: The sums of one vector at one point take this many int32. An odd number of vectors spreads over the cache.
SUMS_STEP = (MOST_TILES + 1) * LANES
_CHUNK_MULTIPLE = int(np.lcm(TOGETHER, 4))
_AHEAD = 1024  # Large weights come from afar, so these words are fetched ahead.
_STORED = np.int8 if PIXEL_OFFSET else np.uint8


class _Chunk(NamedTuple):
    first: int
    tiles: int
    across: int  # The tiles in a row of the band.
    rows: int  # The rows of the band's result.


def _products(vectors: int, tiles: int) -> Callable[..., None]:
    """Return the routine that multiplies `tiles` tiles at a time by `vectors` vectors of channels."""
    held = vectors * tiles

    @routine
    def products(
        words: Pointer, corners: Pointer, begin: int, end: int, weights: Pointer, table: Tables, out: Pointer
    ) -> None:
        """Write the sums of the tiles from `begin` to `end` at every point."""
        setup, steps = table.setup[0], table.steps
        points, pairs, word_step = setup.points, setup.quads, setup.word_step
        sums, factors, starts = stack(I32, held), stack(I16, vectors), stack(np.int64, tiles)
        for point in range(points):
            for first in range(begin, end, tiles):
                for tile in range(tiles):
                    starts[tile] = corners[first + tile]
                for index in range(held):
                    sums[index] = splat(I32, 0)
                step, at = 0, weights + point * pairs * vectors * WORDS
                # LLVM would unroll a loop whose length it could count, and then run out of registers.
                while True:
                    offset = words + point * word_step + steps[step]
                    for vector in range(vectors):
                        factors[vector] = load(at + vector * WORDS)
                    prefetch_near(at + _AHEAD)
                    for tile in range(tiles):
                        pair = view(splat(I32, recast(offset + starts[tile], np.int32)[0]), I16)
                        for vector in range(vectors):
                            sums[tile * vectors + vector] += dot_pairs(pair, factors[vector])
                    step, at = step + 1, at + vectors * WORDS
                    if steps[step] == END:
                        break
                for vector in range(vectors):
                    place = out + (vector * points + point) * SUMS_STEP + first * LANES
                    for tile in range(tiles):
                        store(place + tile * LANES, sums[tile * vectors + vector])

    return products


_wide, _four, _two, _narrow = _products(2, TOGETHER), _products(2, 4), _products(2, 2), _products(1, TOGETHER)


@inline
def _multiply(words: Pointer, corners: Pointer, tiles: int, index: int, table: Tables, out: Pointer) -> None:
    """Write the sums of one strip for a chunk. Those of a few more tiles may be written, and never used."""
    strip, begin = table.strips[index], np.int64(0)
    weights = recast(table.weights, np.int16) + strip.weights
    if strip.vectors == 1:
        _narrow(words, corners, begin, tiles, weights, table, out)
        return
    most = tiles if tiles % TOGETHER == TOGETHER - 1 else tiles - tiles % TOGETHER
    _wide(words, corners, begin, most, weights, table, out)
    if tiles - most > 2:
        _four(words, corners, most, most + 4, weights, table, out)
        most += 4
    if most < tiles:
        _two(words, corners, most, tiles, weights, table, out)


def _forward(way: Way) -> Callable[..., None]:
    """Return the routine that transforms a chunk's pixels, or along a plain axis the whole band's."""
    down, across = (product_with(*each.in_halves()[0]) for each in way)
    height, width, columns = way.down.tile, way.across.tile, way.across.points
    stored, room = _STORED if way.down is PLAIN else np.int8, way.points * WORDS

    @routine
    def rows(padded: Pointer, chunk: _Chunk, setup: Setup, out: Pointer) -> None:
        pitch, word_step, pixels = setup.pitch, setup.word_step, recast(padded, stored)
        count, length = -(-chunk.rows // height), pitch
        if height == 1:
            count, length = 1, ((chunk.rows - 1) * setup.down + setup.span) * pitch
        for row in range(count if chunk.first == 0 else 0):
            for at in range(0, length, WORDS):
                down(pixels + row * height * pitch + at, pitch, out + row * pitch + at, word_step)

    @routine
    def tiles(padded: Pointer, chunk: _Chunk, setup: Setup, out: Pointer) -> None:
        pitch, word_step, channels, half = setup.pitch, setup.word_step, setup.channels, stack(np.int16, room)
        y, x = divmod(chunk.first, chunk.across)
        for tile in range(chunk.tiles):
            corner = recast(padded, stored) + y * height * pitch + x * width * channels
            for at in range(0, channels, WORDS):
                for column in range(columns):
                    down(corner + column * channels + at, pitch, half + column * WORDS, columns * WORDS)
                for row in range(0, room // WORDS, columns):
                    across(half + row * WORDS, WORDS, out + row * word_step + tile * channels + at, word_step)
            y, x = (y, x + 1) if x + 1 < chunk.across else (y + 1, 0)

    return rows if way.across is PLAIN else tiles


def _backward(way: Way) -> Callable[..., None]:
    """Return the routine that makes results of a chunk's sums, for one vector of channels."""
    is_plain, inverse, shift = way.down is PLAIN, way.inverse, way.shift
    down, across = (product_with(*each.in_halves()[1]) for each in way)
    height, width, columns = way.down.tile, way.across.tile, way.across.points
    size = max(height * width, 4)  # Plain pixels go four at a time too, which fills a vector of bytes.
    room, results = height * columns * LANES, size * LANES

    @routine
    def backward(sums: Pointer, chunk: _Chunk, vector: int, table: Tables, out: Pointer) -> None:
        setup, half, whole = table.setup[0], stack(np.int32, room), stack(np.int32, results)
        outputs, requantized, by, last_x = (
            setup.outputs,
            setup.requantized,
            narrowing_of(setup),
            setup.out_width - 1,
        )
        bias, scale, channel = (
            load(table.bias + vector * LANES),
            table.scale + vector * LANES,
            table.channels[vector],
        )
        values, places = stack(I32, 4), stack(np.int64, 4)
        y, x = divmod(chunk.first, chunk.across)
        for tile in range(0, chunk.tiles, 4 if is_plain else 1):
            found = sums + tile * LANES
            if not is_plain:
                for column in range(columns):
                    down(
                        found + column * SUMS_STEP,
                        columns * SUMS_STEP,
                        half + column * LANES,
                        columns * LANES,
                    )
                for row in range(height):
                    across(half + row * columns * LANES, LANES, whole + row * width * LANES, LANES)
                found = whole
            # An output beyond the edge goes to the nearest one inside. The last go first, so that is mended.
            for end in range(size, 0, -4):
                for part in range(4):
                    index = end - 1 - part
                    values[part] = (load(found + index * LANES) * inverse >> shift) + bias
                    if is_plain:
                        pixel = chunk.first + min(tile + index, chunk.tiles - 1)
                    else:
                        row = min(y * height + index // width, chunk.rows - 1)
                        pixel = row * (last_x + 1) + min(x * width + index % width, last_x)
                    places[part] = pixel * outputs + channel
                if requantized:
                    a, b = scaled(values[0], scale, 0), scaled(values[1], scale, 0)
                    result = narrowed(a, b, scaled(values[2], scale, 0), scaled(values[3], scale, 0), by)
                    store_pieces(out, places, LANES, untangle(result))
                else:
                    for part in range(4):
                        store(recast(out, np.int32) + places[part], values[part])
            y, x = (y, x + 1) if x + 1 < chunk.across else (y + 1, 0)

    return backward


def _band(way: Way) -> Callable[..., None]:
    """Return the routine that runs a band one `way`."""
    forward, backward = _forward(way), _backward(way)
    height, width, points, by_chunks = way.down.tile, way.across.tile, way.points, way.across is not PLAIN

    @inline
    def band(padded: Pointer, rows: int, table: Tables, scratch: Pointer, out: Pointer) -> None:
        setup = table.setup[0]
        words, sums = recast(scratch + setup.words_at, np.int16), recast(scratch + setup.sums_at, np.int32)
        across = -(-setup.out_width // width)
        count = across * -(-rows // height)
        size = -(-count // -(-count // MOST_TILES))
        size += -size % _CHUNK_MULTIPLE
        for first in range(0, count, size):
            chunk = _Chunk(first, min(size, count - first), across, rows)
            forward(padded, chunk, setup, words)
            for index in range(setup.strips):
                strip = table.strips[index]
                _multiply(words, table.pixels + (0 if by_chunks else first), chunk.tiles, index, table, sums)
                for vector in range(strip.vectors):
                    backward(sums + vector * points * SUMS_STEP, chunk, strip.place + vector, table, out)

    return band


_plainly, _two_by_two, _four_by_four, _down_three, _down_five = map(_band, WAYS)


@routine
def convolve_words(padded: Pointer, rows: int, table: Tables, scratch: Pointer, out: Pointer) -> None:
    """Write `rows` rows of the result from a padded band."""
    way = table.setup[0].way
    if way == 0:
        _plainly(padded, rows, table, scratch, out)
    elif way == 1:
        _two_by_two(padded, rows, table, scratch, out)
    elif way == 2:
        _four_by_four(padded, rows, table, scratch, out)
    elif way == 3:
        _down_three(padded, rows, table, scratch, out)
    else:
        _down_five(padded, rows, table, scratch, out)
