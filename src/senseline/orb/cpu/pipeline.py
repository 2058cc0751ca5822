"""The extractor's stages, in order, in one call of compiled code.

A *canvas* is a buffer for one level. Only two are ever in use, which keeps the work in cache: one holds the
level, and the other first its blurred copy, then the next level.
"""

from itertools import pairwise

import numpy as np

from senseline import parallel
from senseline.orb.arrays import FeatureArrays, join, lapping_last
from senseline.orb.cpu.blur import blur_around
from senseline.orb.cpu.cells import candidates, keep_allowed, score_of
from senseline.orb.cpu.descriptor import describe
from senseline.orb.cpu.layout import Tables, Work, layout
from senseline.orb.cpu.levels import LevelRecord
from senseline.orb.cpu.orientation import orient
from senseline.orb.cpu.pyramid import MIRRORED, Canvas, copy, mirror, resize
from senseline.orb.cpu.quadtree import distribute
from senseline.orb.cpu.score import position
from senseline.orb.parameters import Parameters
from senseline.orb.tables import BORDER, DESCRIPTOR_BYTES, PATTERN_REACH
from senseline.simd import Pointer, inline, kernel, pointer, routine, scratch, unpack
from senseline.simd.rows import copy_bytes
from senseline.simd.scratch import ALIGNMENT

_NO_MASK = np.empty((0, 0), np.uint8)
# Below this, waking a thread and rebuilding the pyramid cost as much as they save.
_PIXELS_FOR_THREADS = 750_000
_MOST_THREADS = 4  # More would not help, as the first level alone is nearly a third of the work.


@inline
def _canvas(memory: Pointer, level: LevelRecord) -> Canvas:
    """Return a level's canvas in `memory`, placed so that the first scored column starts a cache line."""
    return Canvas(
        memory + MIRRORED * level.stride + ALIGNMENT - BORDER, level.stride, level.width, level.height
    )


@routine
def _report(work: Work, count: int, level: LevelRecord, octave: int, first_row: int) -> None:
    """Unpack the chosen candidates into keypoints, and into the output."""
    out = work.out
    for index in range(count):
        x, y = position(work.candidates[index])
        work.keypoints.xy[2 * index], work.keypoints.xy[2 * index + 1] = x, y
        row = first_row + index
        out.xy[2 * row], out.xy[2 * row + 1] = np.float32(x) * level.scale, np.float32(y) * level.scale
        out.response[row] = score_of(work.candidates[index])
        out.size[row], out.octave[row] = level.size, octave


@kernel("the ORB extractor")
def _extract(
    image: np.ndarray,
    mask: np.ndarray,
    levels: np.ndarray,
    tables: np.ndarray,
    first: int,
    last: int,
    memory: np.ndarray,
) -> int:
    """Extract the features of levels `first` to `last`, exclusive, and return their number."""
    work = unpack(Work, memory)
    held, spare = work.canvas, work.other_canvas
    canvas = _canvas(held, pointer(levels)[0])
    copy(pointer(image), canvas)
    total = 0
    for octave in range(last):
        level, table = pointer(levels)[octave], unpack(Tables, tables[octave])
        if octave:
            held, spare = spare, held
            above, canvas = canvas, _canvas(held, level)
            resize(above, canvas, table.taps)
        if octave < first:
            continue

        found = count = candidates(canvas, level, table.columns, work.cells, work.candidates)
        if mask.size:
            count = keep_allowed(work.candidates, count, level.scale, pointer(mask), mask.shape[1])
        count = distribute(work.candidates, count, count < found, level, table.bins, work.tree)
        _report(work, count, level, octave, total)
        orient(canvas.pixels, canvas.stride, work.keypoints, count, work.out.angle + total)

        mirror(canvas)
        # The offset makes the first column that is used start a cache line.
        blurred = _canvas(spare, level).pixels + PATTERN_REACH
        blur_around(canvas, blurred, work.keypoints.xy, count, work.marks)
        describe(
            blurred, canvas.stride, work.keypoints, count, work.out.descriptors + total * DESCRIPTOR_BYTES
        )
        total += count
    return total


@kernel("the image pyramid")
def _build(
    image: np.ndarray, levels: np.ndarray, tables: np.ndarray, memory: np.ndarray, out: np.ndarray
) -> None:
    """Write the levels after the first to `out`, one after another."""
    work, target = unpack(Work, memory), pointer(out)
    held, spare = work.canvas, work.other_canvas
    canvas = _canvas(held, pointer(levels)[0])
    copy(pointer(image), canvas)
    for octave in range(1, len(levels)):
        held, spare = spare, held
        above, canvas = canvas, _canvas(held, pointer(levels)[octave])
        resize(above, canvas, unpack(Tables, tables[octave]).taps)
        for y in range(canvas.height):
            copy_bytes(canvas.pixels + y * canvas.stride, target, canvas.width, 0)
            target += canvas.width


def build_pyramid(image: np.ndarray, parameters: Parameters) -> list[np.ndarray]:
    """Return the levels that the extractor works on."""
    if (plan := layout(parameters, image.shape)) is None:
        return []
    shapes = plan.levels[["height", "width"]][1:].tolist()
    ends = np.cumsum([0, *(height * width for height, width in shapes)])
    out = np.empty(ends[-1], np.uint8)
    _build(image, plan.levels, plan.table_addresses, scratch.take(plan.sizes)[1], out)
    return [
        image.copy(),
        *(part.reshape(shape) for part, shape in zip(np.split(out, ends[1:]), shapes, strict=False)),
    ]


def _shares(levels: np.ndarray, parts: int) -> list[tuple[int, int]]:
    """Cut the levels into at most `parts` runs of similar area."""
    area = levels["width"] * levels["height"]
    part = (np.cumsum(area) - area // 2) * parts // area.sum()
    return list(pairwise([0, *(np.flatnonzero(np.diff(part)) + 1).tolist(), len(levels)]))


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> FeatureArrays:
    """Return the features. Threads take a run of levels each, and share nothing that they write."""
    plan = layout(parameters, image.shape)
    if plan is None:
        return join([])
    allowed = _NO_MASK if mask is None else mask

    def run(octaves: tuple[int, int]) -> FeatureArrays:
        work, memory = scratch.take(plan.sizes)
        count = _extract(image, allowed, plan.levels, plan.table_addresses, *octaves, memory)
        xy, *scalars, descriptors = work.out
        angle, response, size, octave = [array[:count].copy() for array in scalars]
        rows = descriptors[: DESCRIPTOR_BYTES * count].reshape(count, DESCRIPTOR_BYTES).copy()
        return FeatureArrays(xy[: 2 * count].reshape(count, 2).copy(), angle, response, size, octave, rows)

    alone = threads == 1 or image.size < _PIXELS_FOR_THREADS
    shares = [(0, len(plan.levels))] if alone else _shares(plan.levels, min(threads, _MOST_THREADS))
    return lapping_last(join(parallel.apply(run, shares, threads)), *parameters.lapping_area)
