"""Eigenvectors by one-sided Jacobi rotations (Hestenes, 1958).

Rotating pairs of a covariance's columns until all are orthogonal leaves each an eigenvector times its
eigenvalue, so no second matrix is needed. The pairs of a round are independent, and two lanes share each.
"""

import math
from collections.abc import Callable

import numpy as np

from senseline.doa.cuda.numbers import ZERO, add_inner, add_power, exchanged, power, scaled
from senseline.gpu import (
    cuda,
    device,
    f32,
    i32,
    quick_reciprocal,
    quick_reciprocal_sqrt,
    quick_sqrt,
    team_exchange,
    team_sum,
    team_sync,
    u32,
    u64,
)

# These are cosines between two columns. Convergence is quadratic, so a sweep of small ones is the last.
_ROUNDING, _NEARLY_DONE = f32(2e-7), f32(3e-5)
# Columns with a smaller inner product are only rounding, since the trace is 1.
_NEGLIGIBLE = np.float32(1e-15)
_MOST_SWEEPS = 30
_MOST_IN_REGISTERS = 16

#: It takes the matrix and the lane, rotates every pair once, and says if any of the lane's was unsettled.
_Sweep = Callable[[np.ndarray, int], bool]


@device
def _rotate(p: np.ndarray, q: np.ndarray) -> bool:
    """Make two columns orthogonal, and return whether they were far from it. A lane has half their rows."""
    a, b, c = f32(0), f32(0), ZERO
    for row in range(len(p)):
        a, b, c = add_power(a, p[row]), add_power(b, q[row]), add_inner(c, p[row], q[row])
    a, b, c = team_sum(a, f32, 2), team_sum(b, f32, 2), c + exchanged(c, 1, 2)
    overlap, lengths = f32(power(c)), a * b  # Both are squared.
    if overlap <= _ROUNDING * _ROUNDING * lengths + _NEGLIGIBLE * _NEGLIGIBLE:
        return False

    gap = (b - a) * f32(0.5)
    # The tangent divided by the magnitude of `c`.
    tangent = quick_reciprocal(f32(gap + math.copysign(quick_sqrt(gap * gap + overlap), gap)))
    cos = quick_reciprocal_sqrt(f32(1) + tangent * overlap * tangent)
    sin = scaled(c, cos * tangent)
    for row in range(len(p)):
        first, second = p[row], q[row]
        p[row] = add_inner(scaled(first, cos), -sin, second)
        q[row] = add_inner(scaled(second, cos), sin.conjugate(), first)
    return overlap > _NEARLY_DONE * _NEARLY_DONE * lengths


def _in_shared_memory(n: int, team: int) -> _Sweep:
    """Make the form for large matrices, whose columns stay in place and meet in a round-robin."""
    last = (n - 1) | 1  # The last column sits still while the others go round. For odd n it is a bye.

    @device
    def sweep(matrix: np.ndarray, lane: int) -> bool:
        halves, unsettled = matrix[:, lane & 1 : n : 2], False
        for turn in range(last):
            for each in range((last + team) // team):
                pair = i32(each * (team // 2) + (lane >> 1))
                p, q = i32(turn + pair), i32(turn - pair if pair else last)
                p, q = u32(p - last if p >= last else p), u32(q + last if q < 0 else q)
                if pair <= last // 2 and q < n:
                    unsettled |= _rotate(halves[p], halves[q])
            team_sync(team)
        return unsettled

    return sweep


def _in_registers(n: int, team: int) -> _Sweep:
    """Make the form for small matrices, padded with zeros to a power of two.

    Two lanes are a *seat*, which holds a staying column and a moving one. The moving columns visit every
    seat, in the order of a Gray code. Then half the seats take all the staying columns and the others all the
    moving ones, and each half does the same again. So only one column of a seat moves in each round.
    """
    width, rows = 1 << (n - 1).bit_length(), (n + 1) // 2

    @device
    def load(matrix: np.ndarray, column: int, lane: int, held: np.ndarray) -> None:
        for step in range(rows):
            row = u64(2 * step + (lane & 1))
            held[step] = matrix[u64(column), row] if column < n and row < n else ZERO

    @device
    def store(matrix: np.ndarray, column: int, lane: int, held: np.ndarray) -> None:
        for step in range(rows):
            row = u64(2 * step + (lane & 1))
            if lane < width and column < n and row < n:
                matrix[u64(column), row] = held[step]

    @device
    def sweep(matrix: np.ndarray, lane: int) -> bool:
        # Starting each sweep from the same seats saves a fifth of the sweeps.
        staying, moving = cuda.local.array(rows, np.complex64), cuda.local.array(rows, np.complex64)
        p = i32((lane & width - 1) >> 1)
        q, unsettled, left = i32(p + width // 2), False, i32(width - 1)
        load(matrix, p, lane, staying)
        load(matrix, q, lane, moving)
        team_sync(team)
        while True:
            unsettled |= _rotate(staying, moving)
            if left == 1:
                break
            flip = i32(2 * (left & -left))
            if not left & left - 1:
                flip = left
                if lane & flip:
                    p, q = q, p
                    for step in range(rows):
                        staying[step], moving[step] = moving[step], staying[step]
            q, left = i32(team_exchange(q, flip, team)), i32(left - 1)
            for step in range(rows):
                moving[step] = exchanged(moving[step], flip, team)
        store(matrix, p, lane, staying)
        store(matrix, q, lane, moving)
        team_sync(team)
        return unsettled

    return sweep


def decomposer(n: int, team: int) -> Callable[[np.ndarray, np.ndarray, int], None]:
    """Return the device function for matrices of order `n`."""
    sweep = (_in_registers if n <= min(team, _MOST_IN_REGISTERS) else _in_shared_memory)(n, team)

    @device
    def decompose(matrix: np.ndarray, powers: np.ndarray, lane: int) -> None:
        """Turn the first `n` columns into unit eigenvectors, and write their eigenvalues, in no order."""
        for _ in range(_MOST_SWEEPS):
            if not team_sum(i32(sweep(matrix, lane)), i32, team):
                break
        for index in range(lane, n, team):
            column, square = matrix[u64(index)], f32(0)
            for row in range(n):
                square += power(column[row])
            powers[u64(index)] = length = math.sqrt(square)
            scale = f32(1) / max(length, _NEGLIGIBLE)
            for row in range(n):
                column[row] = scaled(column[row], scale)
        team_sync(team)

    return decompose
