"""The bearings: the spectrum's deepest minima, each refined by a parabola. `model` has the rule."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music.model import POSITION_BITS
from senseline.doa.rtl.music.spectrum import as_float
from senseline.doa.rtl.music.words import RESULT
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word
from senseline.hw.blocks.window import window

_INFINITY, _NAN = 0x7F800000, 0x7FC00000
_MINIMUM = Word(
    position=(32, "Its place on the grid, as a float32."),
    depth=(31, "The spectrum at its lowest point, as a float32 without its sign."),
    sources=(4, "How many the snapshot reports."),
    is_minimum=(1, "Low for a word that only ends the spectrum."),
    last=(1, "Ends the spectrum."),
)


def share(stages: Stages, part: Value, whole: Value) -> Value:
    """Return `part` over `whole`, which is no smaller, with `POSITION_BITS` after the point."""
    rest, quotient = Cat(part, Const(0, len(whole) + 1 - len(part))), Const(0, 0)
    for _ in range(POSITION_BITS + 1):
        rest, less, whole, quotient = stages.register(
            rest=rest, less=rest - whole, whole=whole, quotient=quotient
        )
        rest, quotient = Mux(less[-1], rest, less)[: len(whole)].shift_left(1), Cat(~less[-1], quotient)
    return stages.register(quotient=quotient)[0]


class Minima(Pipeline):
    """Finds each minimum of a spectrum that is under the threshold, and where its parabola is lowest.

    If the spectrum falls by l to a point and rises by r after it, the parabola through the three is lowest at
    l / (l + r) past the middle of the step before. So it needs one division, of integers.

    Members
    -------
    i : In(stream)
        The eigenvalues and the points.
    o : Out(stream)
        The minima, and a word at the spectrum's end.

    Steps
    -----
    1. Hold three points.
    2. Is the middle one a minimum? If not, stop.
    3. Divide: the fall by the fall and the rise.
    4. Send its position: as a float32.
    """

    reserve = 16

    def __init__(self, figure: Any, points: int) -> None:
        self._points = points
        super().__init__(figure, _MINIMUM)

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, later = stages.m, stages.keep([word.last, word.sources], "tag")
        seen = Signal(range(self._points + 1))
        with m.If(stages.valid):
            m.d.sync += seen.eq(Mux(word.is_point, seen + 1, 0))
        limit = stages.delayed(word.threshold, "limit")
        (before, _), (middle, level), (after, _) = window(stages, [[word.energy, word.value[:31]]], 3)
        depth, place = stages.keep(level, "depth"), stages.keep(seen, "place")
        fall, rise, tests = stages.register(
            fall=before - middle, rise=after - middle, tests=Cat(seen > 2, level < limit, limit <= _INFINITY)
        )
        found = stages.keep(tests.all() & (fall > 0) & (rise >= 0), "found")
        fall, both = stages.register(fall=fall[:-1], both=fall[:-1] + rise[:-1])
        past = share(stages, fall, both)
        # Two more points have been seen than lie before the middle one.
        start = ((place() << 1) - 5).shift_left(POSITION_BITS - 1)
        [position] = stages.register(position=Cat((start + past)[:24], Const(0, 40))[:33])
        m.d.comb += result.position.eq(as_float(stages, position, Const(-POSITION_BITS)))
        (last, sources), is_minimum = later(), found()
        m.d.comb += [result.depth.eq(depth()), result.sources.eq(sources)]
        m.d.comb += [result.is_minimum.eq(is_minimum), result.last.eq(last)]
        return stages.valid & (is_minimum | last)


class Shortlist(wiring.Component):
    """Keeps a spectrum's deepest minima in order, and sends as many as there are sources.

    Two minima are never neighbours, so two clocks for each keep up with a point a clock.

    Members
    -------
    i : In(stream)
        The minima.
    o : Out(stream)
        Their positions, deepest first, filled up with NaN to one less than the sensors.

    Steps
    -----
    1. Compare a minimum: with all that are kept.
    2. Insert it: before those that are shallower.
    3. The spectrum's end? If not, go to step 1.
    4. Send the positions.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        super().__init__({"i": In(stream.Signature(_MINIMUM)), "o": Out(stream.Signature(RESULT))})

    def elaborate(self, platform: Any) -> Module:
        m, given, length = Module(), self.i.payload, self._length
        entry = Word(position=(32, ""), depth=(31, ""))
        nothing = {"position": _NAN, "depth": _INFINITY}
        kept = [Signal(entry, name=f"kept_{place}", init=nothing) for place in range(length)]
        fresh = Signal(_MINIMUM, reset_less=True)
        before = Signal(length)
        sent = Signal(range(length))
        m.d.comb += self.o.payload.data.eq(Mux(sent < fresh.sources, kept[0].position, _NAN))
        m.d.comb += self.o.payload.last.eq(sent == length - 1)
        with m.FSM(name="phase"):
            with m.State("COMPARE"):
                m.d.comb += self.i.ready.eq(1)
                m.d.sync += [fresh.eq(given), before.eq(Cat(given.depth < each.depth for each in kept))]
                with m.If(self.i.valid):
                    m.next = "INSERT"
            with m.State("INSERT"):
                new = fresh.as_value()[: entry.size]
                for place, each in enumerate(kept):
                    with m.If(before[place] & fresh.is_minimum):
                        m.d.sync += each.eq(Mux(before[place - 1], kept[place - 1], new) if place else new)
                m.next = "COMPARE"
                with m.If(fresh.last):
                    m.next = "SEND"
            with m.State("SEND"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    m.d.sync += [
                        a.eq(b) for a, b in zip(kept, [*kept[1:], entry.const(nothing)], strict=True)
                    ]
                    m.d.sync += sent.eq(Mux(self.o.payload.last, 0, sent + 1))
                    with m.If(self.o.payload.last):
                        m.next = "COMPARE"
        return m
