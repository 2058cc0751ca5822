"""Products of small integer matrices, which a warp makes in one instruction from compute capability 8.0.

A lane is in one of 8 *groups* of 4, and has a *place* in it. Of the 16 rows on the left it holds two words of
its group's row and two of the row 8 below, in the order upper, lower, upper, lower. Of the 8 columns on the
right it holds two words of its group's column. Each word meets the one that has the same place and order.
The lane's four sums are in those two rows, the upper first, at the columns 2 * place and 2 * place + 1.
"""

from typing import Any

import numba

from senseline.gpu.language import device, i32, instruction
from senseline.gpu.runtime import SIMULATED, require

_SINCE = 80
_OPERANDS = "{$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13}"
_bytes, _bits = (
    instruction(f"mma.sync.aligned.{form} {_OPERANDS};", numba.int32, 10, 4, in_step=True)
    for form in ("m16n8k32.row.col.s32.u8.s8.s32", "m16n8k256.row.col.s32.b1.b1.s32.and.popc")
)

Words = tuple[Any, ...]


def has_tensor_cores() -> bool:
    """Return whether the current GPU has these instructions. The simulator has not."""
    return not SIMULATED and int(require().cuda.Device().compute_capability) >= _SINCE


@device
def _operands(rows: Words, column: Words, sums: Words) -> Words:
    a, b, c, d = i32(rows[0]), i32(rows[1]), i32(rows[2]), i32(rows[3])
    return a, b, c, d, i32(column[0]), i32(column[1]), i32(sums[0]), i32(sums[1]), i32(sums[2]), i32(sums[3])


@device
def add_byte_products(rows: Words, column: Words, sums: Words) -> Words:
    """Return `sums` plus the products of rows of 32 unsigned bytes with columns of signed ones."""
    return _bytes(_operands(rows, column, sums))


@device
def count_shared_bits(rows: Words, column: Words) -> Words:
    """Return how many of their 256 bits are set in both a row and a column."""
    return _bits(_operands(rows, column, (0, 0, 0, 0)))
