"""The kernels that a back end of convolution offers.

A back end prepares itself once for each type, shape and memory order of input, of which `like` is an example.
It returns a `Runner`, which may then be called on any batch of that kind.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

#: A function from a batch and a number of threads to the result.
Runner = Callable[[np.ndarray, int], np.ndarray]

# The classes of layers and of models import this file, so they stand here as type variables.
Layer = TypeVar("Layer", contravariant=True)
Model = TypeVar("Model", contravariant=True)


class Convolutions(Protocol[Layer]):
    """A back end that runs one `Conv2d`."""

    def convolution(self, layer: Layer, like: np.ndarray) -> Runner: ...


class Networks(Protocol[Model]):
    """A back end that runs a whole `Model` on contiguous batches."""

    def network(self, model: Model, like: np.ndarray) -> Runner: ...
