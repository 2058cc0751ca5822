"""Bags of words, exactly as DBoW2 makes them for ORB-SLAM3."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from senseline import backends
from senseline._base import arguments, parallel
from senseline._base.files import PathLike
from senseline._base.objects import Result
from senseline.backends import Backend
from senseline.io.errors import reading
from senseline.orb.common import checks
from senseline.orb.common.dbow2 import L1, Header
from senseline.orb.features.result import Features
from senseline.orb.interface import WORDS, BagArrays, Linked, Nodes
from senseline.orb.places import dbow2_files, training


@dataclass(frozen=True, eq=False)
class Bag(Result):
    """The words of one image.

    Attributes
    ----------
    words : (W,) int32
        The distinct words, ascending.
    weights : (W,) float64
        Their normalised values.
    groups : (N,) int32
        For each descriptor, the node that it passed some levels above the words, or -1 if it was left out.
    """

    words: np.ndarray
    weights: np.ndarray
    groups: np.ndarray


def require_bag(name: str, given: object) -> None:
    """Raise TypeError unless `given`, the argument `name`, is a `Bag`."""
    if not isinstance(given, Bag):
        raise TypeError(f"{name} must be a bag from Vocabulary.transform, not {type(given).__name__}")


def _arrays(name: str, bag: Bag) -> BagArrays:
    """Return a bag as the kernels take it. A user may have made it from stored arrays."""
    require_bag(name, bag)
    words, weights = np.ascontiguousarray(bag.words, np.int32), np.ascontiguousarray(bag.weights, np.float64)
    if words.ndim != 1 or words.shape != weights.shape:
        raise ValueError(f"{name} must have a weight for each of its words")
    return BagArrays(words, weights, bag.groups)


def _descriptors(name: str, given: Features | ArrayLike) -> np.ndarray:
    return checks.descriptors(
        name, given.to_host().descriptors if isinstance(given, Features) else given, "cpu"
    )


class Vocabulary(backends.BackendChoice):
    """A tree of descriptors, whose leaves are *words*. Images of one place have many words in common.

    `load` and `train` make one. It never changes, so threads may share it.

    Attributes
    ----------
    header
        Its `branches` and `levels`, and DBoW2's numbers for its `scoring` and `weighting`.

    Examples
    --------
    >>> from senseline import io, orb
    >>> left, right = (orb.extract(io.read_image(name)) for name in ("left.png", "right.png"))
    >>> orb.Vocabulary.train([left, right], branches=8, levels=3).save("words.txt")
    >>> vocabulary = orb.Vocabulary.load("words.txt")
    >>> bag = vocabulary.transform(left.descriptors)
    >>> round(vocabulary.score(bag, bag), 6), vocabulary.score(bag, vocabulary.transform(right)) > 0.5
    (1.0, True)
    """

    def __init__(
        self, header: Header, nodes: Nodes, backend: Backend = "cpu", threads: int | None = None
    ) -> None:
        super().__init__(WORDS, backend, threads)
        self.header, self._linked = header, WORDS.on(backend).link(nodes)
        self._arranged: dict[str, Linked] = {}

    def __len__(self) -> int:
        """Return the number of words."""
        return self._linked.words

    def __repr__(self) -> str:
        return f"<Vocabulary: {len(self):,} words>"

    @classmethod
    def load(cls, path: PathLike, *, backend: Backend = "cpu", threads: int | None = None) -> Self:
        """Read a DBoW2 file, in text such as ``ORBvoc.txt`` or in binary.

        Raises
        ------
        OSError, ValueError
            If the file cannot be opened, is of another kind, or is damaged.
        """
        kernels, count = WORDS.on(backend), parallel.thread_count(threads)
        with reading(path):
            return cls(*dbow2_files.read(path, kernels, count), backend, threads)

    @classmethod
    def train(
        cls,
        images: Iterable[Features | ArrayLike],
        branches: int = 10,
        levels: int = 5,
        *,
        seed: int = 0,
        backend: Backend = "cpu",
        threads: int | None = None,
    ) -> Self:
        """Cluster the features or descriptors of many `images` into up to ``branches ** levels`` words.

        It has L1 scoring and TF-IDF weights, as ORB-SLAM3's has, and ORB-SLAM3 needs at least five levels.

        Raises
        ------
        TypeError, ValueError
            If an argument has the wrong type or range, or there are no descriptors.
        """
        header = Header(
            arguments.integer("branches", branches, 2, 20), arguments.integer("levels", levels, 1, 10)
        )
        sets = [_descriptors("each of images", image) for image in images]
        if not sum(map(len, sets)):
            raise ValueError("there are no features to train a vocabulary on")
        return cls(header, training.grow(sets, *header[:2], WORDS.on(backend), seed), backend, threads)

    def save(self, path: PathLike) -> None:
        """Write to exactly `path`, atomically: in binary if it ends in ``.bin``, and otherwise as text.

        Raises
        ------
        OSError
            If the file cannot be written.
        """
        (descriptors, spans), numbers, leaves, _ = self._linked
        first, children = spans.T
        by_first, slots = np.argsort(first, kind="stable"), np.argsort(numbers)[1:]
        parents = numbers[by_first].repeat(children[by_first])[slots - 1]
        nodes = Nodes(parents, children[slots] == 0, descriptors[slots], leaves["weight"][slots])
        dbow2_files.write(path, self.header, nodes)

    def transform(
        self,
        descriptors: Features | ArrayLike,
        levels_up: int = 4,
        *,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> Bag:
        """Return the bag of an image's (N, 32) descriptors, with groups `levels_up` above the words.

        Raises
        ------
        TypeError, ValueError
            If the descriptors are not (N, 32) uint8, or `levels_up` is negative.
        """
        backend, rows = self._backend(backend), _descriptors("descriptors", descriptors)
        self._threads(1 if threads is None else threads)  # One thread does the work, which is brief.
        kernels, levels_up = WORDS.on(backend), arguments.integer("levels_up", levels_up, 0, 2**31)
        if backend not in self._arranged:
            self._arranged[backend] = self._linked._replace(tree=kernels.arrange(self._linked.tree))
        return Bag(*kernels.make_bag(self._arranged[backend], self.header, rows, levels_up))

    def require_l1(self) -> None:
        """Raise ValueError unless this vocabulary's bags are normalised for the L1 score."""
        if self.header.scoring != L1:
            raise ValueError(
                f"only L1 scores are supported, and this vocabulary's scoring is {self.header.scoring}"
            )

    def score(self, bag: Bag, other: Bag) -> float:
        """Return the L1 score of two bags: 1 if they are equal, and 0 if they have no word in common.

        Raises
        ------
        TypeError
            If either is not a bag.
        ValueError
            If the vocabulary was made for another kind of score.
        """
        ours, theirs = _arrays("bag", bag), _arrays("other", other)
        self.require_l1()
        return WORDS.on(self.backend).score_bags(ours, theirs)
