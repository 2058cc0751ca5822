"""Operations within each lane, or on neighbouring pairs of lanes."""

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types

from senseline.simd.current import FORMS
from senseline.simd.emitter import INT64, suffix
from senseline.simd.jit import anywhere
from senseline.simd.operations import Emitter, Operand, alike, define, operation, resized
from senseline.simd.types import I8, I16, I32, U8, U16, Vector, VectorType

# Each operator's LLVM instructions for unsigned, signed and floating-point lanes.
_INSTRUCTIONS = {
    "add": ("add", "add", "fadd"),
    "sub": ("sub", "sub", "fsub"),
    "mul": ("mul", "mul", "fmul"),
    "truediv": (None, None, "fdiv"),
    "and": ("and_", "and_", None),
    "or": ("or_", "or_", None),
    "xor": ("xor", "xor", None),
    "lshift": ("shl", "shl", None),
    "rshift": ("lshr", "ashr", None),
}


def _by_type(vector: VectorType, choices: tuple[Any, Any, Any]) -> Any:
    """Choose for unsigned, signed or floating-point lanes."""
    return choices[2 if isinstance(vector.dtype, types.Float) else getattr(vector.dtype, "signed", 0)]


def _binary_rule(instructions: Any, a: types.Type, b: types.Type) -> types.Type | None:
    return a if alike(a, b) is not None and _by_type(a, instructions) else None


def _binary(instructions: Any, emit: Emitter, a: Operand, b: Operand) -> Any:
    return getattr(emit.builder, _by_type(a.kind, instructions))(a.value, emit.cast(b, a.kind))


def _mask_rule(a: types.Type, b: types.Type) -> types.Type | None:
    return None if alike(a, b) is None else VectorType(types.boolean, a.lanes)


def _compare(relation: str, emit: Emitter, a: Operand, b: Operand) -> Any:
    builder = emit.builder
    compare = _by_type(a.kind, (builder.icmp_unsigned, builder.icmp_signed, builder.fcmp_ordered))
    return compare(relation, a.value, emit.cast(b, a.kind))


for _name, _choices in _INSTRUCTIONS.items():
    for _function in (getattr(operator, f"__{_name}__"), getattr(operator, f"i{_name}")):
        define(_function, partial(_binary_rule, _choices), partial(_binary, _choices), VectorType, types.Any)
define(operator.le, _mask_rule, partial(_compare, "<="), VectorType, types.Any)
define(operator.lt, _mask_rule, partial(_compare, "<"), VectorType, types.Any)
define(operator.gt, _mask_rule, partial(_compare, ">"), VectorType, types.Any)


@operation(_mask_rule, Vector)
def equal(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the mask of lanes in which `a` equals `b`."""
    return _compare("==", emit, a, b)


@operation(lambda mask, a, b: alike(a, b), Vector)
def select(emit: Emitter, mask: Operand, a: Operand, b: Operand) -> Any:
    """Return `a` in the lanes where `mask` is set, and `b` in the others."""
    return emit.builder.select(mask.value, a.value, emit.cast(b, a.kind))


@operation(lambda mask: types.int64, int)
def bits(emit: Emitter, mask: Operand) -> Any:
    """Return a mask as an integer, with lane 0 in the lowest bit."""
    return emit.builder.zext(emit.builder.bitcast(mask.value, ir.IntType(mask.kind.lanes)), INT64)


def _extreme(emit: Emitter, name: str, relation: str, a: Operand, b: Operand) -> Any:
    if isinstance(a.kind.dtype, types.Float):
        return emit.builder.select(_compare(relation, emit, a, b), a.value, emit.cast(b, a.kind))
    return emit.lanewise(_by_type(a.kind, ("u", "s", None)) + name, a.value, emit.cast(b, a.kind))


@operation(alike, Vector)
def minimum(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the smaller value in each lane, or that of `b` if either is NaN."""
    return _extreme(emit, "min", "<", a, b)


@operation(alike, Vector)
def maximum(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the larger value in each lane, or that of `b` if either is NaN."""
    return _extreme(emit, "max", ">", a, b)


@operation(alike, Vector)
def saturating_sub(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Subtract unsigned lanes, giving 0 where `b` is the greater."""
    return emit.lanewise("usub.sat", a.value, emit.cast(b, a.kind))


@operation(alike, Vector)
def saturating_add(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Add signed lanes, giving the nearest value that fits."""
    return emit.lanewise("sadd.sat", a.value, emit.cast(b, a.kind))


@operation(alike, Vector)
def popcount(emit: Emitter, a: Operand) -> Any:
    """Return the number of set bits in each lane."""
    return emit.lanewise("ctpop", a.value)


@operation(lambda a, b: alike(a, b) if a == U16 else None, Vector)
def multiply_high(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the upper half of each product of uint16 lanes, whose values are below 2**15."""
    return FORMS.multiply_high(emit, a.value, emit.cast(b, a.kind))


_PAIR_DISTANCE = FORMS.pair_distance
_PAIRS = {(U8, I8): FORMS.dot_byte_pairs, (I16, I16): FORMS.dot_word_pairs}
_QUADS = {(I32, U8, I8): FORMS.dot_quads, (I32, I8, I8): FORMS.dot_signed_quads}


@operation(lambda a, b: resized(a, 2) if (a, b) in _PAIRS else None, Vector)
def dot_pairs(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return ``a[0]*b[0] + a[1]*b[1]`` and so on, in signed lanes twice as wide. Each sum must fit its lane.

    The operands are both int16, or uint8 and int8.
    """
    return _PAIRS[a.kind, b.kind](emit, a.value, b.value)


@operation(lambda a, b: I16 if a == b == U8 else None, Vector)
def blend_pairs(emit: Emitter, pairs: Operand, weights: Operand) -> Any:
    """Do what `dot_pairs` does for uint8 weights below 128, with each pair in the lanes of `pair_lane`."""
    return FORMS.blend_pairs(emit, pairs.value, weights.value)


@anywhere
def pair_lane(index: int) -> int:
    """Return the lane from which `blend_pairs` takes what `dot_pairs` takes from the lane `index`."""
    return index if _PAIR_DISTANCE == 1 else (index >> 1) + (index & 1) * _PAIR_DISTANCE


@operation(lambda *kinds: I32 if kinds in _QUADS else None, Vector)
def dot_quads(emit: Emitter, total: Operand, a: Operand, b: Operand) -> Any:
    """Add to each int32 lane of `total` the four products of bytes `a` and int8 `b`. Nothing saturates."""
    return _QUADS[total.kind, a.kind, b.kind](emit, total.value, a.value, b.value)


@operation(lambda a, limit: types.int64 if a == U8 else None, int)
def grade(emit: Emitter, a: Operand, limit: Operand) -> Any:
    """Return a byte that exceeds 0, and that exceeds `limit`, exactly if some uint8 lane of `a` does.

    Only those two comparisons agree between the forms. The limit is below 255.
    """
    return emit.builder.zext(FORMS.grade(emit, a.value, emit.cast(limit, types.uint8)), INT64)


def _reduce(emit: Emitter, name: str, a: Operand) -> Any:
    value = emit.call(f"vector.reduce.{name}.{suffix(a.kind.llvm)}", a.kind.llvm.element, a.value)
    return emit.cast(Operand(value, a.kind.dtype), types.int64)


@operation(lambda a: types.int64, int)
def total(emit: Emitter, a: Operand) -> Any:
    """Return the sum of the integer lanes, which must fit a lane."""
    return _reduce(emit, "add", a)


@operation(lambda a: types.int64, int)
def smallest(emit: Emitter, a: Operand) -> Any:
    """Return the least of the integer lanes."""
    return _reduce(emit, _by_type(a.kind, ("umin", "smin", None)), a)


@operation(lambda a, b: types.int64, int)
def hamming(emit: Emitter, a: Operand, b: Operand) -> Any:
    """Return the number of bits in which the 32 bytes at the address `a` differ from those at `b`."""
    words = ir.VectorType(INT64, 4)
    return FORMS.count_bits(emit, emit.builder.xor(emit.read(a.value, words), emit.read(b.value, words)))


@operation(lambda word: types.int64, int)
def trailing_zeros(emit: Emitter, word: Operand) -> Any:
    """Return the place of an integer's lowest set bit, or 64 if it has none."""
    return emit.builder.cttz(emit.cast(word, types.int64), ir.IntType(1)(0))


@operation(lambda word: types.int64, int)
def count_ones(emit: Emitter, word: Operand) -> Any:
    """Return the number of an integer's set bits."""
    return emit.builder.ctpop(emit.cast(word, types.int64))
