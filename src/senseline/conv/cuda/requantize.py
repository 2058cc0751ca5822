"""Requantising accumulators to small integers on the GPU."""

from typing import NamedTuple

import numpy as np

from senseline.conv.conv2d import Conv2d
from senseline.gpu import device, f32, i32, multiply_exactly, round_to_int


class Rounding(NamedTuple):
    """The limits of a result before its zero point is added, and the zero point itself."""

    low: np.int32
    high: np.int32
    zero_point: np.int32


def rounding(layer: Conv2d) -> Rounding:
    """Return the layer's limits and zero point, or zeros if it gives raw accumulators."""
    rule = layer.requantize
    numbers = (
        (rule.low - rule.zero_point, rule.high - rule.zero_point, rule.zero_point) if rule else (0, 0, 0)
    )
    return Rounding(*map(np.int32, numbers))


def scales(layer: Conv2d) -> np.ndarray:
    """Return the requantisation scale of each output channel, or ones if the layer gives raw accumulators."""
    return np.full(layer.outputs, layer.requantize.scale if layer.requantize else 1, np.float32)


@device
def requantized(accumulator: int, scale: np.float32, rule: Rounding) -> int:
    nearest = round_to_int(multiply_exactly(f32(accumulator), scale))
    return i32(min(max(i32(nearest), i32(rule.low)), i32(rule.high)) + i32(rule.zero_point))
