"""Transposed convolution, as an ordinary one whose channels are then spread over neighbouring pixels.

With a stride of s, the results s apart along an axis meet the same few taps. Each such *phase* gets its own
output channels, so no product is wasted on the zeros between the input's pixels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from senseline.conv.network.builder import Builder, Unsupported
from senseline.conv.network.ops import Tensor
from senseline.conv.window import Sliding

_MOST_WEIGHTS = 2**27


def depth_to_space(build: Builder, x: Tensor, block: Sequence[int], phases_first: bool = True) -> Tensor:
    """Spread an image's channels over blocks of pixels. The phase is their slower index, or their faster."""
    (down, across), (channels, height, width) = block, x.shape
    if min(block) < 1 or channels % (down * across):
        raise Unsupported(f"its {channels} channels do not divide into blocks of {down}x{across}")
    channels //= down * across
    if phases_first:
        blocks = build.transposed(build.reshaped(x, (*block, channels, height, width)), (3, 0, 4, 1, 2))
    else:
        blocks = build.transposed(build.reshaped(x, (channels, *block, height, width)), (3, 1, 4, 2, 0))
    # Any copy that this takes then has its channels last, as the next convolution wants them.
    return build.transposed(build.reshaped(blocks, (height * down, width * across, channels)), (2, 0, 1))


class Phases(NamedTuple):
    """The ordinary convolution that stands for a transposed one, and how to arrange its result."""

    weights: np.ndarray
    window: Sliding
    channels: np.ndarray  # Each output stands for this one of the transposed convolution.
    order: np.ndarray  # This puts the outputs in order of their phases.
    stride: tuple[int, ...]
    kept: tuple[np.ndarray, ...]  # These rows and columns are left once the padding is cut off.

    def arranged(self, build: Builder, x: Tensor) -> Tensor:
        """Emit the layers that make the transposed convolution's result of the ordinary one's."""
        x = depth_to_space(build, build.selected(x, 0, self.order), self.stride)
        return build.selected(build.selected(x, 1, self.kept[0]), 2, self.kept[1])


def phases(
    weights: np.ndarray,
    groups: int,
    window: Sliding,
    size: Sequence[int],
    cut: Sequence[int],
    result: Sequence[int],
) -> Phases:
    """Return the phases of (outputs, inputs / groups, rows, columns) `weights`, for an image of `size`.

    The first `cut` rows and columns of the full result are left out, and it then has the size of `result`.
    """
    stride, (outputs, inputs) = np.array(window.stride), weights.shape[:2]
    taps, count = -(-np.array(window.span) // stride), math.prod(window.stride)
    if outputs * inputs * math.prod((taps * stride).tolist()) > _MOST_WEIGHTS:
        raise Unsupported(f"with its stride and dilation it has over {_MOST_WEIGHTS:,} weights")
    if min(result) < 1 or max(result) > 2**20 or outputs % groups:
        raise Unsupported(f"its result has the size {tuple(result)}, or does not divide into its groups")
    spread, ((rows, columns), (down, across)) = (
        np.zeros((outputs, inputs, *taps * stride), np.int64),
        (window.span, window.dilation),
    )
    spread[:, :, :rows:down, :columns:across] = weights
    split = spread.reshape(groups, -1, inputs, taps[0], stride[0], taps[1], stride[1])
    flipped = split[:, :, :, ::-1, :, ::-1].transpose(0, 4, 6, 1, 2, 3, 5).reshape(-1, inputs, *taps)

    first, last = np.minimum(cut // stride, taps - 1), (np.add(cut, result) - 1) // stride
    padding = *(taps - 1 - first).tolist(), *(last + 1 - size).clip(min=0).tolist()
    kept = tuple(
        start + np.arange(length) for start, length in zip(cut - first * stride, result, strict=True)
    )
    channels = np.arange(outputs).reshape(groups, 1, -1).repeat(count, axis=1).ravel()
    order = np.arange(len(channels)).reshape(groups, count, -1).swapaxes(0, 1).ravel()
    return Phases(
        flipped, Sliding(tuple(taps.tolist()), padding=padding), channels, order, window.stride, kept
    )
