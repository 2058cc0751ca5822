"""The 8-bit kernel: a tile of pixels by a strip of channels, whose sums stay in registers."""

from collections.abc import Callable

import numpy as np

from senseline.conv.cpu.rounding import narrowed, narrowing_of, scaled
from senseline.conv.cpu.setup import END, LANES, PIXELS, Strip, Tables
from senseline.simd import (
    I8,
    I32,
    I64,
    REGISTERS,
    WIDTH,
    Pointer,
    add_pairs,
    dot_quads,
    load,
    recast,
    routine,
    splat,
    stack,
    store,
    store_pieces,
    untangle,
    view,
)

# Each tile shape is (vectors of channels, pixels), with as many sums as the registers hold beside their
# operands, and always a multiple of four. The last two take the pixels that the widest leaves over.
_SHAPES = (
    ((4, 6), (2, 8), (1, 8), (4, 2), (4, 1)) if REGISTERS == 32 else ((2, 4), (2, 4), (1, 8), (2, 2), (2, 2))
)
STRIP_VECTORS = tuple(vectors for vectors, _ in _SHAPES[:3])
MOST_PIXELS = max(pixels for _, pixels in _SHAPES)
_WIDEST, _WIDE_PIXELS = _SHAPES[0]


@routine
def _write_some(tile: Pointer, pixels: int, strip: Strip, table: Tables, out: Pointer) -> None:
    """Copy the results of a tile that lacks some pixels or channels, as bytes."""
    setup = table.setup[0]
    item, outputs, vectors = 1 if setup.requantized else 4, setup.outputs, strip.vectors
    for pixel in range(pixels):
        for vector in range(vectors):
            source = tile + (pixel * vectors + vector) * LANES * item
            target = out + (pixel * outputs + table.channels[strip.place + vector]) * item
            for index in range(min(LANES, outputs) * item):
                target[index] = source[index]


def _tiles(vectors: int, pixels: int, split: int = 1) -> Callable[..., None]:
    """Return the routine for strips that are `vectors` wide, which takes `pixels` pixels at a time.

    With a `split` of 2, each channel has two lanes, and a step takes eight bytes. A narrow strip then uses
    each load of pixels twice, where it would otherwise wait for them.
    """
    size, room, across = vectors * pixels, vectors * pixels * LANES, vectors * split
    held = across * pixels
    word, words = (np.int32, I32) if split == 1 else (np.int64, I64)

    @routine
    def tiles(
        image: Pointer, begin: int, end: int, count: int, strip: Strip, table: Tables, out: Pointer
    ) -> None:
        """Write a strip's channels for the pixels from `begin` to `end`, of the `count` in a band."""
        setup, whole = table.setup[0], strip.whole
        outputs, requantized, by = setup.outputs, setup.requantized, narrowing_of(setup)
        steps, weights = table.steps + strip.steps, table.weights + strip.weights
        bias, scales = table.bias + strip.place * LANES, table.scale + strip.place * LANES
        sums, factors, corners = stack(I32, held), stack(I8, across), stack(np.int64, pixels)
        places, spare = stack(np.int64, size), stack(np.int32, room)
        for index in range(size):
            places[index] = index // vectors * outputs + table.channels[strip.place + index % vectors]

        last = count - 1  # A band may have fewer pixels than a tile, and end where the caller's memory does.
        for wanted in range(begin, end, pixels):
            start = max(min(wanted, count - pixels), 0)  # The last tile overlaps the one before.
            for pixel in range(pixels):
                corners[pixel] = table.pixels[min(start + pixel, last)]
                for vector in range(across):
                    sums[pixel * across + vector] = (
                        load(bias + vector * LANES) if split == 1 else splat(I32, 0)
                    )
            # LLVM would unroll a loop whose length it could count, and then run out of registers.
            step = 0
            while True:
                offset = image + steps[step]
                for vector in range(across):
                    factors[vector] = view(load(weights + (step * across + vector) * WIDTH), I8)
                for pixel in range(pixels):
                    quads = view(splat(words, recast(offset + corners[pixel], word)[0]), PIXELS)
                    for vector in range(across):
                        index = pixel * across + vector
                        sums[index] = dot_quads(sums[index], quads, factors[vector])
                step += 1
                if steps[step] == END:
                    break
            for index in range(size if split == 2 else 0):
                sums[index] = add_pairs(sums[2 * index], sums[2 * index + 1]) + load(bias)

            # With fewer channels than lanes, a vector runs on into later pixels, but must not pass the last.
            fits = (start + pixels - 1) * outputs + LANES <= count * outputs
            if requantized:
                for index in range(0, size, 4):
                    result = untangle(
                        narrowed(
                            scaled(sums[index], scales, index % vectors),
                            scaled(sums[index + 1], scales, (index + 1) % vectors),
                            scaled(sums[index + 2], scales, (index + 2) % vectors),
                            scaled(sums[index + 3], scales, (index + 3) % vectors),
                            by,
                        )
                    )
                    if not fits:
                        store(recast(spare, np.uint8) + index * LANES, result)
                    elif whole:
                        store(out + start * outputs + places[index], result)
                    else:
                        store_pieces(out + start * outputs, places + index, LANES, result)
            else:
                for index in range(size):
                    place = recast(out, np.int32) + start * outputs + places[index]
                    store(place if fits else spare + index * LANES, sums[index])
            if not fits:
                target = out + start * outputs * (1 if requantized else 4)
                _write_some(recast(spare, np.uint8), min(pixels, count), strip, table, target)

    return tiles


_made = {shape: _tiles(*shape) for shape in _SHAPES}
_wide, _medium, _narrow, _pairs, _last = (_made[shape] for shape in _SHAPES)
_split = _tiles(1, _SHAPES[1][1], split=2)


@routine
def convolve_strips(image: Pointer, count: int, table: Tables, out: Pointer) -> None:
    """Write `count` pixels of the result from a padded band, a strip at a time."""
    tiled = count - count % _WIDE_PIXELS
    if tiled and count - tiled == _WIDE_PIXELS - 1:
        tiled = count
    paired = count - (count - tiled) % 2
    for index in range(table.setup[0].strips):
        strip = table.strips[index]
        if strip.vectors == _WIDEST:
            if tiled:
                _wide(image, np.int64(0), tiled, count, strip, table, out)
            if tiled < paired:
                _pairs(image, tiled, paired, count, strip, table, out)
            if paired < count:
                _last(image, paired, count, count, strip, table, out)
        elif strip.vectors == 2:
            _medium(image, np.int64(0), count, count, strip, table, out)
        elif strip.split:
            _split(image, np.int64(0), count, count, strip, table, out)
        else:
            _narrow(image, np.int64(0), count, count, strip, table, out)
