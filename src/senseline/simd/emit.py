"""How an operation is defined: a rule for its result's type, and a function that emits its LLVM code."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin

from senseline.simd.target import WIDTH
from senseline.simd.types import VectorType

Rule = Callable[..., Any]
Returned = TypeVar("Returned")

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


class Operand(NamedTuple):
    """An argument of an operation: its LLVM value and its Numba type."""

    value: Any
    kind: Any


class Emitter:
    """LLVM's instruction builder, with the idioms that operations share."""

    def __init__(self, context: Any, builder: ir.IRBuilder, result: types.Type) -> None:
        self.context = context
        self.builder = builder
        self.result = result

    def cast(self, operand: Operand, kind: types.Type) -> Any:
        """Convert a scalar to `kind`, spreading it over the lanes if that is a vector."""
        if not isinstance(kind, VectorType) or operand.kind == kind:
            return self.context.cast(self.builder, operand.value, operand.kind, kind)
        first = self.builder.insert_element(kind.llvm(None), self.cast(operand, kind.dtype), INT32(0))
        return self.shuffle(first, first, [0] * kind.lanes)

    def shuffle(self, a: Any, b: Any, lanes: Iterable[int]) -> Any:
        """Pick `lanes` from `a` followed by `b`."""
        picks = list(lanes)
        return self.builder.shuffle_vector(a, b, ir.VectorType(INT32, len(picks))(picks))

    def join(self, a: Any, b: Any) -> Any:
        """The vector of `a` followed by `b`."""
        return self.shuffle(a, b, range(2 * a.type.count))

    def widen(self, operand: Operand, bits: int) -> Any:
        """Extend each lane to `bits` bits, keeping its value."""
        extend = self.builder.sext if operand.kind.dtype.signed else self.builder.zext
        return extend(operand.value, ir.VectorType(ir.IntType(bits), operand.kind.lanes))

    def call(self, name: str, result: ir.Type, *values: Any) -> Any:
        """Call the intrinsic ``llvm.<name>``."""
        declared = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, declared, f"llvm.{name}")
        return self.builder.call(function, values)

    def lanewise(self, name: str, *values: Any) -> Any:
        """Call a generic intrinsic whose result has the type of its first operand."""
        return self.call(f"{name}.{suffix(values[0].type)}", values[0].type, *values)

    def x86(self, name: str, *values: Any) -> Any:
        """Call the AVX2 or AVX-512 form of an instruction."""
        return self.call(
            f"x86.avx512.{name}.512" if WIDTH == 64 else f"x86.avx2.{name}", self.result.llvm, *values
        )


def suffix(vector: ir.VectorType) -> str:
    """How the name of an intrinsic spells a vector type."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


def has_x86_form(operand: Operand) -> bool:
    """Whether `operand` fills an AVX2 or AVX-512 register. Anything else takes the portable form."""
    return WIDTH > 16 and operand.kind == VectorType.native(operand.kind.dtype)


def define(function: Any, rule: Rule, emit: Callable[..., Any], *accepted: Any) -> None:
    """Teach Numba to compile `function` in place, for the argument types to which `rule` gives a result."""

    class Template(AbstractTemplate):
        key = function
        prefer_literal = True

        def generic(self, args: tuple[types.Type, ...], keywords: Any) -> Any:
            result = None if keywords else rule(*args)
            return None if result is None else signature(result, *args)

    def lower(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> Any:
        value = emit(Emitter(context, builder, call.return_type), *map(Operand, values, call.args))
        return context.get_dummy_value() if call.return_type == types.none else value

    infer_global(function, types.Function(Template))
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
    """The rule of most operations: a vector, with others of its type or scalars, gives that type."""
    fits = all(other == first or isinstance(other, types.Number) for other in others)
    return first if isinstance(first, VectorType) and fits else None


def resized(vector: VectorType, factor: float) -> VectorType:
    """The vector of the same size whose lanes are signed and `factor` times as wide."""
    return VectorType(
        types.Integer.from_bitwidth(int(vector.dtype.bitwidth * factor)), int(vector.lanes / factor)
    )
