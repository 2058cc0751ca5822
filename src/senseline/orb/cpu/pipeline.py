"""The extractor's stages, in order, in one call of compiled code.

A *canvas* is a buffer for one level. Unless the pyramid is to be kept, only two are ever in use, which keeps
the work in cache: one holds the level, and the other first its blurred copy, then the next level. Threads
that share a frame keep one pyramid, and claim its levels.
"""

from typing import NamedTuple

import numpy as np

from senseline.orb.common.arrays import FeatureArrays, join, lapping_last
from senseline.orb.common.constants import BORDER, DESCRIPTOR_BYTES, PATTERN_REACH
from senseline.orb.common.parameters import Parameters
from senseline.orb.cpu.blur import blur_around
from senseline.orb.cpu.cells import candidates, keep_allowed, score_of
from senseline.orb.cpu.descriptor import describe
from senseline.orb.cpu.layout import TABLE_ARRAYS, Layout, Tables, Work, layout
from senseline.orb.cpu.levels import MIRRORED, LevelRecord
from senseline.orb.cpu.orientation import LANES, orient
from senseline.orb.cpu.output import FEATURE_BYTES, Output, arrays_in, move, output_at
from senseline.orb.cpu.pyramid import Canvas, canvas_at, copy, mirror, resize
from senseline.orb.cpu.quadtree import distribute
from senseline.orb.cpu.score import position
from senseline.simd import (
    Bytes,
    Int64s,
    Pointer,
    fetch_add,
    inline,
    kernel,
    pointer,
    routine,
    scratch,
    unpack,
)
from senseline.simd.counters import claim, finish, wait_for, wait_until
from senseline.simd.scratch import ALIGNMENT

_NO_MASK, _NO_PYRAMID = np.empty((0, 0), np.uint8), np.empty(0, np.uint8)
_ALONE = np.empty(0, np.int64)
_PIXELS_PER_THREAD = 75_000  # With fewer, waking a thread costs as much as it saves.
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
def extract_level(
    canvas: Canvas,
    spare: Pointer,
    mask: Plane,
    level: LevelRecord,
    table: Tables,
    octave: int,
    work: Work,
    out: Output,
    row: int,
) -> int:
    """Write the features of one level from `row` of `out`, and count them. `spare` gets its blurred copy."""
    found = count = candidates(canvas, level, table.columns, work.cells, work.candidates)
    if mask.stride:
        count = keep_allowed(work.candidates, count, level.scale, mask.pixels, mask.stride)
    count = distribute(work.candidates, count, count < found, level, table.bins, work.tree)
    _report(work, count, level, octave, out, row)
    orient(canvas.pixels, canvas.stride, work.keypoints, count, out.angle + row)

    mirror(canvas)
    # The offset makes the first column that is used start a cache line.
    blurred = canvas_at(spare, level).pixels + PATTERN_REACH
    blur_around(canvas, blurred, work.keypoints.xy, count, work.marks)
    describe(blurred, canvas.stride, work.keypoints, count, out.descriptors + row * DESCRIPTOR_BYTES)
    return count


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
        if octave >= first:
            total += extract_level(canvas, spare, mask, level, table, octave, work, out, total)
    return total


class _Shared(NamedTuple):
    """The caller's scratch memory that all threads of a frame use."""

    pyramid: Bytes
    slots: Bytes  # Each level writes its features here, from its own first row.
    counts: Int64s


@inline
def _slot_of(levels: Pointer, octave: int) -> int:
    """Return a level's first row among the slots. Each has a vector to spare."""
    row = 0
    for earlier in range(octave):
        row += levels[earlier].most_nodes + LANES
    return row


@inline
def _kept(shared: _Shared, level: LevelRecord) -> Canvas:
    return canvas_at(shared.pyramid + level.kept_at, level)


@routine
def _share_levels(
    image: Plane,
    mask: Plane,
    levels: Pointer,
    count: int,
    tables: Pointer,
    work: Work,
    shared: _Shared,
    counters: Pointer,
) -> None:
    """Claim and do the pieces of a frame: the first level, the rest of the pyramid, and each other level."""
    slots = output_at(shared.slots, _slot_of(levels, count))
    built = counters + 2  # This counts the levels of the pyramid that can be read.
    piece = claim(counters, 1)
    while piece <= count:
        if piece == 1:
            wait_until(built, 1)
            for octave in range(1, count):
                above, canvas = _kept(shared, levels[octave - 1]), _kept(shared, levels[octave])
                resize(above, canvas, unpack(Tables, tables + octave * TABLE_ARRAYS).taps, work.sums)
                fetch_add(built, 1)
        else:
            octave = max(piece - 1, 0)
            level, table = levels[octave], unpack(Tables, tables + octave * TABLE_ARRAYS)
            canvas, row = _kept(shared, level), _slot_of(levels, octave)
            if not octave:
                copy(image.pixels, image.stride, canvas)
                fetch_add(built, 1)
            wait_until(built, octave + 1)
            found = extract_level(canvas, work.canvas, mask, level, table, octave, work, slots, row)
            shared.counts[octave] = found
        finish(counters, 1)
        piece = claim(counters, 1)


@inline
def _gather_slots(levels: Pointer, count: int, shared: _Shared, block: Pointer, room: int) -> int:
    """Move the features of all levels together into `block`, and count them."""
    total, slots = 0, _slot_of(levels, count)
    for octave in range(count):
        move(shared.slots, slots, _slot_of(levels, octave), block, room, total, shared.counts[octave])
        total += shared.counts[octave]
    return total


@kernel("the ORB extractor")
def _extract(
    image: np.ndarray,
    mask: np.ndarray,
    kept: np.ndarray,
    levels: np.ndarray,
    tables: np.ndarray,
    first: int,
    memory: np.ndarray,
    block: np.ndarray,
    shared_memory: np.ndarray,
    counters: np.ndarray,
    waits: bool,
) -> int:
    """Extract alone, or if there are `counters`, as one thread of `parallel.share`."""
    pixels, allowed = Plane(pointer(image), image.shape[1]), Plane(pointer(mask), mask.shape[1])
    work, records, count = unpack(Work, memory), pointer(levels), len(levels)
    room = len(block) // FEATURE_BYTES
    if not len(counters):
        pyramid, out = Plane(pointer(kept), len(kept)), output_at(pointer(block), room)
        return extract_levels(pixels, allowed, pyramid, records, pointer(tables), first, count, work, out)
    shared = unpack(_Shared, shared_memory)
    _share_levels(pixels, allowed, records, count, pointer(tables), work, shared, pointer(counters))
    if not waits:
        return 0
    wait_for(pointer(counters), count + 1)
    return _gather_slots(records, count, shared, pointer(block), room)


def run(
    plan: Layout, image: np.ndarray, mask: np.ndarray | None, first: int = 0, kept: np.ndarray = _NO_PYRAMID
) -> FeatureArrays:
    """Return the features from level `first` on, on this thread. The levels stay in any `kept`."""
    memory, block = scratch.take(plan.sizes)[1], np.empty(plan.room * FEATURE_BYTES, np.uint8)
    allowed, tables = _NO_MASK if mask is None else mask, plan.table_addresses
    count = _extract(image, allowed, kept, plan.levels, tables, first, memory, block, memory, _ALONE, True)
    return arrays_in(block, plan.room, count)


def _run_shared(plan: Layout, image: np.ndarray, mask: np.ndarray | None, threads: int) -> FeatureArrays:
    count, block = len(plan.levels), np.empty(plan.room * FEATURE_BYTES, np.uint8)
    shared = scratch.take(_Shared(plan.pyramid_bytes, (plan.room + count * LANES) * FEATURE_BYTES, count))
    allowed = _NO_MASK if mask is None else mask

    def job(counters: np.ndarray, waits: bool) -> int:
        memory, tables = scratch.take(plan.sizes)[1], plan.table_addresses
        return _extract(
            image, allowed, _NO_PYRAMID, plan.levels, tables, 0, memory, block, shared[1], counters, waits
        )

    return arrays_in(block, plan.room, scratch.share(job, threads))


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
    run(plan, image, None, len(plan.levels), kept)
    return [pixels_in(kept, level).copy() for level in plan.levels]


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> FeatureArrays:
    """Return the features. Threads share one pyramid, and claim its levels."""
    if (plan := layout(parameters, image.shape)) is None:
        return join([])
    if (threads := min(threads, _MOST_THREADS, len(plan.levels), image.size // _PIXELS_PER_THREAD)) > 1:
        found = _run_shared(plan, image, mask, threads)
    else:
        found = run(plan, image, mask)
    return lapping_last(found, *parameters.lapping_area)
