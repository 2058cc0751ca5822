"""An inverted index, which finds the earlier frames that look like a new one."""

from typing import NamedTuple

import numpy as np

from senseline._base import arguments, wording
from senseline._base.objects import are_equal
from senseline.orb.common.dbow2 import score_term
from senseline.orb.places.vocabulary import Bag, Vocabulary, require_bag


class Lookalikes(NamedTuple):
    """The numbers of the frames that look like a query, best first, and their L1 scores."""

    frames: np.ndarray
    scores: np.ndarray

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lookalikes) and all(map(are_equal, self, other))

    def __ne__(self, other: object) -> bool:
        return not self == other


def best_of(scores: np.ndarray, count: int) -> Lookalikes:
    """Return the `count` frames with the highest `scores`, of those above 0."""
    best = np.argsort(-scores, kind="stable")[: arguments.integer("count", count, 1, 2**31)]
    best = best[scores[best] > 0]
    return Lookalikes(best, scores[best])


class _Run(NamedTuple):
    """The words of some consecutive frames, sorted, each with its frame and its weight there."""

    words: np.ndarray
    frames: np.ndarray
    weights: np.ndarray


class Places:
    """Remembers the bags of frames. A query visits only the frames that share a word with it.

    Raises
    ------
    ValueError
        If `vocabulary` was not made for L1 scores.

    Examples
    --------
    >>> from senseline import io, orb
    >>> left, right = (orb.extract(io.read_image(name)) for name in ("left.png", "right.png"))
    >>> vocabulary = orb.Vocabulary.train([left, right], levels=3)
    >>> places = orb.Places(vocabulary)
    >>> [places.add(vocabulary.transform(features)) for features in (left, right)]
    [0, 1]
    >>> places.query(vocabulary.transform(right)).frames.tolist()
    [1, 0]
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        vocabulary.require_l1()
        self._runs: list[_Run] = []
        self._frames = 0

    def __repr__(self) -> str:
        return f"<Places: {wording.count(self._frames, 'frame')}>"

    def __len__(self) -> int:
        return self._frames

    def add(self, bag: Bag) -> int:
        """Remember the next frame's bag, and return its number, which counts from 0.

        Raises
        ------
        TypeError
            If `bag` is not a bag.
        """
        require_bag("bag", bag)
        run = _Run(bag.words.copy(), np.full(len(bag.words), self._frames, np.int32), bag.weights.copy())
        # Runs of like length are merged, so that there are only a few, and each word is moved only a few
        # times.
        while self._runs and len(self._runs[-1].words) <= 2 * len(run.words):
            joined = [np.concatenate(parts) for parts in zip(self._runs.pop(), run, strict=True)]
            order = np.argsort(joined[0], kind="stable")
            run = _Run._make(part[order] for part in joined)
        self._runs.append(run)
        self._frames += 1
        return self._frames - 1

    def query(self, bag: Bag, count: int = 5, before: int | None = None) -> Lookalikes:
        """Return the `count` frames with the best scores, of those numbered under `before`.

        Raises
        ------
        TypeError, ValueError
            If `bag` is not a bag, or `count` is not a positive integer.
        """
        return best_of(self.scores(bag)[: None if before is None else max(before, 0)], count)

    def scores(self, bag: Bag) -> np.ndarray:
        """Return the L1 score of every frame against `bag`.

        Raises
        ------
        TypeError
            If `bag` is not a bag.
        """
        require_bag("bag", bag)
        totals = np.zeros(self._frames)
        for run in self._runs:
            starts, stops = (np.searchsorted(run.words, bag.words, side) for side in ("left", "right"))
            lengths = stops - starts
            rows = np.arange(lengths.sum()) + (stops - np.cumsum(lengths)).repeat(lengths)
            terms = score_term(bag.weights.repeat(lengths), run.weights[rows])
            totals -= np.bincount(run.frames[rows], terms, self._frames)
        return totals / 2
