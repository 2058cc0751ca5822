"""A whole network for each image, in one call of compiled code."""

from typing import NamedTuple

import numpy as np

from senseline.conv.cpu import dense, elementwise, steps
from senseline.conv.cpu.assembler import Code
from senseline.conv.cpu.bands import convolve_band
from senseline.conv.cpu.pooling import average_floats, pool
from senseline.conv.cpu.program import Program
from senseline.conv.cpu.setup import Tables
from senseline.conv.cpu.sharing import counters_of, runner
from senseline.conv.cpu.softmax import exponential, softmax, table_softmax
from senseline.conv.interface import Runner
from senseline.conv.network import ops
from senseline.conv.network.ops import Layer, Tensor
from senseline.simd import (
    Addresses,
    Bytes,
    Pointer,
    bytes_of,
    fetch_add,
    inline,
    kernel,
    recast,
    routine,
    stack,
    unpack,
)
from senseline.simd.counters import claim, finish, wait_for

#: The outcome of a step that is not handled, since compiled code cannot raise. The images' outcomes are
#: summed, so this is more than any count of NaNs.
_UNKNOWN_STEP = 1 << 32
_TABLES = len(Tables._fields)


class _Work(NamedTuple):
    arena: Bytes
    padded: Bytes


@inline
def _at(address: int, spaces: tuple[Pointer, ...]) -> Pointer:
    return spaces[address >> steps.SPACE_SHIFT] + (address & (1 << steps.SPACE_SHIFT) - 1)


@inline
def _floats(address: Pointer) -> Pointer:
    return recast(address, np.float32)


@routine
def _infer(image: Pointer, code: Code, work: _Work, out: Pointer) -> int:
    """Run the steps on one image. Return 1 if a NaN was met, `_UNKNOWN_STEP` for such a step, or else 0."""
    met, spaces = 0, (work.arena, code.constants, image, out)
    for index in range(code.totals[0]):
        step = code.steps[index]
        source, other = _at(step.source, spaces), _at(step.other, spaces)
        table, target = _at(step.table, spaces), _at(step.target, spaces)
        if step.kind == steps.CONVOLVE:
            tables = unpack(Tables, code.convolutions + step.convolution * _TABLES)
            for top in range(0, tables.setup[0].out_height, tables.setup[0].band):
                convolve_band(source, top, tables, work.padded, target)
        elif step.kind == steps.DENSE:
            dense.multiply(source, step, table, target)
        elif step.kind == steps.PATCH:
            elementwise.patch(recast(source, np.int32), recast(other, np.int64), step, _floats(table), target)
        elif step.kind == steps.COPY:
            elementwise.copy(source, step, recast(table, np.int64), target)
        elif step.kind == steps.ADD or step.kind == steps.MULTIPLY:
            elementwise.combine(source, other, step, target)
        elif step.kind == steps.FIXED_ADD:
            elementwise.fixed_add(source, other, step, target)
        elif step.kind == steps.LOOKUP:
            elementwise.look_up(source, step, table, target)
        elif step.kind == steps.MAX_POOL or step.kind == steps.AVERAGE_POOL:
            pool(source, step, _floats(table), target)
        elif step.kind == steps.SOFTMAX:
            softmax(_floats(source), step, recast(table, np.float64), _floats(target))
        elif step.kind == steps.TABLE_SOFTMAX:
            table_softmax(source, step, _floats(table), target)
        elif step.kind == steps.QUANTIZE:
            met |= elementwise.quantize(_floats(source), step, target)
        elif step.kind == steps.DEQUANTIZE:
            elementwise.dequantize(source, step, _floats(target))
        elif step.kind == steps.DEQUANTIZE_SUMS:
            sums, zero_points = recast(source, np.int32), recast(other, np.int64)
            elementwise.dequantize_sums(sums, zero_points, step, _floats(table), _floats(target))
        elif step.kind == steps.ARITHMETIC:
            elementwise.arithmetic(_floats(source), _floats(other), step, _floats(target))
        elif step.kind == steps.EXP:
            exponential(_floats(source), step, _floats(target))
        elif step.kind == steps.FLOAT_AVERAGE:
            average_floats(_floats(source), step, _floats(table), recast(other, np.float64), _floats(target))
        else:
            return _UNKNOWN_STEP
    return met


@kernel("networks")
def _run(
    images: int,
    count: int,
    stride: int,
    out: int,
    tables: Addresses,
    memory: Addresses,
    shared: int,
    waits: bool,
) -> int:
    """Claim images until none is left, and return the sum of their outcomes. See `sharing` for the rest."""
    code, work, counters = (
        unpack(Code, tables),
        unpack(_Work, memory),
        counters_of(shared, stack(np.int64, 3)),
    )
    index = claim(counters, 1)
    while index < count:
        outcome = _infer(
            bytes_of(images) + index * stride, code, work, bytes_of(out) + index * code.totals[1]
        )
        fetch_add(counters + 2, outcome)
        finish(counters, 1)
        index = claim(counters, 1)
    if waits:
        wait_for(counters, count)
    return fetch_add(counters + 2, 0)


def _refuse(outcomes: int) -> None:
    if outcomes >= _UNKNOWN_STEP:
        raise NotImplementedError("the program has a kind of step that the cpu back end does not run")
    raise ValueError(ops.NAN_MESSAGE)


def network(steps: list[Layer], source: Tensor, results: list[Tensor]) -> Runner:
    """Return a function that runs a network on contiguous batches."""
    program = Program(steps, source, results)
    sizes, result = _Work(program.arena, program.padded), ops.side_by_side(results)
    return runner(_run, program.code, sizes, result, program.products, program, _refuse)
