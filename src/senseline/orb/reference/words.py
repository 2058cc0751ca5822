"""Reading a vocabulary's text, linking its tree, and taking descriptors down that."""

import numpy as np

from senseline.orb.common import dbow2
from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.interface import LEAF, Linked, Nodes, Tree


def _fault(nodes: Nodes) -> int:
    """Return what is wrong with the nodes, or 0."""
    if not (count := len(nodes.parents)):
        return dbow2.NO_NODES
    if not ((nodes.parents >= 0) & (nodes.parents <= np.arange(count))).all():
        return dbow2.BEFORE_PARENT
    children = np.bincount(nodes.parents, minlength=count + 1)
    if (nodes.is_word == (children[1:] > 0)).any():
        return dbow2.WRONG_WORDS
    if children.max() > dbow2.MOST_CHILDREN:
        return dbow2.TOO_WIDE
    return 0 if np.isfinite(nodes.weights).all() else dbow2.NOT_FINITE


def link(nodes: Nodes) -> Linked:
    """Return the tree of a file's nodes, or raise ValueError."""
    if fault := _fault(nodes):
        raise ValueError(dbow2.FAULTS[fault])
    rows = np.argsort(nodes.parents, kind="stable")
    numbers = np.append(0, rows + 1).astype(np.int32)
    children = np.bincount(nodes.parents, minlength=len(numbers))
    spans = np.column_stack([np.cumsum(children) - children + 1, children]).astype(np.int32)
    leaves = np.zeros(len(numbers), LEAF)
    leaves["word"][1:], leaves["weight"][1:] = np.cumsum(nodes.is_word)[rows] - 1, nodes.weights[rows]
    tree = Tree(np.pad(nodes.descriptors[rows], ((1, 0), (0, 0))), spans[numbers])
    return Linked(tree, numbers, leaves, int(nodes.is_word.sum()))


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


def parse_nodes(text: bytes) -> Nodes | None:
    """Return the nodes in some lines of text, or None unless each is blank or has a node's 35 numbers."""
    rows = [line.split() for line in text.splitlines() if line.strip()]
    if b"_" in text:  # Python would read it within a number.
        return None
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
