"""How a window slides over an image, for convolution and pooling alike."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from senseline._base import arguments

_MOST = 2**16
#: The most values in one padded image, or in its result.
MAX_VALUES = 2**30

Size = int | Sequence[int]


class Sliding(NamedTuple):
    """The geometry of a sliding window.

    Pairs are (down, across). Padding is (top, left, bottom, right), as in ONNX.
    """

    kernel: tuple[int, ...]
    stride: tuple[int, ...] = (1, 1)
    dilation: tuple[int, ...] = (1, 1)
    padding: tuple[int, ...] = (0, 0, 0, 0)

    @property
    def span(self) -> tuple[int, ...]:
        """The height and width that the dilated kernel covers."""
        return tuple((size - 1) * step + 1 for size, step in zip(self.kernel, self.dilation, strict=True))

    def padded(self, size: Sequence[int]) -> tuple[int, ...]:
        return tuple(size[axis] + self.padding[axis] + self.padding[axis + 2] for axis in (0, 1))

    def output(self, size: Sequence[int]) -> tuple[int, ...]:
        """Return the result's height and width, for an image of `size`."""
        room = [whole - span for whole, span in zip(self.padded(size), self.span, strict=True)]
        if min(room) < 0 or min(size) < 1:
            raise ValueError(
                f"an image of {size[0]}x{size[1]}, with its padding, is smaller than the window of "
                f"{self.span[0]}x{self.span[1]}"
            )
        return tuple(length // step + 1 for length, step in zip(room, self.stride, strict=True))

    def taps(self, images: np.ndarray, fill: int) -> Iterator[tuple[int, int, np.ndarray]]:
        """Yield each row and column of the kernel, with the pixels under it at every output position."""
        top, left, bottom, right = self.padding
        padded = np.pad(images, ((0, 0), (0, 0), (top, bottom), (left, right)), constant_values=fill)
        height, width = self.output(images.shape[2:])
        for y, x in product(*map(range, self.kernel)):
            under = padded[
                :, :, y * self.dilation[0] :: self.stride[0], x * self.dilation[1] :: self.stride[1]
            ]
            yield y, x, under[:, :, :height, :width]


def _sizes(name: str, value: Size, least: int, count: int) -> tuple[int, ...]:
    values = np.array(value, object).ravel().tolist() if np.ndim(value) < 2 else []
    if len(values) not in {1, 2, count}:
        more = ", or (top, left, bottom, right)" if count == 4 else ""
        raise ValueError(f"{name} must be a number or (down, across){more}, not {value!r}")
    return tuple(arguments.integer(name, each, least, _MOST) for each in values) * (count // len(values))


def sliding(kernel: Size, stride: Size, dilation: Size, padding: Size) -> Sliding:
    """Check the sizes, and return them as a `Sliding`, with single numbers expanded to every axis."""
    pairs = (
        _sizes(name, value, 1, 2)
        for name, value in (("kernel", kernel), ("stride", stride), ("dilation", dilation))
    )
    return Sliding._make([*pairs, _sizes("padding", padding, 0, 4)])


def with_same_padding(window: Sliding, size: Sequence[int], upper: bool = True) -> Sliding:
    """Return `window`, padded for a result of ceil(size / stride). An odd pixel goes last if `upper`."""
    axes = zip(size, window.stride, window.span, strict=True)
    totals = [max((-(-length // step) - 1) * step + span - length, 0) for length, step, span in axes]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return window._replace(padding=(*less, *more) if upper else (*more, *less))


def counts(window: Sliding, size: Sequence[int]) -> np.ndarray:
    """Return how many of the window's taps lie inside an image of `size`, at each position, as float32."""
    inside = []
    for axis, length in enumerate(window.output(size)):
        starts, gap = np.arange(length) * window.stride[axis] - window.padding[axis], window.dilation[axis]
        first, end = (-((starts - edge) // gap) for edge in (0, size[axis]))
        inside.append(end.clip(0, window.kernel[axis]) - first.clip(0, window.kernel[axis]))
    return np.outer(*inside).astype(np.float32)
