"""Checking a vocabulary's nodes, and linking them into a tree whose siblings lie together."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from senseline.orb.common import dbow2
from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.cpu.nodes import NodeArrays
from senseline.orb.interface import LEAF, Linked, Nodes, Tree
from senseline.simd import (
    Array1,
    Array2,
    Bytes,
    Int32s,
    Pointer,
    inline,
    kernel,
    load_short,
    pointer,
    routine,
    store,
)


class TreeArrays(NamedTuple):
    """The arrays of `Linked`, flat."""

    centres: Bytes
    children: Int32s
    numbers: Int32s
    leaves: Annotated[Any, LEAF]


@inline
def _count_children(nodes: NodeArrays, count: int, spans: Pointer) -> int:
    """Write each node's number of children as the second of its `spans`, and return any fault."""
    for number in range(count + 1):
        spans[2 * number + 1] = 0
    for row in range(count):
        if not 0 <= nodes.parents[row] <= row:
            return dbow2.BEFORE_PARENT
        spans[2 * nodes.parents[row] + 1] += 1
    most, finite = spans[1], True
    for row in range(count):
        if (nodes.is_word[row] > 0) == (spans[2 * row + 3] > 0):
            return dbow2.WRONG_WORDS
        most, finite = max(most, spans[2 * row + 3]), finite and math.isfinite(nodes.weights[row])
    if most > dbow2.MOST_CHILDREN:
        return dbow2.TOO_WIDE
    return 0 if finite else dbow2.NOT_FINITE


@routine
def link_nodes(nodes: NodeArrays, count: int, spans: Pointer, out: TreeArrays) -> int:
    """Fill `out`, and count the words, or return a fault negated. `spans` has room for two numbers a slot."""
    fault = _count_children(nodes, count, spans) if count else dbow2.NO_NODES
    if fault:
        return -fault
    first, words = 1, 0
    for number in range(count + 1):
        spans[2 * number], first = first, first + spans[2 * number + 1]
    out.numbers[0], out.children[0], out.children[1] = 0, spans[0], spans[1]
    for row in range(count):
        # A span's start moves on as its children are placed, which is after their parent has been.
        parent, number = nodes.parents[row], row + 1
        slot = spans[2 * parent]
        spans[2 * parent], words = slot + 1, words + (nodes.is_word[row] > 0)
        out.numbers[slot] = number
        out.children[2 * slot], out.children[2 * slot + 1] = spans[2 * number], spans[2 * number + 1]
        out.leaves[slot].word, out.leaves[slot].weight = words - 1, nodes.weights[row]
        centre = load_short(nodes.descriptors + row * DESCRIPTOR_BYTES, DESCRIPTOR_BYTES)
        store(out.centres + slot * DESCRIPTOR_BYTES, centre)
    return words


@kernel("the tree of a vocabulary")
def _link(
    nodes: tuple[Array1[np.int32], Array1[np.uint8], Array2[np.uint8], Array1[np.float64]],
    spans: Array2[np.int32],
    out: tuple[Array2[np.uint8], Array2[np.int32], Array1[np.int32], Annotated[np.ndarray, LEAF]],
) -> int:
    given = NodeArrays(pointer(nodes[0]), pointer(nodes[1]), pointer(nodes[2]), pointer(nodes[3]))
    tree = TreeArrays(pointer(out[0]), pointer(out[1]), pointer(out[2]), pointer(out[3]))
    return link_nodes(given, len(nodes[0]), pointer(spans), tree)


def link(nodes: Nodes) -> Linked:
    """Return the tree of a file's nodes, or raise ValueError."""
    slots, kinds = len(nodes.parents) + 1, (np.int32, np.uint8, np.uint8, np.float64)
    tree = Tree(np.zeros((slots, DESCRIPTOR_BYTES), np.uint8), np.empty((slots, 2), np.int32))
    numbers, leaves = np.empty(slots, np.int32), np.zeros(slots, LEAF)
    given: Any = tuple(map(np.ascontiguousarray, nodes, kinds))
    if (words := _link(given, np.empty((slots, 2), np.int32), (*tree, numbers, leaves))) < 0:
        raise ValueError(dbow2.FAULTS[-words])
    return Linked(tree, numbers, leaves, words)
