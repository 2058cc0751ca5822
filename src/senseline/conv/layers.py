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
    """An integer q stands for ``(q - zero_point) * scale``."""

    scale: np.float32
    zero_point: int


@dataclass(frozen=True, eq=False)
class Layer:
    """`name` is that of the node that it came from."""

    name: str
    inputs: tuple[Tensor, ...]
    output: Tensor


@dataclass(frozen=True, eq=False)
class Convolution(Layer):
    """A dense layer is one too, on an image of a single pixel."""

    convolution: Conv2d


@dataclass(frozen=True, eq=False)
class Add(Layer):
    """The sum of what two tensors stand for, divided by `result`'s scale and rounded by it."""

    scalings: tuple[Scaling, Scaling]
    result: Requantize


@dataclass(frozen=True, eq=False)
class Lookup(Layer):
    """A ReLU, a clip or a change of scale: `table` has the result for each input, from the lowest up."""

    table: np.ndarray


@dataclass(frozen=True, eq=False)
class MaxPool(Layer):
    """Padding never wins."""

    sliding: Sliding


@dataclass(frozen=True, eq=False)
class AveragePool(Layer):
    """The sum of what a window stands for, divided by its position's `counts`, then as for `Add`."""

    sliding: Sliding
    counts: np.ndarray
    scaling: Scaling
    result: Requantize


@dataclass(frozen=True, eq=False)
class Reshape(Layer):
    """To the output's shape."""


@dataclass(frozen=True, eq=False)
class Transpose(Layer):
    order: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Softmax(Layer):
    """The exponential of each float, divided by the sum of those along `axis`, which is taken in order."""

    axis: int


@dataclass(frozen=True, eq=False)
class Quantize(Layer):
    """Floats, divided by `result`'s scale and rounded by it."""

    result: Requantize


@dataclass(frozen=True, eq=False)
class Dequantize(Layer):
    """`scale` broadcasts to the shape."""

    scale: np.ndarray
    zero_point: int


@dataclass(frozen=True, eq=False)
class Adjust(Layer):
    """Floats with a constant that broadcasts to their shape, as a network does at its edges."""

    operation: Literal["add", "multiply", "divide", "maximum", "minimum"]
    constant: np.ndarray
