"""Handing many arrays to a kernel as one argument.

A *schema* is a NamedTuple whose fields are annotated with the aliases below, or with other schemas.
In Python it holds arrays, or their sizes. A kernel receives the arrays' `addresses`, and `unpack`
gives it the same NamedTuple holding pointers.
"""

from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Annotated, Any, cast, get_args

import numpy as np
from llvmlite import ir
from numba import from_dtype, types

from senseline.simd.emitter import INT64
from senseline.simd.operations import Emitter, Operand, operation
from senseline.simd.types import PointerType

Bytes = Annotated[Any, np.uint8]
Doubles = Annotated[Any, np.float64]
UInt16s = Annotated[Any, np.uint16]
UInt32s = Annotated[Any, np.uint32]
Int32s = Annotated[Any, np.int32]
Int64s = Annotated[Any, np.int64]
Floats = Annotated[Any, np.float32]


@cache
def element_types(schema: Any) -> list[Any]:
    """Return each field's dtype, or its schema."""
    return [
        hint if hasattr(hint, "_fields") else np.dtype(get_args(hint)[1])
        for hint in schema.__annotations__.values()
    ]


def _arrays(bundle: tuple[Any, ...]) -> Iterator[np.ndarray]:
    for field, element in zip(bundle, element_types(type(bundle)), strict=True):
        if not isinstance(element, np.dtype):
            yield from _arrays(field)
        elif field.dtype == element and field.flags.c_contiguous:
            yield field
        else:
            raise TypeError(
                f"{type(bundle).__name__} needs a contiguous array of {element}, not {field.dtype}"
            )


def addresses(bundle: tuple[Any, ...]) -> np.ndarray:
    """Return where each array of `bundle` starts. The caller keeps the arrays alive."""
    return np.array([array.ctypes.data for array in _arrays(bundle)], np.uintp)


def _pointers(schema: type) -> types.Type:
    members = [
        PointerType(from_dtype(element)) if isinstance(element, np.dtype) else _pointers(element)
        for element in element_types(schema)
    ]
    return types.BaseTuple.from_types(members, schema)


@operation(lambda schema, table: _pointers(schema.instance_class), cast(Any, tuple))
def unpack(emit: Emitter, schema: Operand, table: Operand) -> Any:
    """Return the `schema` of pointers whose `addresses` are in the array `table`."""
    first = table.value
    if not isinstance(table.kind, PointerType):
        first = emit.context.make_array(table.kind)(emit.context, emit.builder, first).data
    places = (emit.builder.gep(first, [INT64(index)]) for index in count())

    def load(kind: ir.Type) -> Any:
        if not isinstance(
            kind, ir.ArrayType | ir.LiteralStructType
        ):  # A pointer of 32 bits is the low half of its address.
            return emit.builder.load(emit.builder.bitcast(next(places), kind.as_pointer()))
        bundle = kind(ir.Undefined)
        for index, member in enumerate(kind.elements):
            bundle = emit.builder.insert_value(bundle, load(member), index)
        return bundle

    return load(emit.context.get_value_type(emit.result))


def item_sizes(schema: type) -> list[int]:
    """Return the bytes in an element of each of a schema's arrays, in the order of their addresses."""
    parts = (
        [each.itemsize] if isinstance(each, np.dtype) else item_sizes(each) for each in element_types(schema)
    )
    return [size for part in parts for size in part]


def nested(schema: Any, values: Iterator[Any]) -> Any:
    """Return the `schema` that holds the next of `values` for each of its arrays."""
    return schema._make(
        next(values) if isinstance(each, np.dtype) else nested(each, values) for each in element_types(schema)
    )


def _leaves(emit: Emitter, bundle: Operand) -> Iterator[Operand]:
    for index, kind in enumerate(bundle.kind):
        member = Operand(emit.builder.extract_value(bundle.value, index), kind)
        yield from _leaves(emit, member) if isinstance(kind, types.BaseTuple) else [member]


@operation(lambda out, sizes: types.none, type(None))
def raise_to(emit: Emitter, out: Operand, sizes: Operand) -> None:
    """Raise the int64 values at `out` to at least a schema's `sizes`, in the order of its addresses."""
    for index, leaf in enumerate(_leaves(emit, sizes)):
        address, size = emit.builder.gep(out.value, [INT64(index)]), emit.cast(leaf, types.int64)
        emit.builder.store(emit.call("smax.i64", INT64, emit.builder.load(address), size), address)


@operation(lambda out, bundle: types.none, type(None))
def write_addresses(emit: Emitter, out: Operand, bundle: Operand) -> None:
    """Undo `unpack`: write a tuple of pointers, and of any integers among them, as int64 values at `out`."""
    for index, leaf in enumerate(_leaves(emit, bundle)):
        is_pointer = isinstance(leaf.kind, PointerType)
        value = emit.builder.ptrtoint(leaf.value, INT64) if is_pointer else emit.cast(leaf, types.int64)
        emit.builder.store(value, emit.builder.gep(out.value, [INT64(index)]))
