"""Smoothing the parts of a level that descriptors will sample."""

import numpy as np

from senseline.orb.common.constants import BORDER, PATTERN_REACH
from senseline.orb.cpu.gaussian import MOST_ROWS, blur_strip
from senseline.orb.cpu.pyramid import Canvas
from senseline.orb.cpu.score import clear
from senseline.simd import (
    WIDTH,
    Pointer,
    inline,
    recast,
    routine,
    trailing_zeros,
)

_FIRST = BORDER - PATTERN_REACH  # The first row and column that can be sampled.
_CHUNK = MOST_ROWS  # A word of marks has a bit for each of this many rows of a strip.
_PATCH_ROWS = 2 ** (2 * PATTERN_REACH + 1) - 1


@inline
def mark_count(width: int, height: int) -> int:
    """Return the words of scratch memory that `blur_around` needs."""
    return (width // WIDTH + 1) * (height // _CHUNK + 2) + WIDTH


@routine
def blur_around(source: Canvas, target: Pointer, xy: Pointer, count: int, marks: Pointer) -> None:
    """Blur the rows of each strip that a keypoint's patch touches into `target`, at the same stride."""
    pixels, stride, width, height = source
    strips, chunks = width // WIDTH + 1, height // _CHUNK + 2
    clear(recast(marks, np.uint8), 8 * strips * chunks)
    for index in range(count):
        left, top = xy[2 * index] - BORDER, xy[2 * index + 1] - BORDER
        upper, lower = _PATCH_ROWS << top % _CHUNK, _PATCH_ROWS >> 1 >> _CHUNK - 1 - top % _CHUNK
        for x in range(0, 2 * PATTERN_REACH + WIDTH, WIDTH):
            mark = marks + top // _CHUNK * strips + (left + min(x, 2 * PATTERN_REACH)) // WIDTH
            mark[0] |= upper
            mark[strips] |= lower

    # A chunk goes across all the strips, so that each finds in cache the lines that it shares with the last.
    for chunk in range(chunks):
        for strip in range(strips):
            rows = marks[chunk * strips + strip]
            while rows:
                first, after = trailing_zeros(rows), rows + (rows & -rows)  # The sum clears the lowest run.
                offset = (_FIRST + chunk * _CHUNK + first) * stride + _FIRST + strip * WIDTH
                blur_strip(pixels + offset, target + offset, stride, trailing_zeros(after) - first)
                rows &= after
