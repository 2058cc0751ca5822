"""The extractor's way into compiled code, which a frame crosses once on each thread."""

from typing import Annotated, NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.orb.common.arrays import FeatureArrays, join, lapping_last
from senseline.orb.common.constants import BORDER
from senseline.orb.common.parameters import Parameters
from senseline.orb.cpu.layout import Layout, Work, layout
from senseline.orb.cpu.levels import MIRRORED, Levels
from senseline.orb.cpu.output import FEATURE_BYTES, arrays_in, output_at
from senseline.orb.cpu.sharing import OWN_COUNTERS, Share, Shared, divide, gather_features, work_on_bands
from senseline.orb.cpu.stages import Frame, Plane, build_kept, extract_levels
from senseline.simd import Addresses, Array1, Array2, Bytes, kernel, pointer, scratch, unpack
from senseline.simd.counters import wait_for
from senseline.simd.scratch import ALIGNMENT

_NO_MASK, _NO_PYRAMID = np.empty((0, 0), np.uint8), np.empty(0, np.uint8)
_NO_BANDS, _NO_COUNTERS = np.empty(0, Share.dtype), np.empty(0, np.int64)
_PIXELS_PER_THREAD = 75_000  # With fewer, waking a thread costs as much as it saves.


class _Pyramid(NamedTuple):
    pixels: Bytes


@kernel("the ORB extractor")
def _extract(
    image: Array2[np.uint8],
    mask: Array2[np.uint8],
    kept: Array1[np.uint8],
    levels: Levels,
    tables: Array2[np.int64],
    memory: Addresses,
    block: Array1[np.uint8],
    bands: Annotated[np.ndarray, Share.dtype],
    shared_memory: Addresses,
    counters: Array1[np.int64],
    waits: bool,
) -> int:
    """Extract alone, or if there are `bands`, as one thread of `parallel.share`."""
    pixels, allowed = Plane(pointer(image), image.shape[1]), Plane(pointer(mask), mask.shape[1])
    frame = Frame(pixels, allowed, pointer(levels), len(levels), pointer(tables))
    work, room = unpack(Work, memory), len(block) // FEATURE_BYTES
    if not len(bands):
        return extract_levels(frame, Plane(pointer(kept), len(kept)), work, output_at(pointer(block), room))
    shared = unpack(Shared, shared_memory)
    work_on_bands(frame, pointer(kept), pointer(bands), len(bands), work, shared, pointer(counters))
    if not waits:
        return 0
    wait_for(pointer(counters), frame.depth)
    return gather_features(frame, shared, pointer(block), room)


def useful_threads(image: np.ndarray) -> int:
    """Return the most threads that an image gains from."""
    return max(1, image.size // _PIXELS_PER_THREAD)


def run(
    plan: Layout, image: np.ndarray, mask: np.ndarray | None, threads: int, kept: np.ndarray = _NO_PYRAMID
) -> FeatureArrays:
    """Return the features, in the order of their levels. The levels stay in any `kept`."""
    block, allowed = np.empty(plan.room * FEATURE_BYTES, np.uint8), _NO_MASK if mask is None else mask
    levels, tables, threads = plan.levels, plan.table_addresses, min(threads, useful_threads(image))
    if threads <= 1:
        memory = scratch.take(plan.sizes)[1]
        count = _extract(
            image, allowed, kept, levels, tables, memory, block, _NO_BANDS, memory, _NO_COUNTERS, True
        )
        return arrays_in(block, plan.room, count)
    bands, sizes = divide(plan, threads)
    shared = scratch.take(sizes)
    pyramid = kept if len(kept) else scratch.take(_Pyramid(plan.pyramid_bytes))[0].pixels

    def job(counters: np.ndarray, waits: bool) -> int:
        memory, tables = scratch.take(plan.sizes)[1], plan.table_addresses  # This keeps the plan alive.
        return _extract(
            image, allowed, pyramid, levels, tables, memory, block, bands, shared[1], counters, waits
        )

    with scratch.lent():
        return arrays_in(block, plan.room, parallel.share(job, min(threads, len(bands)), OWN_COUNTERS))


def pixels_in(kept: np.ndarray, level: np.void) -> np.ndarray:
    """Return a view of one level in a kept pyramid."""
    stride, height = level["stride"], level["height"]
    first = level["kept_at"] + MIRRORED * stride + ALIGNMENT - BORDER
    return kept[first : first + height * stride].reshape(height, stride)[:, : level["width"]]


@kernel("the pyramid")
def _build(image: Array2[np.uint8], kept: Array1[np.uint8], levels: Levels, tables: Array2[np.int64]) -> None:
    pixels = Plane(pointer(image), image.shape[1])
    frame = Frame(pixels, pixels, pointer(levels), len(levels), pointer(tables))
    for octave in range(frame.depth):
        for row in range(frame.levels[octave].cell_rows):
            build_kept(frame, pointer(kept), octave, row)


def build_pyramid(image: np.ndarray, parameters: Parameters) -> list[np.ndarray]:
    """Return the levels that the extractor works on."""
    if (plan := layout(parameters, image.shape)) is None:
        return []
    kept = scratch.aligned(plan.pyramid_bytes, np.uint8)
    _build(image, kept, plan.levels, plan.table_addresses)
    return [pixels_in(kept, level).copy() for level in plan.levels]


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> FeatureArrays:
    """Return the features. They do not depend on the number of threads."""
    if (plan := layout(parameters, image.shape)) is None:
        return join([])
    return lapping_last(run(plan, image, mask, threads), *parameters.lapping_area)
