"""Directions as tuples of three float32, and the phases that they give."""

import math
from typing import Any

import numpy as np

from senseline.gpu import cos_sin_turns, device, f32, quick_cos_sin_turns, u64

Direction = tuple[Any, Any, Any]
DEGREES = np.float32(180 / math.pi)
_TURNS = np.float32(1 / 360)


@device
def cos_sin(degrees: Any) -> tuple[Any, Any]:
    return cos_sin_turns(f32(degrees) * _TURNS)


@device
def unit_vector(azimuth: Any, elevation: Any) -> Direction:
    (cos, sin), (level, height) = cos_sin(azimuth), cos_sin(elevation)
    return level * cos, level * sin, height


@device
def sideways(direction: Direction) -> Direction:
    """Return how a direction moves with its azimuth, for each radian."""
    return -direction[1], direction[0], f32(0)


@device
def times(a: Direction, factor: Any) -> Direction:
    return a[0] * factor, a[1] * factor, a[2] * factor


@device
def plus(a: Direction, b: Direction) -> Direction:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@device
def minus(a: Direction, b: Direction) -> Direction:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@device
def along(a: Any, b: Any) -> Any:
    """Return the scalar product of two directions, or rows of three."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@device
def transformed(matrix: np.ndarray, a: Direction) -> Direction:
    return along(matrix[0], a), along(matrix[1], a), along(matrix[2], a)


@device
def response(positions: np.ndarray, sensor: int, direction: Direction) -> Any:
    """Return one entry of a steering vector. `positions` are in wavelengths."""
    real, imaginary = quick_cos_sin_turns(along(positions[u64(sensor)], direction))
    return complex(real, imaginary)
