"""Arrays of real and complex vectors. In most stages, each lane belongs to a different snapshot."""

import numpy as np

from senseline.simd import (
    F32,
    I64,
    Pointer,
    Table,
    Vector,
    bits,
    fma,
    inline,
    load,
    maximum,
    minimum,
    recast,
    round_to_int,
    splat,
    store,
    to_float,
    view,
)

LANES = F32.lanes
LANE_NUMBERS = Table(np.arange(LANES, dtype=np.float32))
Complex = tuple[Vector, Vector]


@inline
def get(array: Pointer, index: int) -> Vector:
    return load(array + index * LANES)


@inline
def put(array: Pointer, index: int, value: Vector) -> None:
    store(array + index * LANES, value)


@inline
def get_complex(array: Pointer, index: int) -> Complex:
    return get(array, 2 * index), get(array, 2 * index + 1)


@inline
def put_complex(array: Pointer, index: int, value: Complex) -> None:
    put(array, 2 * index, value[0])
    put(array, 2 * index + 1, value[1])


@inline
def lane_complex(array: Pointer, index: int) -> Complex:
    """Return in every lane the entry of the one lane that `array` points into."""
    return splat(F32, array[2 * index * LANES]), splat(F32, array[(2 * index + 1) * LANES])


@inline
def repeated_complex(number: Pointer) -> Vector:
    """Return one complex64 in every pair of lanes."""
    return view(splat(I64, recast(number, np.int64)[0]), F32)


@inline
def clip(value: Vector, low: float, high: float) -> Vector:
    return minimum(maximum(value, low), high)


@inline
def nearest(value: Vector) -> Vector:
    """Return the nearest whole numbers."""
    return to_float(round_to_int(value), F32)


@inline
def zero() -> Complex:
    return splat(F32, 0), splat(F32, 0)


@inline
def conjugate(a: Complex) -> Complex:
    return a[0], -a[1]


@inline
def negated(a: Complex) -> Complex:
    return -a[0], -a[1]


@inline
def scaled(a: Complex, factor: Vector) -> Complex:
    return a[0] * factor, a[1] * factor


@inline
def add_scaled(total: Complex, a: Complex, factor: Vector) -> Complex:
    return fma(a[0], factor, total[0]), fma(a[1], factor, total[1])


@inline
def product(a: Complex, b: Complex) -> Complex:
    return add_scaled(scaled(a, b[0]), (-a[1], a[0]), b[1])


@inline
def add_product(total: Complex, a: Complex, b: Complex) -> Complex:
    return add_scaled(add_scaled(total, a, b[0]), (-a[1], a[0]), b[1])


@inline
def add_dot(total: Vector, a: Complex, b: Complex) -> Vector:
    """Return `total` plus the real part of conj(a) * b."""
    return fma(a[0], b[0], fma(a[1], b[1], total))


@inline
def power(a: Complex) -> Vector:
    return fma(a[0], a[0], a[1] * a[1])


@inline
def inner(a: Pointer, b: Pointer, start: int, stop: int) -> Complex:
    """Return the sum of conj(a[i]) * b[i]."""
    total = zero()
    for index in range(start, stop):
        total = add_product(total, conjugate(get_complex(a, index)), get_complex(b, index))
    return total


@inline
def any_lane(mask: Vector) -> bool:
    return bits(mask) != 0
