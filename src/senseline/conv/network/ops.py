"""The short list of layers that every network is lowered to. Shapes leave out the batch."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from senseline.backends import Capability
from senseline.conv.conv2d import Conv2d
from senseline.conv.interface import Networks
from senseline.conv.requantize import Requantize
from senseline.conv.window import Sliding

#: Softmax takes exp(x) as the Taylor series of exp(x / 2**SQUARINGS), squared that many times, in float64.
#: That is good to 1e-12, and unlike a maths library's result it is the same on every system.
EXP_SERIES = tuple(1 / math.factorial(n) for n in reversed(range(11)))
SQUARINGS = 10
#: Likewise log(x) is the series of 2 atanh((r - 1) / (r + 1)) for the root r that ROOTS square roots leave of
#: x, times 2**ROOTS. The series is in the square of that ratio.
LOG_SERIES = tuple(2 / (2 * n + 1) for n in reversed(range(10)))
ROOTS = 6
#: In float32, the exponential of anything further from zero is zero or infinite.
FARTHEST_EXPONENT = 110.0
#: `Interpolate` has shares of the first number of bits, and `ArgMax` gives indices of the second.
SHARE_BITS, INDEX_BITS = 11, 22
NAN_MESSAGE = "the input holds NaN, or the network made one, and that cannot be quantised"


@dataclass(frozen=True, eq=False)
class Tensor:
    """A network's input, or a layer's result."""

    shape: tuple[int, ...]
    dtype: np.dtype


@dataclass(frozen=True)
class Scaling:
    """The meaning of a quantised tensor: an integer q stands for ``(q - zero_point) * scale``."""

    scale: np.float32
    zero_point: int


@dataclass(frozen=True, eq=False)
class Layer:
    """One operation of a network, from `inputs` to `output`. `name` says where in the file it is from.

    Where a layer combines two inputs value by value, they broadcast as NumPy's arrays do.
    """

    name: str
    inputs: tuple[Tensor, ...]
    output: Tensor


@dataclass(frozen=True, eq=False)
class Constant(Layer):
    """A tensor that has the same `values` for every image."""

    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Convolution(Layer):
    """A convolution. A dense layer is lowered to one too, with a pixel for each row of its input."""

    convolution: Conv2d


@dataclass(frozen=True, eq=False)
class Add(Layer):
    """The sum of two dequantised tensors, which is divided by the scale of `result` and rounded by it.

    A negative scale makes it a difference.
    """

    scalings: tuple[Scaling, Scaling]
    result: Requantize


@dataclass(frozen=True, eq=False)
class FixedAdd(Layer):
    """A sum in fixed point: each tensor less its zero point, times its multiplier.

    It is shifted right by `shift` with halves rounded up, and then moved and clipped by `result`.
    """

    zero_points: tuple[int, int]
    multipliers: tuple[int, int]
    shift: int
    result: Requantize


@dataclass(frozen=True, eq=False)
class Multiply(Layer):
    """The product of two dequantised tensors and then of `gain`, which is quantised as for `Add`."""

    scalings: tuple[Scaling, Scaling]
    gain: np.float32
    result: Requantize


@dataclass(frozen=True, eq=False)
class Lookup(Layer):
    """Any function of bytes: `table` has the byte or the float for each input, from the lowest up."""

    table: np.ndarray


@dataclass(frozen=True, eq=False)
class PairLookup(Layer):
    """Any function of two bytes. `table` has a row like a `Lookup`'s for each value of the second."""

    table: np.ndarray


@dataclass(frozen=True, eq=False)
class ArgMax(Layer):
    """Where the greatest value first comes along the last axis, which keeps a size of one.

    A NaN wins only in the first place.
    """


@dataclass(frozen=True, eq=False)
class Interpolate(Layer):
    """Bilinear resizing of bytes whose channels are last, summed exactly, with halves rounded up.

    For each row and each column of the result, `taps` has two places in the input and the second's share.
    """

    taps: tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class MaxPool(Layer):
    """The maximum of each window. Padding is ignored, so it is never the maximum."""

    sliding: Sliding


@dataclass(frozen=True, eq=False)
class AveragePool(Layer):
    """The average of each window.

    The dequantised sum is divided by that position's entry in `counts`, and then quantised as for `Add`,
    except that `offset` is added before it is rounded.
    """

    sliding: Sliding
    counts: np.ndarray
    scaling: Scaling
    result: Requantize
    offset: int = 0


@dataclass(frozen=True, eq=False)
class FloatAverage(Layer):
    """The average of each window of floats, summed row by row and divided by `counts` in float64."""

    sliding: Sliding
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Reshape(Layer):
    """A change to the shape of `output`, which keeps the values in their order."""


@dataclass(frozen=True, eq=False)
class Transpose(Layer):
    order: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Select(Layer):
    """The entries at `indices` along `axis`: a slice, a reflected border, or nearest neighbours."""

    axis: int
    indices: np.ndarray


@dataclass(frozen=True, eq=False)
class Concat(Layer):
    axis: int


@dataclass(frozen=True, eq=False)
class Pad(Layer):
    """A border of `value`, whose `widths` are before and after each axis."""

    widths: tuple[tuple[int, int], ...]
    value: float


@dataclass(frozen=True, eq=False)
class Softmax(Layer):
    """Softmax of floats along `axis`, or its `logarithm`. The exponentials are summed in order."""

    axis: int
    logarithm: bool = False


@dataclass(frozen=True, eq=False)
class TableSoftmax(Layer):
    """Softmax of bytes along the last axis, in float32, with halves rounded up.

    `powers` has the exponential for each distance below the greatest byte. Each is multiplied by the
    reciprocal of their sum, taken in order, times the scale of `result`.
    """

    powers: np.ndarray
    result: Requantize


@dataclass(frozen=True, eq=False)
class Quantize(Layer):
    """Quantisation of floats, which are divided by the scale of `result` and rounded by it.

    With `by_reciprocal` they are multiplied by the scale's reciprocal instead.
    """

    result: Requantize
    by_reciprocal: bool = False


@dataclass(frozen=True, eq=False)
class Dequantize(Layer):
    """Conversion of integers to floats, as ``(q - zero_point) * scale``. Both broadcast to the shape.

    The zero point of a convolution's sums may have a fraction.
    """

    scale: np.ndarray
    zero_point: int | np.ndarray


@dataclass(frozen=True, eq=False)
class Exp(Layer):
    """The exponential of floats, by the series that softmax uses."""


@dataclass(frozen=True, eq=False)
class Arithmetic(Layer):
    """An operation on two tensors of floats, as at a network's two ends."""

    operation: Literal["add", "subtract", "multiply", "divide", "maximum", "minimum"]


NETWORKS = Capability[Networks[Layer, Tensor]](Networks, "networks")


def byte_values(dtype: np.dtype) -> np.ndarray:
    """Return every value of an 8-bit type, in the order of a `Lookup`'s table."""
    return np.arange(256) + np.iinfo(dtype).min


def side_by_side(results: list[Tensor]) -> Tensor:
    """Return a network's only result, or else a record with a field for each of its `results`."""
    fields = [(f"f{index}", each.dtype, each.shape) for index, each in enumerate(results)]
    return results[0] if len(results) == 1 else Tensor((), np.dtype(fields))


def needed_for(layers: list[Layer], results: Iterable[Tensor]) -> list[Layer]:
    """Return those of `layers` that `results` depend on, in their order."""
    wanted, kept = set(results), []
    for layer in reversed(layers):
        if layer.output in wanted:
            kept.append(layer)
            wanted.update(layer.inputs)
    return kept[::-1]
