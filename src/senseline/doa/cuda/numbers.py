"""Single-precision arithmetic that Numba's operators would widen, or spend needless products on."""

import math
from typing import Any

import numpy as np

from senseline.gpu import device, f32, quick_exp2, team_exchange, team_sum

ZERO: Any = np.complex64(0)
_DECIBELS = np.float32(10 / math.log(10))
_DOUBLING = np.float32(10 * math.log10(2))  # In decibels.


@device
def decibels(ratio: Any) -> Any:
    return _DECIBELS * f32(math.log(ratio))


@device
def from_decibels(level: Any) -> Any:
    return quick_exp2(level / _DOUBLING)


@device
def scaled(z: Any, factor: Any) -> Any:
    return complex(z.real * factor, z.imag * factor)


@device
def power(z: Any) -> Any:
    return z.real * z.real + z.imag * z.imag


@device
def dot(a: Any, b: Any) -> Any:
    """Return the real part of ``conj(a) * b``."""
    return a.real * b.real + a.imag * b.imag


@device
def clip(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


@device
def add_power(total: Any, z: Any) -> Any:
    return f32(total + z.real * z.real + z.imag * z.imag)


@device
def exchanged(z: Any, flip: int, team: int) -> Any:
    """Return the `z` of the lane whose number differs in the bits of `flip`."""
    return complex(team_exchange(f32(z.real), flip, team), team_exchange(f32(z.imag), flip, team))


@device
def team_total(z: Any, kind: Any, team: int) -> Any:
    """Return the sum of the team's complex numbers, whose parts are of the type `kind`."""
    return complex(team_sum(z.real, kind, team), team_sum(z.imag, kind, team))


@device
def add_inner(total: Any, a: Any, b: Any) -> Any:
    """Return ``total + conj(a) * b``, in the order that makes four fused operations."""
    return complex(
        total.real + a.real * b.real + a.imag * b.imag, total.imag + a.real * b.imag - a.imag * b.real
    )
