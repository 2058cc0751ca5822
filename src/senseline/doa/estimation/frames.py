"""Cutting a stream of samples for a short-time Fourier transform, whose frames overlap by half."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from senseline.doa.estimation.samples import BadSamples

PIECE = 1 << 21  # This many values are transformed at a time, which bounds the memory in use.


def stretches(
    pieces: Iterable[np.ndarray], frame: int, dtype: DTypeLike, least: int = 0
) -> Iterator[np.ndarray]:
    """Yield contiguous samples, each stretch beginning with the frame that the last left unfinished.

    Samples run along the last axis. Pieces are joined until they have `least` new ones.
    """
    hop, waiting, fresh = frame // 2, list[np.ndarray](), 0
    for piece in pieces:
        fresh += piece.shape[-1]
        if fresh < least:
            waiting.append(piece.copy())  # An iterator may refill one buffer.
            continue
        stretch = np.ascontiguousarray(
            np.concatenate([*waiting, piece], axis=-1) if waiting else piece, dtype
        )
        yield stretch
        waiting, fresh = [stretch[..., max(stretch.shape[-1] // hop - 1, 0) * hop :].copy()], 0
    if fresh:
        yield np.ascontiguousarray(np.concatenate(waiting, axis=-1), dtype)


def out_of_range(way: str) -> BadSamples:
    """Return the error for samples that are too "large" or too "small" for the transform's sums."""
    return BadSamples(f"the samples are too {way} for float32; scale them")
