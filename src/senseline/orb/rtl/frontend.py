"""The ``frontend`` core."""

from functools import partial
from typing import Any

from amaranth.hdl import Module, Signal, Value
from amaranth.lib import data, wiring

from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.window import line_buffer, window
from senseline.orb.common.constants import PATCH_RADIUS, PATCH_SIZE
from senseline.orb.rtl.orientation import MOMENTS, disc_moments
from senseline.orb.rtl.parameters import RingCore
from senseline.orb.rtl.pixels import PixelsIn, patches
from senseline.orb.rtl.score import score, suppress
from senseline.orb.rtl.words import CORNER

RECORD = streams.Word(x=(16, "The corner's column."), y=(16, "Its row."), **MOMENTS.fields)


class Records(Pipeline):
    """Turns pixels into a record for each corner, and closes each frame with a *mark*, a word of zeros.

    One line buffer of 31 rows serves the moments and, from its middle rows, FAST. The verdict is delayed
    until its pixel is at the disc's centre.

    Members
    -------
    i : In(stream)
        Pixels with their place in the frame, whose `setting` is the threshold.
    o : Out(stream)
        Records, and each frame's closing mark.
    o.last
        High only with the mark.

    Steps
    -----
    1. Buffer 31 lines.
    2. Score, and sum the disc: side by side.
    3. A corner, 15 pixels inside? If not, stop.
    4. Send its record.
    """

    def __init__(self, core: RingCore, framed: data.Layout) -> None:
        self._core = core
        super().__init__(framed, streams.beat(RECORD))

    def _verdict(self, stages: Stages, column: list[Value], x: Value, threshold: Value) -> Any:
        """Return the verdict (the score and the corner bit) for the pixel at the patch's centre."""
        core, radius = self._core, self._core.window // 2
        middle = PATCH_RADIUS + core.nms  # Suppression lags by a line and a pixel.
        later_x, later_threshold = stages.keep(x, "x"), stages.keep(threshold, "threshold")
        patch = window(stages, [column[middle - radius : middle + radius + 1]], core.window)
        verdict = score(stages, patch, core.arc_length, later_threshold(), Value.cast(1))
        if core.nms:
            [scores] = patches(stages, [verdict.score], later_x(), 3, core)
            verdict = suppress(stages, scores)
        return window(stages, [[verdict]], PATCH_RADIUS - radius - core.nms + 1)[0][0]

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, at, record = stages.m, word.place, result.data
        fits = word.real & (at.x >= PATCH_SIZE - 1) & (word.y >= PATCH_SIZE - 1)
        later = stages.keep([fits, at.x - PATCH_RADIUS, word.y - PATCH_RADIUS, at.end], "place")
        for_fast = stages.keep([at.x, word.setting], "test")
        [column] = line_buffer(
            stages,
            list(word.lanes),
            at.x,
            rows=PATCH_SIZE,
            max_words=self._core.max_words,
            min_words=PATCH_SIZE,
        )
        x, threshold = for_fast()
        verdict, (m10, m01) = stages.side_by_side(
            partial(self._verdict, column=column, x=x, threshold=threshold),
            partial(disc_moments, column=column),
        )

        fits, x, y, end = later()
        # The mark takes the clock after the frame's last pixel, in which no corner can come.
        mark = Signal()
        corner = stages.valid & fits & verdict.corner
        m.d.sync += mark.eq(stages.valid & end)
        with m.If(~mark):
            m.d.comb += [record.x.eq(x), record.y.eq(y), record.m10.eq(m10), record.m01.eq(m01)]
            m.d.comb += [record.flag.eq(CORNER), record.score.eq(verdict.score)]
        opening = Signal(init=1)
        with m.If(corner | mark):
            m.d.sync += opening.eq(mark)
        m.d.comb += [result.first.eq(opening), result.last.eq(mark)]
        return corner | mark


class Frontend(PixelsIn):
    """The front end's streams: a record for each corner that lies at least 15 pixels from the border.

    The corner test and the moments run side by side on every pixel, from one line buffer. So a corner's
    moments are ready with its verdict, and the verdict only decides whether a record is sent.

    Members
    -------
    o : Out(stream)
        Each frame's records in raster order, then its mark, which is a word of zeros.
    o.first
        High with a frame's first word, which may be the mark.
    o.last
        High only with the mark.

    Steps
    -----
    1. Framer: gives each pixel its place, and contains the damage of short and long frames.
    2. Records: sends one if the disc's centre is a corner.
    3. End of the frame? If not, stop.
    4. Send the mark: in the next clock, in which no corner can come.

    Notes
    -----
    It takes a pixel on every clock, however many corners there are. Either side may stall at any time.

    A corner 15 pixels from the border is complete when the pixel 15 below and to its right arrives, so no
    line is ever left to flush.
    """

    def __init__(self, core: RingCore) -> None:
        super().__init__(core, RECORD)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        source = self.framed(m)
        m.submodules.records = records = Records(self.core, source.payload.shape())
        wiring.connect(m, source, records.i)
        wiring.connect(m, records.o, wiring.flipped(self.o))
        return m
