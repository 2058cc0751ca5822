"""Collecting the layers of a network, whichever kind of file they come from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from senseline._base import arguments
from senseline.conv.conv2d import Conv2d
from senseline.conv.network import ops as layers
from senseline.conv.network.ops import Layer, Scaling, Tensor
from senseline.conv.requantize import Requantize
from senseline.conv.window import MAX_VALUES, Sliding

FLOAT = np.dtype(np.float32)
BYTES = (np.dtype(np.uint8), np.dtype(np.int8))
INDICES = (np.dtype(np.int32), np.dtype(np.int64))
MIXES_BATCH = "it mixes the batch with other axes; keep the batch first"
MOST_AXES = 5  # The batch is not counted.
_MOST_OPEN = 2**16  # This limits the size that `shape` may give an axis.
_WIDEST_WEIGHT = 255
_MOST_AVERAGED = 2**23  # The sum of this many bytes fits int32.


class Unsupported(ValueError):
    """The error for an operator that cannot be lowered. Its message gives the reason and the remedy."""


class Network(NamedTuple):
    """What a file is lowered to. The scalings say what the input's and the results' integers stand for."""

    layers: list[Layer]
    source: Tensor
    results: dict[str, Tensor]
    scaling: Scaling | None
    result_scalings: dict[str, Scaling]


def source_tensor(stated: Sequence[int], dtype: np.dtype, shape: Sequence[int] | None) -> Tensor:
    """Return a network's input. In the file's `stated` shape, `shape` fills the sizes that are under 1."""
    if shape is not None:
        given = [arguments.integer("shape", size, 1, _MOST_OPEN) for size in shape]
        if stated and (
            len(given) != len(stated) or any(0 < a != b for a, b in zip(stated, given, strict=True))
        ):
            raise ValueError(f"shape {tuple(given)} does not fit the model's input, {tuple(stated)}")
        stated = given
    if not stated or min(stated) < 1:
        raise ValueError("the model leaves its input's size open; give `shape=`, without the batch")
    if dtype not in (FLOAT, *BYTES) or len(stated) > MOST_AXES:
        raise ValueError(
            f"the input is {dtype} {tuple(stated)}; only float32 or 8 bits, with 2 to {MOST_AXES + 1} axes, "
            "is supported"
        )
    if math.prod(stated) > MAX_VALUES:
        raise ValueError(f"the input, {tuple(stated)}, is over the limit of {MAX_VALUES:,} values")
    return Tensor(tuple(stated), dtype)


def axis_of(axis: int, shape: tuple[int, ...]) -> int:
    """Return the place in `shape` of a file's `axis`, which counts the batch too and may be negative."""
    if not (place := np.lib.array_utils.normalize_axis_index(axis, len(shape) + 1)):
        raise Unsupported("it works along the batch; use another axis")
    return place - 1


def check_convolution(layer: Conv2d, source: Tensor) -> None:
    """Refuse a layer that is not one of 8 bits for `source`. Only its bias may take a sum past 32 bits."""
    if layer.inputs != source.shape[0]:
        raise Unsupported(f"its weights take {layer.inputs} channels, and its input has {source.shape[0]}")
    low, high = layer.channel_bounds(source.dtype)
    if (
        layer.largest_weight > _WIDEST_WEIGHT
        or max((layer.bias - low).max(), (high - layer.bias).max()) >= 2**31
    ):
        raise Unsupported("its weights are wider than 8 bits, or the sums of their products than 32")
    if layer.inputs * math.prod(layer.sliding.padded(source.shape[1:])) > MAX_VALUES:
        raise Unsupported(f"its padded input is over the limit of {MAX_VALUES:,} values")


class Builder:
    """Collects `layers`. Each method emits some, and returns their result. `name` is the current node's."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.name = ""

    def add(
        self,
        kind: type[Layer],
        inputs: Sequence[Tensor],
        shape: Sequence[int],
        dtype: Any,
        *settings: Any,
        name: str = "",
    ) -> Tensor:
        """Emit one layer, whose result has `shape` and `dtype`."""
        shape = tuple(map(int, shape))
        is_index = kind is layers.Reshape and np.dtype(dtype) in INDICES  # One for each image needs no axis.
        if len(shape) > MOST_AXES or not (shape or is_index):
            raise Unsupported(
                f"its result has {len(shape) + 1} axes; only 2 to {MOST_AXES + 1} are supported"
            )
        if min(shape, default=1) < 1 or math.prod(shape) > MAX_VALUES:
            raise Unsupported(f"its result, {shape}, is empty or over the limit of {MAX_VALUES:,} values")
        self.layers.append(kind(name or self.name, tuple(inputs), Tensor(shape, np.dtype(dtype)), *settings))
        return self.layers[-1].output

    def constant(self, values: np.ndarray, axes: int) -> Tensor:
        """Emit a file's constant, which broadcasts to a tensor with that many `axes` after the batch."""
        if values.ndim > axes + 1 or (values.ndim > axes and len(values) > 1):
            raise Unsupported(f"its constant, {values.shape}, differs along the batch or adds axes before it")
        values = values.reshape(((1,) * axes + values.shape)[-axes:])
        return self.add(layers.Constant, [], values.shape, values.dtype, values)

    def combined(self, kind: type[Layer], a: Tensor, b: Tensor, dtype: Any, *settings: Any) -> Tensor:
        """Emit a layer that works on two tensors value by value."""
        return self.add(kind, [a, b], broadcast(a.shape, b.shape), dtype, *settings)

    def adjusted(self, x: Tensor, operation: str, constant: Any) -> Tensor:
        """Emit an operation on floats and a constant."""
        operand = self.constant(np.asarray(constant, np.float32), len(x.shape))
        return self.combined(layers.Arithmetic, x, operand, FLOAT, operation)

    def averaged(
        self,
        x: Tensor,
        window: Sliding,
        counts: np.ndarray,
        scaling: Scaling,
        result: Requantize,
        offset: int = 0,
    ) -> Tensor:
        if math.prod(map(min, window.kernel, x.shape[1:])) > _MOST_AVERAGED:
            raise Unsupported(f"an average is of more than {_MOST_AVERAGED:,} values; take it in two steps")
        settings = window, counts, scaling, result, offset
        return self.add(layers.AveragePool, [x], (x.shape[0], *counts.shape), result.dtype, *settings)

    def as_row(self, x: Tensor, over: Sequence[int]) -> Tensor:
        """Emit an image of one row, which runs along the axes `over`, with a channel for each other place."""
        kept = [axis for axis in range(len(x.shape)) if axis not in over]
        count, channels = (math.prod(x.shape[axis] for axis in axes) for axes in (over, kept))
        return self.transposed(
            self.reshaped(self.transposed(x, [*over, *kept]), (1, count, channels)), (2, 0, 1)
        )

    def greatest(self, x: Tensor, over: Sequence[int], keep: bool) -> Tensor:
        """Emit the maximum of bytes or floats along the axes `over`, which stay if they are to `keep`."""
        row = self.as_row(x, over)
        if x.dtype in BYTES:
            row = self.add(layers.MaxPool, [row], (row.shape[0], 1, 1), x.dtype, Sliding(row.shape[1:]))
        elif x.dtype != FLOAT:
            raise Unsupported(f"its input is {x.dtype}")
        while (count := row.shape[2]) > 1:  # Floats are halved, and the halves may overlap.
            a, b = (self.selected(row, 2, first + np.arange(count - count // 2)) for first in (0, count // 2))
            row = self.combined(layers.Arithmetic, a, b, FLOAT, "maximum")
        return self.reshaped(row, reduced_shape(x.shape, over, keep))

    def arg_max(self, x: Tensor, axis: int, keep: bool, dtype: Any) -> Tensor:
        """Emit where along `axis` the greatest of some bytes or floats first comes."""
        if x.dtype not in (FLOAT, *BYTES) or dtype not in INDICES or x.shape[axis] > 2**layers.INDEX_BITS:
            raise Unsupported(f"it takes {x.dtype} to {dtype}, or has over {2**layers.INDEX_BITS:,} choices")
        rows = self.transposed(x, [*range(axis), *range(axis + 1, len(x.shape)), axis])
        found = self.add(layers.ArgMax, [rows], (*rows.shape[:-1], 1), dtype)
        return self.reshaped(found, reduced_shape(x.shape, [axis], keep))

    def looked_up(self, x: Tensor, table: np.ndarray) -> Tensor:
        return self.add(layers.Lookup, [x], x.shape, table.dtype, table)

    def dequantized(self, x: Tensor, scaling: Scaling) -> Tensor:
        return self.add(layers.Dequantize, [x], x.shape, FLOAT, np.array(scaling.scale), scaling.zero_point)

    def reshaped(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        if math.prod(shape) != math.prod(x.shape):
            raise Unsupported(f"it reshapes {x.shape} to {tuple(shape)}, so {MIXES_BATCH}")
        return self.add(layers.Reshape, [x], shape, x.dtype)

    def transposed(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return self.add(layers.Transpose, [x], [x.shape[axis] for axis in order], x.dtype, tuple(order))

    def selected(self, x: Tensor, axis: int, indices: np.ndarray) -> Tensor:
        if np.array_equal(indices, np.arange(x.shape[axis])):
            return x
        shape = with_size(x.shape, axis, len(indices))
        return self.add(layers.Select, [x], shape, x.dtype, axis, np.arange(x.shape[axis])[indices])

    def joined(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        if len({part.dtype for part in parts}) > 1:
            raise Unsupported("its inputs are of different types")
        shape = joined_shape([part.shape for part in parts], axis)
        return self.add(layers.Concat, parts, shape, parts[0].dtype, axis)

    def padded(self, x: Tensor, widths: np.ndarray, value: float) -> Tensor:
        """Emit a border of `value`. `widths` has a row for each axis, with its two sides."""
        sides = tuple((before, after) for before, after in widths.tolist())
        return self.add(layers.Pad, [x], widths.sum(axis=1) + x.shape, x.dtype, sides, value)


def with_size(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    """Return `shape` with another `size` along `axis`."""
    return *shape[:axis], size, *shape[axis + 1 :]


def reduced_shape(shape: tuple[int, ...], over: Sequence[int], keep: bool) -> list[int]:
    """Return `shape` without the axes `over`, or with a size of one for each if they are to `keep`."""
    return [1 if axis in over else size for axis, size in enumerate(shape) if keep or axis not in over]


def broadcast(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape to which those of two tensors broadcast."""
    if len(a) != len(b):
        raise Unsupported(f"it broadcasts {a} with {b}, so {MIXES_BATCH}")
    return np.broadcast_shapes(a, b)


def joined_shape(shapes: list[tuple[int, ...]], axis: int) -> tuple[int, ...]:
    """Return the shape of tensors that are joined along `axis`."""
    if len({with_size(shape, axis, 0) for shape in shapes}) > 1:
        raise Unsupported(f"its inputs, {', '.join(map(str, shapes))}, differ along another axis")
    return with_size(shapes[0], axis, sum(shape[axis] for shape in shapes))


def transposition(order: Sequence[int], shape: tuple[int, ...]) -> list[int]:
    """Return a file's `order` of axes without the batch, which must stay first."""
    if sorted(order) != list(range(len(shape) + 1)):
        raise Unsupported(f"perm {list(order)} is no order of its input's {len(shape) + 1} axes")
    if order[0]:
        raise Unsupported("it moves the batch axis; keep the batch first")
    return [axis - 1 for axis in order[1:]]


def border_widths(widths: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a file's (axes, 2) `widths` of padding without the batch, which must have none."""
    if widths.shape != (len(shape) + 1, 2) or widths[0].any():
        raise Unsupported("it pads the batch, or has not two widths for each axis")
    if math.prod((abs(widths[1:]).astype(float).sum(axis=1) + shape).tolist()) > MAX_VALUES:
        raise Unsupported(f"its result is over the limit of {MAX_VALUES:,} values")
    return widths[1:].astype(np.int64)
