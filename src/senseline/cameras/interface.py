"""The kernels that a back end of resampling offers. Images are contiguous uint8, and maps float32."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from senseline.backends import Capability

#: Positions are rounded to this many bits of fraction, which is 1/32 of a pixel.
FRACTION_BITS = 5


class Resampling(Protocol):
    """A back end that resamples an image once, or prepares a function that resamples many of one shape."""

    def remap(self, image: np.ndarray, map_x: np.ndarray, map_y: np.ndarray) -> np.ndarray: ...
    def prepare(
        self, shape: tuple[int, int], map_x: np.ndarray, map_y: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]: ...


RESAMPLING = Capability[Resampling](Resampling, "orb.remap")
