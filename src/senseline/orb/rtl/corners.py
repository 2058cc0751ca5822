"""The ``fast`` core: framer, scores, recentring, and then suppression and recentring again."""

from functools import partial
from typing import Any

from amaranth.hdl import Cat, Module, Value
from amaranth.lib import data

from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.recentre import Recentre
from senseline.hw.blocks.stages import Stages
from senseline.orb.rtl.parameters import RingCore
from senseline.orb.rtl.pixels import PixelsIn, patches
from senseline.orb.rtl.score import VERDICT, score, suppress


class Scores(Pipeline):
    """Scores each pixel's ring. The result is a *verdict*: a score, and whether the pixel is a corner.

    A ring is complete when its bottom right pixel arrives, so each verdict is on the pixel that lies a ring's
    radius up and to the left. The lanes share one window, and each has a scorer.

    Members
    -------
    i : In(stream)
        Pixels with their place in the frame, whose `setting` is the threshold.
    o : Out(stream)
        A verdict for each pixel.

    Steps
    -----
    1. Buffer the lines.
    2. Slide the window.
    3. Score each lane: where its ring fits the frame.
    """

    def __init__(self, core: RingCore, framed: data.Layout, scored: data.Layout) -> None:
        self._core = core
        super().__init__(framed, scored)

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        core, reach = self._core, self._core.window - 1
        place = stages.keep(word.place, "place")
        fits = [
            word.real[lane] & (word.y >= reach) & (word.place.x >= -((lane - reach) // len(word.real)))
            for lane in range(len(word.real))
        ]
        test = stages.keep([word.setting, fits], "test")
        squares = patches(stages, list(word.lanes), word.place.x, core.window, core)
        threshold, fits = test()
        verdicts = stages.side_by_side(
            *(
                partial(score, patch=patch, arc=core.arc_length, threshold=threshold, allowed=allowed)
                for patch, allowed in zip(squares, fits, strict=True)
            )
        )
        stages.m.d.comb += [result.lanes.eq(Cat(verdicts)), result.place.eq(place())]
        return stages.valid


class Suppression(Pipeline):
    """Suppresses corners that do not beat their neighbours. Each result is for the pixel one up and left.

    One corner in the scene lights up several pixels, and only the strongest is wanted. Two lines of scores
    are buffered, so that each score meets its eight neighbours in one clock.

    Members
    -------
    i, o
        Verdicts with their place in the frame.

    Steps
    -----
    1. Buffer the scores.
    2. Slide a 3x3 window.
    3. Suppress each lane.
    """

    def __init__(self, core: RingCore, scored: data.Layout) -> None:
        self._core = core
        super().__init__(scored, scored)

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        place = stages.keep(word.place, "place")
        squares = patches(stages, [lane.score for lane in word.lanes], word.place.x, 3, self._core)
        verdicts = stages.side_by_side(*(partial(suppress, scores=square) for square in squares))
        stages.m.d.comb += [result.lanes.eq(Cat(verdicts)), result.place.eq(place())]
        return stages.valid


class Fast(PixelsIn):
    """The FAST core's streams: a score and a flag for every pixel.

    Line buffers hold the last few lines, so a pixel's whole ring is at hand when its last pixel arrives, and
    is scored in a pipeline. Suppression does the same with a window of scores. Each window's result comes
    late by its radius, so a `Recentre` after it moves the results back to their own pixels.

    Members
    -------
    o : Out(stream)
        A word for each input word. Spare lanes are 0.

    Steps
    -----
    1. Framer: gives each word its place, and contains the damage of short and long frames.
    2. Scores: a line buffer, a window, and a scorer for each lane.
    3. Recentre: moves each verdict back to its own pixel.
    4. Suppression built in? If not, stop.
    5. Suppression: on a window of scores.
    6. Recentre: again, by one pixel.

    Notes
    -----
    With its output ready it takes a word on every clock, and needs no gap between lines or between frames of
    one size. Either side may stall at any time.

    A frame's last results come without waiting for the next frame. The latency is the ring's radius in lines,
    one more line with suppression, and the depth of the pipelines.
    """

    def __init__(self, core: RingCore) -> None:
        lanes = data.ArrayLayout(8, core.pixels_per_clock)
        super().__init__(
            core,
            streams.Word(
                scores=(lanes, "Each pixel's score, the leftmost lowest; 0 for no corner."),
                flags=(lanes, "255 for a corner, else 0."),
            ),
        )

    def elaborate(self, platform: Any) -> Module:
        m, core = Module(), self.core
        source = self.framed(m)
        verdicts = data.ArrayLayout(VERDICT, core.pixels_per_clock)
        scored = streams.placed(verdicts, core.max_words)
        chain: dict[str, Any] = {
            "scores": Scores(core, source.payload.shape(), scored),
            "recentre_scores": Recentre(verdicts, core.max_words, core.window // 2),
        }
        if core.nms:
            chain["suppression"] = Suppression(core, scored)
            chain["recentre_peaks"] = Recentre(verdicts, core.max_words, 1)
        source = streams.chain(m, source, **chain)

        word, out = source.payload, self.o.payload
        m.d.comb += [
            out.data.scores.eq(Cat(lane.score for lane in word.lanes)),
            out.data.flags.eq(Cat(lane.corner.replicate(8) for lane in word.lanes)),
            out.first.eq(word.place.first),
            out.last.eq(word.place.last),
            self.o.valid.eq(source.valid),
            source.ready.eq(self.o.ready),
        ]
        return m
