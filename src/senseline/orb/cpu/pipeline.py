"""The extractor's stages, in order, in one call of compiled code.

A *canvas* is a buffer for one level. Unless the pyramid is to be kept, only two are ever in use, which keeps
the work in cache: one holds the level, and the other first its blurred copy, then the next level.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.orb.common.arrays import FeatureArrays, join, lapping_last
from senseline.orb.common.constants import BORDER, DESCRIPTOR_BYTES, PATTERN_REACH
from senseline.orb.common.parameters import Parameters
from senseline.orb.cpu.blur import blur_around
from senseline.orb.cpu.cells import candidates, keep_allowed, score_of
from senseline.orb.cpu.descriptor import describe
from senseline.orb.cpu.layout import TABLE_ARRAYS, Layout, Tables, Work, layout
from senseline.orb.cpu.levels import MIRRORED, LevelRecord
from senseline.orb.cpu.orientation import orient
from senseline.orb.cpu.output import FEATURE_BYTES, Output, arrays_in, output_at
from senseline.orb.cpu.pyramid import canvas_at, copy, mirror, resize
from senseline.orb.cpu.quadtree import distribute
from senseline.orb.cpu.score import position
from senseline.simd import Pointer, kernel, pointer, routine, scratch, unpack
from senseline.simd.scratch import ALIGNMENT

_NO_MASK, _NO_PYRAMID = np.empty((0, 0), np.uint8), np.empty(0, np.uint8)
# Below this, waking a thread and rebuilding the pyramid cost as much as they save.
_PIXELS_FOR_THREADS = 750_000
_MOST_THREADS = 4  # More would not help, as the first level alone is nearly a third of the work.


class Plane(NamedTuple):
    """An image, a mask or a kept pyramid. A stride of 0 means that there is none."""

    pixels: Pointer
    stride: int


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


@routine
def extract_levels(
    image: Plane,
    mask: Plane,
    kept: Plane,
    levels: Pointer,
    tables: Pointer,
    first: int,
    last: int,
    work: Work,
    out: Output,
) -> int:
    """Build the levels before `last`, extract the features of those from `first` on, and count them."""
    held, spare, total = work.canvas, work.other_canvas, 0
    canvas = canvas_at(kept.pixels if kept.stride else held, levels[0])
    copy(image.pixels, image.stride, canvas)
    for octave in range(last):
        level, table = levels[octave], unpack(Tables, tables + octave * TABLE_ARRAYS)
        if octave:
            held, spare = (kept.pixels + level.kept_at, spare) if kept.stride else (spare, held)
            above, canvas = canvas, canvas_at(held, level)
            resize(above, canvas, table.taps, work.sums)
        if octave < first:
            continue

        found = count = candidates(canvas, level, table.columns, work.cells, work.candidates)
        if mask.stride:
            count = keep_allowed(work.candidates, count, level.scale, mask.pixels, mask.stride)
        count = distribute(work.candidates, count, count < found, level, table.bins, work.tree)
        _report(work, count, level, octave, out, total)
        orient(canvas.pixels, canvas.stride, work.keypoints, count, out.angle + total)

        mirror(canvas)
        # The offset makes the first column that is used start a cache line.
        blurred = canvas_at(spare, level).pixels + PATTERN_REACH
        blur_around(canvas, blurred, work.keypoints.xy, count, work.marks)
        describe(blurred, canvas.stride, work.keypoints, count, out.descriptors + total * DESCRIPTOR_BYTES)
        total += count
    return total


@kernel("the ORB extractor")
def _extract(
    image: np.ndarray,
    mask: np.ndarray,
    kept: np.ndarray,
    levels: np.ndarray,
    tables: np.ndarray,
    first: int,
    last: int,
    memory: np.ndarray,
    block: np.ndarray,
) -> int:
    pixels, allowed = Plane(pointer(image), image.shape[1]), Plane(pointer(mask), mask.shape[1])
    pyramid, work = Plane(pointer(kept), len(kept)), unpack(Work, memory)
    out = output_at(pointer(block), len(block) // FEATURE_BYTES)
    return extract_levels(pixels, allowed, pyramid, pointer(levels), pointer(tables), first, last, work, out)


def run(
    plan: Layout,
    image: np.ndarray,
    mask: np.ndarray | None,
    octaves: tuple[int, int],
    kept: np.ndarray = _NO_PYRAMID,
) -> FeatureArrays:
    """Return the features of a run of levels, on this thread. The levels stay in `kept`, if that is given."""
    memory, block = scratch.take(plan.sizes)[1], np.empty(plan.room * FEATURE_BYTES, np.uint8)
    allowed = _NO_MASK if mask is None else mask
    count = _extract(image, allowed, kept, plan.levels, plan.table_addresses, *octaves, memory, block)
    return arrays_in(block, plan.room, count)


def pixels_in(kept: np.ndarray, level: np.void) -> np.ndarray:
    """Return a view of one level in a kept pyramid."""
    stride, height = level["stride"], level["height"]
    first = level["kept_at"] + MIRRORED * stride + ALIGNMENT - BORDER
    return kept[first : first + height * stride].reshape(height, stride)[:, : level["width"]]


def build_pyramid(image: np.ndarray, parameters: Parameters) -> list[np.ndarray]:
    """Return the levels that the extractor works on."""
    if (plan := layout(parameters, image.shape)) is None:
        return []
    kept = scratch.aligned(plan.pyramid_bytes, np.uint8)
    run(plan, image, None, (len(plan.levels), len(plan.levels)), kept)
    return [pixels_in(kept, level).copy() for level in plan.levels]


def _shares(levels: np.ndarray, parts: int) -> list[tuple[int, int]]:
    """Cut the levels into at most `parts` runs of similar area."""
    area = levels["width"] * levels["height"]
    part = (np.cumsum(area) - area // 2) * parts // area.sum()
    return list(pairwise([0, *(np.flatnonzero(np.diff(part)) + 1).tolist(), len(levels)]))


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> FeatureArrays:
    """Return the features. Threads take a run of levels each, and share nothing that they write."""
    if (plan := layout(parameters, image.shape)) is None:
        return join([])
    if threads == 1 or image.size < _PIXELS_FOR_THREADS:
        found = run(plan, image, mask, (0, len(plan.levels)))
    else:
        shares = _shares(plan.levels, min(threads, _MOST_THREADS))
        found = join(parallel.apply(lambda octaves: run(plan, image, mask, octaves), shares, threads))
    return lapping_last(found, *parameters.lapping_area)
