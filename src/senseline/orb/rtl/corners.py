"""The ``fast`` core: framer, scores, recentring, and then suppression and recentring again."""

from functools import partial
from typing import Any

from amaranth.hdl import Cat, Module, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw import streams
from senseline.hw.framer import SIZE_BITS, Framer
from senseline.hw.pipeline import Pipeline
from senseline.hw.recentre import Recentre
from senseline.hw.stages import Stages
from senseline.hw.window import line_buffer, window
from senseline.orb.rtl.cores import FastCore, FrontendCore
from senseline.orb.rtl.score import VERDICT, score, suppress


class PixelsIn(wiring.Component):
    """The ports and the framer of a core that takes grey frames.

    Members
    -------
    i : In(stream)
        Pixels, the leftmost in the low byte. Each line starts a new word.
    width, height, threshold : In
        Read along with a frame's first word.
    frame_error : Out(1)
        Pulses when the input does not match the frame's size.
    """

    def __init__(self, core: FastCore | FrontendCore, result: data.Layout) -> None:
        self.core = core
        self._pixels = data.ArrayLayout(8, core.pixels_per_clock)
        super().__init__(
            {
                "i": In(stream.Signature(streams.beat(self._pixels))),
                "o": Out(stream.Signature(streams.beat(result))),
                "width": In(SIZE_BITS),
                "height": In(SIZE_BITS),
                "threshold": In(8),
                "frame_error": Out(1),
            }
        )

    def framed(self, m: Module) -> Any:
        """The input as a stream of placed words, whose `setting` is the threshold."""
        m.submodules.framer = framer = Framer(self._pixels, self.core.max_width, setting=8)
        wiring.connect(m, wiring.flipped(self.i), framer.i)
        m.d.comb += [framer.width.eq(self.width), framer.height.eq(self.height)]
        m.d.comb += [framer.setting.eq(self.threshold), self.frame_error.eq(framer.error)]
        return framer.o


def patches(
    stages: Stages, lanes: list[Value], x: Value, size: int, core: FastCore | FrontendCore
) -> list[Any]:
    """For each lane, the square of `size` columns that has it at the bottom right."""
    narrowest = -(-core.window // len(lanes))  # narrower frames hold no corner
    columns = line_buffer(stages, lanes, x, rows=size, max_words=core.max_words, min_words=narrowest)
    columns = window(stages, columns, len(lanes) + size - 1)
    return [columns[lane : lane + size] for lane in range(len(lanes))]


class Scores(Pipeline):
    """Gives each pixel the verdict on the one that lies a ring's radius up and to its left."""

    def __init__(self, core: FastCore, framed: data.Layout, scored: data.Layout) -> None:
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
    """Gives each pixel the verdict, after suppression, on the one up and to its left."""

    def __init__(self, core: FastCore, scored: data.Layout) -> None:
        self._core = core
        super().__init__(scored, scored)

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        place = stages.keep(word.place, "place")
        squares = patches(stages, [lane.score for lane in word.lanes], word.place.x, 3, self._core)
        verdicts = stages.side_by_side(*(partial(suppress, scores=square) for square in squares))
        stages.m.d.comb += [result.lanes.eq(Cat(verdicts)), result.place.eq(place())]
        return stages.valid


class Fast(PixelsIn):
    """A score and a flag for every pixel.

    Members
    -------
    o : Out(stream)
        A word for each input word: the `scores`, then the `flags`, each with the leftmost pixel in
        the low byte. A flag is 255 for a corner. Both are 0 elsewhere, and in spare lanes.
    """

    core: FastCore

    def __init__(self, core: FastCore) -> None:
        lanes = data.ArrayLayout(8, core.pixels_per_clock)
        super().__init__(core, data.StructLayout({"scores": lanes, "flags": lanes}))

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
        for name, block in chain.items():
            m.submodules[name] = block
            wiring.connect(m, source, block.i)
            source = block.o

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
