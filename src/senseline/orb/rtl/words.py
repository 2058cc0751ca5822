"""The cores' words as NumPy bytes: what a host sends, and what it gets back."""

import numpy as np

from senseline.hw.core import Beats
from senseline.orb.tables import PATCH_RADIUS, PATCH_SIZE

#: Flags. In the input of ``moments``, any other is padding.
CORNER, NO_CORNER = 255, 127


def _bytes(values: np.ndarray, size: int) -> np.ndarray:
    """Each integer as `size` bytes, low byte first."""
    return (values[..., None] >> 8 * np.arange(size, dtype=np.int32)).astype(np.uint8)


def _in_words(plane: np.ndarray, lanes: int) -> np.ndarray:
    return np.pad(plane, ((0, 0), (0, -plane.shape[1] % lanes))).reshape(len(plane), -1, lanes)


def pixels(image: np.ndarray, lanes: int, threshold: int) -> Beats:
    """The input of ``fast`` and ``frontend``."""
    return Beats.frame(_in_words(image, lanes), width=image.shape[1], height=len(image), threshold=threshold)


def verdicts(shape: tuple[int, ...], xy: np.ndarray, score: np.ndarray, lanes: int) -> Beats:
    """The output of ``fast`` for a frame with these corners."""
    scores, flags = np.zeros((2, *shape), np.uint8)
    scores[xy[:, 1], xy[:, 0]], flags[xy[:, 1], xy[:, 0]] = score, CORNER
    return Beats.frame(np.dstack([_in_words(scores, lanes), _in_words(flags, lanes)]))


def read_verdicts(output: Beats, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions and scores of the corners in one frame from ``fast``."""
    scores, flags = (half.reshape(height, -1) for half in np.hsplit(output.data, 2))
    y, x = np.nonzero(flags)
    return np.stack([x, y], axis=1).astype(np.int32), scores[y, x].astype(np.int32)


def columns(image: np.ndarray, xy: np.ndarray, score: np.ndarray) -> Beats:
    """The input of ``moments`` for a whole frame: each line is 15 words of padding, then one per pixel."""
    height, width = image.shape
    padded = np.pad(image, ((PATCH_RADIUS, PATCH_RADIUS), (0, PATCH_RADIUS)))
    tags = np.zeros((height, width + PATCH_RADIUS, 2), np.uint8)
    tags[:, PATCH_RADIUS:, 0] = NO_CORNER
    tags[xy[:, 1], xy[:, 0] + PATCH_RADIUS] = np.column_stack([np.full_like(score, CORNER), score])
    return Beats.frame(np.dstack([np.lib.stride_tricks.sliding_window_view(padded, PATCH_SIZE, 0), tags]))


def moment_words(moments: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The eight bytes that ``moments`` gives for each corner."""
    tags = np.column_stack([np.full_like(score, CORNER), score]).astype(np.uint8)
    return np.hstack([_bytes(moments, 3).reshape(-1, 6), tags])


def read_moments(words: np.ndarray) -> np.ndarray:
    """m10 and m01 from such bytes."""
    top_aligned = np.pad(words[:, :6].reshape(-1, 2, 3), ((0, 0), (0, 0), (1, 0)))
    return np.ascontiguousarray(top_aligned).view("<i4")[..., 0] >> 8


def records(xy: np.ndarray, score: np.ndarray, moments: np.ndarray) -> Beats:
    """The output of ``frontend`` for a frame with these corners."""
    words = np.hstack([_bytes(xy, 2).reshape(-1, 4), moment_words(moments, score)])
    return Beats.frame(np.pad(words, ((0, 1), (0, 0)))[None])
