"""Eigenvalues and eigenvectors of Hermitian matrices, one in each lane.

Householder reflections make a matrix tridiagonal, phases make that real, and shifted QR steps
make it diagonal. The steps' rotations are only noted down, and just the eigenvectors that are wanted are
carried back through them.
"""

from typing import NamedTuple

from senseline.doa.cpu.lanes import (
    LANES,
    add_dot,
    add_product,
    add_scaled,
    any_lane,
    conjugate,
    get,
    get_complex,
    inner,
    power,
    product,
    put,
    put_complex,
    scaled,
    zero,
)
from senseline.simd import (
    F32,
    Floats,
    Int32s,
    Pointer,
    Vector,
    absolute,
    fma,
    inline,
    routine,
    select,
    splat,
    sqrt,
)

# These bounds are absolute, since the trace is 1.
_NEGLIGIBLE = 3e-8
_TINY = 1e-12  # This stands in for zero, so that no lane needs a branch of its own.
_MOST_STEPS = 30


class Eigen(NamedTuple):
    """A decomposition in progress."""

    matrix: Floats  # This is complex, and only its lower triangle is used.
    mirrors: Floats  # These are complex. Row k is the vector v of reflection k, which is 1 - v v*.
    image: Floats  # The complex product of the matrix and v.
    phases: Floats  # These are complex.
    values: Floats  # The diagonal, and in the end the eigenvalues.
    subdiagonal: Floats
    turns: Floats  # The cosine and sine of each rotation in turn.
    steps: Int32s  # Entry i is the number of steps that ended at row i, and entry 0 the number of rotations.


def sizes(n: int) -> Eigen:
    """Return the sizes of the scratch memory for matrices of order `n`."""
    vectors = 2 * n * n, 2 * n * n, 2 * n, 2 * n, n, n, _MOST_STEPS * n * (n - 1)
    return Eigen._make([*(LANES * count for count in vectors), n])


@inline
def _reflect(matrix: Pointer, v: Pointer, w: Pointer, first: int, n: int) -> None:
    """Apply the reflection `v` on both sides of the matrix from row and column `first`."""
    for i in range(first, n):
        vi = get_complex(v, i)
        # The row's product with v is summed in two parts, so that no sum waits for itself.
        total, turned = scaled(vi, get(matrix, 2 * (i * n + i))), zero()
        for j in range(first, i):
            entry, vj = get_complex(matrix, i * n + j), get_complex(v, j)
            total, turned = add_scaled(total, entry, vj[0]), add_scaled(turned, entry, vj[1])
            put_complex(w, j, add_product(get_complex(w, j), conjugate(entry), vi))
        put_complex(w, i, (total[0] - turned[1], total[1] + turned[0]))
    along = splat(F32, 0)
    for i in range(first, n):
        along = add_dot(along, get_complex(v, i), get_complex(w, i))
    for i in range(first, n):
        vi = get_complex(v, i)
        wi = add_scaled((-get(w, 2 * i), -get(w, 2 * i + 1)), vi, along * 0.5)
        put_complex(w, i, wi)
        for j in range(first, i + 1):
            entry = add_product(get_complex(matrix, i * n + j), vi, conjugate(get_complex(w, j)))
            put_complex(matrix, i * n + j, add_product(entry, wi, conjugate(get_complex(v, j))))


@routine
def _tridiagonalise(work: Eigen, n: int) -> None:
    phase = splat(F32, 1), splat(F32, 0)
    put_complex(work.phases, 0, phase)
    for k in range(n - 1):
        v = work.mirrors + 2 * k * n * LANES
        head = get_complex(work.matrix, (k + 1) * n + k)
        head = select(power(head) < _TINY * _TINY, splat(F32, _TINY), head[0]), head[1]
        square = power(head)
        for i in range(k + 2, n):
            square += power(get_complex(work.matrix, i * n + k))
        length, size = sqrt(square), sqrt(power(head))
        unit, scale = scaled(head, splat(F32, 1) / size), splat(F32, 1) / sqrt(length * (length + size))
        put_complex(v, k + 1, scaled(unit, (size + length) * scale))
        for i in range(k + 2, n):
            put_complex(v, i, scaled(get_complex(work.matrix, i * n + k), scale))
        _reflect(work.matrix, v, work.image, k + 1, n)

        # The column is now -unit * length, which the next phase makes real.
        phase = product(phase, (-unit[0], -unit[1]))
        put_complex(work.phases, k + 1, phase)
        put(work.subdiagonal, k, length)
    for k in range(n):
        put(work.values, k, get(work.matrix, 2 * (k * n + k)))


@inline
def _qr_step(work: Eigen, last: int, active: Vector, turns: Pointer) -> None:
    """Take a step on rows 0 to `last`, in the `active` lanes only, so that no snapshot affects another.

    The shift is subtracted outright. An implicit one would be lost in lanes whose matrix has split.
    """
    values, subdiagonal = work.values, work.subdiagonal
    corner, link = get(values, last), get(subdiagonal, last - 1)
    half = (get(values, last - 1) - corner) * 0.5
    reach = absolute(half) + sqrt(fma(half, half, fma(link, link, _TINY * _TINY)))
    shift = corner - link * link / select(half < 0, -reach, reach)  # This is Wilkinson's shift.

    cos, sin, pivot = splat(F32, 1), splat(F32, 0), get(values, 0) - shift
    for i in range(last):
        below, following = get(subdiagonal, i), get(values, i + 1) - shift
        below = select(absolute(below) < _TINY, splat(F32, _TINY), below)
        carried, kept = cos * below, cos * pivot
        length = sqrt(fma(pivot, pivot, below * below))
        if i:
            put(subdiagonal, i - 1, select(active, sin * length, get(subdiagonal, i - 1)))
        cos, sin = pivot / length, below / length
        pivot = fma(cos, following, -(sin * carried))
        value = fma(sin, fma(cos, carried, sin * following), kept) + shift
        put(values, i, select(active, value, get(values, i)))
        put_complex(turns, i, (select(active, cos, 1), select(active, sin, 0)))
    put(subdiagonal, last - 1, select(active, sin * pivot, link))
    put(values, last, select(active, fma(cos, pivot, shift), corner))


@routine
def decompose(work: Eigen, n: int) -> None:
    """Find the eigenvalues of `work.matrix`, in no order."""
    _tridiagonalise(work, n)
    rotations = 0
    for last in range(n - 1, 0, -1):
        work.steps[last] = 0
        for _ in range(_MOST_STEPS):
            active = absolute(get(work.subdiagonal, last - 1)) > _NEGLIGIBLE
            if not any_lane(active):
                break
            _qr_step(work, last, active, work.turns + 2 * rotations * LANES)
            work.steps[last] += 1
            rotations += last
    work.steps[0] = rotations


@inline
def _rotate_back(work: Eigen, n: int, vector: Pointer) -> None:
    """Undo the QR steps on the real parts of `vector`."""
    rotation = work.steps[0]
    for last in range(1, n):
        for _ in range(work.steps[last]):
            lower = get(vector, 2 * last)
            for i in range(last - 1, -1, -1):
                rotation -= 1
                (cos, sin), upper = get_complex(work.turns, rotation), get(vector, 2 * i)
                put(vector, 2 * i + 2, fma(cos, lower, sin * upper))
                lower = fma(-sin, lower, cos * upper)
            put(vector, 0, lower)


@routine
def carry_back(work: Eigen, n: int, vector: Pointer) -> None:
    """Turn an eigenvector of the diagonal matrix, in the real parts of `vector`, into the original's."""
    _rotate_back(work, n, vector)
    for i in range(n):
        put_complex(vector, i, scaled(get_complex(work.phases, i), get(vector, 2 * i)))
    for k in range(n - 2, -1, -1):
        v = work.mirrors + 2 * k * n * LANES
        real, imaginary = inner(v, vector, k + 1, n)
        for i in range(k + 1, n):
            put_complex(
                vector, i, add_product(get_complex(vector, i), get_complex(v, i), (-real, -imaginary))
            )
