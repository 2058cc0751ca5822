"""Pointers, and the operations that read and write through them. Nothing here needs alignment."""

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant

from senseline.simd.current import FORMS
from senseline.simd.emitter import INT32, INT64, suffix
from senseline.simd.operations import Emitter, Operand, define, operation
from senseline.simd.types import I32, Pointer, PointerType, Table, Vector, VectorType

#: `append_lanes` may overwrite this many elements past those that it counts.
SPILL = 16


def _step(sign: int, emit: Emitter, address: Operand, elements: Operand) -> Any:
    distance = emit.builder.mul(emit.cast(elements, types.int64), INT64(sign))
    return emit.builder.gep(address.value, [distance])


def _item_rule(address: types.Type, index: types.Type) -> types.Type | None:
    if not isinstance(address, PointerType):
        return None
    # Numba makes a float of uint64 with int64, so narrow unsigned integers must never reach its arithmetic.
    return types.int64 if isinstance(address.dtype, types.Integer) else address.dtype


def _get_item(emit: Emitter, address: Operand, index: Operand) -> Any:
    element = _step(1, emit, address, index)
    if isinstance(address.kind.dtype, types.Record):
        return element  # Numba holds a record by reference.
    return emit.cast(Operand(emit.builder.load(element), address.kind.dtype), emit.result)


def _set_item(emit: Emitter, address: Operand, index: Operand, value: Operand) -> None:
    element = _step(1, emit, address, index)
    if isinstance(address.kind.dtype, types.Record):
        cgutils.raw_memmove(emit.builder, element, value.value, INT64(1), address.kind.dtype.size)
    else:
        emit.builder.store(emit.cast(value, address.kind.dtype), element)


def _step_rule(address: types.Type, elements: types.Type) -> types.Type | None:
    return address if isinstance(address, PointerType) and isinstance(elements, types.Integer) else None


def _store_rule(address: types.Type, *_: types.Type) -> types.Type | None:
    return types.none if isinstance(address, PointerType) else None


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
    """Return the address of an array's first element."""
    return emit.context.make_array(array.kind)(emit.context, emit.builder, array.value).data


@operation(lambda identity: PointerType(types.uint8), Pointer)
def bytes_of(emit: Emitter, identity: Operand) -> Any:
    """Return the address of the first element of the NumPy array whose ``id`` this is.

    A kernel that takes arrays so serves every type and shape, and its caller need not make views of them,
    which can take longer than the work. In NumPy's C interface, that address follows the object's header.
    """
    field = emit.builder.add(emit.cast(identity, types.int64), INT64(object.__basicsize__))
    return emit.builder.load(
        emit.builder.inttoptr(field, emit.context.get_value_type(emit.result).as_pointer())
    )


@operation(lambda address, dtype: PointerType(dtype.instance_type), Pointer)
def recast(emit: Emitter, address: Operand, dtype: Operand) -> Any:
    """Return the same address as a pointer to `dtype`."""
    return emit.builder.bitcast(address.value, emit.context.get_value_type(emit.result))


def _stack_rule(kind: Any, count: types.Type) -> types.Type | None:
    return PointerType(kind.instance_type) if isinstance(count, types.IntegerLiteral) else None


@operation(_stack_rule, Pointer)
def stack(emit: Emitter, kind: Operand, count: Operand) -> Any:
    """Reserve a constant number of scalars or vectors, which stay in registers if indexed by constants."""
    element = emit.context.get_value_type(emit.result.dtype)
    with emit.builder.goto_entry_block():
        room = emit.builder.alloca(ir.ArrayType(element, count.kind.literal_value))
    room.align = 64
    return emit.builder.bitcast(room, element.as_pointer())


@operation(lambda address: VectorType.native(address.dtype), Vector)
def load(emit: Emitter, address: Operand) -> Any:
    """Return the vector that starts at `address`."""
    return emit.read(address.value, emit.result.llvm)


@operation(lambda address, count: VectorType.native(address.dtype), Vector)
def load_first(emit: Emitter, address: Operand, count: Operand) -> Any:
    """Return the first `count` elements at `address`, then zeros. Nothing beyond them is touched."""
    vector, numbers = emit.result.llvm, VectorType(types.int32, emit.result.lanes)
    wanted = emit.builder.icmp_signed(
        "<", numbers.llvm(list(range(numbers.lanes))), emit.cast(count, numbers)
    )
    source = emit.builder.bitcast(address.value, vector.as_pointer())
    return emit.call(f"masked.load.{suffix(vector)}.p0", vector, source, INT32(1), wanted, vector(None))


@operation(_store_rule, type(None))
def store(emit: Emitter, address: Operand, vector: Operand) -> None:
    """Write `vector` at `address`."""
    emit.write(address.value, vector.value)


@operation(lambda address: I32, Vector)
def load_widened(emit: Emitter, address: Operand) -> Any:
    """Load an int32 vector from as many narrower integers."""
    narrow = VectorType(address.kind.dtype, I32.lanes)
    return emit.widen(Operand(emit.read(address.value, narrow.llvm), narrow), 32)


@operation(_store_rule, type(None))
def store_narrowed(emit: Emitter, address: Operand, vector: Operand) -> None:
    """Write the low bits of each lane, as the narrower integers that `address` points to."""
    emit.write(
        address.value,
        emit.builder.trunc(vector.value, VectorType(address.kind.dtype, vector.kind.lanes).llvm),
    )


def _prefetch(emit: Emitter, address: Operand, level: int) -> None:
    reading, locality, data = INT32(0), INT32(4 - level), INT32(1)
    line = emit.builder.bitcast(address.value, ir.IntType(8).as_pointer())
    emit.call("prefetch.p0", ir.VoidType(), line, reading, locality, data)


@operation(_store_rule, type(None))
def prefetch(emit: Emitter, address: Operand) -> None:
    """Start bringing `address` into the second-level cache. This is only a hint, so no address can fault."""
    _prefetch(emit, address, 2)


@operation(_store_rule, type(None))
def prefetch_near(emit: Emitter, address: Operand) -> None:
    """Do the same for the first-level cache."""
    _prefetch(emit, address, 1)


@operation(lambda address, amount: types.int64, int)
def fetch_add(emit: Emitter, address: Operand, amount: Operand) -> Any:
    """Add to the integer at `address` atomically, and return what it was. Earlier writes are seen first."""
    before = emit.builder.atomic_rmw("add", address.value, emit.cast(amount, address.kind.dtype), "seq_cst")
    return emit.cast(Operand(before, address.kind.dtype), types.int64)


def _pieces_rule(base: PointerType, starts: PointerType, size: types.Type) -> types.Type | None:
    return VectorType.native(base.dtype) if isinstance(size, types.IntegerLiteral) else None


@operation(_pieces_rule, Vector)
def load_pieces(emit: Emitter, base: Operand, starts: Operand, size: Operand) -> Any:
    """Load a vector in pieces of a constant `size` in elements. Piece i is at ``base + starts[i]``."""
    piece = VectorType(base.kind.dtype, size.kind.literal_value)
    pieces = []
    for index in range(emit.result.lanes // piece.lanes):
        start = emit.builder.load(emit.builder.gep(starts.value, [INT64(index)]))
        pieces.append(emit.read(_step(1, emit, base, Operand(start, starts.kind.dtype)), piece.llvm))
    return emit.join_all(pieces)


@operation(lambda base, starts, size, vector: _pieces_rule(base, starts, size) and types.none, type(None))
def store_pieces(emit: Emitter, base: Operand, starts: Operand, size: Operand, vector: Operand) -> None:
    """Write `vector` in the pieces that `load_pieces` would read, in their order."""
    lanes = size.kind.literal_value
    for index in range(vector.kind.lanes // lanes):
        start = emit.builder.load(emit.builder.gep(starts.value, [INT64(index)]))
        piece = emit.shuffle(vector.value, vector.value, range(index * lanes, (index + 1) * lanes))
        emit.write(_step(1, emit, base, Operand(start, starts.kind.dtype)), piece)


def _short_rule(address: PointerType, size: types.Type) -> types.Type | None:
    return VectorType(address.dtype, size.literal_value) if isinstance(size, types.IntegerLiteral) else None


@operation(_short_rule, Vector)
def load_short(emit: Emitter, address: Operand, size: Operand) -> Any:
    """Return a vector of only a constant `size` in elements."""
    return emit.read(address.value, emit.result.llvm)


@operation(lambda out, mask, base: types.int64 if out.dtype == types.uint32 else None, int)
def append_lanes(emit: Emitter, out: Operand, mask: Operand, base: Operand) -> Any:
    """Write ``base + i`` for each set bit i of the integer `mask`, ascending, and return their number.

    Up to `SPILL` more elements are overwritten: writing fixed groups spares a mispredicted branch per bit.
    """
    return FORMS.append_lanes(emit, out.value, emit.cast(mask, types.int64), emit.cast(base, types.uint32))
