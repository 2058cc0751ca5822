"""Smoothing the parts of a level that descriptors will sample."""

import numpy as np

from senseline.orb.common.constants import BORDER, PATTERN, PATTERN_REACH
from senseline.orb.cpu.gaussian import MOST_ROWS, blur_strip
from senseline.orb.cpu.orientation import Keypoints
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
_SIDE = np.float32(abs(PATTERN).max())  # The pattern is a square that reaches this far from its centre.


@inline
def mark_count(width: int, height: int) -> int:
    """Return the words of scratch memory that `blur_around` needs."""
    return (width // WIDTH + 1) * (height // _CHUNK + 2) + WIDTH


@inline
def _mark_patches(keypoints: Keypoints, count: int, strips: int, marks: Pointer) -> None:
    """Mark the rows of each strip that the pattern reaches, which is less far the less it is turned."""
    for index in range(count):
        reach = int(_SIDE * (abs(keypoints.cos[index]) + abs(keypoints.sin[index])) + np.float32(0.51))
        left, top = keypoints.xy[2 * index] - reach - _FIRST, keypoints.xy[2 * index + 1] - reach - _FIRST
        rows = (2 << 2 * reach) - 1
        upper, lower = rows << top % _CHUNK, rows >> 1 >> _CHUNK - 1 - top % _CHUNK
        for x in range(0, 2 * PATTERN_REACH + WIDTH, WIDTH):
            mark = marks + top // _CHUNK * strips + (left + min(x, 2 * reach)) // WIDTH
            mark[0] |= upper
            mark[strips] |= lower


@routine
def blur_around(source: Canvas, target: Pointer, keypoints: Keypoints, count: int, marks: Pointer) -> None:
    """Blur what the keypoints' descriptors can sample into `target`, which has the stride of `source`."""
    pixels, stride, width, height = source
    strips, chunks = width // WIDTH + 1, height // _CHUNK + 2
    clear(recast(marks, np.uint8), 8 * strips * chunks)
    _mark_patches(keypoints, count, strips, marks)
    # A chunk goes across all the strips, so that each finds in cache the lines that it shares with the last.
    for chunk in range(chunks):
        for strip in range(strips):
            rows = marks[chunk * strips + strip]
            while rows:
                first, after = trailing_zeros(rows), rows + (rows & -rows)  # The sum clears the lowest run.
                offset = (_FIRST + chunk * _CHUNK + first) * stride + _FIRST + strip * WIDTH
                blur_strip(pixels + offset, target + offset, stride, trailing_zeros(after) - first)
                rows &= after
