"""Patch moments, and the angle, cosine and sine that they give."""

from typing import NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.orb.common.constants import (
    ARCTAN,
    ARCTAN_EPSILON,
    COSINE_SERIES,
    PATCH_RADIUS,
    QUARTER_TURN,
    QUARTERS_PER_RADIAN,
    RADIANS_PER_DEGREE,
    SINE_SERIES,
    disc,
)
from senseline.simd import (
    F32,
    F64,
    FORMS,
    I16,
    I32,
    U8,
    WIDTH,
    Array1,
    Array2,
    Floats,
    Int32s,
    Pointer,
    Table,
    Vector,
    dot_pairs,
    inline,
    kernel,
    load,
    load_pieces,
    maximum,
    minimum,
    pointer,
    round_to_int,
    routine,
    select,
    splat,
    stack,
    store,
    to_float,
    total,
    widen,
)

LANES = F32.lanes
_PIECE = min(WIDTH, 32)
_PIECES = 32 * 32 // _PIECE
_POINTS_PER_THREAD = 10_000


class Keypoints(NamedTuple):
    """One level's keypoints. The arrays are padded to a whole number of vectors."""

    xy: Int32s
    m10: Int32s
    m01: Int32s
    cos: Floats
    sin: Floats


def _patch_tables() -> tuple[Table, ...]:
    """Lay the patch out as 32 runs of 32 pixels, which are loaded in pieces of at most one vector.

    Return each piece's column and row, and each pixel's x and y weight.

    A run's spare pixel points to the patch's middle row, so it lies inside any contiguous image.
    """
    y = np.array([*range(-PATCH_RADIUS, PATCH_RADIUS + 1), PATCH_RADIUS + 1])[:, None]
    x = np.arange(32) - PATCH_RADIUS - (y > 0)
    inside = np.pad(disc(), 1)[y + PATCH_RADIUS + 1, x + PATCH_RADIUS + 1]
    rows = np.minimum(y, PATCH_RADIUS).repeat(32 // _PIECE)
    return (
        Table(x[:, ::_PIECE]),
        Table(rows),
        Table((x * inside).astype(np.int8)),
        Table((y * inside).astype(np.int8)),
    )


_PIECE_X, _PIECE_Y, _X_WEIGHTS, _Y_WEIGHTS = _patch_tables()
_X_DISTANCES, _Y_DISTANCES = (Table(abs(each.values).view(np.uint8)) for each in (_X_WEIGHTS, _Y_WEIGHTS))

(_S1, _S2, _S3), (_C1, _C2, _C3, _C4) = SINE_SERIES, COSINE_SERIES
_ROUNDER = 1.5 * 2**52  # Float64 values near this are one apart, so adding it rounds to a whole number.


@inline
def _moments_by_pairs(centre: Pointer, starts: Pointer) -> tuple[int, int]:
    across = down = splat(I32, 0)
    for group in range(0, 32 * 32, 4 * WIDTH):
        short_across = short_down = splat(I16, 0)
        # Four pairs of products of up to 15 * 255 fit 16 bits.
        for offset in range(group, group + 4 * WIDTH, WIDTH):
            run = load_pieces(centre, starts + offset // _PIECE, _PIECE)
            short_across += dot_pairs(run, load(_X_WEIGHTS + offset))
            short_down += dot_pairs(run, load(_Y_WEIGHTS + offset))
        across += dot_pairs(short_across, splat(I16, 1))
        down += dot_pairs(short_down, splat(I16, 1))
    return total(across), total(down)


@inline
def _quadrant(centre: Pointer, starts: Pointer, first: int) -> tuple[int, int]:
    """Return the magnitudes of the moments of 16 pieces, one below another. A column's sum fits 16 bits."""
    across = down = widen(splat(U8, 0))
    for row in range(16):
        piece = first + 2 * row
        run = widen(load(centre + starts[piece]))
        across += run * widen(load(_X_DISTANCES + piece * _PIECE))
        down += run * widen(load(_Y_DISTANCES + piece * _PIECE))
    return total(widen(across)), total(widen(down))


@inline
def _moments_by_quadrants(centre: Pointer, starts: Pointer) -> tuple[int, int]:
    """With vectors of 16 bytes, a piece lies in one quadrant, so its weights need no sign."""
    m10 = m01 = 0
    for quadrant in range(4):
        right, below = quadrant & 1, quadrant >> 1
        across, down = _quadrant(centre, starts, below * _PIECES // 2 + right)
        m10, m01 = m10 + (across if right else -across), m01 + (down if below else -down)
    return m10, m01


_moments_at = _moments_by_pairs if FORMS.has_dot_pairs else _moments_by_quadrants


@routine
def _patch_moments(pixels: Pointer, stride: int, xy: Pointer, count: int, m10: Pointer, m01: Pointer) -> None:
    """Write the moments of the patches at `count` positions."""
    starts = stack(np.int64, _PIECES)
    for piece in range(_PIECES):
        starts[piece] = _PIECE_Y[piece] * stride + _PIECE_X[piece]
    for index in range(count):
        m10[index], m01[index] = _moments_at(pixels + xy[2 * index + 1] * stride + xy[2 * index], starts)


@inline
def _angles(m10: Vector, m01: Vector) -> Vector:
    """Return atan2(m01, m10) in degrees, by OpenCV's polynomial."""
    x, y = maximum(m10, m10 * -1), maximum(m01, m01 * -1)
    c = to_float(minimum(x, y), F32) / (to_float(maximum(x, y), F32) + ARCTAN_EPSILON)
    square = c * c
    angle = (((square * ARCTAN[3] + ARCTAN[2]) * square + ARCTAN[1]) * square + ARCTAN[0]) * c
    angle = select(y > x, splat(F32, 90) - angle, angle)
    angle = select(m10 < 0, splat(F32, 180) - angle, angle)
    return select(m01 < 0, splat(F32, 360) - angle, angle)


@inline
def cos_sin(degrees: Vector) -> tuple[Vector, Vector]:
    """Return the cosine and sine with the bits of glibc's sincosf, by the steps of the reference."""
    radians = to_float(degrees * RADIANS_PER_DEGREE, F64)
    turned = radians * QUARTERS_PER_RADIAN + _ROUNDER - _ROUNDER
    quarters, rest = round_to_int(to_float(turned, F32)), radians - turned * QUARTER_TURN
    square = rest * rest
    cube, fourth = square * rest, square * square
    sin = to_float((rest + cube * _S1) + (cube * square) * (square * _S3 + _S2), F32)
    cos = to_float(((square * _C1 + 1) + fourth * _C2) + (fourth * square) * (square * _C4 + _C3), F32)
    one_more, two_more = (quarters & 1) > 0, (quarters & 2) > 0
    cos, sin = select(one_more, sin * -1, cos), select(one_more, cos, sin)
    return select(two_more, cos * -1, cos), select(two_more, sin * -1, sin)


@routine
def orient(pixels: Pointer, stride: int, keypoints: Keypoints, count: int, degrees: Pointer) -> None:
    """Fill in `keypoints` from their positions, and write their angles to `degrees`."""
    _patch_moments(pixels, stride, keypoints.xy, count, keypoints.m10, keypoints.m01)
    for index in range(0, count, LANES):
        angle = _angles(load(keypoints.m10 + index), load(keypoints.m01 + index))
        cos, sin = cos_sin(angle)
        store(degrees + index, angle)
        store(keypoints.cos + index, cos)
        store(keypoints.sin + index, sin)


@kernel("patch moments")
def _moments(
    image: Array2[np.uint8], xy: Array2[np.int32], m10: Array1[np.int32], m01: Array1[np.int32]
) -> None:
    _patch_moments(pointer(image), image.shape[1], pointer(xy), len(xy), pointer(m10), pointer(m01))


def moments(image: np.ndarray, xy: np.ndarray, threads: int) -> np.ndarray:
    """Return m10 and m01 of the disc around each position."""
    m10, m01 = np.empty((2, len(xy)), np.int32)
    parts = [slice(*span) for span in parallel.spans(len(xy), min(threads, len(xy) // _POINTS_PER_THREAD))]
    parallel.apply(lambda part: _moments(image, xy[part], m10[part], m01[part]), parts, threads)
    return np.stack([m10, m01], axis=1)
