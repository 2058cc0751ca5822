"""A whole network for each image, in one call of compiled code."""

import math
from typing import NamedTuple

import numpy as np

from senseline import parallel
from senseline.conv.cpu import steps
from senseline.conv.cpu.convolution import PRODUCTS_PER_THREAD
from senseline.conv.cpu.program import INPUT, OUTPUT, Program
from senseline.conv.cpu.tiles import Tables, convolve_band
from senseline.conv.interface import Runner
from senseline.conv.model import Model
from senseline.simd import (
    Bytes,
    Pointer,
    addresses,
    fetch_add,
    kernel,
    pointer,
    recast,
    routine,
    scratch,
    unpack,
)
from senseline.simd.counters import claim, finish, wait_for

#: The outcome of a step that is not handled, since compiled code cannot raise. The images' outcomes are
#: summed, so this is more than any count of NaNs.
_UNKNOWN_STEP = 1 << 32


class _Work(NamedTuple):
    arena: Bytes
    padded: Bytes


@routine
def _infer(image: Pointer, program: np.ndarray, convolutions: np.ndarray, work: _Work, out: Pointer) -> int:
    """Run the steps on one image. Return 1 if a NaN was met, `_UNKNOWN_STEP` for such a step, or else 0."""
    met = 0
    for index in range(len(program)):
        numbers, sources, floats, table = unpack(steps.Step, program[index])
        step, first = numbers[0], sources[0]
        source = image if first.offset == INPUT else work.arena + first.offset
        target = out if step.target == OUTPUT else work.arena + step.target
        if step.kind == steps.CONVOLVE:
            tables = unpack(Tables, convolutions[step.variant])
            for top in range(0, tables.setup[0].out_height, tables.setup[0].band):
                convolve_band(source, top, tables, work.padded, target)
        elif step.kind == steps.COPY:
            steps.copy(source, step, target)
        elif step.kind == steps.ADD:
            steps.add(source, work.arena + sources[1].offset, sources, step, target)
        elif step.kind == steps.LOOKUP:
            for offset in range(step.size):
                target[offset] = table[source[offset]]
        elif step.kind == steps.SOFTMAX:
            steps.softmax(recast(source, np.float32), step, recast(target, np.float32))
        elif step.kind == steps.QUANTIZE:
            met |= steps.quantize(recast(source, np.float32), step, target)
        elif step.kind == steps.DEQUANTIZE:
            steps.dequantize(source, first, step, floats, recast(target, np.float32))
        elif step.kind == steps.ADJUST:
            steps.adjust(recast(source, np.float32), step, floats, recast(target, np.float32))
        elif step.kind == steps.MAX_POOL or step.kind == steps.AVERAGE_POOL:
            steps.pool(source, first, step, floats, target)
        else:
            return _UNKNOWN_STEP
    return met


@kernel("networks")
def _run(
    images: np.ndarray,
    program: np.ndarray,
    convolutions: np.ndarray,
    memory: np.ndarray,
    out: np.ndarray,
    counters: np.ndarray,
    waits: bool,
) -> int:
    """Claim images until none is left, as `parallel.share` describes. Return the sum of their outcomes."""
    work, shared = unpack(_Work, memory), pointer(counters)
    index = claim(shared, 1)
    while index < len(images):
        fetch_add(
            shared + 2, _infer(pointer(images[index]), program, convolutions, work, pointer(out[index]))
        )
        finish(shared, 1)
        index = claim(shared, 1)
    if waits:
        wait_for(shared, len(images))
    return fetch_add(shared + 2, 0)


def network(model: Model, like: np.ndarray) -> Runner:
    """Return a function that runs `model` on contiguous batches."""
    program, result = Program(model), model.output
    step_addresses = np.array(list(map(addresses, program.steps)))
    convolutions = np.array(list(map(addresses, program.convolutions)), np.uintp).reshape(
        -1, len(Tables._fields)
    )
    sizes, widths = (
        _Work(program.arena, program.padded),
        (math.prod(model.input.shape), math.prod(result.shape)),
    )

    def run(x: np.ndarray, threads: int) -> np.ndarray:
        out = np.empty((len(x), *result.shape), result.dtype)
        images, results = x.reshape(-1, widths[0]).view(np.uint8), out.reshape(-1, widths[1]).view(np.uint8)

        def job(counters: np.ndarray, waits: bool, alive: Program = program) -> int:
            return _run(
                images, step_addresses, convolutions, scratch.take(sizes)[1], results, counters, waits
            )

        outcomes = parallel.share(job, min(threads, len(x) * program.products // PRODUCTS_PER_THREAD))
        if outcomes >= _UNKNOWN_STEP:
            raise NotImplementedError("the program has a kind of step that the cpu back end does not run")
        if outcomes:
            raise ValueError("the input holds NaN")
        return out

    return run
