"""Numba types for vectors and raw pointers, and their twins for annotations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import models, register_model, typeof_impl

from senseline.simd.current import WIDTH


class VectorType(types.Type):
    """`lanes` values of one scalar type, held in registers. Comparisons give vectors of booleans."""

    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"simd.{dtype}x{lanes}")

    @classmethod
    def native(cls, dtype: types.Type) -> VectorType:
        """Return the vector of `dtype` that fills one register."""
        return cls(dtype, 8 * WIDTH // dtype.bitwidth)

    @property
    def llvm(self) -> ir.VectorType:
        if isinstance(self.dtype, types.Float):
            return ir.VectorType(ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType(), self.lanes)
        return ir.VectorType(ir.IntType(getattr(self.dtype, "bitwidth", 1)), self.lanes)


class PointerType(types.Type):
    """The address of scalars or of vectors. Indexing checks no bounds, and negative means before."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"simd.pointer({dtype})")


def _vector_model(manager: Any, kind: VectorType) -> Any:
    return models.PrimitiveModel(manager, kind, kind.llvm)


register_model(VectorType)(_vector_model)
register_model(PointerType)(models.PointerModel)

U8, I8, U16, I16, U32, I32, F32 = (
    VectorType.native(getattr(types, name))
    for name in ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32")
)
I64 = VectorType.native(types.int64)
#: What `widen` makes of `U8`, so it takes two registers.
WIDENED = VectorType(types.uint16, U8.lanes)
#: This has as many lanes as `F32`, so it takes two registers.
F64 = VectorType(types.float64, F32.lanes)
#: This has the same lanes on every target, for sums whose order must not depend on it.
EIGHT_DOUBLES = VectorType(types.float64, 8)


class Table:
    """Constant numbers, aligned for vector loads. Compiled code sees a pointer to them."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = np.ascontiguousarray(values)

    if TYPE_CHECKING:

        def __add__(self, elements: int) -> Pointer: ...
        def __getitem__(self, index: int) -> Any: ...


typeof_impl.register(Table)(lambda table, _: PointerType(from_dtype(table.values.dtype)))


class Vector(Protocol):
    """A vector in an annotation. Operators work lane by lane, wrap around, and spread a scalar operand."""

    def __add__(self, other: Vector | float | np.float32) -> Vector: ...
    def __sub__(self, other: Vector | float | np.float32) -> Vector: ...
    def __mul__(self, other: Vector | float | np.float32) -> Vector: ...
    def __neg__(self) -> Vector: ...
    def __truediv__(self, other: Vector | float | np.float32) -> Vector: ...
    def __and__(self, other: Vector | int) -> Vector: ...
    def __or__(self, other: Vector | int) -> Vector: ...
    def __xor__(self, other: Vector | int) -> Vector: ...
    def __lshift__(self, other: Vector | int) -> Vector: ...
    def __rshift__(self, other: Vector | int) -> Vector: ...
    def __lt__(self, other: Vector | float) -> Vector: ...
    def __le__(self, other: Vector | float) -> Vector: ...
    def __gt__(self, other: Vector | float) -> Vector: ...


class Pointer(Protocol):
    """A pointer in an annotation. It steps by elements, and every integer read through it is an int64."""

    def __add__(self, elements: int) -> Pointer: ...
    def __sub__(self, elements: int) -> Pointer: ...
    def __getitem__(self, index: int) -> Any: ...
    def __setitem__(self, index: int, value: Any) -> None: ...
