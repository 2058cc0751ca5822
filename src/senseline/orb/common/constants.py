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
#: The coefficients of arctan(c) / c in degrees, as a polynomial in c squared with the constant first.
ARCTAN = (np.float32(57.283627), np.float32(-18.667446), np.float32(8.9140005), np.float32(-2.5397246))
ARCTAN_EPSILON = np.float32(2.22e-16)
RADIANS_PER_DEGREE = np.float32(math.pi / 180)
#: The constants of glibc's sincosf, which has them from Arm's Optimized Routines. The series are those of
#: sin(t) / t and cos(t) in t squared, from the first power up.
QUARTERS_PER_RADIAN = float.fromhex("0x1.45F306DC9C883p-1")
QUARTER_TURN = float.fromhex("0x1.921FB54442D18p0")
SINE_SERIES = tuple(
    map(float.fromhex, ["-0x1.555545995a603p-3", "0x1.1107605230bc4p-7", "-0x1.994eb3774cf24p-13"])
)
COSINE_SERIES = tuple(
    map(
        float.fromhex,
        ["-0x1.ffffffd0c621cp-2", "0x1.55553e1068f19p-5", "-0x1.6c087e89a359dp-10", "0x1.99343027bf8c3p-16"],
    )
)

BLUR_TAPS = (18, 34, 48, 56, 48, 34, 18)

#: The descriptor's tests, as [test, first or second sample, x or y]. NOTICE gives their source.
PATTERN = np.loadtxt(Path(__file__).with_name("pattern.txt"), np.int8).reshape(256, 2, 2)
#: How far a rotated sample can lie from its keypoint along either axis.
PATTERN_REACH = 18
DESCRIPTOR_BYTES = 32

#: A stereo match has a distance under this.
STEREO_DISTANCE = 75
#: Blocks reach this many pixels from their centre, and are shifted by up to as many.
BLOCK_RADIUS = 5
#: A match is dropped if its cost is this many times the median or more.
COST_OVER_MEDIAN = np.float32(1.5) * np.float32(1.4)
#: A disparity of exactly 0 becomes this.
LEAST_DISPARITY = 0.01
#: The dominant turn between two images is the whole degree with the most matches within this many of it.
TURN_WINDOW = 15


@cache
def ring(window: int) -> tuple[tuple[int, int], ...]:
    """Return the (x, y) offsets of the Bresenham circle that fills `window`, clockwise from the top."""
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
    """Return the 31x31 mask of the pixels that moments are summed over."""
    distance = np.abs(np.arange(-PATCH_RADIUS, PATCH_RADIUS + 1))
    return distance <= np.array(DISC_HALF_WIDTHS)[distance, None]
