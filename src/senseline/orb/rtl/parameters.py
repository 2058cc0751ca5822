"""The parameters that the cores for grey frames share, which is all that their components need to know."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from senseline import orb
from senseline._base import arguments, limits
from senseline.hw.core import Core, Trial, parameter
from senseline.orb.common import checks
from senseline.orb.common.constants import PATCH_SIZE


@dataclass(frozen=True, kw_only=True)
class ImageCore(Core):
    """A core that works on grey frames."""

    pixels_per_clock: int = parameter(1, "How many pixels each word carries. This core takes only 1.")
    max_width: int = parameter(1920, "The widest frame in pixels, which sizes the line buffers.")

    _lane_counts: ClassVar[tuple[int, ...]] = (1,)

    def __post_init__(self) -> None:
        if self.pixels_per_clock not in self._lane_counts:
            choices = " or ".join(map(str, self._lane_counts))
            raise ValueError(
                f"pixels_per_clock for {self.name} must be {choices}, not {self.pixels_per_clock}"
            )
        for name, low in (("pixels_per_clock", 1), ("max_width", self._narrowest())):
            object.__setattr__(self, name, arguments.integer(name, getattr(self, name), low, limits.MAX_SIDE))

    def _narrowest(self) -> int:
        """Return the width of the narrowest frame that can give a result."""
        return PATCH_SIZE

    @property
    def max_words(self) -> int:
        """The number of words in the longest line."""
        return -(-self.max_width // self.pixels_per_clock)

    def trial(self, image: ArrayLike, threshold: int = 20) -> Trial:
        """Return `image` as the core's input, with the output that the core must give for it."""
        pixels = checks.image(image)
        if not pixels.size:
            raise ValueError("a frame needs at least one pixel")
        if pixels.shape[1] > self.max_width:
            raise ValueError(
                f"the image is {pixels.shape[1]} wide, over the core's max_width of {self.max_width}"
            )
        return self._trial(pixels, threshold)

    @abstractmethod
    def _trial(self, image: np.ndarray, threshold: int) -> Trial: ...

    def examples(self) -> list[Trial]:
        """Return frames of blocky noise, which has corners for any ring, and one of extreme contrast."""
        noise = np.random.default_rng(0).integers(0, 256, (40, 61), np.uint8)
        dots = np.where(noise[:36, :48] > 240, np.uint8(255), np.uint8(0))
        dots[:, 24:] ^= 255
        frames = (noise, 20), (noise.repeat(3, 0).repeat(3, 1)[:40, :61], 5), (dots, 200), (noise[:3, :5], 0)
        return [self.trial(image[:, : self.max_width], threshold) for image, threshold in frames]


@dataclass(frozen=True, kw_only=True)
class RingCore(ImageCore):
    """A core that finds FAST corners."""

    arc: int | None = parameter(
        None, "How many consecutive ring pixels make a corner. By default it is half the ring plus one."
    )
    window: int = parameter(7, "The ring's diameter: odd, 3 to 15.")
    nms: bool = parameter(
        True, "Non-maximum suppression, which keeps only corners that beat their eight neighbours."
    )

    def __post_init__(self) -> None:
        _, arc, window = checks.ring_test(0, self.arc, self.window)
        for name, value in (("arc", arc), ("window", window), ("nms", bool(self.nms))):
            object.__setattr__(self, name, value)
        super().__post_init__()

    @property
    def arc_length(self) -> int:
        """The length of the arc, which is `arc` with its default filled in."""
        assert self.arc
        return self.arc

    def _corners(self, image: np.ndarray, threshold: int) -> orb.Corners:
        return orb.fast(image, threshold, self.arc, self.window, self.nms, backend="reference")
