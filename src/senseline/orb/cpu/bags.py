"""An image's bag of words, and the score of two bags."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from senseline.orb.common import dbow2
from senseline.orb.common.dbow2 import Header
from senseline.orb.cpu.linking import TreeArrays
from senseline.orb.cpu.words import descend_rows
from senseline.orb.interface import LEAF, BagArrays, Linked
from senseline.simd import Array1, Array2, Pointer, inline, kernel, pointer, routine, stack

#: Each descriptor needs this many int64 of scratch memory.
KEYS_PER_ROW = 2
_TO_THE_LEAVES = 2**31
_score_term = inline(dbow2.score_term)


class Words(NamedTuple):
    """The distinct words of a bag, ascending, and their values."""

    words: Pointer
    values: Pointer


@inline
def _sort_by_word(keys: Pointer, count: int, spare: Pointer) -> Pointer:
    """Sort keys by their upper halves, a byte at a time, and return which of the two arrays has them."""
    starts, used = stack(np.int32, 257), 0
    for row in range(count):
        used |= keys[row]
    shift = 32
    while shift < 64 and used >> shift:
        for digit in range(257):
            starts[digit] = 0
        for row in range(count):
            starts[(keys[row] >> shift & 255) + 1] += 1
        for digit in range(256):
            starts[digit + 1] += starts[digit]
        for row in range(count):
            digit = keys[row] >> shift & 255
            spare[starts[digit]] = keys[row]
            starts[digit] += 1
        keys, spare, shift = spare, keys, shift + 8
    return keys


@inline
def _tally(keys: Pointer, count: int, leaves: Pointer, by_frequency: bool, out: Words) -> int:
    """Write the distinct words of sorted keys, which are ``word << 32 | slot``, and count them."""
    distinct, last = 0, -1
    for row in range(count):
        weight = leaves[keys[row] & 0xFFFFFFFF].weight
        if keys[row] != last:
            out.words[distinct], out.values[distinct] = keys[row] >> 32, weight
            distinct, last = distinct + 1, keys[row]
        elif by_frequency:
            out.values[distinct - 1] += weight
    return distinct


@inline
def _normalise(values: Pointer, count: int, scoring: int, by_frequency: bool) -> None:
    norm = 0.0
    for index in range(count):
        norm += values[index] * values[index] if scoring == dbow2.L2 else values[index]
    if scoring == dbow2.L2:
        norm = math.sqrt(norm)
    elif scoring == dbow2.DOT_PRODUCT:
        norm = float(count) if by_frequency else 1.0
    for index in range(count):
        values[index] /= norm if norm else 1.0


@routine
def fill_bag(
    tree: TreeArrays,
    header: Header,
    descriptors: Pointer,
    rows: int,
    levels_up: int,
    keys: Pointer,
    out: Words,
    groups: Pointer,
) -> int:
    """Write the words of some descriptors and their groups, by an arranged tree, and count the words."""
    slots, counted = out.words, 0  # The words are written only when the slots have been read.
    for row in range(rows):
        slots[row] = 0
    descend_rows(tree.centres, tree.children, descriptors, slots, rows, max(header.levels - levels_up, 0))
    for row in range(rows):
        groups[row] = tree.numbers[slots[row]]
    descend_rows(tree.centres, tree.children, descriptors, slots, rows, _TO_THE_LEAVES)
    for row in range(rows):
        leaf = tree.leaves[slots[row]]
        keys[counted], groups[row] = leaf.word << 32 | slots[row], groups[row] if leaf.weight > 0 else -1
        counted += leaf.weight > 0
    by_frequency = header.weighting <= dbow2.LAST_BY_FREQUENCY
    distinct = _tally(_sort_by_word(keys, counted, keys + rows), counted, tree.leaves, by_frequency, out)
    _normalise(out.values, distinct, header.scoring, by_frequency)
    return distinct


@routine
def l1_score(ours: Words, our_count: int, theirs: Words, their_count: int) -> float:
    """Return the L1 score of two bags."""
    total, here, there = 0.0, 0, 0
    while here < our_count and there < their_count:
        our_word, their_word = ours.words[here], theirs.words[there]
        if our_word == their_word:
            total += _score_term(ours.values[here], theirs.values[there])
        here, there = here + (our_word <= their_word), there + (their_word <= our_word)
    return 0.0 - total / 2


@kernel("bags of words")
def _fill(
    arrays: tuple[Array2[np.uint8], Array2[np.int32], Array1[np.int32], Annotated[np.ndarray, LEAF]],
    header: tuple[int, int, int, int],
    descriptors: Array2[np.uint8],
    levels_up: int,
    keys: Array1[np.int64],
    words: Array1[np.int32],
    values: Array1[np.float64],
    groups: Array1[np.int32],
) -> int:
    tree = TreeArrays(pointer(arrays[0]), pointer(arrays[1]), pointer(arrays[2]), pointer(arrays[3]))
    out, rows = Words(pointer(words), pointer(values)), len(descriptors)
    return fill_bag(
        tree, Header(*header), pointer(descriptors), rows, levels_up, pointer(keys), out, pointer(groups)
    )


def make_bag(linked: Linked, header: Header, descriptors: np.ndarray, levels_up: int) -> BagArrays:
    """Return the bag of some descriptors, by a tree that has been arranged."""
    rows, arrays = len(descriptors), (*linked.tree, linked.numbers, linked.leaves)
    words, values, groups = np.empty(rows, np.int32), np.empty(rows), np.empty(rows, np.int32)
    keys = np.empty(KEYS_PER_ROW * rows, np.int64)
    count = _fill(arrays, (*header,), descriptors, levels_up, keys, words, values, groups)
    return BagArrays(words[:count], values[:count], groups)


@kernel("the score of two bags")
def _score(
    words: Array1[np.int32],
    values: Array1[np.float64],
    others: Array1[np.int32],
    other_values: Array1[np.float64],
) -> float:
    ours, theirs = Words(pointer(words), pointer(values)), Words(pointer(others), pointer(other_values))
    return l1_score(ours, len(words), theirs, len(others))


def score_bags(bag: BagArrays, other: BagArrays) -> float:
    """Return the L1 score of two bags."""
    return _score(bag.words, bag.weights, other.words, other.weights)
