"""The words that pass between a host and the ``orb`` core, which the core and every driver share.

A *command* is two packets of 64-bit words. The first has a header and then a table, and the second has a
level's pixels, with each row padded to whole words. The *reply* is one packet, which a status word closes.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from senseline.orb.common.constants import CELL, DESCRIPTOR_BYTES, MARGIN

WORD_BYTES = 8
#: A level is at least this many pixels on a side, and a cell at least the second.
LEAST_SIDE, LEAST_CELL = CELL + 2 * MARGIN, 8
#: No core takes more pixels on a side.
MAX_SIDE = 4096
#: One command describes at most this many keypoints.
MOST_KEYPOINTS = 1024
#: A resampling weight of this much is the whole of a pixel.
WHOLE = 2048
#: A record has the scores of this many pixels.
RECORD_LANES = 4
#: A corner is known this many rows and columns after its own: three for its ring, and one for suppression.
RECORD_LAG = 4
#: Among records, this word announces a row of the next level. All its bits are ones.
ROW_MARK = -1
#: The core's two forms take so many pixels a clock. Only the second can `SEARCH`.
SMALL, FAST = 4, 8
#: A driver has at most this many commands without their replies.
MOST_QUEUED = 4

RECORD = np.dtype([("x", "<u2"), ("y", "<u2"), ("scores", np.uint8, RECORD_LANES)])
FEATURE = np.dtype([("x", "<u2"), ("y", "<u2"), ("angle", "<f4"), ("descriptor", np.uint8, DESCRIPTOR_BYTES)])


class Operation(IntEnum):
    """What a command does. `SEARCH` is to detect and to resize, in one pass."""

    RESIZE = 1
    DETECT = 2
    DESCRIBE = 3
    SEARCH = 4


class Status(IntEnum):
    """The last word of a reply."""

    DONE = 0
    WRONG_LENGTH = 1
    WRONG_HEADER = 2
    WRONG_TABLE = 3


class Command(NamedTuple):
    """A command's two packets, and the memory for the longest reply that it can have.

    Attributes
    ----------
    head : (N, 4) uint16
        The header, and then the table.
    pixels : (height, stride) uint8
        The level.
    reply : (bytes,) uint8
        Where the reply goes.
    """

    head: np.ndarray
    pixels: np.ndarray
    reply: np.ndarray


def stride_of(width: int) -> int:
    """Return the bytes in a padded row."""
    return width + -width % WORD_BYTES
