"""Each core's parameters, and the output that the reference back end expects of it."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from senseline import arguments, limits, orb
from senseline.hw.core import Beats, Core, Trial, parameter
from senseline.orb import checks
from senseline.orb.rtl import words
from senseline.orb.tables import PATCH_RADIUS, PATCH_SIZE


@dataclass(frozen=True, kw_only=True)
class ImageCore(Core):
    """A core that works on grey frames."""

    pixels_per_clock: int = parameter(1, "Pixels in each word. This core takes only 1.")
    max_width: int = parameter(1920, "The widest frame, which sizes the line buffers.")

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
        """The width of the narrowest frame that can give a result."""
        return PATCH_SIZE

    @property
    def max_words(self) -> int:
        """Words in the longest line."""
        return -(-self.max_width // self.pixels_per_clock)

    def trial(self, image: ArrayLike, threshold: int = 20) -> Trial:
        """A frame as the core's input, and the output that it must give."""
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
        """Noise in blocks of several sizes, which has corners for any ring; and the extremes of contrast."""
        noise = np.random.default_rng(0).integers(0, 256, (40, 61), np.uint8)
        dots = np.where(noise[:36, :48] > 240, np.uint8(255), np.uint8(0))
        dots[:, 24:] ^= 255
        frames = (noise, 20), (noise.repeat(3, 0).repeat(3, 1)[:40, :61], 5), (dots, 200), (noise[:3, :5], 0)
        return [self.trial(image[:, : self.max_width], threshold) for image, threshold in frames]


@dataclass(frozen=True, kw_only=True)
class RingCore(ImageCore):
    """A core that finds FAST corners."""

    arc: int | None = parameter(None, "Ring pixels in a row that make a corner; by default half plus one.")
    window: int = parameter(7, "The ring's diameter: odd, 3 to 15.")
    nms: bool = parameter(True, "Suppression, which keeps only corners that beat their eight neighbours.")

    def __post_init__(self) -> None:
        _, arc, window = checks.ring_test(0, self.arc, self.window)
        for name, value in (("arc", arc), ("window", window), ("nms", bool(self.nms))):
            object.__setattr__(self, name, value)
        super().__post_init__()

    @property
    def arc_length(self) -> int:
        """`arc`, with its default filled in."""
        assert self.arc
        return self.arc

    def _corners(self, image: np.ndarray, threshold: int) -> orb.Corners:
        return orb.fast(image, threshold, self.arc, self.window, self.nms, backend="reference")


def _with_whole_patch(corners: orb.Corners, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    inside = ((corners.xy >= PATCH_RADIUS) & (corners.xy < np.array(shape[::-1]) - PATCH_RADIUS)).all(axis=1)
    return corners.xy[inside], corners.score[inside]


@dataclass(frozen=True, kw_only=True)
class FastCore(RingCore):
    """FAST: pixels in, and a score and a flag out for each.

    A corner is a pixel with a long arc of brighter, or darker, pixels on the ring around it. Its score is the
    largest threshold at which that holds. The test needs only a small window, so it runs on video as it
    arrives, with a few lines of memory.

    Steps
    -----
    1. Slide a window: over the frame, in raster order.
    2. Read the ring: clockwise from straight above.
    3. An arc, beyond the threshold? If not, go to step 5.
    4. Score the corner: with `nms`, it must also beat its eight neighbours.
    5. Send the verdict: a score and a flag, which are 0 for no corner.
    """

    name = "fast"
    pixels_per_clock: int = parameter(1, "Pixels in each word: 1, 2, 4 or 8.")
    _lane_counts = (1, 2, 4, 8)

    def _narrowest(self) -> int:
        return self.window

    @property
    def patience(self) -> int:
        """The end of a very short frame passes a whole line from one stage to the next, unseen."""
        return super().patience + self.max_words

    def create(self) -> Any:
        from senseline.orb.rtl.corners import Fast

        return Fast(self)

    def _trial(self, image: np.ndarray, threshold: int) -> Trial:
        corners, lanes = self._corners(image, threshold), self.pixels_per_clock
        return Trial(
            words.pixels(image, lanes, threshold),
            words.verdicts(image.shape, corners.xy, corners.score, lanes),
        )


@dataclass(frozen=True, kw_only=True)
class MomentsCore(ImageCore):
    """Patch moments: columns of 31 pixels in, and m10 and m01 out for each corner.

    The first moments of a disc of 749 pixels point towards its brighter side, which gives a keypoint its
    orientation. They are kept up to date as the disc moves, so the core takes a word on every clock whatever
    the density of corners.

    Steps
    -----
    1. Move the disc: one pixel to the right.
    2. Update the moments: from the column that enters.
    3. Report them: if the centre is a corner. Any other pixel gives zeros.
    """

    name = "moments"
    max_width: int = parameter(limits.MAX_SIDE, "The widest frame. No lines are stored, so it costs nothing.")

    def create(self) -> Any:
        from senseline.orb.rtl.orientation import Moments

        return Moments()

    def _trial(self, image: np.ndarray, threshold: int) -> Trial:
        xy, score = _with_whole_patch(orb.fast(image, threshold, nms=False, backend="reference"), image.shape)
        expected = np.zeros((*image.shape, 8), np.uint8)
        expected[xy[:, 1], xy[:, 0]] = words.moment_words(orb.moments(image, xy, backend="reference"), score)
        return Trial(words.columns(image, xy, score), Beats.frame(expected))


@dataclass(frozen=True, kw_only=True)
class FrontendCore(RingCore):
    """FAST and moments together: pixels in, and a record out for each corner.

    These are the stages of ORB that touch every pixel. What leaves is a short list of corners, from which
    software can choose, and take angles and descriptors.

    Steps
    -----
    1. Buffer the video: 31 lines of it.
    2. Test for a corner: with FAST, and with `nms` its suppression.
    3. Sum the disc: around the same pixel.
    4. A corner? If not, stop.
    5. Report it: its position, score and moments.
    """

    name = "frontend"

    def create(self) -> Any:
        from senseline.orb.rtl.frontend import Frontend

        return Frontend(self)

    def _trial(self, image: np.ndarray, threshold: int) -> Trial:
        xy, score = _with_whole_patch(self._corners(image, threshold), image.shape)
        moments = orb.moments(image, xy, backend="reference")
        return Trial(words.pixels(image, 1, threshold), words.records(xy, score, moments))
