"""The core's parameters, and the output that the reference back end expects of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline.conv.rtl.parameters import LayerCore
from senseline.hw.core import Beats, Framing, Trial


@dataclass(frozen=True, kw_only=True)
class ConvCore(LayerCore):
    """An 8-bit convolution layer: a pixel's channels in, and an output pixel's channels out.

    Each output is a bias plus the sum of a window's pixels times a kernel's weights. The weights are built
    in, and a chosen number of multipliers works through them for one window after another.

    Steps
    -----
    1. Pad the frame: with the zero point.
    2. Slide a window: by the stride.
    3. Multiply and add: each kernel in turn, over its group's channels.
    4. Requantise the sum: if the layer does.
    5. Send the output pixel.
    """

    name = "conv"

    @property
    def framing(self) -> Framing:
        return Framing(size=self.size, lines_out=self.layer.sliding.output(self.size)[0])

    def create(self) -> Any:
        from senseline.conv.rtl.layer import Layer

        return Layer(self)

    def words(self, images: np.ndarray) -> np.ndarray:
        """Return (batch, channels, height, width) values as stream words: (batch, height, width, bytes)."""
        return np.ascontiguousarray(images.transpose(0, 2, 3, 1)).view(np.uint8)

    def from_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Return uint8 `pixels` in the type of the core's input. Signed values are 128 lower."""
        return (pixels ^ np.uint8(128 * self.signed)).view(self.dtype)

    def trial(self, images: ArrayLike) -> Trial:
        """Return (batch, channels, height, width) frames as the core's input, with its expected output."""
        x, wanted = np.asarray(images), (self.layer.inputs, *self.size)
        if x.shape[1:] != wanted or x.dtype != self.dtype or not len(x):
            turned = x.shape[1:] == (*self.size, wanted[0]) != wanted
            raise ValueError(
                f"the core takes {self.dtype} (batch, {', '.join(map(str, wanted))}), not {x.dtype} {x.shape}"
                + ("; put the channels first, with transpose(0, 3, 1, 2)" if turned else "")
            )
        return Trial(
            Beats.frames(self.words(x)), Beats.frames(self.words(self.layer(x, backend="reference")))
        )

    def examples(self) -> list[Trial]:
        """Return one frame of noise, whose lower half has only the extreme values."""
        x = np.random.default_rng(0).integers(0, 256, (1, self.layer.inputs, *self.size), np.uint8)
        x[:, :, self.size[0] // 2 + 1 :] = (x[:, :, self.size[0] // 2 + 1 :] > 127) * np.uint8(255)
        return [self.trial(self.from_pixels(x))]
