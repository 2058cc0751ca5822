"""The small matrices of pose refinement. A *pose* is the first three rows of a 4x4 motion, as 12 float64.

Only sums, products and quotients are used, in a fixed order, so every processor gives the same bits.
"""

import math

import numpy as np

from senseline.simd import Pointer, Table, inline, routine, stack

_TERMS = 9  # This many make the series exact to float64 for angles up to one radian.
#: The series in the angle's square of sin(a) / a, (1 - cos(a)) / a**2 and (a - sin(a)) / a**3, from the end.
_SERIES = Table(
    np.array([[(-1) ** n / math.factorial(2 * n + k) for k in (1, 2, 3)] for n in reversed(range(_TERMS))])
)
_MOST_HALVINGS = 64


@inline
def copy_values(source: Pointer, count: int, target: Pointer) -> None:
    """Copy `count` numbers."""
    for index in range(count):
        target[index] = source[index]


@inline
def _compose(outer: Pointer, inner: Pointer, out: Pointer) -> None:
    """Write the pose that is `inner` and then `outer`."""
    for row in range(0, 12, 4):
        for column in range(4):
            out[row + column] = (
                outer[row] * inner[column]
                + outer[row + 1] * inner[4 + column]
                + outer[row + 2] * inner[8 + column]
            )
        out[row + 3] += outer[row + 3]


@inline
def _gram(pose: Pointer, row: int, other: int) -> float:
    """Return the product of two rows of a pose's rotation."""
    a, b = pose + 4 * row, pose + 4 * other
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@routine
def straighten(guess: Pointer, out: Pointer) -> None:
    """Write the pose whose rotation is the nearest true one. Each of Newton's steps squares the error."""
    correction, turned = stack(np.float64, 12), stack(np.float64, 12)
    copy_values(guess, 12, out)
    for _ in range(3):
        for row in range(3):
            for column in range(3):
                correction[4 * row + column] = 1.5 * (row == column) - 0.5 * _gram(out, row, column)
            correction[4 * row + 3] = 0
        _compose(correction, out, turned)
        for index in range(12):
            out[index] = guess[index] if index % 4 == 3 else turned[index]


@inline
def _small_exponential(step: Pointer, share: float, out: Pointer) -> None:
    """Write the pose of a `share` of a step, which then turns by at most one radian."""
    x, y, z = step[0] * share, step[1] * share, step[2] * share
    square, first, second, third = x * x + y * y + z * z, 0.0, 0.0, 0.0
    for term in range(0, 3 * _TERMS, 3):
        first, second = first * square + _SERIES[term], second * square + _SERIES[term + 1]
        third = third * square + _SERIES[term + 2]
    axis, turn = (x, y, z), (0.0, -z, y, z, 0.0, -x, -y, x, 0.0)
    for row in range(3):
        out[4 * row + 3] = 0
        for column in range(3):
            one, once = 1.0 * (row == column), turn[3 * row + column]
            twice = axis[row] * axis[column] - one * square
            out[4 * row + column] = one + first * once + second * twice
            out[4 * row + 3] += (one + second * once + third * twice) * step[3 + column] * share


@routine
def move(pose: Pointer, step: Pointer, out: Pointer) -> None:
    """Write `pose` after the exponential of a `step`, which is a rotation vector and a translation."""
    motion, square = stack(np.float64, 12), step[0] * step[0] + step[1] * step[1] + step[2] * step[2]
    share, halvings = 1.0, 0
    while square * share * share > 1 and halvings < _MOST_HALVINGS:
        share, halvings = share / 2, halvings + 1
    _small_exponential(step, share, motion)
    for _ in range(halvings):
        _compose(motion, motion, out)
        copy_values(out, 12, motion)
    _compose(motion, pose, out)


@routine
def solve(hessian: Pointer, gradient: Pointer, damping: float, step: Pointer) -> bool:
    """Solve a damped 6x6 system, given its lower triangle by rows. Return whether it is positive definite."""
    lower, scaled, inverses = stack(np.float64, 36), stack(np.float64, 6), stack(np.float64, 6)
    for row in range(6):  # This is Cholesky's method without square roots.
        entries = hessian + row * (row + 1) // 2
        pivot, step[row] = entries[row] + damping, gradient[row]
        for column in range(row):
            scaled[column] = entries[column]
            for k in range(column):
                scaled[column] -= scaled[k] * lower[6 * column + k]
            lower[6 * row + column] = scaled[column] * inverses[column]
            pivot -= scaled[column] * lower[6 * row + column]
            step[row] -= lower[6 * row + column] * step[column]
        if not 0 < pivot < math.inf:
            return False
        inverses[row] = 1 / pivot
    for row in range(5, -1, -1):
        step[row] *= inverses[row]
        for later in range(row + 1, 6):
            step[row] -= lower[6 * later + row] * step[later]
    return True
