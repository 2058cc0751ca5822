"""A whole network for each image, in one call of compiled code."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.conv.cpu import dense, elementwise, parts, steps
from senseline.conv.cpu.assembler import Code
from senseline.conv.cpu.bands import convolve_rows
from senseline.conv.cpu.pooling import arg_max, average_floats, pool
from senseline.conv.cpu.program import Program
from senseline.conv.cpu.resizing import interpolate
from senseline.conv.cpu.setup import Tables
from senseline.conv.cpu.sharing import counters_of, runner
from senseline.conv.cpu.softmax import exponential, softmax, table_softmax
from senseline.conv.cpu.steps import Step
from senseline.conv.interface import Runner
from senseline.conv.network import ops
from senseline.conv.network.ops import Layer, Tensor
from senseline.simd import (
    Addresses,
    Bytes,
    Pointer,
    addresses,
    bytes_of,
    fetch_add,
    inline,
    kernel,
    recast,
    scratch,
    stack,
    unchecked,
    unpack,
)
from senseline.simd.counters import claim, finish, is_raised, own_counters, wait_for

#: The outcome of a step that is not handled, since compiled code cannot raise. The images' outcomes are
#: summed, so this is more than any count of NaNs.
_UNKNOWN_STEP = 1 << 32
_APART = 16  # So many spare counters keep each thread's claims in cache lines of their own.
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


@inline
def _take_step(step: Step, spaces: tuple[Pointer, ...], code: Code, padded: Pointer) -> int:
    """Return 1 if a NaN was met, `_UNKNOWN_STEP` for such a step, or else 0."""
    source, other = _at(step.source, spaces), _at(step.other, spaces)
    table, target = _at(step.table, spaces), _at(step.target, spaces)
    if step.kind == steps.CONVOLVE:
        tables = unpack(Tables, code.convolutions + step.convolution * _TABLES)
        convolve_rows(source, step.top, step.top + step.rows, tables, padded, target)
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
        return int(elementwise.quantize(_floats(source), step, target))
    elif step.kind == steps.DEQUANTIZE:
        elementwise.dequantize(source, step, _floats(target))
    elif step.kind == steps.DEQUANTIZE_SUMS:
        sums, zero_points = recast(source, np.int32), recast(other, np.float64)
        elementwise.dequantize_sums(sums, zero_points, step, _floats(table), _floats(target))
    elif step.kind == steps.ARITHMETIC:
        elementwise.arithmetic(_floats(source), _floats(other), step, _floats(target))
    elif step.kind == steps.EXP:
        exponential(_floats(source), step, _floats(target))
    elif step.kind == steps.FLOAT_AVERAGE:
        average_floats(_floats(source), step, _floats(table), recast(other, np.float64), _floats(target))
    elif step.kind == steps.PAIR_LOOKUP:
        elementwise.look_up_pairs(source, other, step, table, target)
    elif step.kind == steps.INTERPOLATE:
        interpolate(source, step, recast(table, np.int64), target)
    elif step.kind == steps.ARG_MAX:
        arg_max(source, step, target)
    else:
        return _UNKNOWN_STEP
    return 0


@inline
def _in_team(
    spaces: tuple[Pointer, ...], code: Code, padded: Pointer, counters: Pointer, leads: bool
) -> None:
    """Take this thread's part of each step of one image, and then any part whose thread is absent."""
    count, parts, own = code.totals[0].steps, code.totals[0].parts, own_counters(counters)
    rank, done = 0 if leads else claim(counters, 1) + 1, 0
    for index in range(count):
        for turn in range(parts):
            part = (rank + turn) % parts
            step, claims = code.steps[index * parts + part], own + _APART + part * (count + _APART) + index
            if step.kind == steps.NOTHING:
                continue
            done += 1
            if not is_raised(claims) and fetch_add(claims, 1) == 0:
                outcome = _take_step(step, spaces, code, padded)
                if outcome:
                    fetch_add(own, outcome)
                finish(counters, 1)
        wait_for(counters, done)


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
    threads: int,
) -> int:
    """Claim images, or the parts of one, and return the sum of their outcomes. See `sharing` for the rest."""
    code, work, counters = (
        unpack(Code, tables),
        unpack(_Work, memory),
        counters_of(shared, stack(np.int64, 3)),
    )
    if code.totals[0].parts > 1:
        _in_team(
            (work.arena, code.constants, bytes_of(images), bytes_of(out)), code, work.padded, counters, waits
        )
        return fetch_add(own_counters(counters), 0)
    index = claim(counters, 1)
    while index < count:
        image, result = bytes_of(images) + index * stride, bytes_of(out) + index * code.totals[0].result_bytes
        spaces, outcome = (work.arena, code.constants, image, result), 0
        for number in range(code.totals[0].steps):
            outcome |= _take_step(code.steps[number], spaces, code, work.padded)
        fetch_add(own_counters(counters), outcome)
        finish(counters, 1)
        index = claim(counters, 1)
    if waits:
        wait_for(counters, count)
    return fetch_add(own_counters(counters), 0)


def _refuse(outcomes: int) -> None:
    if outcomes >= _UNKNOWN_STEP:
        raise NotImplementedError("the program has a kind of step that the cpu back end does not run")
    raise ValueError(ops.NAN_MESSAGE)


def _teams(program: Program, sizes: _Work) -> Callable[[np.ndarray, np.ndarray, int], int]:
    """Return a function that gives each image of a batch to a team of threads, who share this one's arena."""

    @cache
    def divided(threads: int) -> tuple[Callable[..., int], np.ndarray, Any]:
        code, tables = parts.for_team(program.code, program.convolutions, threads)
        return unchecked(_run), addresses(code), (code, tables)

    def one(image: np.ndarray, out: np.ndarray, threads: int) -> int:
        (call, places, tables), (work, (arena, _)) = divided(threads), scratch.take(sizes)

        def job(counters: np.ndarray, leads: bool, alive: Any = (tables, work)) -> int:
            memory = scratch.take(sizes)[1].copy()
            memory[0] = arena
            return call(id(image), 1, 0, id(out), places, memory, id(counters), leads, threads)

        with scratch.lent():
            return parallel.share(job, threads, _APART + threads * (len(program.code.steps) + _APART))

    return lambda x, out, threads: sum(one(x[i : i + 1], out[i : i + 1], threads) for i in range(len(x)))


def network(steps: list[Layer], source: Tensor, results: list[Tensor]) -> Runner:
    """Return a function that runs a network on contiguous batches."""
    program = Program(steps, source, results)
    sizes, result = _Work(program.arena, program.padded), ops.side_by_side(results)
    return runner(
        _run, program.code, sizes, result, program.products, program, _refuse, _teams(program, sizes)
    )
