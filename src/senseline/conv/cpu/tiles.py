"""The 8-bit kernel: a tile of pixels by a strip of channels, whose sums stay in registers."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from senseline.conv.cpu.padding import pad_band
from senseline.conv.cpu.setup import Setup
from senseline.simd import (
    F32,
    FORMS,
    I8,
    I32,
    REGISTERS,
    U8,
    WIDTH,
    Bytes,
    Floats,
    Int32s,
    Int64s,
    Pointer,
    Vector,
    dot_quads,
    inline,
    load,
    maximum,
    minimum,
    recast,
    round_to_int,
    routine,
    splat,
    stack,
    store,
    store_narrowed,
    to_float,
    view,
)

LANES = I32.lanes
# Each tile shape is (vectors of channels, pixels), with as many sums as the registers hold beside their
# operands.
_SHAPES = ((4, 6), (2, 8), (1, 8)) if REGISTERS == 32 else ((2, 4), (2, 4), (1, 6))
STRIP_VECTORS = tuple(vectors for vectors, _ in _SHAPES)
MOST_PIXELS = 8
#: Where the processor multiplies signed bytes faster, padded pixels are signed, and lower by this.
PIXEL_OFFSET = 128 * FORMS.prefers_signed_quads
_PIXELS = I8 if PIXEL_OFFSET else U8


class Tables(NamedTuple):
    """A layer, ready for images of one shape and layout. `packing` explains the terms."""

    setup: Annotated[Any, Setup.dtype]
    strips: Int32s
    steps: Int64s  # This is each step's offset from a window's corner.
    pixels: Int64s  # This is each window's corner in a padded band.
    weights: Bytes
    bias: Int32s
    scale: Floats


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


@routine
def _write_some(sums: Pointer, pixels: int, vectors: int, first: int, table: Tables, out: Pointer) -> None:
    """Write a tile that lacks some pixels or channels."""
    setup, lanes = table.setup[0], stack(np.int32, LANES)
    by = rounding(setup.low, setup.high, setup.zero_point)
    for pixel in range(pixels):
        for vector in range(vectors):
            channel, value = first + vector * LANES, sums[pixel * vectors + vector]
            store(
                lanes,
                rounded(to_float(value, F32) * load(table.scale + channel), by)
                if setup.requantized
                else value,
            )
            for lane in range(min(LANES, setup.outputs - channel)):
                if setup.requantized:
                    out[pixel * setup.outputs + channel + lane] = lanes[lane]
                else:
                    recast(out, np.int32)[pixel * setup.outputs + channel + lane] = lanes[lane]


def _strip(vectors: int, pixels: int) -> Callable[..., None]:
    """Return the routine for strips that are `vectors` wide, which takes `pixels` pixels at a time."""
    size = vectors * pixels

    @routine
    def strip(
        image: Pointer,
        count: int,
        first: int,
        steps: Pointer,
        length: int,
        weights: Pointer,
        table: Tables,
        out: Pointer,
    ) -> None:
        setup = table.setup[0]
        outputs, requantized, by = (
            setup.outputs,
            setup.requantized,
            rounding(setup.low, setup.high, setup.zero_point),
        )
        sums, spilled, factors, corners = (
            stack(I32, size),
            stack(I32, size),
            stack(I8, vectors),
            stack(np.int64, pixels),
        )
        for start in range(0, count, pixels):
            for pixel in range(pixels):
                corners[pixel] = table.pixels[start + pixel]
                for vector in range(vectors):
                    sums[pixel * vectors + vector] = load(table.bias + first + vector * LANES)
            for step in range(length):
                offset = image + steps[step]
                for vector in range(vectors):
                    factors[vector] = view(load(weights + (step * vectors + vector) * WIDTH), I8)
                for pixel in range(pixels):
                    quad = view(splat(I32, recast(offset + corners[pixel], np.int32)[0]), _PIXELS)
                    for vector in range(vectors):
                        sums[pixel * vectors + vector] = dot_quads(
                            sums[pixel * vectors + vector], quad, factors[vector]
                        )

            # Without this copy, the loops below would keep `sums` out of registers.
            for index in range(size):
                spilled[index] = sums[index]
            if start + pixels > count or first + vectors * LANES > outputs:
                place = out + start * outputs * (1 if requantized else 4)
                _write_some(spilled, min(pixels, count - start), vectors, first, table, place)
            elif requantized:
                for pixel in range(pixels):
                    for vector in range(vectors):
                        channel = first + vector * LANES
                        scaled = to_float(spilled[pixel * vectors + vector], F32) * load(
                            table.scale + channel
                        )
                        store_narrowed(out + (start + pixel) * outputs + channel, rounded(scaled, by))
            else:
                for pixel in range(pixels):
                    for vector in range(vectors):
                        index = (start + pixel) * outputs + first + vector * LANES
                        store(recast(out, np.int32) + index, spilled[pixel * vectors + vector])

    return strip


_made = {shape: _strip(*shape) for shape in _SHAPES}
_wide, _medium, _narrow = (_made[shape] for shape in _SHAPES)


@routine
def convolve_band(image: Pointer, top: int, table: Tables, padded: Pointer, out: Pointer) -> None:
    """Write the band of one image's channels-last result that starts at row `top`."""
    setup = table.setup[0]
    rows = min(setup.band, setup.out_height - top)
    pad_band(image, top * setup.down - setup.top, (rows - 1) * setup.down + setup.span, setup, padded)
    out += top * setup.out_width * setup.outputs * (1 if setup.requantized else 4)
    steps, weights, count = table.steps, table.weights, rows * setup.out_width
    for index in range(setup.strips):
        first, vectors, length = (
            table.strips[3 * index],
            table.strips[3 * index + 1],
            table.strips[3 * index + 2],
        )
        if vectors > 2:
            _wide(padded, count, first, steps, length, weights, table, out)
        elif vectors == 2:
            _medium(padded, count, first, steps, length, weights, table, out)
        else:
            _narrow(padded, count, first, steps, length, weights, table, out)
        steps, weights = steps + length, weights + length * vectors * WIDTH
