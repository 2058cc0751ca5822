"""Turning points of the descriptor's pattern to a keypoint's angle, a vector of bytes at a time."""

import numpy as np

from senseline.simd import F32, WIDTH, Pointer, Table, Vector, inline, load, pack, round_to_int

_LANES = F32.lanes


def point_tables(points: np.ndarray) -> tuple[Table, Table]:
    """Return the x and the y of `points`, laid out so that `rotate` gives them back in order."""
    x, y = points.reshape(-1, WIDTH // 16, 4, 4, 2).swapaxes(1, 2).reshape(-1, 2).astype(np.float32).T
    return Table(x), Table(y)


@inline
def _quarter(xs: Pointer, ys: Pointer, part: int, cos: Vector, sin: Vector) -> tuple[Vector, Vector]:
    x, y = load(xs + part * _LANES), load(ys + part * _LANES)
    return round_to_int(x * cos - y * sin), round_to_int(x * sin + y * cos)


@inline
def rotate(xs: Pointer, ys: Pointer, cos: Vector, sin: Vector) -> tuple[Vector, Vector]:
    """Return the turned x and y of the next `WIDTH` points of `point_tables`, as signed bytes."""
    (x0, y0), (x1, y1) = _quarter(xs, ys, 0, cos, sin), _quarter(xs, ys, 1, cos, sin)
    (x2, y2), (x3, y3) = _quarter(xs, ys, 2, cos, sin), _quarter(xs, ys, 3, cos, sin)
    return pack(pack(x0, x1), pack(x2, x3)), pack(pack(y0, y1), pack(y2, y3))
