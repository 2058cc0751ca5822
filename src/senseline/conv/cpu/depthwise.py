"""The kernels for depthwise layers, in which each channel has a window of its own.

A row is taken as a flat run of bytes, so a vector may hold part of a pixel or several pixels. Which channels
it holds is its *phase*, and each phase has its own weights. Four taps' vectors are *woven* into four others,
with a *quad* of one channel's taps in each lane, ready for the dot product. Packing the results undoes that.
"""

import numpy as np

from senseline.conv.cpu.copies import copy_run
from senseline.conv.cpu.rounding import Narrowing, narrowed, narrowing_of, scaled
from senseline.conv.cpu.setup import LANES, PIXELS, Tables
from senseline.simd import (
    I8,
    I32,
    U16,
    WIDTH,
    Pointer,
    Vector,
    dot_quads,
    inline,
    interleave_high,
    interleave_low,
    load,
    routine,
    stack,
    store,
    view,
)


@inline
def _weave(a: Vector, b: Vector, c: Vector, d: Vector, quads: Pointer) -> None:
    first, second = view(interleave_low(a, b), U16), view(interleave_low(c, d), U16)
    quads[0], quads[1] = (
        view(interleave_low(first, second), PIXELS),
        view(interleave_high(first, second), PIXELS),
    )
    first, second = view(interleave_high(a, b), U16), view(interleave_high(c, d), U16)
    quads[2], quads[3] = (
        view(interleave_low(first, second), PIXELS),
        view(interleave_high(first, second), PIXELS),
    )


@inline
def _write(sums: Pointer, scales: Pointer, by: Narrowing, room: int, out: Pointer) -> None:
    """Requantise four vectors of sums, and write them, or as many bytes as there is `room` for."""
    a, b = scaled(sums[0], scales, 0), scaled(sums[1], scales, 1)
    result = narrowed(a, b, scaled(sums[2], scales, 2), scaled(sums[3], scales, 3), by)
    if room >= WIDTH:
        store(out, result)
    else:
        spare = stack(np.uint8, WIDTH)
        store(spare, result)
        copy_run(spare, out, room, 0)


@routine
def any_window(image: Pointer, rows: int, table: Tables, out: Pointer) -> None:
    """Write `rows` of the result from a padded band, weaving each quad of taps where it is needed."""
    setup, steps = table.setup[0], table.steps
    length, pitch, count, by = (
        setup.out_width * setup.outputs,
        setup.pitch * setup.down,
        setup.quads,
        narrowing_of(setup),
    )
    sums, quads = stack(I32, 4), stack(PIXELS, 4)
    # A row's last vector runs on into the next row, so it is written first.
    for vector in range((length - 1) // WIDTH, -1, -1):
        x, phase = vector * WIDTH, table.channels[vector]
        weights, bias = table.weights + phase * count * 4 * WIDTH, table.bias + phase * WIDTH
        for row in range(rows):
            corner = image + row * pitch + x
            for part in range(4):
                sums[part] = load(bias + part * LANES)
            for tap in range(0, 4 * count, 4):
                a, b = load(corner + steps[tap]), load(corner + steps[tap + 1])
                _weave(a, b, load(corner + steps[tap + 2]), load(corner + steps[tap + 3]), quads)
                for part in range(4):
                    factors = view(load(weights + (tap + part) * WIDTH), I8)
                    sums[part] = dot_quads(sums[part], quads[part], factors)
            _write(sums, table.scale + phase * WIDTH, by, (rows - row) * length - x, out + row * length + x)


@inline
def _weave_row(corner: Pointer, middle: int, right: int, quads: Pointer) -> None:
    last = load(corner + right)
    _weave(load(corner), load(corner + middle), last, last, quads)


@routine
def three_rows(image: Pointer, rows: int, table: Tables, out: Pointer) -> None:
    """Do the same for a window of three by three that moves down by one row or two.

    Each row is woven once, and adds to the sums of all the windows that it lies in.
    """
    setup, middle, right = table.setup[0], table.steps[1], table.steps[2]
    length, pitch, by = setup.out_width * setup.outputs, setup.pitch, narrowing_of(setup)
    sums, older, newer = stack(I32, 4), stack(I32, 4), stack(I32, 4)
    quads, factors, by_one = stack(PIXELS, 4), stack(I8, 12), setup.down == 1
    for vector in range((length - 1) // WIDTH, -1, -1):
        x, phase = vector * WIDTH, table.channels[vector]
        bias, scales, corner = table.bias + phase * WIDTH, table.scale + phase * WIDTH, image + x
        for part in range(12):
            factors[part] = view(load(table.weights + (phase * 12 + part) * WIDTH), I8)
        _weave_row(corner, middle, right, quads)
        for part in range(4):
            older[part] = newer[part] = dot_quads(load(bias + part * LANES), quads[part], factors[part])
        for row in range(rows):
            if row == 0 or not by_one:
                corner += pitch
                _weave_row(corner, middle, right, quads)
                for part in range(4):
                    older[part] = dot_quads(newer[part], quads[part], factors[4 + part])
                    if by_one:
                        newer[part] = dot_quads(load(bias + part * LANES), quads[part], factors[part])
            corner += pitch
            _weave_row(corner, middle, right, quads)
            for part in range(4):
                sums[part] = dot_quads(older[part], quads[part], factors[8 + part])
                older[part] = dot_quads(newer[part], quads[part], factors[4 + part])
                newer[part] = dot_quads(load(bias + part * LANES), quads[part], factors[part])
            _write(sums, scales, by, (rows - row) * length - x, out + row * length + x)
