"""Portable vectors for Numba: the only package that touches LLVM.

Kernels read as ordinary Python over vectors of `WIDTH` bytes. An operation that uses an x86
instruction also has a portable form, which gives the same values.
"""

from senseline.simd.arithmetic import (
    bits,
    dot_pairs,
    equal,
    excess,
    maximum,
    minimum,
    multiply_high,
    popcount,
    round_to_int,
    select,
    smallest,
    to_float,
    total,
)
from senseline.simd.bundles import Bytes, Floats, Int32s, Int64s, UInt16s, UInt32s, addresses, unpack
from senseline.simd.jit import inline, kernel, routine
from senseline.simd.memory import SPILL, append_lanes, load, load_pieces, pointer, recast, stack, store
from senseline.simd.shuffles import (
    interleave_high,
    interleave_low,
    lookup,
    lookup_across,
    narrow,
    pack,
    splat,
    view,
)
from senseline.simd.target import WIDTH, WINDOW
from senseline.simd.types import F32, F64, I8, I16, I32, U8, U16, U32, Pointer, Table, Vector

__all__ = [
    "F32",
    "F64",
    "I8",
    "I16",
    "I32",
    "SPILL",
    "U8",
    "U16",
    "U32",
    "WIDTH",
    "WINDOW",
    "Bytes",
    "Floats",
    "Int32s",
    "Int64s",
    "Pointer",
    "Table",
    "UInt16s",
    "UInt32s",
    "Vector",
    "addresses",
    "append_lanes",
    "bits",
    "dot_pairs",
    "equal",
    "excess",
    "inline",
    "interleave_high",
    "interleave_low",
    "kernel",
    "load",
    "load_pieces",
    "lookup", "lookup_across",
    "maximum",
    "minimum",
    "multiply_high",
    "narrow",
    "pack",
    "pointer",
    "popcount",
    "recast",
    "round_to_int",
    "routine",
    "select",
    "smallest",
    "splat",
    "stack",
    "store",
    "to_float",
    "total",
    "unpack",
    "view",
]  # fmt: skip
