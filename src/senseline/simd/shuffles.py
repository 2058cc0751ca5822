"""Operations that move values between lanes.

Processors shuffle fastest within blocks of 16 bytes, so some operations are defined block by block.
"""

from typing import Any

from llvmlite import ir

from senseline.simd.emit import Emitter, Operand, alike, has_x86_form, operation, resized
from senseline.simd.target import WINDOW
from senseline.simd.types import Vector, VectorType


@operation(lambda kind, value: kind.instance_type, Vector)
def splat(emit: Emitter, kind: Operand, value: Operand) -> Any:
    """The vector of type `kind` with `value` in every lane."""
    return emit.cast(value, emit.result)


@operation(lambda a, kind: kind.instance_type, Vector)
def view(emit: Emitter, a: Operand, kind: Operand) -> Any:
    """The same bits as a vector of type `kind`."""
    return emit.builder.bitcast(a.value, emit.result.llvm)


@operation(alike, Vector)
def swap_pairs(emit: Emitter, a: Operand) -> Any:
    """Lanes 1, 0, 3, 2 and so on."""
    return emit.shuffle(a.value, a.value, (lane ^ 1 for lane in range(a.kind.lanes)))


@operation(alike, Vector)
def add_pairs(emit: Emitter, a: Operand, b: Operand) -> Any:
    """The sums of each two neighbouring floats of `a`, then of `b`."""
    even, odd = (emit.shuffle(a.value, b.value, range(first, 2 * a.kind.lanes, 2)) for first in (0, 1))
    return emit.builder.fadd(even, odd)


def _zip(emit: Emitter, a: Operand, b: Operand, first: int) -> Any:
    lanes = range(first, first + a.kind.lanes // 2)
    return emit.shuffle(a.value, b.value, (lane + second for lane in lanes for second in (0, a.kind.lanes)))


@operation(alike, Vector)
def zip_low(emit: Emitter, a: Operand, b: Operand) -> Any:
    """The lower halves of the whole of `a` and `b`, in alternate lanes."""
    return _zip(emit, a, b, 0)


@operation(alike, Vector)
def zip_high(emit: Emitter, a: Operand, b: Operand) -> Any:
    """The upper halves of the whole of `a` and `b`, in alternate lanes."""
    return _zip(emit, a, b, a.kind.lanes // 2)


def _blocks(vector: VectorType) -> list[range]:
    size = 128 // vector.dtype.bitwidth
    return [range(start, start + size) for start in range(0, vector.lanes, size)]


def _interleave(emit: Emitter, a: Operand, b: Operand, half: int) -> Any:
    count = 64 // a.kind.dtype.bitwidth
    lanes = [lane for block in _blocks(a.kind) for lane in block[half * count : (half + 1) * count]]
    return emit.shuffle(a.value, b.value, (lane + second for lane in lanes for second in (0, a.kind.lanes)))


@operation(alike, Vector)
def interleave_low(emit: Emitter, a: Operand, b: Operand) -> Any:
    """In each block, the lower halves of `a` and `b` in alternate lanes."""
    return _interleave(emit, a, b, 0)


@operation(alike, Vector)
def interleave_high(emit: Emitter, a: Operand, b: Operand) -> Any:
    """In each block, the upper halves of `a` and `b` in alternate lanes."""
    return _interleave(emit, a, b, 1)


@operation(lambda a, b: resized(a, 0.5) if a == b else None, Vector)
def narrow(emit: Emitter, a: Operand, b: Operand) -> Any:
    """The lower half of each lane of `a`, then of `b`."""
    first, second = (emit.builder.bitcast(operand.value, emit.result.llvm) for operand in (a, b))
    return emit.shuffle(first, second, range(0, 2 * emit.result.lanes, 2))


@operation(lambda a, b: resized(a, 0.5) if a == b else None, Vector)
def pack(emit: Emitter, a: Operand, b: Operand) -> Any:
    """In each block, `a` then `b` in lanes half as wide, where each value must fit. Undoes interleaving."""
    if has_x86_form(a):
        return emit.x86({16: "packsswb", 32: "packssdw"}[a.kind.dtype.bitwidth], a.value, b.value)
    lanes = (lane + second for block in _blocks(a.kind) for second in (0, a.kind.lanes) for lane in block)
    return emit.builder.trunc(emit.shuffle(a.value, b.value, lanes), emit.result.llvm)


def _pick_bytes(emit: Emitter, table: Any, indices: Any, window: int) -> Any:
    """The portable form of a lookup: a lane at a time, for LLVM to recognise where it can."""
    builder, byte = emit.builder, ir.IntType(8)
    result = indices
    for lane in range(indices.type.count):
        index = builder.extract_element(indices, byte(lane))
        found = builder.extract_element(table, builder.add(index, byte(lane - lane % window)))
        result = builder.insert_element(result, found, byte(lane))
    return result


@operation(alike, Vector)
def lookup(emit: Emitter, table: Operand, indices: Operand) -> Any:
    """For each byte of `indices`, that byte of `table`, counted within its own `WINDOW` bytes.

    Indices must be below `WINDOW`.
    """
    if has_x86_form(table):
        return emit.x86("permvar.qi" if WINDOW == 64 else "pshuf.b", table.value, indices.value)
    return _pick_bytes(emit, table.value, indices.value, WINDOW)


@operation(alike, Vector)
def lookup_across(emit: Emitter, low: Operand, high: Operand, indices: Operand) -> Any:
    """For each byte of `indices`, modulo two vectors, that byte of `low` followed by `high`.

    This is fast only where `WINDOW` is a whole vector of 64 bytes.
    """
    if has_x86_form(low) and WINDOW == 64:
        return emit.x86("vpermi2var.qi", low.value, indices.value, high.value)
    window = 2 * low.kind.lanes
    wrapped = emit.builder.and_(indices.value, low.kind.llvm(window - 1))
    return _pick_bytes(emit, emit.join(low.value, high.value), wrapped, window)
