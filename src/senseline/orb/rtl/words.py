"""The cores' words as NumPy bytes: what a host sends, and what it gets back."""

import numpy as np

from senseline.hw.core import Beats
from senseline.orb.common.constants import PATCH_RADIUS, PATCH_SIZE

#: The flags of a corner and of any other pixel. In the input of ``moments``, any other value is padding.
CORNER, NO_CORNER = 255, 127


def _bytes(values: np.ndarray, size: int) -> np.ndarray:
    """Return each integer as `size` bytes, low byte first."""
    return (values[..., None] >> 8 * np.arange(size, dtype=np.int32)).astype(np.uint8)


def _in_words(plane: np.ndarray, lanes: int) -> np.ndarray:
    return np.pad(plane, ((0, 0), (0, -plane.shape[1] % lanes))).reshape(len(plane), -1, lanes)


def pixels(image: np.ndarray, lanes: int, threshold: int) -> Beats:
    """Return `image` as the input stream of ``fast`` and ``frontend``."""
    return Beats.frame(_in_words(image, lanes), width=image.shape[1], height=len(image), threshold=threshold)


def verdicts(shape: tuple[int, ...], xy: np.ndarray, score: np.ndarray, lanes: int) -> Beats:
    """Return the output of ``fast`` for a frame with these corners."""
    scores, flags = np.zeros((2, *shape), np.uint8)
    scores[xy[:, 1], xy[:, 0]], flags[xy[:, 1], xy[:, 0]] = score, CORNER
    return Beats.frame(np.dstack([_in_words(scores, lanes), _in_words(flags, lanes)]))


def read_verdicts(output: Beats, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and scores of the corners in one frame from ``fast``."""
    scores, flags = (half.reshape(height, -1) for half in np.hsplit(output.data, 2))
    y, x = np.nonzero(flags)
    return np.stack([x, y], axis=1).astype(np.int32), scores[y, x].astype(np.int32)


def columns(image: np.ndarray, xy: np.ndarray, score: np.ndarray) -> Beats:
    """Return the input of ``moments`` for a frame. Each line is 15 words of padding, then one per pixel."""
    height, width = image.shape
    padded = np.pad(image, ((PATCH_RADIUS, PATCH_RADIUS), (0, PATCH_RADIUS)))
    tags = np.zeros((height, width + PATCH_RADIUS, 2), np.uint8)
    tags[:, PATCH_RADIUS:, 0] = NO_CORNER
    tags[xy[:, 1], xy[:, 0] + PATCH_RADIUS] = np.column_stack([np.full_like(score, CORNER), score])
    return Beats.frame(np.dstack([np.lib.stride_tricks.sliding_window_view(padded, PATCH_SIZE, 0), tags]))


def moment_words(moments: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Return the eight bytes that ``moments`` gives for each corner."""
    tags = np.column_stack([np.full_like(score, CORNER), score]).astype(np.uint8)
    return np.hstack([_bytes(moments, 3).reshape(-1, 6), tags])


def read_moments(words: np.ndarray) -> np.ndarray:
    """Return m10 and m01 from the output words of ``moments``."""
    top_aligned = np.pad(words[:, :6].reshape(-1, 2, 3), ((0, 0), (0, 0), (1, 0)))
    return np.ascontiguousarray(top_aligned).view("<i4")[..., 0] >> 8


def records(xy: np.ndarray, score: np.ndarray, moments: np.ndarray) -> Beats:
    """Return the output of ``frontend`` for a frame with these corners."""
    words = np.hstack([_bytes(xy, 2).reshape(-1, 4), moment_words(moments, score)])
    return Beats.frame(np.pad(words, ((0, 1), (0, 0)))[None])
