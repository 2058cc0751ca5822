"""Smoothing the parts of a level that descriptors will sample."""

from senseline.orb.common.constants import BORDER, PATTERN_REACH
from senseline.orb.cpu.gaussian import blur_strip
from senseline.orb.cpu.pyramid import Canvas
from senseline.orb.cpu.score import clear
from senseline.simd import (
    WIDTH,
    Pointer,
    inline,
    routine,
)

_FIRST = BORDER - PATTERN_REACH  # The first row and column that can be sampled.
_TILE_ROWS = 8
_PATCH_TILES = -(-(_TILE_ROWS + 2 * PATTERN_REACH) // _TILE_ROWS)


@inline
def mark_count(width: int, height: int) -> int:
    """Return the bytes of scratch memory that `blur_around` needs."""
    return (width // WIDTH + 1) * (height // _TILE_ROWS + 1) + WIDTH


@routine
def blur_around(source: Canvas, target: Pointer, xy: Pointer, count: int, marks: Pointer) -> None:
    """Blur every tile that a keypoint's patch touches into `target`, which has the stride of `source`."""
    pixels, stride, width, height = source
    strips, tiles = width // WIDTH + 1, height // _TILE_ROWS + 1
    clear(marks, strips * tiles)
    for index in range(count):  # Mark the tiles that hold each patch's top row.
        left, top = xy[2 * index] - BORDER, xy[2 * index + 1] - BORDER
        for x in range(0, 2 * PATTERN_REACH + WIDTH, WIDTH):
            marks[(left + min(x, 2 * PATTERN_REACH)) // WIDTH * tiles + top // _TILE_ROWS] = 1

    for strip in range(strips):
        start = stop = 0  # These bound the run of tiles being gathered.
        for tile in range(tiles + _PATCH_TILES):
            marked = tile < tiles and marks[strip * tiles + tile]
            stop = tile + _PATCH_TILES if marked else stop
            if tile >= stop:
                if start < stop:
                    offset = (_FIRST + start * _TILE_ROWS) * stride + _FIRST + strip * WIDTH
                    rows = min(stop * _TILE_ROWS, height - 2 * _FIRST) - start * _TILE_ROWS
                    blur_strip(pixels + offset, target + offset, stride, rows)
                start = tile + 1
