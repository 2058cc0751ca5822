"""Reading the nodes of a vocabulary from its text."""

from typing import NamedTuple

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.interface import Nodes
from senseline.simd import (
    Array1,
    Array2,
    Bytes,
    Doubles,
    Int32s,
    Pointer,
    Table,
    anywhere,
    inline,
    kernel,
    pointer,
    recast,
    routine,
)

_SHORTEST_LINE = 2 * (DESCRIPTOR_BYTES + 3)
_SPACE, _ZERO, _POINT, _NEWLINE, _RETURN, _X, _UNDERSCORE = b" 0.\n\rx_"
# Float64 holds these powers and any 15 digits exactly, so one division rounds as `float` does.
_POWERS_OF_TEN, _MOST_DIGITS = Table(np.array([float(10**power) for power in range(16)])), 15


class NodeArrays(NamedTuple):
    """The arrays of `Nodes`, flat."""

    parents: Int32s
    is_word: Bytes
    descriptors: Bytes
    weights: Doubles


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


@anywhere
def most_lines(size: int) -> int:
    """Return the room that the nodes in so many bytes of text need."""
    return size // _SHORTEST_LINE + 2


@routine
def parse_lines(text: Pointer, size: int, out: NodeArrays, spans: Pointer) -> int:
    """Count the nodes in text that eight newlines follow, or return -1.

    A weight that is no plain decimal is left NaN, and `spans` has where each begins and ends.
    """
    at = row = 0
    while True:
        while at < size and (text[at] == _NEWLINE or text[at] == _RETURN or _field(text, at) > at):
            at += 1
        if at >= size:
            return row
        for field in range(2):
            value, end = _digits(text, at, 0)
            if end == at or value >= 2**31 or text[end] > _SPACE:
                return -1
            if field:
                out.is_word[row] = value > 0
            else:
                out.parents[row] = value
            at = _field(text, end)
        at = _descriptor(text, at, out.descriptors + row * DESCRIPTOR_BYTES)
        if at < 0:
            return -1
        start = _field(text, at)
        value, point = _digits(text, start, 0)
        value, end = _digits(text, point + (text[point] == _POINT), value)
        at = end
        while text[at] > _SPACE:
            if text[at] | 32 == _X or text[at] == _UNDERSCORE:  # Only C, or only Python, would read these.
                return -1
            at += 1
        if at == start:  # Without a weight, lines would be shorter than `most_lines` allows for.
            return -1
        is_plain = at == end and point > start and end - start <= _MOST_DIGITS
        out.weights[row] = value / _POWERS_OF_TEN[max(end - point - 1, 0)] if is_plain else np.nan
        spans[2 * row], spans[2 * row + 1] = start, at
        at, row = _field(text, at), row + 1
        if text[at] != _NEWLINE and text[at] != _RETURN:
            return -1


@kernel("the reader of vocabularies")
def _parse(
    text: Array1[np.uint8],
    size: int,
    parents: Array1[np.int32],
    is_word: Array1[np.uint8],
    descriptors: Array2[np.uint8],
    weights: Array1[np.float64],
    spans: Array2[np.int32],
) -> int:
    out = NodeArrays(pointer(parents), pointer(is_word), pointer(descriptors), pointer(weights))
    return parse_lines(pointer(text), size, out, pointer(spans))


def parse_nodes(text: bytes) -> Nodes | None:
    """Return the nodes in some lines of text, or None unless each is blank or has a node's 35 numbers."""
    most, padded = most_lines(len(text)), np.frombuffer(text + b"\n" * 8, np.uint8)
    parents, is_word, spans = (
        np.empty(most, np.int32),
        np.empty(most, np.uint8),
        np.empty((most, 2), np.int32),
    )
    descriptors, weights = np.empty((most, DESCRIPTOR_BYTES), np.uint8), np.empty(most)
    if (count := _parse(padded, len(text), parents, is_word, descriptors, weights, spans)) < 0:
        return None
    unread = np.flatnonzero(np.isnan(weights[:count]))
    try:
        weights[unread] = [float(text[start:end]) for start, end in spans[unread].tolist()]
    except ValueError:
        return None
    return Nodes(parents[:count], is_word[:count] > 0, descriptors[:count], weights[:count])
