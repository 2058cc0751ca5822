"""How an operation is defined: a rule for its result's type, and a function that emits its LLVM code."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin

from senseline.simd import emitter, numba_internals
from senseline.simd.types import VectorType

Rule = Callable[..., Any]
Returned = TypeVar("Returned")


class Operand(NamedTuple):
    """An argument of an operation: its LLVM value and its Numba type."""

    value: Any
    kind: Any


class Emitter(emitter.Emitter):
    """An emitter that also knows Numba's types. `result` is the type that the operation must return."""

    def __init__(self, context: Any, builder: ir.IRBuilder, result: types.Type) -> None:
        super().__init__(builder)
        self.context = context
        self.result = result

    def cast(self, operand: Operand, kind: types.Type) -> Any:
        """Convert a scalar to `kind`, spreading it over the lanes if that is a vector."""
        if not isinstance(kind, VectorType) or operand.kind == kind:
            return self.context.cast(self.builder, operand.value, operand.kind, kind)
        return self.spread(self.cast(operand, kind.dtype), kind.llvm)

    def widen(self, operand: Operand, bits: int) -> Any:
        """Extend each lane to `bits` bits, keeping its value."""
        extend = self.builder.sext if operand.kind.dtype.signed else self.builder.zext
        return extend(operand.value, ir.VectorType(ir.IntType(bits), operand.kind.lanes))


def define(function: Any, rule: Rule, emit: Callable[..., Any], *accepted: Any) -> None:
    """Teach Numba to compile `function` in place, for the argument types to which `rule` gives a result."""

    def lower(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> Any:
        value = emit(Emitter(context, builder, call.return_type), *map(Operand, values, call.args))
        return context.get_dummy_value() if call.return_type == types.none else value

    numba_internals.declare(function, rule)
    lower_builtin(function, *accepted)(lower)


def operation(
    rule: Rule, returns: Callable[..., Returned]
) -> Callable[[Callable[..., Any]], Callable[..., Returned]]:
    """Make an emitting function into an operation for compiled code, which calls it without the emitter.

    `rule` gives Numba the result's type, and `returns` gives it to type checkers.
    """

    def decorate(emit: Callable[..., Any]) -> Callable[..., Returned]:
        define(emit, rule, emit, types.VarArg(types.Any))
        return emit

    return decorate


def alike(first: types.Type, *others: types.Type) -> types.Type | None:
    """Return the type of a vector that comes with others of its type or scalars, as most operations do."""
    fits = all(other == first or isinstance(other, types.Number) for other in others)
    return first if isinstance(first, VectorType) and fits else None


def resized(vector: VectorType, factor: float) -> VectorType:
    """Return the vector of the same size whose lanes are signed and `factor` times as wide."""
    return VectorType(
        types.Integer.from_bitwidth(int(vector.dtype.bitwidth * factor)), int(vector.lanes / factor)
    )
