"""The ``peaks`` core. Each point of a region has a lane, with one comparator to scan and one to find."""

from itertools import pairwise
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages

TAG_BITS = 16
#: This holds a float32, whose `key` orders as its value does unless it is NaN.
_ORDERED = data.StructLayout({"key": 32, "number": 1})


def _ordered(stages: Stages, floats: list[Value]) -> list[Any]:
    floats, negative, numbers = stages.register(
        float=floats,
        negative=[value[31] & value[:31].any() for value in floats],  # Negative zero equals zero.
        number=[~(value[23:31].all() & value[:23].any()) for value in floats],
    )
    [keys] = stages.register(
        key=[
            Cat(value[:31] ^ sign.replicate(31), ~sign, number)
            for value, sign, number in zip(floats, negative, numbers, strict=True)
        ]
    )
    return list(map(_ORDERED, keys))


def _below(a: Any, b: Any) -> Value:
    return a.number & b.number & (a.key < b.key)


def _kept(stages: Stages, value: Value, when: Value) -> Value:
    """Return `value` as it was with the last word for which `when` held."""
    register = Signal(len(value), name="kept", reset_less=True)
    with stages.m.If(stages.valid & when):
        stages.m.d.sync += register.eq(value)
    return register


class Tags(Pipeline):
    """From regions, each with the threshold beside it, to tags.

    Floats become integers of the same order, so every comparison is a plain one. Each point has a lane, which
    compares it with the threshold and with the point before.

    Members
    -------
    i : In(stream)
        A region.
    o : Out(stream)
        Its tag.

    Steps
    -----
    1. Order the floats: -0 equals 0, and NaN is below nothing.
    2. Compare: is each point low, and does the spectrum fall or rise to it?
    3. Wait for the next region: it holds the last point's neighbour.
    4. Choose the tag: the highest minimum's index, or whether any point is low.
    """

    def __init__(self, word: data.Layout, result: data.Layout, regions: int) -> None:
        self._regions = regions
        super().__init__(word, result)

    def _compare(self, stages: Stages, word: Any) -> list[Value]:
        """Find whether each lane is below the threshold, below the point before, and above that one."""
        threshold = _kept(stages, word.threshold, word.first)
        [points] = stages.register(point=[point[:32] for point in word.data])
        level, *points = _ordered(stages, [threshold, *points])
        pairs = list(pairwise([_ORDERED(_kept(stages, points[-1].as_value(), Value.cast(1))), *points]))
        return stages.register(
            low=Cat(_below(point, level) for point in points),
            falls=Cat(_below(point, before) for before, point in pairs),
            rises=Cat(_below(before, point) for before, point in pairs),
        )

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, lanes = stages.m, len(word.data)
        first, region = stages.keep(word.first, "first"), stages.keep(word.data.as_value(), "region")
        low, falls, rises = self._compare(stages, word)

        # A region waits here for the next, which holds its last point's neighbour. The last need not wait.
        waiting = Signal()
        start = Signal(range(self._regions * lanes))
        opening = Signal()
        closing = Signal(init=1)
        ends = start == (self._regions - 2) * lanes
        anew = first() | closing
        with m.If(stages.valid):
            m.d.sync += [start.eq(Mux(anew, 0, start + lanes)), waiting.eq(1)]
            m.d.sync += [opening.eq(anew), closing.eq(Mux(anew, self._regions == 1, ends))]
        with m.Elif(closing):
            m.d.sync += waiting.eq(0)
        scanned, dips, climbs = (
            _kept(stages, bits, Value.cast(1)) for bits in (low.any(), low & falls, rises[1:])
        )
        minima = Mux(opening | closing | anew, 0, dips & Cat(climbs, rises[0]))

        passes = len(Value.cast(result.data)) > TAG_BITS
        points = stages.delayed(_kept(stages, region(), Value.cast(1)), "points") if passes else Cat()
        send = Signal()
        m.d.sync += send.eq(waiting & (stages.valid | closing))
        minima, scanned, start, opening, closing = stages.register(
            minima=minima, scanned=scanned, start=start, opening=opening, closing=closing
        )
        highest = Signal(range(lanes))
        for lane in range(lanes):
            with m.If(minima[lane]):
                m.d.comb += highest.eq(lane)
        tag = Signal(TAG_BITS)
        m.d.comb += tag.eq(Mux(minima.any(), start + highest, scanned))
        m.d.comb += result.data.eq(Cat(tag, points))
        m.d.comb += [result.first.eq(opening), result.last.eq(closing)]
        return send


class Peaks(wiring.Component):
    """The peak search's streams: a tag for each region of a null spectrum.

    Whether a point is a minimum depends only on the threshold and on its two neighbours. So all the points of
    a region are tested at once, and the region waits only for the first point of the next.

    Members
    -------
    i : In(stream)
        A region of float32 points, the lowest index in the low bits.
    i.first, o.first
        High with a spectrum's first region.
    i.last
        Ignored, as the regions are counted.
    threshold : In(32)
        A float32, read along with a spectrum's first region.
    o : Out(stream)
        0 if no point is below the threshold; else the index of the region's last minimum, or 1.
    o.last
        High with a spectrum's last region.

    Steps
    -----
    1. Take a region: and with a spectrum's first, the threshold.
    2. Tags: scans and finds in one pipeline.
    3. Send the tag: once the next region has come, or at once for the last.

    Notes
    -----
    It takes a region on every clock. A spectrum that is cut short gives as many tags as it had regions, and
    the next is right.

    AMD's design splits a spectrum among scanner and finder units. This core splits it in time, so the unit
    counts change no logic. They only refuse the sizes that could not be split so.
    """

    def __init__(self, region: int, regions: int, complex_points: bool = False, passes: bool = False) -> None:
        self._regions = regions
        kind = "complex float32" if complex_points else "float32"
        points = data.ArrayLayout(64 if complex_points else 32, region)
        both = streams.Word(tag=(TAG_BITS, "The region's tag."), points=(points, "Its points, as they came."))
        super().__init__(
            {
                "i": In(stream.Signature(streams.beat(points, f"{region} × {kind}"))),
                "o": Out(stream.Signature(streams.beat(both if passes else TAG_BITS))),
                "threshold": In(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, word = Module(), self.i.payload
        m.submodules.tags = tags = Tags(
            streams.Word(**word.shape().fields, threshold=(32, "A float32.")),
            self.o.payload.shape(),
            self._regions,
        )
        m.d.comb += [
            tags.i.payload.eq(Cat(word, self.threshold)),
            tags.i.valid.eq(self.i.valid),
            self.i.ready.eq(tags.i.ready),
        ]
        wiring.connect(m, tags.o, wiring.flipped(self.o))
        return m
