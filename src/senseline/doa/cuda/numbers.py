"""Complex64 arithmetic that Numba's operators would widen, or spend needless products on."""

from typing import Any

import numpy as np

from senseline.gpu import device, f32, team_exchange

ZERO: Any = np.complex64(0)


@device
def scaled(z: Any, factor: Any) -> Any:
    return complex(z.real * factor, z.imag * factor)


@device
def power(z: Any) -> Any:
    return z.real * z.real + z.imag * z.imag


@device
def add_power(total: Any, z: Any) -> Any:
    return f32(total + z.real * z.real + z.imag * z.imag)


@device
def exchanged(z: Any, flip: int, team: int) -> Any:
    """Return the `z` of the lane whose number differs in the bits of `flip`."""
    return complex(team_exchange(f32(z.real), flip, team), team_exchange(f32(z.imag), flip, team))


@device
def add_inner(total: Any, a: Any, b: Any) -> Any:
    """Return ``total + conj(a) * b``, in the order that makes four fused operations."""
    return complex(
        total.real + a.real * b.real + a.imag * b.imag, total.imag + a.real * b.imag - a.imag * b.real
    )
