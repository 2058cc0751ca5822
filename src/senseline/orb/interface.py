"""The kernels that a back end of ORB offers, and their results.

The public functions check all arguments first, so a kernel trusts them. An image is contiguous uint8.
"""

from typing import NamedTuple, Protocol

import numpy as np

from senseline.backends import Capability
from senseline.orb.arrays import FeatureArrays
from senseline.orb.parameters import Parameters


class CornerArrays(NamedTuple):
    """The (N, 2) positions of corners in raster order, and their scores, as int32."""

    xy: np.ndarray
    score: np.ndarray


class Neighbours(NamedTuple):
    """The nearest neighbours between two sets of descriptors, `a` and `b`.

    Attributes
    ----------
    nearest : (N,) int32
        For each row of `a`, the nearest of `b`, and the first of equals.
    distance : (N,) int32
        The distance to that one.
    second_distance : (N,) int32
        The distance to the runner-up.
    nearest_in_a : (M,) int32
        For each row of `b`, the nearest of `a`.
    """

    nearest: np.ndarray
    distance: np.ndarray
    second_distance: np.ndarray
    nearest_in_a: np.ndarray


class Detection(Protocol):
    """A back end that finds FAST corners, and sums the moments of the discs around positions."""

    def fast(
        self, image: np.ndarray, threshold: int, arc: int, window: int, nms: bool, threads: int
    ) -> CornerArrays: ...
    def moments(self, image: np.ndarray, xy: np.ndarray, threads: int) -> np.ndarray: ...


class Extraction(Protocol):
    """A back end that runs the whole extractor on an image."""

    def extract(
        self, image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, threads: int
    ) -> FeatureArrays: ...


class StackExtraction(Protocol):
    """A back end that is faster when it takes a whole (frames, height, width) stack at once."""

    def extract_stack(
        self, images: np.ndarray, mask: np.ndarray | None, parameters: Parameters
    ) -> list[FeatureArrays]: ...


class Pyramids(Protocol):
    """A back end that gives the levels which the extractor works on."""

    def build_pyramid(self, image: np.ndarray, parameters: Parameters) -> list[np.ndarray]: ...


class Matching(Protocol):
    """A back end that compares every descriptor of one set with every one of another."""

    def nearest(self, a: np.ndarray, b: np.ndarray, threads: int) -> Neighbours: ...


class Backend(Detection, Extraction, Pyramids, Matching, Protocol):
    """A back end that has every kernel, as the two in software do."""


DETECTION = Capability[Detection](Detection, "orb.fast and orb.moments")
EXTRACTION = Capability[Extraction](Extraction, "orb.Extractor")
STACK_EXTRACTION = Capability[StackExtraction](StackExtraction, "extractor for stacks")
PYRAMIDS = Capability[Pyramids](Pyramids, "Extractor.pyramid")
MATCHING = Capability[Matching](Matching, "orb.match")
