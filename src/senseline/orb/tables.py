"""The shapes and constants that every back end shares. x points right and y down."""

import math
from functools import cache
from pathlib import Path

import numpy as np

MAX_WINDOW = 15

#: Features keep this far from a level's edge.
BORDER = 19
#: The area that cells are sized by, and that the quadtree divides, keeps this far from the edge.
MARGIN = 16
#: The least side of a cell.
CELL = 35

PATCH_RADIUS = 15
PATCH_SIZE = 2 * PATCH_RADIUS + 1
#: Half-widths of the 749-pixel disc in the rows 0 to 15 away from its centre.
DISC_HALF_WIDTHS = (15, 15, 15, 15, 14, 14, 14, 13, 13, 12, 11, 10, 9, 8, 6, 3)
#: Degrees of arctan(c) / c as a polynomial in c squared, constant first.
ARCTAN = (np.float32(57.283627), np.float32(-18.667446), np.float32(8.9140005), np.float32(-2.5397246))
ARCTAN_EPSILON = np.float32(2.22e-16)
RADIANS_PER_DEGREE = np.float32(math.pi / 180)
#: Taylor series of sin(t) / t and cos(t) in t squared, highest power first: exact in float64 to pi / 4.
SINE_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(9)))
COSINE_SERIES = tuple((-1) ** n / math.factorial(2 * n) for n in reversed(range(9)))
#: pi / 2 as the sum of two floats, the first so short that its small multiples are exact.
QUARTER_TURN = (1.5707963267341256, 6.077100506506192e-11)

BLUR_TAPS = (18, 34, 48, 56, 48, 34, 18)

#: The descriptor's tests, as [test, first or second sample, x or y]. NOTICE gives their source.
PATTERN = np.loadtxt(Path(__file__).with_name("pattern.txt"), np.int8).reshape(256, 2, 2)
#: How far a rotated sample can lie from its keypoint along either axis.
PATTERN_REACH = 18
DESCRIPTOR_BYTES = 32


@cache
def ring(window: int) -> tuple[tuple[int, int], ...]:
    """The (x, y) offsets of the Bresenham circle that fills `window`, clockwise from straight above."""
    radius = window // 2
    # A circle of radius 1 has only four pixels, so that ring takes in the corners too, as OpenCV's does.
    octant = [(x, max(1, round(math.sqrt(radius**2 - x**2)))) for x in range(radius + 1)]
    pixels = {
        (a * right, b * down)
        for x, y in octant
        if x <= y
        for a, b in ((x, y), (y, x))
        for right in (-1, 1)
        for down in (-1, 1)
    }
    return tuple(sorted(pixels, key=lambda pixel: math.atan2(pixel[0], -pixel[1]) % math.tau))


def disc() -> np.ndarray:
    """The 31x31 mask of the pixels that moments are summed over."""
    distance = np.abs(np.arange(-PATCH_RADIUS, PATCH_RADIUS + 1))
    return distance <= np.array(DISC_HALF_WIDTHS)[distance, None]
