"""The operators that work value by value: arithmetic, and functions of one tensor.

However many of them follow one tensor of bytes, they are evaluated at load, and become one table.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from senseline.conv.network import activations, ops
from senseline.conv.network.builder import BYTES, FLOAT, Unsupported, broadcast
from senseline.conv.network.onnx.values import (
    Attributes,
    Builder,
    Mapped,
    Pending,
    Real,
    Value,
    as_constant,
    mapped,
)
from senseline.conv.network.ops import Tensor
from senseline.conv.requantize import Requantize


def _tabulated(function: Callable[..., np.ndarray], *inputs: Any) -> Mapped | None:
    """Return `function` as a table, if each input is a single number or depends on the same bytes alone."""
    tensors, tables, rank = set(), [], 0
    for value in inputs:
        if isinstance(value, Real | Mapped):
            tensors.add(value.tensor)
            tables.append(mapped(value).table)
        elif (constant := as_constant(value)) is not None and constant.size == 1 and constant.dtype == FLOAT:
            tables.append(constant.ravel())
            rank = max(rank, constant.ndim)
        else:
            return None
    if len(tensors) != 1 or rank > len((tensor := tensors.pop()).shape) + 1:
        return None
    return Mapped(tensor, function(*tables).astype(np.float32))


def function(name: str, build: Builder, attributes: Attributes, *inputs: Any) -> Value:
    """Lower a function of one tensor: to a table, or for the commonest to arithmetic on floats."""
    if result := _tabulated(partial(_FUNCTIONS[name], **attributes), *inputs):
        return result
    if name in _OF_FLOATS:
        return _OF_FLOATS[name](build, build.floats(inputs[0]), **attributes)
    raise Unsupported(
        "it is supported only on one quantised tensor, with constants of one number; name it and the "
        "operator before it in quantize_static's op_types_to_quantize"
    )


def _on_floats(operation: str, build: Builder, a: Any, b: Any) -> Tensor:
    constants = [as_constant(each) for each in (a, b)]
    axes = max(len(each.shape) for each, fixed in zip((a, b), constants, strict=True) if fixed is None)
    if any(fixed is not None and fixed.dtype != FLOAT for fixed in constants):
        raise Unsupported("its constant is not float32")
    first, second = (
        build.floats(each) if fixed is None else build.constant(fixed, axes)
        for each, fixed in zip((a, b), constants, strict=True)
    )
    return build.combined(ops.Arithmetic, first, second, FLOAT, operation)


def _on_bytes(operation: str, build: Builder, a: Real, b: Real) -> Pending:
    def quantized(to: Requantize) -> Tensor:
        if operation == "multiply":
            settings = (a.scaling, b.scaling), np.float32(1), to
            return build.combined(ops.Multiply, a.tensor, b.tensor, to.dtype, *settings)
        second = b.scaling if operation == "add" else replace(b.scaling, scale=-b.scaling.scale)
        return build.combined(ops.Add, a.tensor, b.tensor, to.dtype, (a.scaling, second), to)

    return Pending(broadcast(a.shape, b.shape), quantized, partial(_on_floats, operation, build, a, b))


def arithmetic(operation: str, build: Builder, attributes: Attributes, a: Any, b: Any) -> Value:
    """Lower an operation, by NumPy's name, on two tensors or on a tensor and a constant."""
    if table := _tabulated(getattr(np, operation), a, b):
        return table
    if isinstance(a, Real) and isinstance(b, Real) and operation in {"add", "subtract", "multiply"}:
        return _on_bytes(operation, build, a, b)
    if operation == "add" and as_constant(a) is not None:
        a, b = b, a
    constant = as_constant(b)
    if operation in {"add", "subtract"} and constant is not None and isinstance(a, Pending) and a.with_bias:
        signed = (constant if operation == "add" else -constant)[(0,) * (constant.ndim - len(a.shape))]
        if constant.size == signed.size and (biased := a.with_bias(signed)):
            return biased
    return _on_floats(operation, build, a, b)


def clip(build: Builder, attributes: Attributes, x: Any, low: Any = None, high: Any = None) -> Value:
    """Lower Clip, or Relu, which is a Clip with a `low` of 0."""
    if not all(limit is None or as_constant(limit) is not None for limit in (low, high)):
        raise Unsupported("its limits are computed at run time; they must be constants")
    low, high = (
        attributes.get(name, far) if limit is None else np.asarray(as_constant(limit)).item()
        for name, limit, far in (("min", low, -np.inf), ("max", high, np.inf))
    )
    if table := _tabulated(lambda values: values.clip(low, high), x):
        return table
    if isinstance(x, Pending):
        least, most = (min(max(limit, low), high) for limit in x.limits)
        return replace(x, limits=(least, most), with_bias=None)
    if x.dtype in BYTES:
        return build.looked_up(x, ops.byte_values(x.dtype).clip(low, high).astype(x.dtype))
    return build.clipped(build.floats(x), low, high)


_OPERATIONS = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Max": "maximum",
    "Min": "minimum",
}
_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "Abs": np.abs,
    "Ceil": np.ceil,
    "Elu": activations.elu,
    "Erf": activations.erf,
    "Exp": activations.exp,
    "Floor": np.floor,
    "Gelu": activations.gelu,
    "HardSigmoid": activations.hard_sigmoid,
    "HardSwish": activations.hard_swish,
    "LeakyRelu": activations.leaky_relu,
    "Log": activations.log,
    "Mish": activations.mish,
    "Neg": np.negative,
    "Pow": lambda x, exponent: x.astype(float) ** exponent,
    "Reciprocal": np.reciprocal,
    "Round": np.rint,
    "Sigmoid": activations.sigmoid,
    "Sign": np.sign,
    "Softplus": activations.softplus,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Sqrt": np.sqrt,
    "Swish": activations.swish,
    "Tanh": activations.tanh,
}


def _exp(build: Builder, x: Tensor) -> Tensor:
    return build.add(ops.Exp, [x], x.shape, FLOAT)


def _sigmoid(build: Builder, x: Tensor) -> Tensor:
    below = build.adjusted(_exp(build, build.adjusted(x, "multiply", -1)), "add", 1)
    return _on_floats("divide", build, np.ones((), np.float32), below)


def _tanh(build: Builder, x: Tensor) -> Tensor:
    doubled = build.adjusted(_sigmoid(build, build.adjusted(x, "multiply", 2)), "multiply", 2)
    return build.adjusted(doubled, "subtract", 1)


def _hard_sigmoid(build: Builder, x: Tensor, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return build.clipped(build.adjusted(build.adjusted(x, "multiply", alpha), "add", beta), 0, 1)


def _leaky_relu(build: Builder, x: Tensor, alpha: Any = 0.01) -> Tensor:
    below = build.adjusted(build.adjusted(x, "minimum", 0), "multiply", alpha)
    return _on_floats("add", build, build.adjusted(x, "maximum", 0), below)


_OF_FLOATS: dict[str, Callable[..., Tensor]] = {
    "Exp": _exp,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda build, x: _on_floats("multiply", build, x, _hard_sigmoid(build, x, 1 / 6)),
    "LeakyRelu": _leaky_relu,
    "Sigmoid": _sigmoid,
    "Tanh": _tanh,
}


def prelu(build: Builder, attributes: Attributes, x: Any, slope: Any) -> Value:
    """Lower PRelu. With a slope for each channel it is no single table, and is computed in floats."""
    if (slopes := as_constant(slope)) is None:
        raise Unsupported("its slope is computed at run time; it must be a constant")
    return _tabulated(activations.leaky_relu, x, slopes) or _leaky_relu(build, build.floats(x), slopes)


OPERATORS: dict[str, Callable[..., Value]] = {
    **{name: partial(arithmetic, operation) for name, operation in _OPERATIONS.items()},
    **{name: partial(function, name) for name in _FUNCTIONS},
    "Relu": partial(clip, low=np.zeros((), np.float32)),
    "Clip": clip,
    "PRelu": prelu,
}
