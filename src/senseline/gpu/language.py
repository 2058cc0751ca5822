"""Scalar operations for kernels, each with its plain form for the simulator.

Numba widens integer arithmetic to 64 bits, and float32 with a Python float to float64. So hot code
narrows each result with `i32` or `u32`, and writes its constants as `f32`.
"""

import math
import struct
from collections.abc import Callable
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

import numba
import numpy as np
from llvmlite import ir

from senseline.gpu.runtime import SIMULATED, cuda

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

f32: Callable[[Any], Any] = np.float32
f64: Callable[[Any], Any] = np.float64
i32: Callable[[Any], int]
u32: Callable[[Any], int]
i64: Callable[[Any], int]
#: Convert an index to unsigned, which spares Numba's test for counting from the end. It must not be negative.
u64: Callable[[Any], int]
#: Return the third argument, plus the products of four unsigned bytes with four signed ones.
dot4: Callable[[Any, Any, Any], int]
#: Pick four of the eight bytes of two words, by the third argument's hexadecimal digits, low first.
byte_permute: Callable[[Any, Any, int], int]
#: Return the int32 nearest to a float32, with ties to even. It saturates.
round_to_int: Callable[[Any], int]
#: Float32 operations that are never fused with another, as plain ``*`` and ``+`` may be.
multiply_exactly: Callable[[Any, Any], Any]
add_exactly: Callable[[Any, Any], Any]
#: Float32 functions in one instruction each, which are good to about two units in the last place.
quick_exp2: Callable[[Any], Any]
quick_sqrt: Callable[[Any], Any]
quick_reciprocal: Callable[[Any], Any]
quick_reciprocal_sqrt: Callable[[Any], Any]


def device(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function into the kernels that call it, where constant arguments unroll its loops."""
    return function if SIMULATED else cuda.jit(function, device=True, forceinline=True)


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a device function that has a shared array. A plain one would not link into two callers."""
    return function if SIMULATED else cuda.jit(function, device=True, inline="always")


def instruction(text: str, kind: Any, operands: int, results: int = 1, in_step: bool = False) -> Any:
    """Make a function of a PTX instruction that the kernel API has no name for. It takes a tuple.

    One that a warp executes `in_step` is never moved or dropped by the compiler. The simulator has none.
    """
    letter = "f" if kind == numba.float32 else "r"
    constraints = ",".join([f"={letter}"] * results + [letter] * operands)
    returned = kind if results == 1 else numba.types.UniTuple(kind, results)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[Any]) -> Any:
        values = [builder.extract_value(given[0], number) for number in range(operands)]
        made = values[0].type if results == 1 else ir.LiteralStructType([values[0].type] * results)
        function = ir.FunctionType(made, [value.type for value in values])
        found = builder.asm(function, text, constraints, values, side_effect=in_step)
        if in_step:
            found.attributes.add("convergent")
        if results == 1:
            return found
        return context.make_tuple(
            builder, returned, [builder.extract_value(found, n) for n in range(results)]
        )

    def typed(typing_context: Any, values: Any) -> Any:
        return returned(numba.types.UniTuple(kind, operands)), emit

    return None if SIMULATED else import_module("numba.cuda.extending").intrinsic(typed)


if SIMULATED:

    def i32(value: Any) -> int:
        return (int(value) + 2**31) % 2**32 - 2**31

    def u32(value: Any) -> int:
        return int(value) % 2**32

    def i64(value: Any) -> int:
        return (int(value) + 2**63) % 2**64 - 2**63

    def u64(index: Any) -> int:
        if index < 0:
            raise IndexError(f"index {index} is negative")
        return int(index)

    def dot4(unsigned: Any, signed: Any, total: Any) -> int:
        a, b, c, d, e, f, g, h = struct.unpack("4B4b", struct.pack("<2I", u32(unsigned), u32(signed)))
        return i32(int(total) + a * e + b * f + c * g + d * h)

    def byte_permute(low: Any, high: Any, selector: int) -> int:
        source = struct.pack("<2I", u32(low), u32(high))
        return i32(sum(source[selector >> 4 * place & 7] << 8 * place for place in range(4)))

    def round_to_int(value: Any) -> int:
        return round(min(max(float(value), -(2**31)), 2**31 - 1))

    def cos_sin_turns(turns: Any) -> tuple[Any, Any]:
        return f32(math.cos(math.tau * float(turns))), f32(math.sin(math.tau * float(turns)))

    def unfused(a: Any, b: Any, c: Any) -> Any:
        return a * b + c

    def as_complex(word: Any) -> Any:
        return np.uint64(word).view(np.complex64)

    def quick_reciprocal_sqrt(value: Any) -> Any:
        return f32(1) / np.sqrt(value)

    multiply_exactly, add_exactly = np.multiply, np.add
    quick_exp2, quick_sqrt, quick_reciprocal, quick_cos_sin_turns = (
        np.exp2,
        np.sqrt,
        np.reciprocal,
        cos_sin_turns,
    )

else:
    i32, u32, i64, u64 = numba.int32, numba.uint32, numba.int64, numba.uint64
    round_to_int = cuda.libdevice.float2int_rn
    multiply_exactly, add_exactly = cuda.libdevice.fmul_rn, cuda.libdevice.fadd_rn

    def _approximation(name: str) -> Callable[[Any], Any]:
        approximate = instruction(f"{name}.approx.ftz.f32 $0, $1;", numba.float32, 1)
        return device(lambda value: approximate((f32(value),)))

    _dot4 = instruction("dp4a.u32.s32 $0, $1, $2, $3;", numba.int32, 3)
    quick_exp2, quick_sqrt, quick_reciprocal, quick_reciprocal_sqrt, _quick_cos, _quick_sin = map(
        _approximation, ("ex2", "sqrt", "rcp", "rsqrt", "cos", "sin")
    )

    @device
    def dot4(unsigned: Any, signed: Any, total: Any) -> int:
        return _dot4((i32(unsigned), i32(signed), i32(total)))

    @device
    def byte_permute(low: Any, high: Any, selector: int) -> int:
        return cuda.libdevice.byte_perm(i32(low), i32(high), i32(selector))

    @device
    def cos_sin_turns(turns: Any) -> tuple[Any, Any]:
        sin, cos = cuda.libdevice.sincospif(turns + turns)
        return cos, sin

    @device
    def quick_cos_sin_turns(turns: Any) -> tuple[Any, Any]:
        """Return the cosine and sine to within 1e-6, in a sixth of the instructions."""
        radians = f32(turns - cuda.libdevice.rintf(turns)) * f32(math.tau)
        return _quick_cos(radians), _quick_sin(radians)

    @device
    def as_complex(word: Any) -> Any:
        """Return the complex64 in a 64-bit word. From an array of complex64 it would take two loads."""
        return complex(cuda.libdevice.int_as_float(i32(word)), cuda.libdevice.int_as_float(i32(word >> 32)))

    @device
    def unfused(a: Any, b: Any, c: Any) -> Any:
        """Return ``a * b + c`` in float64, rounded twice because the operations are not fused."""
        return cuda.libdevice.dadd_rn(cuda.libdevice.dmul_rn(a, b), c)
