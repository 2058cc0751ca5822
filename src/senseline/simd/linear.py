"""Products of constant integer matrices with vectors, as straight-line code."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numba import types

from senseline.simd.emitter import INT64
from senseline.simd.operations import Emitter, Operand, operation
from senseline.simd.types import VectorType


def _weighted_sum(emit: Emitter, weights: list[int], values: list[Any]) -> Any:
    """Return the sum of the values by their weights. Those of one magnitude share a multiplication."""
    builder, zero = emit.builder, values[0].type(None)

    def term(size: int) -> Any:
        plus, minus = (
            [each for w, each in zip(weights, values, strict=True) if w == sign * size] for sign in (1, -1)
        )
        return builder.mul(reduce(builder.sub, minus, reduce(builder.add, plus, zero)), zero.type(size))

    return reduce(builder.add, map(term, sorted(set(map(abs, weights)) - {0})), zero)


def product_with(*matrices: np.ndarray) -> Callable[..., None]:
    """Return an operation ``(source, source_step, target, target_step)`` that applies the matrices in turn.

    It reads a vector for each column of the first, and writes one for each row of the last, by those steps.
    The source's integers are widened to the target's, whose arithmetic wraps.
    """

    def product(
        emit: Emitter, source: Operand, source_step: Operand, target: Operand, target_step: Operand
    ) -> None:
        builder, wide = emit.builder, VectorType.native(target.kind.dtype)
        narrow = VectorType(source.kind.dtype, wide.lanes)
        steps = [emit.cast(each, types.int64) for each in (source_step, target_step)]
        values = emit.read_rows(source.value, steps[0], matrices[0].shape[1], narrow.llvm)
        if narrow != wide:
            values = [emit.widen(Operand(each, narrow), wide.dtype.bitwidth) for each in values]
        for matrix in matrices:
            values = [_weighted_sum(emit, row, values) for row in matrix.tolist()]
        for index, value in enumerate(values):
            emit.write(builder.gep(target.value, [builder.mul(steps[1], INT64(index))]), value)

    return operation(lambda *_: types.none, type(None))(product)
