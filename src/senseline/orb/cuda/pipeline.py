"""The extractor's stages, in order: a launch for each level of the pyramid and five more, for any stack."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from senseline import gpu
from senseline._base import devices
from senseline.orb.common.arrays import FeatureArrays, join
from senseline.orb.common.parameters import Parameters
from senseline.orb.cuda.blur import blur
from senseline.orb.cuda.cells import candidates
from senseline.orb.cuda.descriptor import describe
from senseline.orb.cuda.keypoints import Output, report
from senseline.orb.cuda.layout import Layout, Work, layout
from senseline.orb.cuda.pyramid import resize
from senseline.orb.cuda.quadtree import TreeWork, distribute

# So few frames, if they need no more than these bytes, keep their memory and graph for the next call.
_FEW, _MOST_KEPT = 4, 2**27

Later = Callable[[], FeatureArrays]


def _launch(plan: Layout, images: np.ndarray, mask: np.ndarray, work: Work, out: Output) -> None:
    pixels = work.pyramid.view(np.uint8)
    for octave, taps in enumerate(plan.taps):
        resize(pixels if octave else images.reshape(len(images), -1), taps, work.pyramid)
    candidates(work.pyramid, plan.places, plan.search, mask, work.points, work.tallies)
    tree = TreeWork(work.slots, work.nodes, work.keys)
    distribute(work.points, plan.places, plan.roots, work.tallies, tree, work.chosen)
    report(work.chosen, plan.places, plan.search.scales, work.tallies, plan.lapping, work.keypoints, out)
    blur(work.pyramid, plan.places, plan.blur_blocks, work.blurred)
    describe(pixels, work.blurred.view(np.uint8), plan.places, plan.tests, work.keypoints, out)


def _cut(joined: list[np.ndarray], rows: slice) -> FeatureArrays:
    return FeatureArrays._make([array[rows] for array in joined])


def _each_frame(plan: Layout, results: np.ndarray, frames: int) -> list[Later]:
    """Return what gives each frame's features, as views of `results`. The counts wait for the launches."""
    *arrays, counts = plan.output(results, frames)
    # CuPy takes far longer over an index of two parts than over a plain slice.
    most, joined = plan.totals.nodes, [array.reshape(-1, *array.shape[2:]) for array in arrays]
    rows = (slice(frame * most, frame * most + n) for frame, n in enumerate(devices.to_host(counts).tolist()))
    return [partial(_cut, joined, own) for own in rows]


class _Standing:
    """Memory that is kept for a few frames, with their launches recorded as a CUDA graph.

    Issuing the launches one by one would take longer than their work.
    """

    def __init__(self, plan: Layout, shape: tuple[int, ...], masked: bool) -> None:
        self._plan, self._in_use = plan, threading.Lock()
        self._images = images = gpu.empty(shape, np.uint8)
        self._mask = mask = gpu.empty(shape[1:] if masked else (0, 0), np.uint8)
        self._results = plan.results(shape[0])
        work, out = plan.work(shape[0]), plan.output(self._results, shape[0])
        self._run = gpu.Replay(lambda: _launch(plan, images, mask, work, out))
        gpu.finish()  # This memory may have just been freed on our stream, and other streams will use it.

    def __call__(self, images: np.ndarray, mask: np.ndarray | None) -> list[Later]:
        with self._in_use:
            gpu.upload_into(self._images, images)
            if mask is not None:
                gpu.upload_into(self._mask, mask)
            self._run()
            results = devices.on_device_of(images, self._results)
            return _each_frame(
                self._plan, results.copy() if results is self._results else results, len(images)
            )


@lru_cache(maxsize=4)
def _standing(parameters: Parameters, shape: tuple[int, ...], masked: bool, gpu_number: int) -> _Standing:
    plan = layout(parameters, shape[1:], gpu_number)
    assert plan
    return _Standing(plan, shape, masked)


def extract_stack(images: np.ndarray, mask: np.ndarray | None, parameters: Parameters) -> list[Later]:
    """Return what gives the features of each of (frames, height, width) `images`. The work is all done."""
    plan = layout(parameters, images.shape[1:], number := gpu.current_gpu())
    if plan is None:
        nothing = [devices.on_device_of(images, array) for array in join([])]
        return [partial(_cut, nothing, slice(0))] * len(images)
    if len(images) <= _FEW and len(images) * plan.bytes_per_frame() <= _MOST_KEPT:
        return _standing(parameters, images.shape, mask is not None, number)(images, mask)
    allowed = gpu.empty((0, 0), np.uint8) if mask is None else gpu.upload(mask)
    on_host = isinstance(images, np.ndarray)

    def work(part: slice) -> list[Later]:
        frames = part.stop - part.start
        stack, results = devices.contiguous(gpu.upload(images[part])), plan.results(frames)
        _launch(plan, stack, allowed, plan.work(frames), plan.output(results, frames))
        return _each_frame(plan, gpu.download(results) if on_host else results, frames)

    pixels = math.prod(images.shape[1:])
    parts = gpu.each_portion(
        work, len(images), plan.bytes_per_frame() + pixels * (not on_host), pixels * on_host
    )
    return [frame for part in parts for frame in part]


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> FeatureArrays:
    """Return the features of one image."""
    return extract_stack(image[None], mask, parameters)[0]()
