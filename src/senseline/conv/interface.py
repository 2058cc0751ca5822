"""The kernels that a back end of convolution offers.

A back end prepares itself once for each type, shape and memory order of input, of which `like` is an example.
It returns a `Runner`, which may then be called on any batch of that kind.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

#: A function from a batch and a number of threads to the result. None stands for every core, because
#: counting them takes as long as a small layer.
Runner = Callable[[np.ndarray, int | None], np.ndarray]

# The classes of layers and of tensors import this file, so they stand here as type variables.
Convolution = TypeVar("Convolution", contravariant=True)
Layer = TypeVar("Layer")
Tensor = TypeVar("Tensor")


class Convolutions(Protocol[Convolution]):
    """A back end that runs one `Conv2d`."""

    def convolution(self, layer: Convolution, like: np.ndarray) -> Runner: ...


class Networks(Protocol[Layer, Tensor]):
    """A back end that runs the layers of a whole `Model`, on contiguous batches.

    The runner gives the results as one array, which `layers.side_by_side` describes.
    """

    def network(self, steps: list[Layer], source: Tensor, results: list[Tensor]) -> Runner: ...
