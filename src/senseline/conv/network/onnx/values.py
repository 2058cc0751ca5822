"""The values that stand for ONNX tensors while a graph is lowered, and the builder that emits layers.

In QDQ form an operator on dequantised tensors becomes an integer layer only when the
QuantizeLinear after it is reached. Until then its result is `Pending`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from senseline.conv.network import builder, ops
from senseline.conv.network.builder import BYTES, FLOAT, Unsupported
from senseline.conv.network.ops import Scaling, Tensor
from senseline.conv.requantize import Requantize

Attributes = dict[str, Any]

QUANTISE = "quantise the whole model statically to 8 bits, as onnxruntime.quantization.quantize_static does"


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


class Mapped(NamedTuple):
    """A function of one tensor of bytes: `table` has the float for each byte, from the lowest up."""

    tensor: Tensor
    table: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape


@dataclass(frozen=True)
class Pending:
    """A float result whose layers have not been emitted yet.

    `quantized` emits the layers that give it as integers, by a `Requantize` with the output's scale.
    `as_floats` emits those that give it as floats, and `with_bias` folds in an added constant where that can
    be done. `limits` are the bounds of any ReLU or clip so far.
    """

    shape: tuple[int, ...]
    quantized: Callable[[Requantize], Tensor]
    as_floats: Callable[[], Tensor]
    with_bias: Callable[[np.ndarray], "Pending | None"] | None = None
    limits: tuple[float, float] = (-np.inf, np.inf)

    def __post_init__(self) -> None:
        # However many nodes take this result in one form, its layers are emitted once.
        quantized, made = self.quantized, dict[tuple[Any, ...], Tensor]()

        def once(to: Requantize) -> Tensor:
            if (key := (to.scale.item(), to.zero_point, to.dtype, to.low, to.high)) not in made:
                made[key] = quantized(to)
            return made[key]

        object.__setattr__(self, "quantized", once)
        object.__setattr__(self, "as_floats", cache(self.as_floats))


Value = Tensor | Real | Mapped | Pending | Weights | np.ndarray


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

    wider = np.int16 if values.itemsize == 1 else np.int64
    centred = np.subtract(values, 0 if zero_point is None else along(zero_point), dtype=wider)
    return Weights(np.asarray(centred), along(scale))


def mapped(value: Real | Mapped) -> Mapped:
    """Return `value` as a function of its bytes."""
    if isinstance(value, Mapped):
        return value
    centred = ops.byte_values(value.tensor.dtype) - value.scaling.zero_point
    return Mapped(value.tensor, centred.astype(np.float32) * value.scaling.scale)


class Builder(builder.Builder):
    """Also takes the values above. `batch` is the batch size that the file's shapes assume."""

    def __init__(self, batch: int, opset: int) -> None:
        super().__init__()
        self.batch, self.opset = batch, opset
        self.outputs = 1  # The current node has this many.
        self.first_scaling: Scaling | None = None  # It is that of the first tensor to be dequantised.
        self.scalings: dict[Tensor, Scaling] = {}  # These are of the tensors that were quantised.

    def quantized(self, value: Value, result: Requantize) -> Tensor:
        """Emit the layers that quantise `value` by the scale, zero point and limits of `result`."""
        if not isinstance(value, Real | Mapped | Pending):
            return self.pending(self.floats(value)).quantized(result)
        value = self.pending(value)
        low, high = result.rounded(np.array(value.limits, np.float32) / result.scale).tolist()
        return value.quantized(Requantize(result.scale, result.zero_point, result.dtype, limits=(low, high)))

    def pending(self, value: Tensor | Real | Mapped | Pending) -> Pending:
        """Return `value` as a `Pending`. A tensor must be of floats.

        A lookup table takes a function of bytes to any scale.
        """
        if isinstance(value, Pending):
            return value
        if isinstance(value, Tensor):
            return Pending(
                value.shape,
                lambda to: self.add(ops.Quantize, [value], value.shape, to.dtype, to),
                lambda: value,
            )
        tensor, reals = mapped(value)

        def quantized(result: Requantize) -> Tensor:
            # Where the function has no value, QuantizeLinear has none either. The lowest is onnxruntime's.
            table = result.rounded(np.where(np.isnan(reals), -np.inf, reals) / result.scale)
            same = table.dtype == tensor.dtype and np.array_equal(table, ops.byte_values(tensor.dtype))
            return tensor if same else self.looked_up(tensor, table)

        def as_floats() -> Tensor:
            if isinstance(value, Real):
                return self.dequantized(tensor, value.scaling)
            return self.looked_up(tensor, reals)

        return Pending(tensor.shape, quantized, as_floats)

    def floats(self, value: Value) -> Tensor:
        """Emit the layers that give `value` as a tensor of floats, and return that."""
        if isinstance(value, Tensor) and value.dtype == FLOAT:
            return value
        if not isinstance(value, Real | Mapped | Pending):
            raise Unsupported("it takes a float32 tensor that depends on the model's input")
        value = self.pending(value)
        return self.clipped(value.as_floats(), *value.limits)

    def clipped(self, tensor: Tensor, low: float, high: float) -> Tensor:
        for operation, limit in (("maximum", low), ("minimum", high)):
            if np.isfinite(limit):
                tensor = self.adjusted(tensor, operation, limit)
        return tensor

    def real(self, value: Value) -> Real:
        """Return `value` if it is a dequantised tensor, and refuse it otherwise."""
        if isinstance(value, Real):
            return value
        raise Unsupported(f"its input is not quantised, as in a float model; {QUANTISE}")

    def moved(self, value: Value, move: Callable[[Tensor], Tensor]) -> Any:
        """Apply layers that only pick or move values, and so commute with any function of them."""
        if isinstance(value, Real | Mapped):
            return value._replace(tensor=move(value.tensor))
        if not isinstance(value, Pending):
            assert isinstance(value, Tensor)
            return move(value)
        # This trial gives the shape, and any refusal. No result needs its layers, so they are dropped later.
        shape, quantized, as_floats = (
            move(Tensor(value.shape, BYTES[0])).shape,
            value.quantized,
            value.as_floats,
        )
        return Pending(shape, lambda to: move(quantized(to)), lambda: move(as_floats()), limits=value.limits)


def is_constant(value: Value) -> bool:
    """Return whether `value` does not depend on the input."""
    return isinstance(value, Weights | np.ndarray)


def as_constant(value: Value) -> np.ndarray | None:
    """Return `value` as an array if it does not depend on the input, and otherwise None."""
    return value.floats() if isinstance(value, Weights) else value if isinstance(value, np.ndarray) else None
