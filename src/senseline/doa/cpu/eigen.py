"""Eigenvalues and eigenvectors of Hermitian matrices, one in each lane.

Householder reflections make a matrix tridiagonal, phases make that real, and shifted QR steps
make it diagonal. Only the eigenvectors that are wanted are carried back.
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
)
from senseline.simd import F32, Floats, Pointer, Vector, absolute, fma, inline, routine, select, splat, sqrt

# These bounds are absolute, since the trace is 1.
_NEGLIGIBLE = 3e-8
_TINY = 1e-12  # This stands in for zero, so that no lane needs a branch of its own.
_MOST_STEPS = 40


class Eigen(NamedTuple):
    """A decomposition in progress."""

    matrix: Floats  # This is complex, and only its lower triangle is used.
    mirrors: Floats  # These are complex. Row k is the vector v of reflection k, which is 1 - v v*.
    image: Floats  # This is the complex product of the matrix and v.
    phases: Floats  # These are complex.
    values: Floats  # These are the diagonal, and in the end the eigenvalues.
    subdiagonal: Floats
    turns: Floats  # Row i is eigenvector i of the real matrix.


def sizes(n: int) -> Eigen:
    """Return the sizes of the scratch memory for matrices of order `n`."""
    return Eigen(*(LANES * count for count in (2 * n * n, 2 * n * n, 2 * n, 2 * n, n, n, n * n)))


@inline
def _reflect(matrix: Pointer, v: Pointer, w: Pointer, first: int, n: int) -> None:
    """Apply the reflection `v` on both sides of the matrix from row and column `first`."""
    for i in range(first, n):
        vi = get_complex(v, i)
        total = scaled(vi, get(matrix, 2 * (i * n + i)))
        for j in range(first, i):
            entry = get_complex(matrix, i * n + j)
            total = add_product(total, entry, get_complex(v, j))
            put_complex(w, j, add_product(get_complex(w, j), conjugate(entry), vi))
        put_complex(w, i, total)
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
def _qr_step(work: Eigen, n: int, last: int, active: Vector) -> None:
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

        c, s = select(active, cos, 1), select(active, sin, 0)
        for offset in range(i * n, (i + 1) * n):
            upper, lower = get(work.turns, offset), get(work.turns, offset + n)
            put(work.turns, offset, fma(c, upper, s * lower))
            put(work.turns, offset + n, fma(c, lower, -(s * upper)))
    put(subdiagonal, last - 1, select(active, sin * pivot, link))
    put(values, last, select(active, fma(cos, pivot, shift), corner))


@routine
def decompose(work: Eigen, n: int) -> None:
    """Find the eigenvalues of `work.matrix`, in no order."""
    _tridiagonalise(work, n)
    for i in range(n):
        for j in range(n):
            put(work.turns, i * n + j, splat(F32, i == j))
    for last in range(n - 1, 0, -1):
        for _ in range(_MOST_STEPS):
            active = absolute(get(work.subdiagonal, last - 1)) > _NEGLIGIBLE
            if not any_lane(active):
                break
            _qr_step(work, n, last, active)


@routine
def carry_back(work: Eigen, n: int, vector: Pointer) -> None:
    """Turn a real eigenvector, held in the real parts of `vector`, into that of the original matrix."""
    for i in range(n):
        put_complex(vector, i, scaled(get_complex(work.phases, i), get(vector, 2 * i)))
    for k in range(n - 2, -1, -1):
        v = work.mirrors + 2 * k * n * LANES
        real, imaginary = inner(v, vector, k + 1, n)
        for i in range(k + 1, n):
            put_complex(
                vector, i, add_product(get_complex(vector, i), get_complex(v, i), (-real, -imaginary))
            )
