"""Pointers, and the operations that read and write through them. Nothing here needs alignment."""

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant

from senseline.simd.emit import INT32, INT64, Emitter, Operand, define, operation, suffix
from senseline.simd.target import HAS_BYTE_COMPRESS
from senseline.simd.types import I32, Pointer, PointerType, Table, Vector, VectorType

#: How many elements `append_lanes` may overwrite past those it counts.
SPILL = 16


def _step(sign: int, emit: Emitter, at: Operand, elements: Operand) -> Any:
    distance = emit.builder.mul(emit.cast(elements, types.int64), INT64(sign))
    return emit.builder.gep(at.value, [distance])


def _item_rule(at: types.Type, index: types.Type) -> types.Type | None:
    if not isinstance(at, PointerType):
        return None
    # Numba makes a float of uint64 with int64, so narrow unsigned integers must never reach its arithmetic.
    return types.int64 if isinstance(at.dtype, types.Integer) else at.dtype


def _get_item(emit: Emitter, at: Operand, index: Operand) -> Any:
    address = _step(1, emit, at, index)
    if isinstance(at.kind.dtype, types.Record):
        return address  # Numba holds a record by reference
    return emit.cast(Operand(emit.builder.load(address), at.kind.dtype), emit.result)


def _set_item(emit: Emitter, at: Operand, index: Operand, value: Operand) -> None:
    address = _step(1, emit, at, index)
    if isinstance(at.kind.dtype, types.Record):
        cgutils.raw_memmove(emit.builder, address, value.value, INT64(1), at.kind.dtype.size)
    else:
        emit.builder.store(emit.cast(value, at.kind.dtype), address)


def _step_rule(at: types.Type, elements: types.Type) -> types.Type | None:
    return at if isinstance(at, PointerType) and isinstance(elements, types.Integer) else None


def _store_rule(at: types.Type, *_: types.Type) -> types.Type | None:
    return types.none if isinstance(at, PointerType) else None


def _table(context: Any, builder: ir.IRBuilder, kind: PointerType, table: Table) -> Any:
    data = cgutils.global_constant(
        builder, builder.module.get_unique_name("table"), cgutils.make_bytearray(table.values.tobytes())
    )
    data.align = 64
    return builder.bitcast(data, context.get_value_type(kind))


for _function, _sign in ((operator.add, 1), (operator.iadd, 1), (operator.sub, -1)):
    define(_function, _step_rule, partial(_step, _sign), PointerType, types.Integer)
define(operator.getitem, _item_rule, _get_item, PointerType, types.Integer)
define(operator.setitem, _store_rule, _set_item, PointerType, types.Integer, types.Any)
lower_constant(PointerType)(_table)


@operation(lambda array: PointerType(array.dtype), Pointer)
def pointer(emit: Emitter, array: Operand) -> Any:
    """The address of an array's first element."""
    return emit.context.make_array(array.kind)(emit.context, emit.builder, array.value).data


@operation(lambda at, dtype: PointerType(dtype.instance_type), Pointer)
def recast(emit: Emitter, at: Operand, dtype: Operand) -> Any:
    """The same address as a pointer to `dtype`."""
    return emit.builder.bitcast(at.value, emit.context.get_value_type(emit.result))


def _stack_rule(kind: Any, count: types.Type) -> types.Type | None:
    return PointerType(kind.instance_type) if isinstance(count, types.IntegerLiteral) else None


@operation(_stack_rule, Pointer)
def stack(emit: Emitter, kind: Operand, count: Operand) -> Any:
    """Room for a constant number of scalars or vectors, which stay in registers if indexed by constants."""
    element = emit.context.get_value_type(emit.result.dtype)
    with emit.builder.goto_entry_block():
        room = emit.builder.alloca(ir.ArrayType(element, count.kind.literal_value))
    room.align = 64
    return emit.builder.bitcast(room, element.as_pointer())


def _read(emit: Emitter, address: Any, vector: ir.VectorType) -> Any:
    return emit.builder.load(emit.builder.bitcast(address, vector.as_pointer()), align=1)


def _write(emit: Emitter, address: Any, value: Any) -> None:
    emit.builder.store(value, emit.builder.bitcast(address, value.type.as_pointer()), align=1)


@operation(lambda at: VectorType.native(at.dtype), Vector)
def load(emit: Emitter, at: Operand) -> Any:
    """The vector that starts at `at`."""
    return _read(emit, at.value, emit.result.llvm)


@operation(lambda at, count: VectorType.native(at.dtype), Vector)
def load_first(emit: Emitter, at: Operand, count: Operand) -> Any:
    """The first `count` elements at `at`, then zeros. Nothing beyond them is touched."""
    vector, numbers = emit.result.llvm, VectorType(types.int32, emit.result.lanes)
    wanted = emit.builder.icmp_signed(
        "<", numbers.llvm(list(range(numbers.lanes))), emit.cast(count, numbers)
    )
    address = emit.builder.bitcast(at.value, vector.as_pointer())
    return emit.call(f"masked.load.{suffix(vector)}.p0", vector, address, INT32(1), wanted, vector(None))


@operation(_store_rule, type(None))
def store(emit: Emitter, at: Operand, vector: Operand) -> None:
    """Write `vector` at `at`."""
    _write(emit, at.value, vector.value)


@operation(lambda at: I32, Vector)
def load_widened(emit: Emitter, at: Operand) -> Any:
    """An int32 vector from as many narrower integers."""
    narrow = VectorType(at.kind.dtype, I32.lanes)
    return emit.widen(Operand(_read(emit, at.value, narrow.llvm), narrow), 32)


@operation(_store_rule, type(None))
def store_narrowed(emit: Emitter, at: Operand, vector: Operand) -> None:
    """Write the low bits of each lane, as the narrower integers that `at` points to."""
    _write(
        emit, at.value, emit.builder.trunc(vector.value, VectorType(at.kind.dtype, vector.kind.lanes).llvm)
    )


@operation(_store_rule, type(None))
def prefetch(emit: Emitter, at: Operand) -> None:
    """Start bringing `at` into the second-level cache. This is only a hint, so no address can fault."""
    reading, second_level, data = INT32(0), INT32(2), INT32(1)
    emit.call("prefetch.p0", ir.VoidType(), at.value, reading, second_level, data)


@operation(lambda at, amount: types.int64, int)
def fetch_add(emit: Emitter, at: Operand, amount: Operand) -> Any:
    """Add to the integer at `at` atomically, and return what it was. Earlier writes are seen first."""
    before = emit.builder.atomic_rmw("add", at.value, emit.cast(amount, at.kind.dtype), "seq_cst")
    return emit.cast(Operand(before, at.kind.dtype), types.int64)


def _pieces_rule(base: PointerType, starts: PointerType, size: types.Type) -> types.Type | None:
    return VectorType.native(base.dtype) if isinstance(size, types.IntegerLiteral) else None


@operation(_pieces_rule, Vector)
def load_pieces(emit: Emitter, base: Operand, starts: Operand, size: Operand) -> Any:
    """A vector made of pieces of a constant `size` in elements. Piece i is at ``base + starts[i]``."""
    piece = VectorType(base.kind.dtype, size.kind.literal_value)
    pieces = []
    for index in range(emit.result.lanes // piece.lanes):
        start = emit.builder.load(emit.builder.gep(starts.value, [INT64(index)]))
        pieces.append(_read(emit, _step(1, emit, base, Operand(start, starts.kind.dtype)), piece.llvm))
    while len(pieces) > 1:
        pieces = [emit.join(a, b) for a, b in zip(pieces[::2], pieces[1::2], strict=True)]
    return pieces[0]


@operation(lambda out, mask, base: types.int64 if out.dtype == types.uint32 else None, int)
def append_lanes(emit: Emitter, out: Operand, mask: Operand, base: Operand) -> Any:
    """Write ``base + i`` for each set bit i of the integer `mask`, ascending, and return their number.

    Up to `SPILL` more elements are overwritten: writing fixed groups spares a mispredicted branch per bit.
    """
    builder = emit.builder
    wanted = emit.cast(mask, types.int64)
    count = builder.ctpop(wanted)
    start, body, end = builder.block, builder.append_basic_block(), builder.append_basic_block()
    group = VectorType(types.uint32, 16 if HAS_BYTE_COMPRESS else 4)
    if HAS_BYTE_COMPRESS:
        numbers = ir.VectorType(ir.IntType(8), 64)(list(range(64)))
        chosen = builder.bitcast(wanted, ir.VectorType(ir.IntType(1), 64))
        wanted = emit.lanewise("x86.avx512.mask.compress", numbers, numbers, chosen)
    builder.branch(body)

    builder.position_at_end(body)
    written, left = builder.phi(INT64), builder.phi(wanted.type)
    if HAS_BYTE_COMPRESS:
        lanes = builder.zext(emit.shuffle(left, left, range(16)), group.llvm)
        _write(emit, builder.gep(out.value, [written]), builder.add(lanes, emit.cast(base, group)))
        rest = emit.shuffle(left, left, range(16, 80))
    else:
        rest = left
        for slot in range(group.lanes):
            lane = builder.trunc(builder.cttz(rest, cgutils.false_bit), INT32)
            address = builder.gep(out.value, [builder.add(written, INT64(slot))])
            builder.store(builder.add(lane, emit.cast(base, types.uint32)), address)
            rest = builder.and_(rest, builder.sub(rest, INT64(1)))
    now_written = builder.add(written, INT64(group.lanes))
    for phi, first, later in ((written, INT64(0), now_written), (left, wanted, rest)):
        phi.add_incoming(first, start)
        phi.add_incoming(later, body)
    builder.cbranch(builder.icmp_signed("<", now_written, count), body, end)
    builder.position_at_end(end)
    return count
