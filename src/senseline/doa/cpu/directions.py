"""Directions in space, and the steering vectors that go with them."""

import math

from senseline.doa.cpu.lanes import put, put_complex
from senseline.simd import Pointer, Vector, atan2_turns, cos_sin_turns, fma, inline, routine

Direction = tuple[Vector, Vector, Vector]
_RATE = math.tau * math.radians(1)  # This converts turns per radian to radians per degree.


@inline
def cos_sin(degrees: Vector) -> tuple[Vector, Vector]:
    return cos_sin_turns(degrees * (1 / 360))


@routine
def angle_of(y: Vector, x: Vector) -> Vector:
    """Return the degrees from +x to the point (x, y)."""
    return atan2_turns(y, x) * 360


@routine
def unit_vector(azimuth: Vector, elevation: Vector) -> Direction:
    (cos, sin), (level, height) = cos_sin(azimuth), cos_sin(elevation)
    return cos * level, sin * level, height


@inline
def dot(a: Direction, b: Direction) -> Vector:
    return fma(a[0], b[0], fma(a[1], b[1], a[2] * b[2]))


@inline
def along(row: Pointer, a: Direction) -> Vector:
    """Return the dot product with three numbers that all the lanes share."""
    return fma(a[0], row[0], fma(a[1], row[1], a[2] * row[2]))


@inline
def transformed(matrix: Pointer, a: Direction) -> Direction:
    return along(matrix, a), along(matrix + 3, a), along(matrix + 6, a)


@inline
def difference(a: Direction, b: Direction) -> Direction:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@routine
def steer(positions: Pointer, n: int, direction: Direction, out: Pointer) -> None:
    """Write the steering vector. `positions` are in wavelengths."""
    for sensor in range(n):
        put_complex(out, sensor, cos_sin_turns(along(positions + 3 * sensor, direction)))


@inline
def steer_with_rates(
    positions: Pointer,
    n: int,
    azimuth: Vector,
    elevation: tuple[Vector, Vector],
    out: Pointer,
    sideways: Pointer,
    upwards: Pointer | None,
) -> None:
    """Write the steering vector, and the radians that each phase turns for a degree of either angle.

    The `elevation` is given by its cosine and sine.
    """
    (cos, sin), (level, height) = cos_sin(azimuth), elevation
    for sensor in range(n):
        x, y, z = positions[3 * sensor], positions[3 * sensor + 1], positions[3 * sensor + 2]
        outwards = fma(cos, x, sin * y)
        put_complex(out, sensor, cos_sin_turns(fma(outwards, level, height * z)))
        put(sideways, sensor, fma(cos, y, -sin * x) * (level * _RATE))
        if upwards is not None:
            put(upwards, sensor, fma(level, z, -height * outwards) * _RATE)
