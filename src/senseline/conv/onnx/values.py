"""The values that stand for ONNX tensors while a graph is lowered, and the builder that emits layers.

In QDQ form an operator on dequantised tensors becomes an integer layer only when the
QuantizeLinear after it is reached. Until then its result is `Pending`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from senseline.conv import layers
from senseline.conv.layers import Layer, Scaling, Tensor
from senseline.conv.requantize import Requantize

FLOAT = np.dtype(np.float32)
Attributes = dict[str, Any]

MIXES_BATCH = "it mixes the batch with other axes; keep the batch first"
BYTES = (np.dtype(np.uint8), np.dtype(np.int8))
QUANTISE = "quantise the whole model statically to 8 bits, as onnxruntime.quantization.quantize_static does"


class Unsupported(ValueError):
    """The error for a node that cannot be lowered. Its message gives the reason and the remedy."""


class Weights(NamedTuple):
    """A dequantised constant: integers minus their zero point, and scales that broadcast to them."""

    values: np.ndarray
    scale: np.ndarray

    def floats(self) -> np.ndarray:
        return self.values.astype(np.float32) * self.scale


class Real(NamedTuple):
    """A dequantised tensor: its integers, and the scaling that says which real numbers they stand for."""

    tensor: Tensor
    scaling: Scaling

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape


@dataclass(frozen=True)
class Pending:
    """A float result whose layers have not been emitted yet.

    `quantized` emits the layers that give it as integers, by a `Requantize` with the output's scale.
    `as_floats` emits those that give it as floats, and `with_bias` folds in an added constant; either is None
    where that cannot be done. `limits` are the bounds of any ReLU or clip so far.
    """

    shape: tuple[int, ...]
    quantized: Callable[[Requantize], Tensor]
    as_floats: Callable[[], Tensor] | None = None
    with_bias: Callable[[np.ndarray], "Pending | None"] | None = None
    limits: tuple[float, float] = (-np.inf, np.inf)


Value = Tensor | Real | Pending | Weights | np.ndarray


def scaling(scale: Any, zero_point: Any) -> Scaling:
    """Check an activation's scale and zero point, and return them as a `Scaling`."""
    if not all(isinstance(part, np.ndarray) for part in (scale, zero_point) if part is not None):
        raise Unsupported(f"its scale or zero point is computed at run time; {QUANTISE}")
    if scale.size != 1 or (zero_point is not None and zero_point.size != 1):
        raise Unsupported("it scales an activation per channel; quantise activations per tensor")
    if scale.dtype != FLOAT or not 0 < scale.item() < np.inf:
        raise Unsupported(f"its scale must be a positive float32, not {scale.dtype} {scale.item()}")
    return Scaling(np.float32(scale.item()), 0 if zero_point is None else int(zero_point.item()))


def weights(values: Any, scale: Any, zero_point: Any, axis: int) -> Weights:
    """Dequantise a constant that has one scale and zero point, or one for each index along `axis`."""
    if not all(isinstance(part, np.ndarray) for part in (values, scale, zero_point) if part is not None):
        raise Unsupported("its weights or their scales are computed at run time; they must be constants")
    if values.dtype.kind not in "iu" or scale.dtype != FLOAT or scale.ndim > 1:
        raise Unsupported(f"its weights are {values.dtype}, scaled by {scale.dtype}{scale.shape}; {QUANTISE}")
    if not (np.isfinite(scale) & (scale >= 0)).all():
        raise Unsupported("a scale is negative or not finite; move any sign into the weights")

    def along(part: np.ndarray) -> np.ndarray:
        return (
            part.reshape(())
            if part.size == 1
            else part.reshape([-1 if i == axis % values.ndim else 1 for i in range(values.ndim)])
        )

    return Weights(values.astype(np.int64) - (0 if zero_point is None else along(zero_point)), along(scale))


class Builder:
    """Collects the layers. `name` is the current node's, and `batch` is the batch size that shapes assume."""

    def __init__(self, batch: int, opset: int) -> None:
        self.layers: list[Layer] = []
        self.batch, self.opset, self.name = batch, opset, ""
        self.first_scaling: Scaling | None = None  # It is that of the first tensor to be dequantised.

    def add(
        self,
        kind: type[Layer],
        inputs: list[Tensor],
        shape: tuple[int, ...],
        dtype: Any,
        *settings: Any,
        name: str = "",
    ) -> Tensor:
        self.layers.append(kind(name or self.name, tuple(inputs), Tensor(shape, np.dtype(dtype)), *settings))
        return self.layers[-1].output

    def quantized(self, value: Value, to: Scaling, dtype: np.dtype) -> Tensor:
        """Emit the layers that quantise `value` to `dtype` with the scaling `to`, and return their result."""
        if dtype not in BYTES:
            raise Unsupported(f"its result is {dtype}; {QUANTISE}")
        result = Requantize(to.scale, to.zero_point, dtype)
        if isinstance(value, Real | Pending):
            value = self.pending(value)
            with np.errstate(over="ignore"):
                low, high = result.rounded(np.array(value.limits, np.float32) / to.scale).tolist()
            return value.quantized(Requantize(to.scale, to.zero_point, dtype, limits=(low, high)))
        return self.add(layers.Quantize, [tensor := self.floats(value)], tensor.shape, dtype, result)

    def pending(self, value: Real | Pending) -> Pending:
        """Return `value` as a `Pending`. A lookup table takes a dequantised tensor to any other scale."""
        if isinstance(value, Pending):
            return value
        tensor, (scale, zero_point) = value.tensor, (value.scaling.scale, value.scaling.zero_point)

        def quantized(result: Requantize) -> Tensor:
            inputs = np.arange(256) + np.iinfo(tensor.dtype).min
            table = result.rounded((inputs - zero_point).astype(np.float32) * scale / result.scale)
            same = table.dtype == tensor.dtype and np.array_equal(table, inputs)
            return tensor if same else self.add(layers.Lookup, [tensor], tensor.shape, result.dtype, table)

        def as_floats() -> Tensor:
            return self.add(layers.Dequantize, [tensor], tensor.shape, FLOAT, np.array(scale), zero_point)

        return Pending(tensor.shape, quantized, as_floats)

    def floats(self, value: Value) -> Tensor:
        """Emit the layers that give `value` as a tensor of floats, and return that."""
        if isinstance(value, Tensor) and value.dtype == FLOAT:
            return value
        if not isinstance(value, Real | Pending):
            raise Unsupported("it takes a float32 tensor that depends on the model's input")
        value = self.pending(value)
        if not value.as_floats:
            raise Unsupported(
                f"the result of a sum or an average is not followed by QuantizeLinear; {QUANTISE}"
            )
        return self.clipped(value.as_floats(), *value.limits)

    def clipped(self, tensor: Tensor, low: float, high: float) -> Tensor:
        for operation, limit in (("maximum", low), ("minimum", high)):
            if np.isfinite(limit):
                tensor = self.add(
                    layers.Adjust, [tensor], tensor.shape, FLOAT, operation, np.array(limit, np.float32)
                )
        return tensor

    def real(self, value: Value) -> Real:
        """Return `value` if it is a dequantised tensor, and refuse it otherwise."""
        if isinstance(value, Real):
            return value
        raise Unsupported(f"its input is not quantised, as in a float model; {QUANTISE}")

    def moved(self, value: Value, shape: tuple[int, ...], kind: type[Layer], *settings: Any) -> Value:
        """Apply a layer that only picks or moves values, so commutes with scaling and clipping."""
        name = self.name

        def apply(tensor: Tensor) -> Tensor:
            if kind is layers.MaxPool and tensor.dtype not in BYTES:
                raise Unsupported(f"{name!r} pools values that are not quantised; {QUANTISE}")
            return self.add(kind, [tensor], shape, tensor.dtype, *settings, name=name)

        if not 1 <= len(shape) <= 3:
            raise Unsupported(f"its result has {len(shape) + 1} axes, and only 2 to 4 are supported")
        if isinstance(value, Real):
            return Real(apply(value.tensor), value.scaling)
        if isinstance(value, Pending):
            build, as_floats = value.quantized, value.as_floats
            floats = (lambda: apply(as_floats())) if as_floats else None
            return replace(
                value, shape=shape, quantized=lambda to: apply(build(to)), as_floats=floats, with_bias=None
            )
        assert isinstance(value, Tensor)
        return apply(value)


def as_constant(value: Value) -> np.ndarray | None:
    """Return `value` as an array if it does not depend on the input, and otherwise None."""
    return value.floats() if isinstance(value, Weights) else value if isinstance(value, np.ndarray) else None
