"""Loading and storing 16 bytes in one instruction. Numba knows no alignment, and would take four.

The arrays are flat int32, and start at a multiple of 16 bytes. An index counts *fours* of words.
"""

from importlib import import_module
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from senseline.gpu.language import i32
from senseline.gpu.runtime import SIMULATED

if SIMULATED:

    def load_four(words: np.ndarray, index: int) -> tuple[int, ...]:
        return tuple(words.reshape(-1, 4)[index].tolist())

    def store_four(words: np.ndarray, index: int, values: tuple[int, ...]) -> None:
        words.reshape(-1, 4)[index] = list(map(i32, values))

else:
    _intrinsic = import_module("numba.cuda.extending").intrinsic
    _VECTOR, _FOUR = ir.VectorType(ir.IntType(32), 4), numba.types.UniTuple(numba.int32, 4)

    def _address(context: Any, builder: ir.IRBuilder, signature: Any, given: list[Any]) -> Any:
        start = context.make_array(signature.args[0])(context, builder, given[0]).data
        return builder.gep(builder.bitcast(start, _VECTOR.as_pointer()), [given[1]])

    def _load(context: Any, builder: ir.IRBuilder, signature: Any, given: list[Any]) -> Any:
        vector = builder.load(_address(context, builder, signature, given), align=16)
        return context.make_tuple(
            builder, _FOUR, [builder.extract_element(vector, ir.IntType(32)(n)) for n in range(4)]
        )

    def _store(context: Any, builder: ir.IRBuilder, signature: Any, given: list[Any]) -> None:
        vector = _VECTOR(None)
        for number in range(4):
            vector = builder.insert_element(
                vector, builder.extract_value(given[2], number), ir.IntType(32)(number)
            )
        builder.store(vector, _address(context, builder, signature, given), align=16)

    load_four = _intrinsic(lambda typing, words, index: (_FOUR(words, numba.int64), _load))
    store_four = _intrinsic(
        lambda typing, words, index, values: (numba.void(words, numba.int64, _FOUR), _store)
    )
