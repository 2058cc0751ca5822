"""Patch moments, with a warp for each patch, and the angle, cosine and sine that they give."""

from typing import Any

import numpy as np

from senseline import gpu
from senseline._base import devices
from senseline.gpu import (
    WARP,
    add_exactly,
    cuda,
    device,
    f32,
    f64,
    i32,
    multiply_exactly,
    team_sum,
    u64,
    unfused,
)
from senseline.orb.common.constants import (
    ARCTAN,
    ARCTAN_EPSILON,
    COSINE_SERIES,
    PATCH_RADIUS,
    PATCH_SIZE,
    QUARTER_TURN,
    QUARTERS_PER_RADIAN,
    RADIANS_PER_DEGREE,
    SINE_SERIES,
    disc,
)

THREADS = gpu.block_size(128)
_HALF_HEIGHTS = (disc().sum(axis=0) // 2).astype(np.int32)
(_S1, _S2, _S3), (_C1, _C2, _C3, _C4) = SINE_SERIES, COSINE_SERIES


@device
def patch_moments(pixels: np.ndarray, centre: int, pitch: int) -> tuple[int, int]:
    """Return m10 and m01 of the disc around ``pixels[centre]``. Each lane sums a column."""
    m10 = m01 = i32(0)
    for column in range(cuda.threadIdx.x & WARP - 1, PATCH_SIZE, WARP):
        reach, middle, mass = _HALF_HEIGHTS[u64(column)], centre + column - PATCH_RADIUS, i32(0)
        for y in range(1, PATCH_RADIUS + 1):
            above, below = i32(pixels[u64(middle - y * pitch)]), i32(pixels[u64(middle + y * pitch)])
            if y <= reach:
                mass, m01 = i32(mass + above + below), i32(m01 + y * i32(below - above))
        m10 = i32(m10 + (mass + i32(pixels[u64(middle)])) * (column - PATCH_RADIUS))
    return team_sum(m10, i32, WARP), team_sum(m01, i32, WARP)


@device
def angle_of(m10: int, m01: int) -> Any:
    """Return atan2(m01, m10) in degrees, by OpenCV's polynomial."""
    x, y = f32(abs(m10)), f32(abs(m01))
    c = min(x, y) / add_exactly(max(x, y), ARCTAN_EPSILON)
    square, angle = multiply_exactly(c, c), ARCTAN[3]
    for term in range(2, -1, -1):
        angle = add_exactly(multiply_exactly(angle, square), ARCTAN[term])
    angle = multiply_exactly(angle, c)
    angle = add_exactly(f32(90), -angle) if y > x else angle
    angle = add_exactly(f32(180), -angle) if m10 < 0 else angle
    return add_exactly(f32(360), -angle) if m01 < 0 else angle


@device
def cos_sin(degrees: Any) -> tuple[Any, Any]:
    """Return the cosine and sine with the bits of glibc's sincosf, by the steps of the reference."""
    radians = f64(multiply_exactly(degrees, RADIANS_PER_DEGREE))
    quarters = i32(unfused(radians, QUARTERS_PER_RADIAN, 0.5))
    rest = unfused(f64(quarters), -QUARTER_TURN, radians)
    square = rest * rest
    cube, fourth = square * rest, square * square
    sin = f32(unfused(cube * square, unfused(square, _S3, _S2), unfused(cube, _S1, rest)))
    low_terms = unfused(fourth, _C2, unfused(square, _C1, 1.0))
    cos = f32(unfused(fourth * square, unfused(square, _C4, _C3), low_terms))
    cos, sin = (-sin, cos) if quarters & 1 else (cos, sin)
    return (-cos, -sin) if quarters & 2 else (cos, sin)


@gpu.kernel("patch moments", THREADS)
def _moments(pixels: np.ndarray, width: int, xy: np.ndarray, out: np.ndarray) -> None:
    index = u64(cuda.grid(1) // WARP)
    if index < u64(len(xy)):
        m10, m01 = patch_moments(pixels, int(xy[index, 1]) * width + int(xy[index, 0]), width)
        if cuda.threadIdx.x & WARP - 1 == 0:
            out[index, 0], out[index, 1] = m10, m01


def moments(image: np.ndarray, xy: np.ndarray, threads: int) -> np.ndarray:
    """Return m10 and m01 of the disc around each position."""
    pixels = gpu.upload(image).reshape(-1)

    def launch(centres: np.ndarray, out: np.ndarray) -> None:
        _moments[gpu.blocks_for(len(centres) * WARP, THREADS)](pixels, image.shape[1], centres, out)

    return gpu.apply(launch, [devices.on_device_of(image, xy)], [((2,), np.int32)], most=2**24)[0]
