"""The layouts of DBoW2's files and its rules, which the back ends and the C library share."""

from typing import Any, NamedTuple

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES

#: DBoW2's numbers for some kinds of scoring.
L1, L2, DOT_PRODUCT = 0, 1, 5
#: Up to this weighting, a word counts once for each of its descriptors.
LAST_BY_FREQUENCY = 1
MOST_CHILDREN = 2**20

#: A file is text, or in one of two binary layouts from forks of ORB-SLAM. ORBvoc.bin has the common one.
TEXT, RARE, COMMON, UNKNOWN = range(4)
_DESCRIPTOR = "descriptor", "u1", DESCRIPTOR_BYTES
RECORDS = {
    RARE: np.dtype([("parent", "<i4"), ("is_word", "u1"), _DESCRIPTOR, ("weight", "<f8")]),
    COMMON: np.dtype([("parent", "<i4"), _DESCRIPTOR, ("weight", "<f4"), ("is_word", "u1")]),
}
_COMMON_BYTES = RECORDS[COMMON].itemsize
#: A header lies within this much of a file.
HEAD_BYTES = 1 << 16
#: `read_head` writes the fields of `Header`, then where the nodes start and how many the file counts.
BRANCHES, LEVELS, SCORING, WEIGHTING, START, STATED, HEAD_FIELDS = range(7)

#: What can be wrong with the nodes, in the order in which that is checked. 0 is nothing.
NO_NODES, BEFORE_PARENT, WRONG_WORDS, TOO_WIDE, NOT_FINITE = range(1, 6)
FAULTS = {
    NO_NODES: "it has no nodes",
    BEFORE_PARENT: "a node comes before its parent",
    WRONG_WORDS: "it is damaged or cut off: its words are not the nodes that have no children",
    TOO_WIDE: f"a node has over {MOST_CHILDREN:,} children",
    NOT_FINITE: "a weight is not finite",
}
_ZERO, _NINE, _SPACE, _TAB, _NEWLINE, _RETURN = b"09 \t\n\r"


class Header(NamedTuple):
    """The four integers that begin a file. `scoring` and `weighting` are DBoW2's numbers."""

    branches: int
    levels: int
    scoring: int = 0
    weighting: int = 0


def read_head(data: Any, length: int, fields: Any) -> int:
    """Return the layout of a file that begins with `length` bytes of `data`, and write its `fields`."""
    layout, at, count, fields[STATED] = TEXT, 0, 0, -1
    for index in range(min(length, 16)):
        layout = layout if data[index] else RARE
    if layout == TEXT:
        if length >= 3 and data[0] == 0xEF and data[1] == 0xBB and data[2] == 0xBF:  # A byte order mark.
            at = 3
        in_number = False
        while at < length and not (count and (data[at] == _NEWLINE or data[at] == _RETURN)):
            is_digit = _ZERO <= data[at] <= _NINE
            if is_digit and in_number:
                fields[count - 1] = min(10 * fields[count - 1] + data[at] - _ZERO, 100)
            elif is_digit and count < 4:
                fields[count], count = data[at] - _ZERO, count + 1
            elif not (data[at] == _SPACE or _TAB <= data[at] <= _RETURN):
                return UNKNOWN
            in_number, at = is_digit, at + 1
    elif length >= 16:
        # The common layout first counts its nodes, with the root, and gives the size of one. The other has
        # its levels in that place, which are at most 10.
        if length >= 24 and data[4] == _COMMON_BYTES and not (data[5] | data[6] | data[7]):
            layout, at = COMMON, 8
            fields[STATED] = max((data[0] | data[1] << 8 | data[2] << 16 | data[3] << 24) - 1, 0)
        while count < 4:
            fields[count] = data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24
            at, count = at + 4, count + 1
    fields[START] = at
    if count < 4 or fields[BRANCHES] > 20 or not 1 <= fields[LEVELS] <= 10:
        return UNKNOWN
    return layout if fields[SCORING] <= DOT_PRODUCT and fields[WEIGHTING] <= 3 else UNKNOWN


def score_term(ours: Any, theirs: Any) -> Any:
    """Return what the two values of a common word add to minus twice the L1 score."""
    return abs(ours - theirs) - abs(ours) - abs(theirs)
