"""Arrays of real and complex vectors. In most stages, each lane belongs to a different snapshot."""

from senseline.simd import F32, Pointer, Vector, bits, fma, inline, load, splat, store

LANES = F32.lanes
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
def zero() -> Complex:
    return splat(F32, 0), splat(F32, 0)


@inline
def conjugate(a: Complex) -> Complex:
    return a[0], -a[1]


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
