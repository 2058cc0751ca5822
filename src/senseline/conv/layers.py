"""The short list of layers that every network is lowered to. Shapes leave out the batch."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from senseline.conv.geometry import Sliding
from senseline.conv.layer import Conv2d
from senseline.conv.requantize import Requantize

#: Softmax takes exp(x) as the Taylor series of exp(x / 2**SQUARINGS), squared that many times, in float64.
#: That is good to 1e-12, and unlike a maths library's result it is the same on every system.
EXP_SERIES = tuple(1 / math.factorial(n) for n in reversed(range(11)))
SQUARINGS = 10
#: The exponential of anything less is zero in float32.
LEAST_EXPONENT = -110.0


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
    """One operation of a network, from `inputs` to `output`. `name` is that of the ONNX node it came from."""

    name: str
    inputs: tuple[Tensor, ...]
    output: Tensor


@dataclass(frozen=True, eq=False)
class Convolution(Layer):
    """A convolution. A dense layer is lowered to one too, on an image of a single pixel."""

    convolution: Conv2d


@dataclass(frozen=True, eq=False)
class Add(Layer):
    """The sum of two dequantised tensors, which is divided by the scale of `result` and rounded by it."""

    scalings: tuple[Scaling, Scaling]
    result: Requantize


@dataclass(frozen=True, eq=False)
class Lookup(Layer):
    """A ReLU, a clip or a change of scale: `table` has the result for each input, from the lowest up."""

    table: np.ndarray


@dataclass(frozen=True, eq=False)
class MaxPool(Layer):
    """The maximum of each window. Padding is ignored, so it is never the maximum."""

    sliding: Sliding


@dataclass(frozen=True, eq=False)
class AveragePool(Layer):
    """The average of each window.

    The dequantised sum is divided by that position's entry in `counts`, and then quantised as for `Add`.
    """

    sliding: Sliding
    counts: np.ndarray
    scaling: Scaling
    result: Requantize


@dataclass(frozen=True, eq=False)
class Reshape(Layer):
    """A change to the shape of `output`, which keeps the values in their order."""


@dataclass(frozen=True, eq=False)
class Transpose(Layer):
    order: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Softmax(Layer):
    """Softmax along `axis`: the exponential of each float, divided by their sum, which is taken in order."""

    axis: int


@dataclass(frozen=True, eq=False)
class Quantize(Layer):
    """Quantisation of floats, which are divided by the scale of `result` and rounded by it."""

    result: Requantize


@dataclass(frozen=True, eq=False)
class Dequantize(Layer):
    """Conversion of integers to floats, as ``(q - zero_point) * scale``. `scale` broadcasts to the shape."""

    scale: np.ndarray
    zero_point: int


@dataclass(frozen=True, eq=False)
class Adjust(Layer):
    """An operation on floats with a constant that broadcasts to their shape, as at a network's two ends."""

    operation: Literal["add", "multiply", "divide", "maximum", "minimum"]
    constant: np.ndarray
