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
from senseline.orb.features.result import Features
from senseline.orb.interface import LEAF, WORDS, Nodes, Tree
from senseline.orb.places import dbow2_files, training
from senseline.orb.places.dbow2_files import Header

_L1, _L2, _DOT_PRODUCT = 0, 1, 5  # These are DBoW2's numbers for kinds of scoring.
_TERM_FREQUENCY = (0, 1)  # Under these weightings, a word counts once for each of its descriptors.
_TO_THE_LEAVES, _MOST_CHILDREN = 2**31, 2**20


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


def _in_order(values: np.ndarray) -> float:
    """Add one by one, as DBoW2 does. NumPy's sum adds in pairs, which changes the last bit."""
    return float(values.cumsum()[-1]) if len(values) else 0.0


def score_terms(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return what the two values of each common word add to minus twice the L1 score."""
    return abs(ours - theirs) - abs(ours) - abs(theirs)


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
        self.header, count = header, len(nodes.parents)
        if not count or not ((nodes.parents >= 0) & (nodes.parents <= np.arange(count))).all():
            raise ValueError("it has no nodes" if not count else "a node comes before its parent")
        children = np.bincount(nodes.parents, minlength=count + 1).astype(np.int32)
        if (nodes.is_word == (children[1:] > 0)).any():
            raise ValueError("it is damaged or cut off: its words are not the nodes that have no children")
        if children.max() > _MOST_CHILDREN:
            raise ValueError(f"a node has over {_MOST_CHILDREN:,} children")
        if not np.isfinite(nodes.weights).all():
            raise ValueError("a weight is not finite")
        # The root takes slot 0, and a copy of any node's fields, which are never used.
        rows = np.concatenate([[0], np.argsort(nodes.parents, kind="stable")]).astype(np.int32)
        self._numbers = rows + 1
        self._numbers[0] = 0
        spans = np.column_stack([np.cumsum(children, dtype=np.int32) - children + 1, children])
        self._tree = Tree(nodes.descriptors.take(rows, axis=0), spans.take(self._numbers, axis=0))
        self._arranged: dict[str, Tree] = {}
        self._leaves, self._size = np.empty(len(rows), LEAF), int(nodes.is_word.sum())
        self._leaves["word"], self._leaves["weight"] = np.cumsum(nodes.is_word)[rows] - 1, nodes.weights[rows]

    def __len__(self) -> int:
        """Return the number of words."""
        return self._size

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
        first, children = self._tree.children.T
        by_first, slots = np.argsort(first, kind="stable"), np.argsort(self._numbers)[1:]
        parents = self._numbers[by_first].repeat(children[by_first])[slots - 1]
        nodes = Nodes(
            parents, children[slots] == 0, self._tree.descriptors[slots], self._leaves["weight"][slots]
        )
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
        kernels, depth = (
            WORDS.on(backend),
            self.header.levels - arguments.integer("levels_up", levels_up, 0, 2**31),
        )
        if backend not in self._arranged:
            self._arranged[backend] = kernels.arrange(self._tree)
        passed = kernels.descend(self._arranged[backend], rows, np.zeros(len(rows), np.int32), max(depth, 0))
        reached = kernels.descend(self._arranged[backend], rows, passed, _TO_THE_LEAVES)
        by_frequency, groups = self.header.weighting in _TERM_FREQUENCY, self._numbers.take(passed)
        words, values = kernels.tally(self._leaves, reached, by_frequency, groups)
        if self.header.scoring == _DOT_PRODUCT:
            norm = float(len(values)) if by_frequency else 1.0
        else:
            norm = np.sqrt(_in_order(values * values)) if self.header.scoring == _L2 else _in_order(values)
        return Bag(words, values / (norm or 1.0), groups)

    def require_l1(self) -> None:
        """Raise ValueError unless this vocabulary's bags are normalised for the L1 score."""
        if self.header.scoring != _L1:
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
        require_bag("bag", bag)
        require_bag("other", other)
        self.require_l1()
        _, ours, theirs = np.intersect1d(bag.words, other.words, assume_unique=True, return_indices=True)
        return 0.0 - _in_order(score_terms(bag.weights[ours], other.weights[theirs])) / 2
