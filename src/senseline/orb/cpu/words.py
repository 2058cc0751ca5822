"""Taking descriptors down a vocabulary's tree, and reading its text."""

import numpy as np

from senseline.orb.interface import Nodes, Tree
from senseline.orb.tables import DESCRIPTOR_BYTES
from senseline.simd import (
    I8,
    I16,
    U8,
    U32,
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
    select,
    smallest,
    splat,
    view,
)

_WORDS, _LANES, _SPARE_ROWS = DESCRIPTOR_BYTES // 4, U32.lanes, 2
_LANE_NUMBERS = Table(np.arange(_LANES, dtype=np.uint32))
_INDEX_BITS, _NOTHING = 23, 2**32 - 1  # A distance and a child share a lane, so one minimum breaks ties too.
_AHEAD = 8  # A large tree does not fit the cache, so the children are asked for this many descriptors early.
_SHORTEST_LINE = 2 * (DESCRIPTOR_BYTES + 3)
_SPACE, _ZERO, _POINT, _NEWLINE, _RETURN = b" 0.\n\r"
# Float64 holds these powers and any 15 digits exactly, so one division rounds as `float` does.
_POWERS_OF_TEN, _MOST_DIGITS = Table(np.array([float(10**power) for power in range(16)])), 15


@kernel("the layout of a vocabulary")
def _transpose(centres: np.ndarray, children: np.ndarray, out: np.ndarray) -> None:
    source, target = recast(pointer(centres), np.uint32), recast(pointer(out), np.uint32)
    for slot in range(len(children)):
        first, count = _WORDS * children[slot, 0], children[slot, 1]
        for child in range(count):
            for word in range(_WORDS):
                target[first + word * count + child] = source[first + child * _WORDS + word]


def arrange(tree: Tree) -> Tree:
    """Transpose each node's children, so that a vector holds the same four bytes of them all."""
    out = np.zeros((len(tree.descriptors) + _SPARE_ROWS, DESCRIPTOR_BYTES), np.uint8)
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


@kernel("the descent of a vocabulary")
def _descend(
    centres: np.ndarray, children: np.ndarray, descriptors: np.ndarray, slots: np.ndarray, steps: int
) -> None:
    """Take all the descriptors down one level before the next, so that their misses of the cache overlap."""
    spans, places, count = pointer(children), pointer(slots), len(slots)
    blocks, words = recast(pointer(centres), np.uint32), recast(pointer(descriptors), np.uint32)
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


def descend(tree: Tree, descriptors: np.ndarray, slots: np.ndarray, steps: int) -> np.ndarray:
    """Move each descriptor from its slot to the nearest child, `steps` times, in an arranged tree."""
    _descend(*tree, descriptors, slots := slots.copy(), steps)
    return slots


@inline
def _is_digit(byte: int) -> bool:
    return 0 <= byte - _ZERO < 10


@inline
def _field(text: Pointer, at: int) -> int:
    """Return where the next field of this line begins, or where the line ends."""
    while text[at] == _SPACE or text[at] == 9:
        at += 1
    return at


@inline
def _digits(text: Pointer, at: int, value: int) -> tuple[int, int]:
    """Append the digits at `at` to `value`, and return it with their end. A huge value stops growing."""
    while _is_digit(text[at]):
        value, at = min(10 * value + text[at] - _ZERO, 10**17), at + 1
    return value, at


@inline
def _byte(text: Pointer, at: int) -> tuple[int, int]:
    """Return the number of one to three digits at `at`, and the place after its space, or else 256.

    Lengths cannot be foreseen, so the four bytes are taken as a word, without a branch.
    """
    word = recast(text + at, np.uint32)[0] ^ 0x30303030
    others = (word + 0x76767676 | word) & 0x80808080 | 0x80000000
    length = ((others - 1 & ~others & 0x80808080) >> 7) * 0x01010101 >> 24 & 3
    digits = word << 8 * (3 - length)
    value = 100 * (digits & 15) + 10 * (digits >> 8 & 15) + (digits >> 16 & 15)
    is_plain = (length > 0) & (word >> 8 * length & 255 == _SPACE ^ _ZERO)
    return value if is_plain else 256, at + length + 1


@inline
def _descriptor(text: Pointer, at: int, out: Pointer) -> int:
    """Read a descriptor's bytes, and return the place after them, or -1 if they are malformed."""
    for index in range(DESCRIPTOR_BYTES):
        value, end = _byte(text, at)
        if value > 255:  # The spacing is unusual, or the field is bad.
            at = _field(text, at)
            value, end = _digits(text, at, 0)
            if end == at or value > 255 or text[end] > _SPACE:
                return -1
        out[index], at = value, end
    return at


@kernel("the reader of vocabularies")
def _parse(
    source: np.ndarray,
    size: int,
    heads: np.ndarray,
    descriptors: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
) -> int:
    """Return the number of nodes, or -1. A weight that is no plain decimal is left NaN, with its span."""
    text, at, row = pointer(source), 0, 0
    while True:
        while at < size and (text[at] == _NEWLINE or text[at] == _RETURN or _field(text, at) > at):
            at += 1
        if at >= size:
            return row
        for field in range(2):
            value, end = _digits(text, at, 0)
            if end == at or value >= 2**31 or text[end] > _SPACE:
                return -1
            pointer(heads)[2 * row + field], at = value, _field(text, end)
        at = _descriptor(text, at, pointer(descriptors[row]))
        if at < 0:
            return -1
        start = _field(text, at)
        value, point = _digits(text, start, 0)
        value, end = _digits(text, point + (text[point] == _POINT), value)
        at = end
        while text[at] > _SPACE:
            at += 1
        is_plain = at == end and point > start and end - start <= _MOST_DIGITS
        pointer(weights)[row] = value / _POWERS_OF_TEN[max(end - point - 1, 0)] if is_plain else np.nan
        pointer(spans)[2 * row], pointer(spans)[2 * row + 1] = start, at
        at, row = _field(text, at), row + 1
        if text[at] != _NEWLINE and text[at] != _RETURN:
            return -1


def parse_nodes(text: bytes) -> Nodes | None:
    """Return the nodes in some lines of text, or None unless each is blank or has a node's 35 numbers."""
    most, padded = len(text) // _SHORTEST_LINE + 2, np.frombuffer(text + b"\n" * 8, np.uint8)
    heads, spans = np.empty((2, most, 2), np.int32)
    descriptors, weights = np.empty((most, DESCRIPTOR_BYTES), np.uint8), np.empty(most)
    if (count := _parse(padded, len(text), heads, descriptors, weights, spans)) < 0:
        return None
    unread = np.flatnonzero(np.isnan(weights[:count]))
    try:
        weights[unread] = [float(text[start:end]) for start, end in spans[unread].tolist()]
    except ValueError:
        return None
    return Nodes(heads[:count, 0], heads[:count, 1] > 0, descriptors[:count], weights[:count])
