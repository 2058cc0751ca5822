"""The words that pass between the host and the ``orb`` core. This needs no extra.

A *command* is two packets of 64-bit words. The first has a header and then a table, and the second has a
level's pixels, with each row padded to whole words. The *reply* is one packet, which a status word closes.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from senseline.orb.common import levels
from senseline.orb.common.constants import BORDER, CELL, DESCRIPTOR_BYTES, MARGIN

WORD_BYTES = 8
#: A level is at least this many pixels on a side.
LEAST_SIDE = CELL + 2 * MARGIN
#: One command describes at most this many keypoints.
MOST_KEYPOINTS = 1024
#: A resampling weight of this much is the whole of a pixel.
WHOLE = 2048
#: A record has the scores of this many pixels.
RECORD_LANES = 4

RECORD = np.dtype([("x", "<u2"), ("y", "<u2"), ("scores", np.uint8, RECORD_LANES)])
FEATURE = np.dtype([("x", "<u2"), ("y", "<u2"), ("angle", "<f4"), ("descriptor", np.uint8, DESCRIPTOR_BYTES)])


class Operation(IntEnum):
    RESIZE = 1
    DETECT = 2
    DESCRIBE = 3


#: For each operation, this has what a word of its table holds, and what its reply does.
FORMATS = {
    Operation.RESIZE: (
        "For each padded column and then each row: the later pixel's weight out of 2048, the output's number "
        "modulo 8, and 1 if an output lies between that pixel and the one before",
        "The next level, with its rows padded by zeros",
    ),
    Operation.DETECT: (
        "Its only word: the least score, and a cell's width and height",
        "A word for each four pixels with a corner: x, y, and four scores of 8 bits",
    ),
    Operation.DESCRIBE: (
        "A keypoint's x and y, in order of y",
        "Five words for each: x, y and a float32 angle, and then the descriptor",
    ),
}


class Command(NamedTuple):
    """A command's two packets, and the most bytes that its reply can have.

    Attributes
    ----------
    head : (N, 4) uint16
        The header, and then the table.
    pixels : (height, stride) uint8
        The level. Unless it is the first, it is the reply to an earlier command, as that came.
    """

    head: np.ndarray
    pixels: np.ndarray
    most_reply_bytes: int


def stride_of(width: int) -> int:
    """Return the bytes in a padded row."""
    return width + -width % WORD_BYTES


def padded(image: np.ndarray) -> np.ndarray:
    """Return `image` with its rows padded to whole words."""
    spare = stride_of(image.shape[1]) - image.shape[1]
    return np.pad(image, ((0, 0), (0, spare))) if spare else image


def _command(
    operation: Operation, level: levels.Level, pixels: np.ndarray, table: np.ndarray, reply: int
) -> Command:
    head = np.zeros((1 + len(table), 4), "<u2")
    head[0], head[1:, : table.shape[1]] = (operation, level.width, level.height, len(table)), table
    return Command(head, pixels, reply + WORD_BYTES)


def _taps(source: int, target: int, length: int) -> np.ndarray:
    """Return, for each source pixel, the output that lies between it and the one before: weight, lane, 1."""
    indices, weights = levels.resize_taps(source, target)
    if source == target:
        indices, weights = indices - 1 - [0, 1], weights[:, ::-1]
    later = indices[:, 0] + 1
    if (np.diff(later) < 1).any() or later[-1] >= source or (weights.sum(axis=1) != WHOLE).any():
        raise ValueError(f"the orb core cannot shrink {source} pixels to {target}; use a larger scale_factor")
    table = np.zeros((length, 3), int)
    table[later] = np.column_stack([weights[:, 1], np.arange(target) % WORD_BYTES, np.ones(target)])
    return table


def resize(level: levels.Level, pixels: np.ndarray, into: levels.Level) -> Command:
    """Return the command whose reply is the next level, with padded rows."""
    columns = _taps(level.width, into.width, stride_of(level.width))
    table = np.vstack([columns, _taps(level.height, into.height, level.height)])
    return _command(Operation.RESIZE, level, pixels, table, stride_of(into.width) * into.height)


def detect(level: levels.Level, pixels: np.ndarray, threshold: int) -> Command:
    """Return the command whose reply has a `RECORD` for each four pixels with a peak that reaches that."""
    most = stride_of(level.width) // RECORD_LANES * (level.height - 2 * BORDER) * RECORD.itemsize
    return _command(Operation.DETECT, level, pixels, np.array([[threshold, *level.cell]]), most)


def describe(level: levels.Level, pixels: np.ndarray, xy: np.ndarray) -> Command:
    """Return the command whose reply has a `FEATURE` for each position. They are sorted by y."""
    return _command(Operation.DESCRIBE, level, pixels, xy, len(xy) * FEATURE.itemsize)
