"""The grey of colour pixels in an array, by fixed-point weights."""

import numpy as np

from senseline.simd import (
    I16,
    I32,
    U16,
    WIDTH,
    Array2,
    Array3,
    Pointer,
    Vector,
    dot_pairs,
    inline,
    kernel,
    load,
    load_pieces,
    lookup_in_blocks,
    pack_clipped,
    pointer,
    splat,
    stack,
    store,
    untangle,
    view,
)

_SHIFT = 15  # The weights sum to this power of two.
_HALF = 1 << _SHIFT - 1
_BLOCKS = WIDTH // 16  # Each block of 16 bytes takes four pixels.
_OVERREAD = 2  # A block's load reaches into at most this many pixels past its own.


@inline
def _weigh_quarter(pixels: Pointer, starts: Pointer, order: Vector, outer: Vector, inner: Vector) -> Vector:
    """Return the greys of a quarter of a vector of pixels, as int32."""
    colours = view(lookup_in_blocks(load_pieces(pixels, starts, 16), order), U16)
    total = dot_pairs(view(colours & 255, I16), outer) + dot_pairs(view(colours >> 8, I16), inner)
    return total + _HALF >> _SHIFT


@kernel("the conversion to grey", strided=True)
def _weigh(image: Array3[np.uint8], first: int, green: int, last: int, grey: Array2[np.uint8]) -> None:
    (height, width), step = grey.shape, image.strides[1]
    starts, lanes = stack(np.int64, _BLOCKS), stack(np.uint8, WIDTH)
    for block in range(_BLOCKS):
        starts[block] = 4 * block * step
    for lane in range(WIDTH):  # A pixel becomes its three colours and green again, which has no weight.
        lanes[lane] = lane % 16 // 4 * step + (lane % 4 if lane % 4 < 3 else 1)
    order, outer, inner = load(lanes), view(splat(I32, first | last << 16), I16), view(splat(I32, green), I16)
    quarter, in_vectors = WIDTH // 4 * step, width - _OVERREAD if width >= WIDTH + _OVERREAD else 0

    for y in range(height):
        pixels, row = pointer(image) + y * image.strides[0], pointer(grey) + y * width
        for start in range(0, in_vectors, WIDTH):
            x = min(start, in_vectors - WIDTH)
            a = _weigh_quarter(pixels + x * step, starts, order, outer, inner)
            b = _weigh_quarter(pixels + x * step + quarter, starts, order, outer, inner)
            c = _weigh_quarter(pixels + x * step + 2 * quarter, starts, order, outer, inner)
            d = _weigh_quarter(pixels + x * step + 3 * quarter, starts, order, outer, inner)
            store(row + x, untangle(pack_clipped(pack_clipped(a, b), pack_clipped(c, d))))
        for x in range(in_vectors, width):
            pixel = pixels + x * step
            row[x] = first * pixel[0] + green * pixel[1] + last * pixel[2] + _HALF >> _SHIFT


def luma(rgb: np.ndarray, weights: tuple[int, int, int]) -> np.ndarray:
    """Return the grey of (height, width, 3) uint8. Crops, and views of BGR or RGBA, are read in place."""
    grey: np.ndarray = np.empty(rgb.shape[:2], np.uint8)
    if rgb.strides[2] == -1:
        rgb, weights = rgb[..., ::-1], weights[::-1]
    if rgb.strides[1:] not in {(3, 1), (4, 1)}:
        rgb = np.array(rgb, order="C")
    _weigh(rgb, *weights, grey)
    return grey
