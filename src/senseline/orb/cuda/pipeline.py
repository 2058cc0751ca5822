"""The extractor's stages, in order: a launch for each level of the pyramid and five more, for any stack."""

import threading
from functools import lru_cache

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

_MOST_KEPT = 2**27  # A frame that needs up to this many bytes keeps its memory and graph for the next call.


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


def _each_frame(plan: Layout, results: np.ndarray, frames: int) -> list[FeatureArrays]:
    """Return each frame's features as views of `results`. Fetching the counts waits for the launches."""
    *arrays, counts = plan.output(results, frames)
    # CuPy takes far longer over an index of two parts than over a plain slice.
    most, joined = plan.totals.nodes, [array.reshape(-1, *array.shape[2:]) for array in arrays]
    rows = (slice(frame * most, frame * most + n) for frame, n in enumerate(devices.to_host(counts).tolist()))
    return [FeatureArrays._make([array[own] for array in joined]) for own in rows]


def extract_stack(images: np.ndarray, mask: np.ndarray | None, parameters: Parameters) -> list[FeatureArrays]:
    """Return the features for each of (frames, height, width) `images`."""
    plan = layout(parameters, images.shape[1:], gpu.current_gpu())
    if plan is None:
        return [
            FeatureArrays._make(devices.on_device_of(images, array) for array in join([]))
            for _ in range(len(images))
        ]
    allowed = gpu.empty((0, 0), np.uint8) if mask is None else gpu.upload(mask)
    features = []
    for part in gpu.portions(len(images), plan.bytes_per_frame() + images[0].size):
        frames = part.stop - part.start
        results = plan.results(frames)
        stack = devices.contiguous(gpu.upload(images[part]))
        _launch(plan, stack, allowed, plan.work(frames), plan.output(results, frames))
        features += _each_frame(plan, devices.on_device_of(images, results), frames)
    return features


class _Standing:
    """Memory that is kept for one frame, with its launches recorded as a CUDA graph.

    Issuing the launches one by one would take longer than their work.
    """

    def __init__(self, plan: Layout, shape: tuple[int, ...], masked: bool) -> None:
        self._plan, self._in_use = plan, threading.Lock()
        self._image = image = gpu.empty(shape, np.uint8)
        self._mask = mask = gpu.empty(shape if masked else (0, 0), np.uint8)
        self._results = plan.results(1)
        work, out = plan.work(1), plan.output(self._results, 1)
        self._run = gpu.Replay(lambda: _launch(plan, image[None], mask, work, out))
        gpu.finish()  # This memory may have just been freed on our stream, and other streams will use it.

    def __call__(self, image: np.ndarray, mask: np.ndarray | None) -> FeatureArrays:
        with self._in_use:
            gpu.upload_into(self._image, image)
            if mask is not None:
                gpu.upload_into(self._mask, mask)
            self._run()
            results = devices.on_device_of(image, self._results)
            return _each_frame(self._plan, results.copy() if results is self._results else results, 1)[0]


@lru_cache(maxsize=4)
def _standing(
    parameters: Parameters, shape: tuple[int, ...], masked: bool, gpu_number: int
) -> _Standing | None:
    plan = layout(parameters, shape, gpu_number)
    return _Standing(plan, shape, masked) if plan and plan.bytes_per_frame() <= _MOST_KEPT else None


def extract(
    image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
) -> FeatureArrays:
    """Return the features of one image."""
    standing = _standing(parameters, image.shape, mask is not None, gpu.current_gpu())
    return standing(image, mask) if standing else extract_stack(image[None], mask, parameters)[0]
