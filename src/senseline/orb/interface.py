"""The kernels that a back end of ORB offers, and their results.

The public functions check all arguments first, so a kernel trusts them. An image is contiguous uint8.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np

from senseline.backends import Capability
from senseline.orb.common.arrays import FeatureArrays
from senseline.orb.common.commands import Command
from senseline.orb.common.dbow2 import Header
from senseline.orb.common.levels import Level
from senseline.orb.common.parameters import Parameters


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
        The distance to the runner-up, or over 256 if there is none.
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


class HostedFrame(Protocol):
    """The host's side of one frame on the ``orb`` core. `begin` says whether the core can make its pyramid.

    When `next_command` gives none, the frame is finished, is damaged, or waits for `take_reply`. That
    returns the reply's status. Within `reserved`, other work on this thread leaves the frame's memory alone.
    """

    longest_packet: int
    is_finished: bool
    is_damaged: bool

    def reserved(self) -> AbstractContextManager[None]: ...
    def begin(self) -> bool: ...
    def next_command(self) -> Command | None: ...
    def take_reply(self, length: int) -> int: ...
    def features(self) -> FeatureArrays: ...


class Hosting(Protocol):
    """A back end that does the host's share for an ``orb`` core which takes `lanes` pixels a clock."""

    def host_frame(
        self, image: np.ndarray, mask: np.ndarray | None, parameters: Parameters, lanes: int
    ) -> HostedFrame | None: ...


class Stages(Protocol):
    """A back end that offers the extractor's stages on one level, against which hardware is checked."""

    def resize(self, image: np.ndarray, width: int, height: int) -> np.ndarray: ...
    def candidates(
        self, image: np.ndarray, level: Level, threshold: int, min_threshold: int
    ) -> np.ndarray: ...
    def orient_and_describe(self, image: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


class StackExtraction(Protocol):
    """A back end that is faster when it takes a whole (frames, height, width) stack at once.

    It returns a function for each frame, since cutting out its arrays can take longer than finding them.
    """

    def extract_stack(
        self, images: np.ndarray, mask: np.ndarray | None, parameters: Parameters
    ) -> list[Callable[[], FeatureArrays]]: ...


class Pyramids(Protocol):
    """A back end that gives the levels which the extractor works on."""

    def build_pyramid(self, image: np.ndarray, parameters: Parameters) -> list[np.ndarray]: ...


class Matching(Protocol):
    """A back end that compares every descriptor of one set with every one of another."""

    def nearest(self, a: np.ndarray, b: np.ndarray, threads: int) -> Neighbours: ...


class BatchMatching(Protocol):
    """A back end that matches many pairs of sets at once. None of them is empty.

    Each side's rows are counted as one set.
    """

    def nearest_in_pairs(self, firsts: Sequence[np.ndarray], seconds: Sequence[np.ndarray]) -> Neighbours: ...


class Depths(NamedTuple):
    """Each left feature's x in the right image and its depth, as float32, or -1 without a match."""

    u_right: np.ndarray
    depth: np.ndarray


class Stereo(Protocol):
    """A back end that extracts the features of a rectified pair, and matches them along the rows."""

    def extract_stereo(
        self,
        images: Sequence[np.ndarray],
        masks: Sequence[np.ndarray | None],
        parameters: Parameters,
        bf: np.float32,
        most_disparity: np.float32,
        threads: int,
    ) -> tuple[FeatureArrays, FeatureArrays, Depths]: ...


class Search(NamedTuple):
    """The rules of a guided search. A `ratio` or a `max_turn` that is infinite turns its test off."""

    octaves: int
    max_distance: int
    ratio: float
    max_turn: float


class GuidedMatching(Protocol):
    """A back end that matches near expected positions. It gives rows of two indices and a distance."""

    def nearby(
        self, a: FeatureArrays, b: FeatureArrays, expected: np.ndarray, radii: np.ndarray, search: Search
    ) -> np.ndarray: ...


class Tree(NamedTuple):
    """A vocabulary's nodes, each in a *slot*. The root has slot 0, and siblings have consecutive slots.

    Attributes
    ----------
    descriptors : (slots, 32) uint8
        The centre of each node's cluster.
    children : (slots, 2) int32
        The slot of its first child, and the number of its children.
    """

    descriptors: np.ndarray
    children: np.ndarray


class Nodes(NamedTuple):
    """The fields of a vocabulary file, with a row for each node but the root."""

    parents: np.ndarray
    is_word: np.ndarray
    descriptors: np.ndarray
    weights: np.ndarray


#: The word and the weight that a slot of a tree stands for, if it is a leaf.
LEAF = np.dtype([("word", np.int64), ("weight", np.float64)])


class Linked(NamedTuple):
    """A vocabulary's tree, with each slot's node number and its `LEAF`, and the number of words."""

    tree: Tree
    numbers: np.ndarray
    leaves: np.ndarray
    words: int


class BagArrays(NamedTuple):
    """The arrays of a `Bag`."""

    words: np.ndarray
    weights: np.ndarray
    groups: np.ndarray


class Words(Protocol):
    """A back end of vocabularies. It parses whole lines of text, and descends a tree that it has arranged."""

    def parse_nodes(self, text: bytes) -> Nodes | None: ...
    def link(self, nodes: Nodes) -> Linked: ...
    def arrange(self, tree: Tree) -> Tree: ...
    def descend(self, tree: Tree, descriptors: np.ndarray, slots: np.ndarray, steps: int) -> np.ndarray: ...
    def make_bag(
        self, linked: Linked, header: Header, descriptors: np.ndarray, levels_up: int
    ) -> BagArrays: ...
    def score_bags(self, bag: BagArrays, other: BagArrays) -> float: ...


class Observations(NamedTuple):
    """The float64 arrays of `refine_pose`. Without the last two, all are mono and have the weight 1."""

    points: np.ndarray
    xy: np.ndarray
    u_right: np.ndarray | None
    weight: np.ndarray | None


class Pinhole(NamedTuple):
    """A camera without distortion, with its focal length times the baseline if it is a stereo pair's left."""

    fx: float
    fy: float
    cx: float
    cy: float
    bf: float


class Poses(Protocol):
    """A back end that returns a refined 4x4 pose, and whether each observation is an inlier."""

    def refine_pose(
        self, observations: Observations, guess: np.ndarray, camera: Pinhole
    ) -> tuple[np.ndarray, np.ndarray]: ...


class AllKernels(Detection, Extraction, Pyramids, Matching, Stereo, GuidedMatching, Words, Poses, Protocol):
    """A back end that has every kernel, as the two in software do."""


DETECTION = Capability[Detection](Detection, "orb.fast and orb.moments")
EXTRACTION = Capability[Extraction](Extraction, "orb.Extractor")
HOSTING: Capability[Hosting] = Capability(Hosting, "driver for the orb core")
STAGES: Capability[Stages] = Capability(Stages, "separate stages")
STACK_EXTRACTION = Capability[StackExtraction](StackExtraction, "extractor for stacks")
PYRAMIDS = Capability[Pyramids](Pyramids, "Extractor.pyramid")
BATCH_MATCHING = Capability[BatchMatching](BatchMatching, "orb.match_batch")
MATCHING = Capability[Matching](Matching, "orb.match")
STEREO = Capability[Stereo](Stereo, "orb.StereoExtractor")
GUIDED_MATCHING = Capability[GuidedMatching](GuidedMatching, "orb.match_nearby")
POSES = Capability[Poses](Poses, "orb.refine_pose")
WORDS = Capability[Words](Words, "orb.Vocabulary")
