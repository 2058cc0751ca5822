"""Each core's parameters, and the output that the reference back end expects of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from senseline import orb
from senseline._base import limits
from senseline.hw.core import Beats, Framing, Trial, parameter
from senseline.orb.common.constants import PATCH_RADIUS
from senseline.orb.rtl import words
from senseline.orb.rtl.parameters import ImageCore, RingCore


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
    pixels_per_clock: int = parameter(1, "How many pixels each word carries: 1, 2, 4 or 8.")
    _lane_counts = (1, 2, 4, 8)

    def _narrowest(self) -> int:
        return self.window

    @property
    def max_idle_cycles(self) -> int:
        """The most clocks without a word moving.

        It allows for a whole line, which the end of a very short frame passes from one stage to the next
        without any output.
        """
        return super().max_idle_cycles + self.max_words

    @property
    def framing(self) -> Framing:
        return Framing(lanes=self.pixels_per_clock, max_width=self.max_width)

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

    @property
    def framing(self) -> Framing:
        return Framing(max_width=self.max_width, lines_out=1)

    def create(self) -> Any:
        from senseline.orb.rtl.frontend import Frontend

        return Frontend(self)

    def _trial(self, image: np.ndarray, threshold: int) -> Trial:
        xy, score = _with_whole_patch(self._corners(image, threshold), image.shape)
        moments = orb.moments(image, xy, backend="reference")
        return Trial(words.pixels(image, 1, threshold), words.records(xy, score, moments))
