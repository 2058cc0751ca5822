"""A keypoint's moments, and the slope that they give."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.sums import Term, add_up
from senseline.orb.common.constants import DISC_HALF_WIDTHS, PATCH_RADIUS, PATCH_SIZE
from senseline.orb.rtl.extractor.blur import read_rows, stored
from senseline.orb.rtl.extractor.words import MOMENTS, SLOPE


def patch_words(lanes: int) -> int:
    """Return how many words a row of the patch lies in, wherever it starts."""
    return (PATCH_SIZE + 2 * (lanes - 1)) // lanes


class Disc(Pipeline):
    """Sums a keypoint's disc from the store of plain rows, a word to a clock.

    Only chosen corners need moments, so there is time to visit each one's pixels. The lanes share the offset
    of the first, which leaves two small multiplications a clock.

    Members
    -------
    i : In(stream)
        A keypoint, with each word of its patch in turn.
    write : In
        Pixels for the store.
    o : Out(stream)
        Its moments.

    Steps
    -----
    1. Read a word of pixels: and zero those outside the disc.
    2. Weigh their sum: by the first one's offsets, with a correction for the lanes.
    3. Last word? If not, go to step 1.
    4. Send the moments.
    """

    def __init__(self, step: Any, max_width: int, lanes: int) -> None:
        self._max_width, self._lanes = max_width, lanes
        super().__init__(step, MOMENTS, write=In(stored(lanes)))

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, point, later = stages.m, word.word, stages.keep([word.word, word.last], "point")
        half_widths = Array(
            Const(DISC_HALF_WIDTHS[abs(y)], 4) for y in range(-PATCH_RADIUS, PATCH_RADIUS + 1)
        )
        left, top, column, row, half = stages.register(
            left=(point.x - PATCH_RADIUS)[: len(point.x)],
            top=(point.y - PATCH_RADIUS)[:6],
            column=word.column,
            row=word.row,
            half=half_widths[word.row],
        )
        shift = exact_log2(self._lanes)
        across = (column.shift_left(shift) - left[:shift] - PATCH_RADIUS)[:6].as_signed()
        x, y, across, down, half = stages.register(
            x=left[shift:] + column,
            y=top + row,
            across=across,
            down=(row - PATCH_RADIUS)[:5].as_signed(),
            half=half,
        )
        offsets = stages.keep([across, down], "offsets")
        # The tests are spread over the clocks that reading takes.
        columns, low, high = stages.delayed(
            [[across + lane for lane in range(self._lanes)], -half, half], "reach"
        )
        tests = stages.delayed([[each >= low, each <= high] for each in columns], "tests", 2)
        pixels = read_rows(stages, self.write, self._max_width, x, y)
        [pixels] = stages.register(
            pixels=[Mux(Cat(each).all(), pixel, 0) for each, pixel in zip(tests, pixels, strict=True)]
        )

        terms = [Term(pixel, 0, 255) for pixel in pixels]
        total, tilt = add_up(
            stages, [terms, [copy for lane, term in enumerate(terms) for copy in term.times(lane)]]
        )
        correction = stages.keep(tilt.value, "tilt")
        m10, m01 = stages.multiply([(total.value, offset) for offset in offsets()], "moment")
        m10, m01 = stages.register(m10=m10 + correction(), m01=m01)

        (point, last) = later()
        fresh = Signal(init=1)
        with m.If(stages.valid):
            m.d.sync += [result.point.eq(point), fresh.eq(last)]
            m.d.sync += [
                total.eq(Mux(fresh, 0, total) + part)
                for total, part in ((result.m10, m10), (result.m01, m01))
            ]
        [last] = stages.register(last=last)
        return stages.valid & last


class Divider(wiring.Component):
    """Divides the smaller moment's magnitude by the larger's, a bit to a clock.

    The quotient has enough bits to be rounded to float32, however small it is. With both moments 0 it is 0.

    Members
    -------
    i : In(stream)
        The moments.
    o : Out(stream)
        Their quotient, and the octant.

    Steps
    -----
    1. Order the magnitudes.
    2. Find a bit: subtract the larger if it fits, and double the rest.
    3. Last bit? If not, go to step 2.
    4. Note any rest: in a sticky bit.
    """

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(MOMENTS)), "o": Out(stream.Signature(SLOPE))})

    def elaborate(self, platform: Any) -> Module:
        m, given, out = Module(), self.i.payload, self.o.payload
        rest = Signal(21)
        larger = Signal(20)
        left = Signal(range(len(out.quotient)))
        with m.FSM(name="phase"):
            with m.State("TAKE"):
                m.d.comb += self.i.ready.eq(1)
                m.d.sync += [out.point.eq(given.point), out.left.eq(given.m10 < 0), out.up.eq(given.m01 < 0)]
                m.d.sync += [
                    rest.eq(abs(given.m01)),
                    larger.eq(abs(given.m10)),
                    left.eq(len(out.quotient) - 2),
                ]
                with m.If(self.i.valid):
                    m.next = "COMPARE"
            with m.State("COMPARE"):
                m.d.sync += out.steep.eq(rest > larger)
                m.next = "ORDER"
            with m.State("ORDER"):
                with m.If(out.steep):
                    m.d.sync += [rest.eq(larger), larger.eq(rest)]
                with m.Elif(larger == 0):
                    m.d.sync += larger.eq(1)
                m.next = "DIVIDE"
            with m.State("DIVIDE"):
                less = rest - larger
                m.d.sync += [rest.eq(Mux(less[-1], rest, less).shift_left(1)), left.eq(left - 1)]
                m.d.sync += out.quotient.eq(Cat(~less[-1], out.quotient))
                with m.If(left == 0):
                    m.next = "STICK"
            with m.State("STICK"):
                m.d.sync += out.quotient.eq(Cat(rest.any(), out.quotient))
                m.next = "SEND"
            with m.State("SEND"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    m.next = "TAKE"
        return m
