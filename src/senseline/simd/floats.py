"""Operations on floating-point lanes, and the functions that are built from them."""

import math
import operator
from typing import Any

import numpy as np
from numba import types

from senseline.simd.arithmetic import maximum, minimum, select
from senseline.simd.current import FORMS
from senseline.simd.jit import inline
from senseline.simd.operations import Emitter, Operand, alike, define, operation
from senseline.simd.shuffles import splat, view
from senseline.simd.types import F32, I32, Table, Vector, VectorType


def _float_rule(a: types.Type, *others: types.Type) -> types.Type | None:
    return a if alike(a, *others) is not None and isinstance(a.dtype, types.Float) else None


define(operator.neg, _float_rule, lambda emit, a: emit.builder.fneg(a.value), VectorType)


@operation(_float_rule, Vector)
def fma(emit: Emitter, a: Operand, b: Operand, c: Operand) -> Any:
    """Return ``a * b + c``, fused where the processor can. Avoid it where results must agree to the bit."""
    return emit.lanewise("fmuladd", a.value, emit.cast(b, a.kind), emit.cast(c, a.kind))


@operation(_float_rule, Vector)
def sqrt(emit: Emitter, a: Operand) -> Any:
    """Return the square root of each lane."""
    return emit.lanewise("sqrt", a.value)


@operation(_float_rule, Vector)
def absolute(emit: Emitter, a: Operand) -> Any:
    """Return the magnitude of each lane."""
    return emit.lanewise("fabs", a.value)


@operation(lambda a: I32 if a == F32 else None, Vector)
def round_to_int(emit: Emitter, a: Operand) -> Any:
    """Round float32 values under 2**22 in magnitude to the nearest integers, with ties to even."""
    return FORMS.round_to_int(emit, a.value)


@operation(lambda a, kind: kind.instance_type, Vector)
def to_float(emit: Emitter, a: Operand, kind: Operand) -> Any:
    """Convert signed integers, or floats of the other precision, to the floating-point vector `kind`."""
    if isinstance(a.kind.dtype, types.Integer):
        return emit.builder.sitofp(a.value, emit.result.llvm)
    convert = emit.builder.fpext if a.kind.dtype == types.float32 else emit.builder.fptrunc
    return convert(a.value, emit.result.llvm)


# These are series in the square of the argument, with the highest power first.
_ATANH = Table(np.array([2 / (2 * n + 1) for n in reversed(range(5))], np.float32))
_SINE, _COSINE = (
    Table(
        np.array([(-1) ** (n // 2) * math.tau**n / math.factorial(n) for n in range(top, -1, -2)], np.float32)
    )
    for top in (11, 12)
)
_ARCTANGENT = Table(np.array([(-1) ** n / (2 * n + 1) / math.tau for n in reversed(range(8))], np.float32))
_HALFWAY = math.tan(math.tau / 16)  # This slope lies between an axis and the diagonal.
_ROOT_HALF = int(np.float32(0.5**0.5).view(np.int32))
_LN_2 = math.log(2)


@inline
def log(x: Vector) -> Vector:
    """Return the natural logarithm of positive, normal float32 values."""
    exponent = (view(x, I32) - _ROOT_HALF) >> 23
    near_one = view(view(x, I32) - (exponent << 23), F32)
    ratio = (near_one - 1) / (near_one + 1)
    series = splat(F32, 0)
    for term in range(5):
        series = fma(series, ratio * ratio, _ATANH[term])
    return fma(to_float(exponent, F32), _LN_2, series * ratio)


@inline
def cos_sin_turns(turns: Vector) -> tuple[Vector, Vector]:
    """Return the cosine and sine of float32 angles given in whole turns, to about 2e-7."""
    halves = round_to_int(turns + turns)
    rest = fma(to_float(halves, F32), -0.5, turns)
    cos, sin = fma(rest * rest, _COSINE[0], _COSINE[1]), splat(F32, _SINE[0])
    for term in range(1, 6):
        cos, sin = fma(cos, rest * rest, _COSINE[term + 1]), fma(sin, rest * rest, _SINE[term])
    sign = halves << 31  # Each half turn negates both.
    return view(view(cos, I32) ^ sign, F32), sin * view(view(rest, I32) ^ sign, F32)


@inline
def atan2_turns(y: Vector, x: Vector) -> Vector:
    """Return the angle of each point (x, y) in whole turns, from -0.5 to 0.5, to about 3e-8."""
    low, high = minimum(absolute(x), absolute(y)), maximum(absolute(x), absolute(y))
    # The series is taken about the nearer of an axis and the diagonal.
    is_diagonal = low > high * _HALFWAY
    tangent = select(is_diagonal, low - high, low) / maximum(select(is_diagonal, low + high, high), 1e-37)
    series = splat(F32, 0)
    for term in range(8):
        series = fma(series, tangent * tangent, _ARCTANGENT[term])
    turns = fma(series, tangent, select(is_diagonal, splat(F32, 0.125), 0))
    turns = select(absolute(y) > absolute(x), -turns + 0.25, turns)
    turns = select(x < 0, -turns + 0.5, turns)
    return select(y < 0, -turns, turns)
