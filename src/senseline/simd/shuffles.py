"""Operations that move values between lanes.

Processors shuffle fastest within blocks of 16 bytes, so some operations are defined block by block.
"""

from typing import Any

from numba import types

from senseline.simd.current import FORMS
from senseline.simd.operations import Emitter, Operand, alike, operation, resized
from senseline.simd.types import F32, I16, I32, U8, U16, Vector, VectorType


@operation(lambda kind, value: kind.instance_type, Vector)
def splat(emit: Emitter, kind: Operand, value: Operand) -> Any:
    """Return the vector of type `kind` with `value` in every lane."""
    return emit.cast(value, emit.result)


@operation(lambda a, kind: kind.instance_type, Vector)
def view(emit: Emitter, a: Operand, kind: Operand) -> Any:
    """Return the same bits as a vector of type `kind`."""
    return emit.builder.bitcast(a.value, emit.result.llvm)


@operation(alike, Vector)
def swap_pairs(emit: Emitter, a: Operand) -> Any:
    """Return lanes 1, 0, 3, 2 and so on."""
    return emit.shuffle(a.value, a.value, (lane ^ 1 for lane in range(a.kind.lanes)))


@operation(alike, Vector)
def add_pairs(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the sums of each two neighbouring lanes of `a`, then of `b`."""
    even, odd = (emit.shuffle(a.value, b.value, range(first, 2 * a.kind.lanes, 2)) for first in (0, 1))
    return (emit.builder.fadd if isinstance(a.kind.dtype, types.Float) else emit.builder.add)(even, odd)


@operation(alike, Vector)
def total_pairs(emit: Emitter, a: Operand) -> Any:
    """Return the sum of the even floats in every even lane, and of the odd floats in every odd lane."""
    total, lanes = a.value, a.kind.lanes
    for halving in range(1, lanes.bit_length() - 1):
        total = emit.builder.fadd(
            total, emit.shuffle(total, total, (lane ^ lanes >> halving for lane in range(lanes)))
        )
    return total


def _zip(emit: Emitter, a: Operand, b: Operand, first: int) -> Any:
    lanes = range(first, first + a.kind.lanes // 2)
    return emit.shuffle(a.value, b.value, (lane + second for lane in lanes for second in (0, a.kind.lanes)))


@operation(alike, Vector)
def zip_low(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the lower halves of the whole of `a` and `b`, in alternate lanes."""
    return _zip(emit, a, b, 0)


@operation(alike, Vector)
def zip_high(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the upper halves of the whole of `a` and `b`, in alternate lanes."""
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
    """Return the lower halves of each block of `a` and `b`, in alternate lanes."""
    return _interleave(emit, a, b, 0)


@operation(alike, Vector)
def interleave_high(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the upper halves of each block of `a` and `b`, in alternate lanes."""
    return _interleave(emit, a, b, 1)


def _deinterleave(emit: Emitter, a: Operand, b: Operand, first: int) -> Any:
    seconds = 0, a.kind.lanes
    lanes = (lane + second for block in _blocks(a.kind) for second in seconds for lane in block[first::2])
    return emit.shuffle(a.value, b.value, lanes)


@operation(alike, Vector)
def even_lanes(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return in each block the even lanes of that block of `a`, then of `b`. This undoes interleaving."""
    return _deinterleave(emit, a, b, 0)


@operation(alike, Vector)
def odd_lanes(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return in each block the odd lanes of that block of `a`, then of `b`."""
    return _deinterleave(emit, a, b, 1)


@operation(lambda a: VectorType(a.dtype, 4) if a == F32 else None, Vector)
def total_blocks(emit: Emitter, a: Operand) -> Any:
    """Return the sum of the blocks of float32 lanes, as a vector of only four."""
    total = a.value
    while (half := total.type.count // 2) >= 4:
        low, high = (emit.shuffle(total, total, range(first, first + half)) for first in (0, half))
        total = emit.builder.fadd(low, high)
    return total


def _widened(a: VectorType) -> VectorType:
    return VectorType(types.Integer.from_bitwidth(2 * a.dtype.bitwidth, a.dtype.signed), a.lanes)


@operation(_widened, Vector)
def widen(emit: Emitter, a: Operand) -> Any:
    """Return the same values in lanes twice as wide, which take twice as many registers."""
    return emit.widen(a, emit.result.dtype.bitwidth)


def _halved(a: VectorType, *_: types.Type) -> VectorType:
    return VectorType(types.Integer.from_bitwidth(a.dtype.bitwidth // 2, a.dtype.signed), a.lanes)


@operation(_halved, Vector)
def truncate(emit: Emitter, a: Operand) -> Any:
    """Undo `widen`: return the lower half of each lane."""
    return emit.builder.trunc(a.value, emit.result.llvm)


@operation(lambda a, bits: _halved(a) if isinstance(bits, types.IntegerLiteral) else None, Vector)
def round_off(emit: Emitter, a: Operand, bits: Operand) -> Any:
    """Drop a constant number of low `bits` from widened uint16 lanes, rounding halves up, and truncate."""
    return FORMS.round_off(emit, a.value, bits.kind.literal_value)


@operation(lambda a, b: resized(a, 0.5) if a == b else None, Vector)
def narrow(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the lower half of each lane of `a`, then of `b`."""
    first, second = (emit.builder.bitcast(operand.value, emit.result.llvm) for operand in (a, b))
    return emit.shuffle(first, second, range(0, 2 * emit.result.lanes, 2))


@operation(lambda a, b: resized(a, 0.5) if a == b else None, Vector)
def pack(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Pack each block of `a` and then of `b` into lanes half as wide, which undoes interleaving.

    Each value must fit its lane.
    """
    return FORMS.pack(emit, a.value, b.value)


def _rounded_rule(a: VectorType, b: VectorType, bits: types.Type) -> VectorType | None:
    return U8 if a == b == U16 and isinstance(bits, types.IntegerLiteral) else None


@operation(_rounded_rule, Vector)
def narrow_rounded(emit: Emitter, a: Operand, b: Operand, bits: Operand) -> Any:
    """Drop a constant number of low `bits` from uint16 lanes, rounding halves up. Each must then fit a byte.

    Every `WINDOW` bytes of the result are those of the same part of `a`, and then of `b`.
    """
    return FORMS.narrow_rounded(emit, a.value, b.value, bits.kind.literal_value)


_CLIPPED = {(I32, I32): I16, (I16, I16): U8}


@operation(lambda a, b: _CLIPPED.get((a, b)), Vector)
def pack_clipped(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Pack int32 into int16, or int16 into uint8, in the order of `pack`. Each value is clipped to fit."""
    return FORMS.pack_clipped(emit, a.value, b.value)


@operation(lambda a: a if a == U8 else None, Vector)
def untangle(emit: Emitter, a: Operand) -> Any:
    """Put bytes that were packed from four int32 vectors in order: those of the first vector, and so on."""
    words = emit.builder.bitcast(a.value, I32.llvm)
    order = (lane for vector in range(4) for lane in range(vector, I32.lanes, 4))
    return emit.builder.bitcast(emit.shuffle(words, words, order), U8.llvm)


@operation(alike, Vector)
def lookup(emit: Emitter, table: Operand, indices: Operand) -> Any:
    """Return the byte of `table` that each byte of `indices` names, counted within its own `WINDOW` bytes.

    Indices must be below `WINDOW`.
    """
    return FORMS.lookup(emit, table.value, indices.value)


@operation(alike, Vector)
def lookup_across(emit: Emitter, low: Operand, high: Operand, indices: Operand) -> Any:
    """Return the byte of `low` followed by `high` that each byte of `indices` names, modulo two vectors.

    This is fast only where `WINDOW` is a whole vector of 64 bytes.
    """
    return FORMS.lookup_across(emit, low.value, high.value, indices.value)


@operation(alike, Vector)
def lookup_in_blocks(emit: Emitter, table: Operand, indices: Operand) -> Any:
    """Do what `lookup` does within each block of 16 bytes, which is quicker where `WINDOW` is wider."""
    return FORMS.lookup_in_blocks(emit, table.value, indices.value)
