"""Winograd's minimal filtering in integers: its matrices, and the proof that a layer's sums come out exact.

F(m, r) gives m outputs of an r-tap filter from m + r - 1 products, by evaluating polynomials at as many
*points*. With no fractions in its matrices, it gives a constant `factor` times the sums. Lanes of 32 bits may
wrap on the way. The factor's odd part has an inverse modulo 2**32, so only its power of two takes bits from
the result.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

#: A point is a numerator and a denominator. Besides 0 and infinity, the points are these and their negatives.
_PAIRS = (1, 1), (2, 1), (1, 2)


class Transform(NamedTuple):
    """The outputs along one axis are ``outputs @ ((weights @ w) * (pixels @ x)) / factor``."""

    pixels: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray
    factor: int

    @property
    def points(self) -> int:
        return len(self.pixels)

    @property
    def tile(self) -> int:
        return len(self.outputs)

    @property
    def taps(self) -> int:
        return self.weights.shape[1]

    def in_halves(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """Return `pixels` and `outputs` as two matrices each. Opposite points then share most sums."""
        butterflies = np.eye(self.points, dtype=int)
        for first in range(1, self.points - 1, 2):
            butterflies[first : first + 2, first : first + 2] = [[1, 1], [1, -1]]
        halves = abs(butterflies).sum(axis=1)
        return (butterflies @ self.pixels // halves[:, None], butterflies), (
            butterflies,
            self.outputs @ butterflies // halves,
        )


def winograd(tile: int, taps: int) -> Transform:
    """Return F(tile, taps), whose number of points is even."""
    pairs = [(sign * a, b) for a, b in _PAIRS[: (tile + taps - 3) // 2] for sign in (1, -1)]
    points = [(0, 1), *pairs, (1, 0)]

    def powers(count: int) -> np.ndarray:
        return np.array([[a**k * b ** (count - 1 - k) for k in range(count)] for a, b in points])

    # Each row is the polynomial that is zero at all the other points.
    factors = [[np.array([-a, b]) for a, b in points if (a, b) != own] for own in points]
    pixels = np.array([reduce(np.convolve, each) for each in factors])
    values = (pixels * powers(len(points))).sum(axis=1)
    factor = math.lcm(*values)
    weights, outputs = powers(taps) * (factor // values)[:, None], powers(tile).T
    # The weight at infinity would be the largest, so its power of two goes to the outputs.
    twos = factor // values[-1] & -(factor // values[-1])
    weights[-1], outputs[:, -1] = weights[-1] // twos, outputs[:, -1] * twos
    return Transform(pixels, weights, outputs, factor)


#: This leaves an axis as it is, whatever its kernel, stride and dilation. Its taps are summed one by one.
PLAIN = Transform(np.eye(1, dtype=int), np.eye(1, dtype=int), np.eye(1, dtype=int), 1)


@dataclass(frozen=True, eq=False)
class Way:
    """The transforms down and across an image."""

    down: Transform
    across: Transform

    def __iter__(self) -> Iterator[Transform]:
        return iter((self.down, self.across))

    @property
    def points(self) -> int:
        return self.down.points * self.across.points

    @property
    def shift(self) -> int:
        """The power of two in the factor."""
        factor = self.down.factor * self.across.factor
        return (factor & -factor).bit_length() - 1

    @property
    def inverse(self) -> int:
        """The inverse of the rest of the factor, as int32."""
        return (pow(self.down.factor * self.across.factor >> self.shift, -1, 2**32) + 2**31) % 2**32 - 2**31

    def is_exact(self, magnitudes: np.ndarray) -> bool:
        """Return whether sums of pixels from -128 to 127 fit the bits that are left, given each sum of |w|.

        The transformed pixels always fit int16, and packing checks that the transformed weights do.
        """
        return not self.shift or int(magnitudes.max()) * 128 < 2 ** (31 - self.shift)


_F23, _F43, _F45 = winograd(2, 3), winograd(4, 3), winograd(4, 5)
#: The ways that are compiled. A layer with few inputs gains from transforming down its columns only.
WAYS = Way(PLAIN, PLAIN), Way(_F23, _F23), Way(_F43, _F43), Way(_F43, PLAIN), Way(_F45, PLAIN)
