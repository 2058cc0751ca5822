"""Holding LLVM to the order in which a kernel is written, where its own order would spill registers."""

from typing import Any

from llvmlite import ir

from senseline.simd.current import FORMS
from senseline.simd.operations import Emitter, Operand, operation
from senseline.simd.types import Pointer, Vector


def _through_assembly(emit: Emitter, value: Any, register_class: str) -> Any:
    signature = ir.FunctionType(value.type, [value.type])
    return emit.builder.asm(signature, "", f"={register_class},0", [value], True)


@operation(lambda address: address, Pointer)
def opaque(emit: Emitter, address: Operand) -> Any:
    """Return the same address, which LLVM no longer recognises. So it loads again, and keeps nothing."""
    return _through_assembly(emit, address.value, "r")


@operation(lambda vector: vector, Vector)
def pinned(emit: Emitter, vector: Operand) -> Any:
    """Return the same vector, which LLVM must compute by here and cannot regroup with others."""
    if not FORMS.register_class:
        return vector.value
    return _through_assembly(emit, vector.value, FORMS.register_class)
