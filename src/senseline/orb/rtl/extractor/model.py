"""What the ``orb`` core must reply to each command, from the reference back end."""

from itertools import chain

import numpy as np

from senseline.hw.core import Beats, Trial
from senseline.orb.common import levels
from senseline.orb.common.commands import (
    FEATURE,
    RECORD,
    RECORD_LAG,
    RECORD_LANES,
    ROW_MARK,
    SMALL,
    WORD_BYTES,
    Operation,
    stride_of,
)
from senseline.orb.interface import STAGES


def packet(contents: np.ndarray, first: bool = False) -> Beats:
    """Return the bytes of an array as one packet. `first` sets ``tuser`` with its first word."""
    words = np.array(contents).reshape(-1).view(np.uint8).reshape(-1, WORD_BYTES)
    place = np.arange(len(words))
    return Beats(words, (place == 0) & first, place == len(words) - 1)


def _records(image: np.ndarray, threshold: int) -> np.ndarray:
    height, width = image.shape
    level = levels.Level(width, height, np.float32(1), 0)
    x, y, score = STAGES.on("reference").candidates(image, level, threshold, threshold).T
    scores = np.zeros((height, stride_of(width) // RECORD_LANES, RECORD_LANES), np.uint8)
    scores[y, x // RECORD_LANES, x % RECORD_LANES] = score
    rows, words = np.nonzero(scores.any(axis=2))
    records = np.empty(len(rows), RECORD)
    records["x"], records["y"], records["scores"] = words * RECORD_LANES, rows, scores[rows, words]
    return records


def _features(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    features = np.empty(len(xy), FEATURE)
    features["x"], features["y"] = xy.T
    features["angle"], features["descriptor"] = STAGES.on("reference").orient_and_describe(image, xy)
    return features


def _resized(image: np.ndarray, taps: np.ndarray) -> np.ndarray:
    width, height = (int(part[:, 2].sum()) for part in np.split(taps, [-len(image)]))
    return np.pad(
        STAGES.on("reference").resize(image, width, height), ((0, 0), (0, stride_of(width) - width))
    )


def _searched(image: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return the records, with each row of the next level after those of the input row that finishes it."""
    records, rows = _records(image, table[0, 0]), _resized(image, table[1:]).view(np.int64)
    finishing = np.flatnonzero(table[-len(image) :, 2])
    runs = np.split(records.view(np.int64), np.searchsorted(records["y"], finishing - RECORD_LAG, "right"))
    marked = np.pad(rows, ((0, 0), (1, 0)), constant_values=ROW_MARK)
    return np.concatenate([runs[0], *chain.from_iterable(zip(marked, runs[1:], strict=True))])


class Model:
    """A transport that answers as the core must, and keeps the exchanges as a trial."""

    def __init__(self, pixels_per_clock: int = SMALL) -> None:
        self.pixels_per_clock = pixels_per_clock
        self._sent: list[Beats] = []
        self._replies: list[Beats] = []

    def exchange(self, head: np.ndarray, pixels: np.ndarray, most_reply_bytes: int) -> np.ndarray:
        (operation, width, _, _), table = head[0].tolist(), head[1:].astype(int)
        image = pixels[:, :width]
        if operation == Operation.RESIZE:
            result = _resized(image, table)
        elif operation == Operation.DETECT:
            result = _records(image, table[0, 0])
        elif operation == Operation.SEARCH:
            result = _searched(image, table)
        else:
            result = _features(image, table[:, :2])
        reply = np.frombuffer(result.tobytes() + bytes(WORD_BYTES), np.uint8)
        self._sent += [packet(head, first=not self._sent), packet(pixels)]
        self._replies.append(packet(reply, first=True))
        return reply

    def trial(self) -> Trial:
        """Return all that has been exchanged, as one frame."""
        return Trial(Beats.join(self._sent), Beats.join(self._replies))
