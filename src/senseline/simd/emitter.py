"""LLVM's instruction builder, with the idioms that operations share. It knows no target."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


def suffix(vector: ir.VectorType) -> str:
    """Return a vector type as the name of an intrinsic spells it."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


class Emitter:
    """Appends instructions to the function that `builder` is building."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def shuffle(self, a: Any, b: Any, lanes: Iterable[int]) -> Any:
        """Pick `lanes` from `a` followed by `b`."""
        picks = list(lanes)
        return self.builder.shuffle_vector(a, b, ir.VectorType(INT32, len(picks))(picks))

    def join(self, a: Any, b: Any) -> Any:
        """Return the vector of `a` followed by `b`."""
        return self.shuffle(a, b, range(2 * a.type.count))

    def join_all(self, pieces: list[Any]) -> Any:
        """Return the vector of all the `pieces`, whose number is a power of two."""
        while len(pieces) > 1:
            pieces = [self.join(a, b) for a, b in zip(pieces[::2], pieces[1::2], strict=True)]
        return pieces[0]

    def add_neighbours(self, a: Any) -> Any:
        """Return the sum of each two neighbouring integers, in half as many lanes."""
        return self.builder.add(*(self.shuffle(a, a, range(first, a.type.count, 2)) for first in (0, 1)))

    def spread(self, scalar: Any, vector: ir.VectorType) -> Any:
        """Return a `vector` with `scalar` in every lane."""
        first = self.builder.insert_element(vector(None), scalar, INT32(0))
        return self.shuffle(first, first, [0] * vector.count)

    def read(self, address: Any, vector: ir.VectorType) -> Any:
        """Load a `vector` from any address, aligned or not."""
        return self.builder.load(self.builder.bitcast(address, vector.as_pointer()), align=1)

    def read_rows(self, address: Any, stride: Any, rows: int, vector: ir.VectorType) -> list[Any]:
        """Load a `vector` from each of `rows` rows, which are `stride` elements apart."""
        builder = self.builder
        return [self.read(builder.gep(address, [builder.mul(stride, INT64(y))]), vector) for y in range(rows)]

    def write(self, address: Any, value: Any) -> None:
        """Store a vector at any address, aligned or not."""
        self.builder.store(value, self.builder.bitcast(address, value.type.as_pointer()), align=1)

    def call(self, name: str, result: ir.Type, *values: Any) -> Any:
        """Call the intrinsic ``llvm.<name>``."""
        module, declared = self.builder.module, ir.FunctionType(result, [value.type for value in values])
        function = module.globals.get(f"llvm.{name}") or ir.Function(module, declared, f"llvm.{name}")
        return self.builder.call(function, values)

    def lanewise(self, name: str, *values: Any) -> Any:
        """Call a generic intrinsic whose result has the type of its first operand."""
        return self.call(f"{name}.{suffix(values[0].type)}", values[0].type, *values)
