"""Picking 32 bytes out of a small window of an image, in vectors that have 32 lanes on every target."""

from typing import Any

from llvmlite import ir
from numba import types

from senseline.simd.current import FORMS
from senseline.simd.operations import Emitter, Operand, operation
from senseline.simd.types import Vector, VectorType

#: Two blocks of 16 signed bytes.
TWO_BLOCKS = VectorType(types.int8, 32)
WINDOW_ROWS, WINDOW_COLUMNS = 12, 16
_BLOCK = ir.VectorType(ir.IntType(8), 16)


@operation(lambda low, high: TWO_BLOCKS, Vector)
def load_blocks(emit: Emitter, low: Operand, high: Operand) -> Any:
    """Return the 16 bytes at the address `low`, and then those at `high`."""
    return emit.join(emit.read(low.value, _BLOCK), emit.read(high.value, _BLOCK))


@operation(lambda corner, stride, x, y: TWO_BLOCKS if x == y == TWO_BLOCKS else None, Vector)
def load_window(emit: Emitter, corner: Operand, stride: Operand, x: Operand, y: Operand) -> Any:
    """Return the byte at ``corner + y * stride + x`` for each lane. All of the window may be read."""
    return FORMS.load_window(
        emit, corner.value, emit.cast(stride, types.int64), WINDOW_ROWS, x.value, y.value
    )
