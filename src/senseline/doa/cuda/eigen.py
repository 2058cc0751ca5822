"""Eigenvectors by one-sided Jacobi rotations (Hestenes, 1958).

Rotating pairs of a covariance's columns until all are orthogonal leaves each an eigenvector times its
eigenvalue, so no second matrix is needed. The pairs of a round-robin's round are independent, and two
lanes share each.
"""

import math

import numpy as np

from senseline.doa.cuda.numbers import ZERO, add_inner, power, scaled
from senseline.gpu import device, f32, i32, team_sum, team_sync, u32, u64

# These are cosines between two columns. Convergence is quadratic, so a sweep of small ones is the last.
_ROUNDING, _NEARLY_DONE = f32(2e-7), f32(3e-5)
# Columns with a smaller inner product are only rounding, since the trace is 1.
_NEGLIGIBLE = np.float32(1e-15)
_MOST_SWEEPS = 30


@device
def _rotate(p: np.ndarray, q: np.ndarray, n: int, half: int) -> bool:
    """Make two columns orthogonal, and return whether they were far from it. A lane takes every other row."""
    a, b, c = f32(0), f32(0), ZERO
    for step in range((n + 1) // 2):
        row = u64(2 * step + half)
        if n % 2 == 0 or row < n:
            a, b, c = f32(a + power(p[row])), f32(b + power(q[row])), add_inner(c, p[row], q[row])
    a, b = team_sum(a, f32, 2), team_sum(b, f32, 2)
    c = complex(team_sum(f32(c.real), f32, 2), team_sum(f32(c.imag), f32, 2))
    overlap, lengths = math.sqrt(power(c)), math.sqrt(a * b)
    if overlap <= _ROUNDING * lengths + _NEGLIGIBLE:
        return False

    gap = (b - a) * f32(0.5)
    # This is the tangent divided by `overlap`.
    tangent = f32(1) / (gap + math.copysign(math.sqrt(gap * gap + overlap * overlap), gap))
    cos = f32(1) / math.sqrt(f32(1) + (tangent * overlap) * (tangent * overlap))
    sin = scaled(c, cos * tangent)
    for step in range((n + 1) // 2):
        row = u64(2 * step + half)
        if n % 2 == 0 or row < n:
            first, second = p[row], q[row]
            p[row] = add_inner(scaled(first, cos), -sin, second)
            q[row] = add_inner(scaled(second, cos), sin.conjugate(), first)
    return overlap > _NEARLY_DONE * lengths


@device
def decompose(matrix: np.ndarray, powers: np.ndarray, n: int, lane: int, team: int) -> None:
    """Turn the first `n` columns into unit eigenvectors, and write their eigenvalues, in no order."""
    last = (n - 1) | 1  # The last column sits still while the others go round. For odd n it is a bye.
    for _ in range(_MOST_SWEEPS):
        unsettled = False
        for turn in range(last):
            for each in range((last + team) // team):
                pair = i32(each * (team // 2) + (lane >> 1))
                p, q = i32(turn + pair), i32(turn - pair if pair else last)
                p, q = u32(p - last if p >= last else p), u32(q + last if q < 0 else q)
                if pair <= last // 2 and q < n:
                    unsettled |= _rotate(matrix[p], matrix[q], n, lane & 1)
            team_sync(team)
        if not team_sum(i32(unsettled), i32, team):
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
