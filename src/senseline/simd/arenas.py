"""Laying a schema's arrays out in one block of memory, from compiled code."""

from senseline.simd.jit import inline
from senseline.simd.scratch import ALIGNMENT
from senseline.simd.types import Pointer


@inline
def place(sizes: Pointer, item_sizes: Pointer, count: int, start: int) -> int:
    """Replace `count` numbers of elements by their arrays' addresses from `start`, and return the end.

    Each array begins a cache line if `start` does. A `start` of 0 gives the bytes that they need.
    """
    for index in range(count):
        length = sizes[index] * item_sizes[index]
        sizes[index], start = start, start + length + -length % ALIGNMENT
    return start
