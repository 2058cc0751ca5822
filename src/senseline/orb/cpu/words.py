"""Taking descriptors down a vocabulary's tree."""

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.interface import Tree
from senseline.simd import (
    I8,
    I16,
    U8,
    U32,
    Array1,
    Array2,
    Pointer,
    Table,
    dot_pairs,
    inline,
    kernel,
    load,
    minimum,
    pointer,
    popcount,
    prefetch,
    recast,
    routine,
    select,
    smallest,
    splat,
    view,
)

_WORDS, _LANES, SPARE_ROWS = DESCRIPTOR_BYTES // 4, U32.lanes, 2
_LANE_NUMBERS = Table(np.arange(_LANES, dtype=np.uint32))
_INDEX_BITS, _NOTHING = 23, 2**32 - 1  # A distance and a child share a lane, so one minimum breaks ties too.
_AHEAD = 8  # A large tree does not fit the cache, so the children are asked for this many descriptors early.


@routine
def transpose(centres: Pointer, children: Pointer, slots: int, out: Pointer) -> None:
    """Write the descriptors as `arrange` has them. `out` has `SPARE_ROWS` more, which vectors may read."""
    source, target = recast(centres, np.uint32), recast(out, np.uint32)
    for slot in range(slots):
        first, count = _WORDS * children[2 * slot], children[2 * slot + 1]
        for child in range(count):
            for word in range(_WORDS):
                target[first + word * count + child] = source[first + child * _WORDS + word]


@kernel("the layout of a vocabulary")
def _transpose(centres: Array2[np.uint8], children: Array2[np.int32], out: Array2[np.uint8]) -> None:
    transpose(pointer(centres), pointer(children), len(children), pointer(out))


def arrange(tree: Tree) -> Tree:
    """Transpose each node's children, so that a vector holds the same four bytes of them all."""
    out = np.zeros((len(tree.descriptors) + SPARE_ROWS, DESCRIPTOR_BYTES), np.uint8)
    _transpose(*tree, out)
    return Tree(out, tree.children)


@inline
def _nearest_child(own: Pointer, block: Pointer, count: int) -> int:
    best = splat(U32, _NOTHING)
    for first in range(0, count, _LANES):
        differing, children = splat(U8, 0), load(_LANE_NUMBERS) + first
        for word in range(_WORDS):
            differing += popcount(view(load(block + word * count + first) ^ own[word], U8))
        distances = view(dot_pairs(dot_pairs(differing, splat(I8, 1)), splat(I16, 1)), U32)
        best = minimum(best, select(children < count, distances << _INDEX_BITS | children, _NOTHING))
    return smallest(best) & (1 << _INDEX_BITS) - 1


@routine
def descend_rows(
    centres: Pointer, spans: Pointer, descriptors: Pointer, places: Pointer, count: int, steps: int
) -> None:
    """Take all the descriptors down one level before the next, so that their misses of the cache overlap."""
    blocks, words = recast(centres, np.uint32), recast(descriptors, np.uint32)
    for _ in range(steps):
        moved = 0
        for row in range(count):
            early, span = spans + 2 * places[min(row + _AHEAD, count - 1)], spans + 2 * places[row]
            for child in range(early[0], early[0] + early[1] + 1, 2):
                prefetch(blocks + child * _WORDS)
            if span[1]:
                place = span[0] + _nearest_child(words + row * _WORDS, blocks + span[0] * _WORDS, span[1])
                moved, places[row] = 1, place
                prefetch(spans + 2 * place)
        if not moved:
            break


@kernel("the descent of a vocabulary")
def _descend(
    centres: Array2[np.uint8],
    children: Array2[np.int32],
    descriptors: Array2[np.uint8],
    slots: Array1[np.int32],
    steps: int,
) -> None:
    descend_rows(pointer(centres), pointer(children), pointer(descriptors), pointer(slots), len(slots), steps)


def descend(tree: Tree, descriptors: np.ndarray, slots: np.ndarray, steps: int) -> np.ndarray:
    """Move each descriptor from its slot to the nearest child, `steps` times, in an arranged tree."""
    _descend(*tree, descriptors, slots := slots.copy(), steps)
    return slots
