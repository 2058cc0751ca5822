"""The extractor's stages, in order, for one thread.

A *canvas* is a buffer for one level. Unless the pyramid is to be kept, only two are ever in use, which keeps
the work in cache: one holds the level, and the other first the level above, then the blurred copy.
"""

from typing import NamedTuple

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES, PATTERN_REACH
from senseline.orb.cpu.blur import blur_around
from senseline.orb.cpu.cells import begin_level, candidates, keep_allowed, rows_read, score_of
from senseline.orb.cpu.descriptor import describe
from senseline.orb.cpu.layout import TABLE_ARRAYS, Tables, Work
from senseline.orb.cpu.levels import LevelRecord
from senseline.orb.cpu.orientation import orient
from senseline.orb.cpu.output import Output
from senseline.orb.cpu.pyramid import Canvas, canvas_at, copy, kept_canvas, mirror, resize
from senseline.orb.cpu.quadtree import distribute
from senseline.orb.cpu.score import position
from senseline.simd import Pointer, inline, routine, unpack


class Plane(NamedTuple):
    """An image, a mask or a kept pyramid. A stride of 0 means that there is none."""

    pixels: Pointer
    stride: int


class Frame(NamedTuple):
    """An image and its mask, with the plan for its size."""

    image: Plane
    mask: Plane
    levels: Pointer
    depth: int  # The number of levels.
    tables: Pointer


@inline
def tables_of(frame: Frame, octave: int) -> Tables:
    """Return a level's tables."""
    return unpack(Tables, frame.tables + octave * TABLE_ARRAYS)


@routine
def build(frame: Frame, octave: int, above: Canvas, canvas: Canvas, row: int) -> None:
    """Build as much more of a level as one `row` of cells needs, from the image or the level `above`."""
    top, bottom = rows_read(frame.levels[octave], row), rows_read(frame.levels[octave], row + 1)
    if octave:
        resize(above, canvas, tables_of(frame, octave).taps, top, bottom)
    else:
        copy(frame.image.pixels, frame.image.stride, canvas, top, bottom)


@inline
def build_kept(frame: Frame, pyramid: Pointer, octave: int, row: int) -> None:
    """Do the same within a pyramid that threads share, and fill the border before another core reads it."""
    above, level = kept_canvas(pyramid, frame.levels[max(octave - 1, 0)]), frame.levels[octave]
    # The image spares fetching its copy from another core's cache. But vectors read on past the end of a row,
    # so it cannot serve the last row of cells. The others stop 16 rows or more above the level's last.
    if octave == 1 and row < level.cell_rows - 1:
        above = Canvas(frame.image.pixels, frame.image.stride, above.width, above.height)
    canvas = kept_canvas(pyramid, level)
    build(frame, octave, above, canvas, row)
    mirror(canvas, rows_read(level, row), rows_read(level, row + 1))


@routine
def _report(work: Work, count: int, level: LevelRecord, octave: int, out: Output, first_row: int) -> None:
    """Unpack the chosen candidates into keypoints, and into the output."""
    for index in range(count):
        x, y = position(work.candidates[index])
        work.keypoints.xy[2 * index], work.keypoints.xy[2 * index + 1] = x, y
        row = first_row + index
        out.xy[2 * row], out.xy[2 * row + 1] = np.float32(x) * level.scale, np.float32(y) * level.scale
        out.response[row] = score_of(work.candidates[index])
        out.size[row], out.octave[row] = level.size, octave


@inline
def choose_keypoints(frame: Frame, octave: int, found: int, work: Work, out: Output, row: int) -> int:
    """Thin the `found` candidates in `work`, report those that stay from `row` of `out`, and count them."""
    level, mask, count = frame.levels[octave], frame.mask, found
    if mask.stride:
        count = keep_allowed(work.candidates, count, level.scale, mask.pixels, mask.stride)
    count = distribute(work.candidates, count, count < found, level, tables_of(frame, octave).bins, work.tree)
    _report(work, count, level, octave, out, row)
    return count


@routine
def finish_level(
    frame: Frame, octave: int, canvas: Canvas, spare: Pointer, found: int, work: Work, out: Output, row: int
) -> int:
    """Make features of the `found` candidates in `work`, from `row` of `out`, and count them.

    `spare` gets the level's blurred copy.
    """
    level, count = frame.levels[octave], choose_keypoints(frame, octave, found, work, out, row)
    orient(canvas.pixels, canvas.stride, work.keypoints, count, out.angle + row)

    # The offset makes the first column that is used start a cache line.
    blurred = canvas_at(spare, level).pixels + PATTERN_REACH
    blur_around(canvas, blurred, work.keypoints, count, work.marks)
    describe(blurred, canvas.stride, work.keypoints, count, out.descriptors + row * DESCRIPTOR_BYTES)
    return count


@routine
def extract_levels(frame: Frame, kept: Plane, work: Work, out: Output) -> int:
    """Write the features of every level to `out`, and count them."""
    held, spare, total = work.canvas, work.other_canvas, 0
    canvas = canvas_at(held, frame.levels[0])
    for octave in range(frame.depth):
        level, columns, found = frame.levels[octave], tables_of(frame, octave).columns, 0
        held, spare = (kept.pixels + level.kept_at, spare) if kept.stride else (spare, held)
        above, canvas = canvas, canvas_at(held, level)
        begin_level(level, work.cells)
        for row in range(level.cell_rows):  # Each row of cells is searched while it is still in cache.
            build(frame, octave, above, canvas, row)
            found += candidates(canvas, level, row, columns, work.cells, work.candidates + found)
        mirror(canvas, 0, canvas.height)
        total += finish_level(frame, octave, canvas, spare, found, work, out, total)
    return total
