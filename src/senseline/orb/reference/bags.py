"""An image's bag of words, and the score of two bags."""

import numpy as np

from senseline.orb.common import dbow2
from senseline.orb.interface import BagArrays, Linked
from senseline.orb.reference.words import descend


def _in_order(values: np.ndarray) -> float:
    """Add one by one, as DBoW2 does. NumPy's sum adds in pairs, which changes the last bit."""
    return float(values.cumsum()[-1]) if len(values) else 0.0


def make_bag(linked: Linked, header: dbow2.Header, descriptors: np.ndarray, levels_up: int) -> BagArrays:
    """Return the bag of some descriptors. One whose word has no weight is left out, and has the group -1."""
    roots = np.zeros(len(descriptors), np.int32)
    passed = descend(linked.tree, descriptors, roots, max(header.levels - levels_up, 0))
    reached = linked.leaves[descend(linked.tree, descriptors, passed, len(linked.leaves))]
    groups, counted = (
        np.where(reached["weight"] > 0, linked.numbers[passed], -1),
        reached[reached["weight"] > 0],
    )

    words, first, which = np.unique(counted["word"], return_index=True, return_inverse=True)
    by_frequency = header.weighting <= dbow2.LAST_BY_FREQUENCY
    values = np.bincount(which, counted["weight"]) if by_frequency else counted["weight"][first]
    if header.scoring == dbow2.DOT_PRODUCT:
        norm = float(len(values)) if by_frequency else 1.0
    else:
        norm = np.sqrt(_in_order(values * values)) if header.scoring == dbow2.L2 else _in_order(values)
    return BagArrays(words.astype(np.int32), values / (norm or 1.0), groups)


def score_bags(bag: BagArrays, other: BagArrays) -> float:
    """Return the L1 score of two bags."""
    _, ours, theirs = np.intersect1d(bag.words, other.words, assume_unique=True, return_indices=True)
    return 0.0 - _in_order(dbow2.score_term(bag.weights[ours], other.weights[theirs])) / 2
