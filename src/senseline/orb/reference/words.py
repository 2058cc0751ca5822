"""Taking descriptors down a vocabulary's tree, and reading its text."""

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.interface import Nodes, Tree


def arrange(tree: Tree) -> Tree:
    """Return the tree as `descend` takes it, which here is as it comes."""
    return tree


def descend(tree: Tree, descriptors: np.ndarray, slots: np.ndarray, steps: int) -> np.ndarray:
    """Move each descriptor from its slot to the nearest child, the first among equals, `steps` times.

    One that reaches a leaf stays there.
    """
    slots = slots.copy()
    for row, descriptor in enumerate(descriptors):
        for _ in range(steps):
            first, count = tree.children[slots[row]]
            if not count:
                break
            slots[row] = (
                first
                + np.bitwise_count(tree.descriptors[first : first + count] ^ descriptor).sum(axis=1).argmin()
            )
    return slots


def tally(
    leaves: np.ndarray, slots: np.ndarray, add: bool, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct words at `slots`, ascending, and their weights. With `add`, each repeat counts.

    A descriptor whose word has no weight is left out, and its entry in `groups` becomes -1.
    """
    reached = leaves[slots]
    groups[reached["weight"] <= 0] = -1
    counted = reached[reached["weight"] > 0]
    words, first, which = np.unique(counted["word"], return_index=True, return_inverse=True)
    return words.astype(np.int32), np.bincount(which, counted["weight"]) if add and len(words) else counted[
        "weight"
    ][first]


def parse_nodes(text: bytes) -> Nodes | None:
    """Return the nodes in some lines of text, or None unless each is blank or has a node's 35 numbers."""
    rows = [line.split() for line in text.splitlines() if line.strip()]
    if any(len(row) != DESCRIPTOR_BYTES + 3 or not all(map(bytes.isdigit, row[:-1])) for row in rows):
        return None
    try:
        numbers = np.array([list(map(float, row)) for row in rows]).reshape(-1, DESCRIPTOR_BYTES + 3)
    except ValueError:
        return None
    if numbers[:, :2].max(initial=0) >= 2**31 or numbers[:, 2:-1].max(initial=0) > 255:
        return None
    return Nodes(
        numbers[:, 0].astype(np.int32), numbers[:, 1] > 0, numbers[:, 2:-1].astype(np.uint8), numbers[:, -1]
    )
