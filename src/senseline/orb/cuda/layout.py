"""The tables for one size of image, and the memory for a stack of such frames."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from senseline import gpu
from senseline.orb.common import levels as plan
from senseline.orb.common.arrays import ARRAYS
from senseline.orb.common.parameters import Parameters
from senseline.orb.cuda import blur, cells, descriptor, passes, pyramid, quadtree
from senseline.orb.cuda.keypoints import Output
from senseline.orb.cuda.levels import Totals, places

_FEATURE_BYTES = sum(math.prod(row) * np.dtype(dtype).itemsize for row, dtype in ARRAYS.values())


class Work(NamedTuple):
    """Scratch memory, with a row for each frame."""

    pyramid: np.ndarray
    blurred: np.ndarray
    tallies: np.ndarray
    points: np.ndarray
    chosen: np.ndarray
    keypoints: np.ndarray
    slots: np.ndarray
    nodes: np.ndarray
    keys: np.ndarray


class Layout(NamedTuple):
    """Each stage's tables, on the device."""

    places: np.ndarray
    taps: list[pyramid.Taps]
    search: cells.Search
    roots: quadtree.Roots
    lapping: np.ndarray
    blur_blocks: np.ndarray
    tests: np.ndarray
    totals: Totals
    small_trees: bool

    def _rows(self) -> list[tuple[tuple[int, ...], Any]]:
        """Return the shape and type of one frame's row of each array of `Work`."""
        words, points, nodes = self.totals.pyramid // 4, self.totals.points, self.totals.nodes
        outside = 0 if self.small_trees else nodes
        return [
            *2 * [((words,), np.uint32)],
            ((len(self.places), 3), np.int32),
            ((points,), np.int64),
            *2 * [((nodes,), np.int64)],
            ((points,), np.int32),
            ((outside, passes.COLUMNS), np.int32),
            ((outside,), np.int64),
        ]

    def bytes_per_frame(self) -> int:
        """Return the bytes of scratch memory and results that one frame needs."""
        scratch = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in self._rows())
        return scratch + self.totals.nodes * _FEATURE_BYTES

    def work(self, frames: int) -> Work:
        return Work(*(gpu.empty((frames, *shape), dtype) for shape, dtype in self._rows()))

    def results(self, frames: int) -> np.ndarray:
        """Allocate one buffer for all the arrays of `Output`, so that one copy can fetch them."""
        return gpu.empty(frames * (self.totals.nodes * _FEATURE_BYTES + 4), np.uint8)

    def output(self, results: np.ndarray, frames: int) -> Output:
        """Return the output arrays as views of `results`, which may be on the host or the GPU."""
        arrays: list[np.ndarray] = []
        start = 0
        for row, dtype in ARRAYS.values():
            stop = start + frames * self.totals.nodes * math.prod(row) * np.dtype(dtype).itemsize
            arrays.append(results[start:stop].view(dtype).reshape(frames, self.totals.nodes, *row))
            start = stop
        return Output._make([*arrays, results[start:].view(np.int32)])


@lru_cache(maxsize=32)
def layout(parameters: Parameters, shape: tuple[int, ...], gpu_number: int) -> Layout | None:
    """Return the layout for images of `shape`, or None if they are too small to have features."""
    levels = plan.levels(parameters, shape)
    if not levels:
        return None
    stored, totals = places(levels)
    image = stored[0]._replace(pitch=shape[1], origin=0)
    made = Layout(
        gpu.upload(np.array(stored, np.int64)),
        list(map(pyramid.taps, [image, *stored], stored)),
        cells.search(levels, parameters.threshold, parameters.min_threshold),
        quadtree.roots(levels),
        gpu.upload(np.array(parameters.lapping_area, np.float32)),
        gpu.upload(blur.jobs(stored)),
        descriptor.pattern(),
        totals,
        max(level.most_nodes for level in levels) <= quadtree.SHARED_NODES,
    )
    gpu.finish()  # Calls on other streams will read these tables too.
    return made
