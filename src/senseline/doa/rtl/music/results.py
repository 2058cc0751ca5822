"""A snapshot's results, in *parts*, one after another: eigenvalues with the spectrum, tags, and bearings."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music.bearings import Minima, Shortlist
from senseline.doa.rtl.music.words import RESULT, results
from senseline.doa.rtl.peaks.top import Peaks
from senseline.hw.blocks import streams
from senseline.hw.blocks.streams import Word
from senseline.hw.blocks.turns import Collector

#: While a snapshot's tags and bearings are found and sent, at most this many of the next one's figures come.
_AHEAD = 64


class Store(wiring.Component):
    """Holds one part of the results until its turn, in words of one result or of two.

    With two, a part of odd length ends in a zero, so that each part begins a word.

    Members
    -------
    i : In(stream)
        The results.
    o : Out(stream)
        The words.

    Steps
    -----
    1. Does this result end a word? If so, go to step 3.
    2. Keep it, and the work is done.
    3. Queue the word.
    """

    def __init__(self, each: int, length: int) -> None:
        self._each, self._depth = each, max(-(-length // each), 2)
        word = Word(data=(32 * each, "Results, the first lowest."), last=(1, "Ends the part."))
        super().__init__({"i": In(stream.Signature(RESULT)), "o": Out(stream.Signature(word))})

    def elaborate(self, platform: Any) -> Module:
        m, given = Module(), self.i.payload
        m.submodules.words = words = fifo.SyncFIFOBuffered(width=32 * self._each + 1, depth=self._depth)
        m.d.comb += [self.i.ready.eq(words.w_rdy), words.w_data.eq(given), words.w_en.eq(self.i.valid)]
        m.d.comb += [
            self.o.payload.eq(words.r_data),
            self.o.valid.eq(words.r_rdy),
            words.r_en.eq(self.o.ready),
        ]
        if self._each == 2:
            first = Signal(32, reset_less=True)
            has_first = Signal()
            m.d.comb += words.w_data.eq(Cat(Mux(has_first, Cat(first, given.data), given.data), given.last))
            m.d.comb += words.w_en.eq(self.i.valid & (has_first | given.last))
            with m.If(self.i.valid & self.i.ready):
                m.d.sync += [first.eq(given.data), has_first.eq(~has_first & ~given.last)]
        return m


class Tagger(wiring.Component):
    """Gathers a spectrum's points into regions, for the scanner and finder.

    Those take a region at once, and the spectrum comes a point at a time.

    Members
    -------
    i : In(stream)
        The eigenvalues and the points.
    o : Out(stream)
        The tags.

    Steps
    -----
    1. Gather a point.
    2. The region's last? If not, go to step 1.
    3. Peaks: gives the region's tag.
    """

    def __init__(self, figure: Any, region: int, regions: int) -> None:
        self._region, self._regions = region, regions
        super().__init__({"i": In(stream.Signature(figure)), "o": Out(stream.Signature(RESULT))})

    def elaborate(self, platform: Any) -> Module:
        m, figure = Module(), self.i.payload
        m.submodules.peaks = peaks = Peaks(self._region, self._regions)
        m.d.comb += [
            self.o.payload.data.eq(peaks.o.payload.data),
            self.o.payload.last.eq(peaks.o.payload.last),
        ]
        m.d.comb += [
            self.o.valid.eq(peaks.o.valid),
            peaks.o.ready.eq(self.o.ready),
            self.i.ready.eq(peaks.i.ready),
        ]
        region = streams.register_for(m, peaks.i.payload, "region")
        gathered = Signal(range(self._region))
        with m.If(peaks.i.valid & peaks.i.ready):
            m.d.sync += [peaks.i.valid.eq(0), region.first.eq(0)]
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += region.data.eq(Cat(*region.data[1:], figure.value))
            with m.If(figure.is_point):
                m.d.sync += gathered.eq(gathered + 1)
                with m.If(gathered == self._region - 1):
                    m.d.sync += [gathered.eq(0), peaks.i.valid.eq(1)]
            with m.Else():
                m.d.sync += [region.first.eq(1), peaks.threshold.eq(figure.threshold)]
        return m


class Reporter(wiring.Component):
    """Sends a snapshot's eigenvalues and its spectrum as they come, and then the tags and any bearings.

    The later parts are found while the spectrum passes, and wait in stores meanwhile. In a core that is built
    for a rate the first part has a store too, so that the next spectrum need not wait for them.

    Members
    -------
    i : In(stream)
        The eigenvalues and the points.
    o : Out(stream)
        The results.

    Steps
    -----
    1. Give each figure to every part.
    2. Tagger: finds the tags.
    3. Minima and shortlist: find the bearings, if the core has them.
    4. Collector: sends the parts in turn.
    """

    def __init__(self, figure: Any, core: Any) -> None:
        self._core = core
        super().__init__(
            {"i": In(stream.Signature(figure)), "o": Out(stream.Signature(results(core.form.results)))}
        )

    def _figures(self, m: Module, offered: Any) -> tuple[Any, Any]:
        """Return the stream of the first part, and whether it can take a figure."""
        figure, part = self.i.payload, stream.Signature(RESULT).create(path=("figures",))
        m.d.comb += part.payload.data.eq(figure.value)
        if self._core.spectrum:
            m.d.comb += [part.valid.eq(offered), part.payload.last.eq(figure.last)]
            return part, part.ready
        count = Signal(range(self._core.sensors))
        m.d.comb += [
            part.valid.eq(offered & ~figure.is_point),
            part.payload.last.eq(count == self._core.sensors - 1),
        ]
        with m.If(part.valid & part.ready):
            m.d.sync += count.eq(Mux(part.payload.last, 0, count + 1))
        return part, part.ready | figure.is_point

    def elaborate(self, platform: Any) -> Module:
        m, core, figure = Module(), self._core, self.i.payload
        each, regions = core.form.results, core.points // core.region
        m.submodules.tagger = tagger = Tagger(figure.shape(), core.region, regions)
        finders, parts = [tagger], [streams.chain(m, tagger.o, tags=Store(each, regions))]
        if core.bearings:
            m.submodules.minima = minima = Minima(figure.shape(), core.points)
            finders.append(minima)
            length = core.sensors - 1
            parts.append(
                streams.chain(m, minima.o, shortlist=Shortlist(length), bearings=Store(each, length))
            )
        all_ready = Cat(finder.i.ready for finder in finders).all()
        first, has_room = self._figures(m, self.i.valid & all_ready)
        m.d.comb += self.i.ready.eq(all_ready & has_room)
        for finder in finders:
            m.d.comb += [finder.i.payload.eq(figure), finder.i.valid.eq(self.i.valid & self.i.ready)]
        if core.form.is_paced:
            first = streams.chain(m, first, figures=Store(each, _AHEAD + sum(core.job.parts[1:])))

        m.submodules.collector = collector = Collector(first.payload.shape(), 1 + len(parts))
        for part, side in zip([first, *parts], collector.i, strict=True):
            wiring.connect(m, part, side)
        word, out = collector.o.payload, self.o.payload
        opening = Signal(init=1)
        m.d.comb += [
            out.data.eq(word.data),
            out.first.eq(opening),
            out.last.eq(word.last & collector.turn[-1]),
        ]
        m.d.comb += [self.o.valid.eq(collector.o.valid), collector.o.ready.eq(self.o.ready)]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += opening.eq(out.last)
        return m
