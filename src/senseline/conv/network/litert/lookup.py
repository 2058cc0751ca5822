"""The tables of the functions of one byte. Each is made from a node, and lacks the result's zero point."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from senseline.conv.network import activations
from senseline.conv.network.litert.nodes import Node
from senseline.conv.network.ops import byte_values

_INT16 = -(2**15), 2**15 - 1


def _centred(node: Node) -> np.ndarray:
    return byte_values(node.inputs[0].dtype) - node.inputs[0].scaling.zero_point


def _away(values: np.ndarray) -> np.ndarray:
    """Round with ties away from zero."""
    return np.trunc(values + np.copysign(0.5, values.astype(float)))


def _by_floats(function: Callable[[np.ndarray], np.ndarray], node: Node) -> np.ndarray:
    reals = _centred(node).astype(np.float32) * node.inputs[0].scaling.scale
    return _away(function(reals) / node.output.scaling.scale)


def _gelu(node: Node) -> np.ndarray:
    return _by_floats(partial(activations.gelu, approximate=b"tanh" * node.option("Approximate")), node)


def _up(values: np.ndarray) -> np.ndarray:
    """Round with ties upwards."""
    return np.floor(values + 0.5)


def _fixed_point(values: np.ndarray, factor: float, rounded: activations.Function = _away) -> np.ndarray:
    """Multiply as LiteRT's own kernels do: by a fraction of 31 bits, then by a power of two."""
    fraction, exponent = math.frexp(factor)
    products = (values << min(max(exponent, 0), 22)) * math.floor(fraction * 2**31 + 0.5) + 2**30 >> 31
    return rounded(products * 2.0 ** min(exponent, 0))


def _ratio(node: Node) -> float:
    """Return the input's scale over the result's, in float64. In float32 it would make false ties."""
    return float(node.inputs[0].scaling.scale) / float(node.output.scaling.scale)


def _clipped(low: float, high: float, node: Node) -> np.ndarray:
    limits = _away(np.array([low, high], np.float32) / node.output.scaling.scale)
    return _fixed_point(_centred(node), _ratio(node)).clip(*limits)


def rescaled(node: Node) -> np.ndarray:
    """Change the scale, or apply LEAKY_RELU.

    XNNPACK has factors of eight fractional bits, and rounds halves up. It declines a change of type, and a
    factor that it cannot hold.
    """
    slope = np.float32(node.option("Alpha") if node.operator == "LEAKY_RELU" else 1)
    x, ratio = _centred(node), _ratio(node)
    factors = np.float32(ratio) * np.array([slope, 1], np.float32)
    if node.inputs[0].dtype == node.output.dtype and all(2**-8 <= abs(each) <= 2**7 for each in factors):
        return _up(x * np.rint(256 * np.where(x < 0, *factors)) / 256)
    if node.operator == "QUANTIZE":
        return _fixed_point(x, ratio, _up)
    below = node.inputs[0].scaling.scale * slope / node.output.scaling.scale
    return np.where(x < 0, _fixed_point(x, float(below)), _fixed_point(x, ratio))


def prelu(node: Node) -> np.ndarray:
    """Return PRELU's table, which has a row for each value of the slope."""
    (x, slopes), scale = node.inputs, node.output.scaling.scale
    products = np.outer(byte_values(slopes.dtype) - slopes.scaling.zero_point, centred := _centred(node))
    below, above = x.scaling.scale * slopes.scaling.scale / scale, x.scaling.scale / scale
    return np.where(centred < 0, _fixed_point(products, float(below)), _fixed_point(centred, float(above)))


def _times(values: np.ndarray, factor: np.float32) -> tuple[np.ndarray, int]:
    """Return int16 values times the 16-bit fraction of `factor`, and the power of two that is left over."""
    fraction, exponent = math.frexp(factor)
    return values * min(math.floor(fraction * 2**15 + 0.5), _INT16[1]) + 2**14 >> 15, exponent


def _hard_swish(node: Node) -> np.ndarray:
    """Multiply x by a gate that runs from 0 at -3 to 1 at 3, both in 16-bit fixed point."""
    fine, unit = _centred(node) << 7, node.inputs[0].scaling.scale / 128
    scaled, left_over = _times(fine, unit / node.output.scaling.scale)
    to_gate = unit / np.float32(3 / 2**15)
    # All but one bit of a shift to the left comes before the product, and each part saturates.
    early = min(max(math.frexp(to_gate)[1] - 1, 0), 16)
    gate, exponent = _times((fine << early).clip(*_INT16), to_gate)
    gate = _away(gate * 2.0 ** min(exponent, 1)).clip(*_INT16).astype(int) + 2**15 >> 1
    return _away(np.trunc(gate * scaled / 2**15) * 2.0**left_over)


_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "ELU": activations.elu,
    "EXP": activations.exp,
    "LOGISTIC": activations.sigmoid,
    "TANH": activations.tanh,
}
TABLES: dict[str, Callable[[Node], np.ndarray]] = {
    **{name: partial(_by_floats, function) for name, function in _FUNCTIONS.items()},
    "ABS": lambda node: _fixed_point(abs(_centred(node)), _ratio(node)),
    "GELU": _gelu,
    "HARD_SWISH": _hard_swish,
    "LEAKY_RELU": rescaled,
    "RELU": partial(_clipped, 0, np.inf),
    "RELU6": partial(_clipped, 0, 6),
    "RELU_0_TO_1": partial(_clipped, 0, 1),
    "RELU_N1_TO_1": partial(_clipped, -1, 1),
}
