"""The ``music`` core's streams, and the order of its results."""

from typing import Any

from amaranth.hdl import Cat, Module, ResetSignal, Signal
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music.covariance import Deal, Scaler, Sums, Unfolder
from senseline.doa.rtl.music.intake import Intake, offered
from senseline.doa.rtl.music.jacobi import Jacobi
from senseline.doa.rtl.music.spectrum import FIGURE, Projector, Ranker
from senseline.doa.rtl.music.words import channels
from senseline.doa.rtl.peaks.top import TAG_BITS, Peaks
from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Slack, WideQueue
from senseline.hw.blocks.resets import reset_late
from senseline.hw.blocks.sweep import Sweep

_RESULT = streams.beat(32, "float32, or uint16")


class Reporter(wiring.Component):
    """Sends a snapshot's eigenvalues and its spectrum as they come, and then the spectrum's tags.

    The points also gather into regions for the scanner and finder, whose tags wait in a queue meanwhile.

    Members
    -------
    i : In(stream)
        The eigenvalues and the points.
    o : Out(stream)
        Those, and then the tags.

    Steps
    -----
    1. Pass a figure on: and gather it, if it is a point.
    2. Last point? If not, go to step 1.
    3. Send the tags.
    """

    def __init__(self, region: int, regions: int) -> None:
        self._region, self._regions = region, regions
        super().__init__({"i": In(stream.Signature(FIGURE)), "o": Out(stream.Signature(_RESULT))})

    def elaborate(self, platform: Any) -> Module:
        m, figure, out = Module(), self.i.payload, self.o.payload
        m.submodules.peaks = peaks = Peaks(self._region, self._regions)
        m.submodules.tags = tags = fifo.SyncFIFOBuffered(width=TAG_BITS + 1, depth=max(self._regions, 2))
        m.d.comb += [
            tags.w_data.eq(Cat(peaks.o.payload.data, peaks.o.payload.last)),
            tags.w_en.eq(peaks.o.valid),
        ]
        m.d.comb += peaks.o.ready.eq(tags.w_rdy)

        # The queue has room for a whole spectrum's tags, so the scanner always takes a region at once.
        region = streams.register_for(m, peaks.i.payload, "region")
        gathered = Signal(range(self._region))
        tagging = Signal()
        m.d.sync += peaks.i.valid.eq(0)
        with m.If(peaks.i.valid):
            m.d.sync += region.first.eq(0)
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [region.data.eq(Cat(*region.data[1:], figure.value)), tagging.eq(figure.last)]
            with m.If(figure.is_point):
                m.d.sync += gathered.eq(gathered + 1)
                with m.If(gathered == self._region - 1):
                    m.d.sync += [gathered.eq(0), peaks.i.valid.eq(1)]
            with m.Else():
                m.d.sync += [region.first.eq(1), peaks.threshold.eq(figure.threshold)]

        opening = Signal(init=1)
        m.d.comb += out.first.eq(opening)
        with m.If(tagging):
            m.d.comb += [out.data.eq(tags.r_data[:TAG_BITS]), out.last.eq(tags.r_data[TAG_BITS])]
            m.d.comb += [self.o.valid.eq(tags.r_rdy), tags.r_en.eq(self.o.ready)]
        with m.Else():
            m.d.comb += [
                out.data.eq(figure.value),
                self.o.valid.eq(self.i.valid),
                self.i.ready.eq(self.o.ready),
            ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += opening.eq(out.last)
            with m.If(out.last):
                m.d.sync += tagging.eq(0)
        return m


class Music(wiring.Component):
    """MUSIC's streams: samples in, and each snapshot's eigenvalues, null spectrum and tags out.

    Three snapshots are under way at once: one is summed, one decomposed, and one has its spectrum made. Each
    takes a fixed number of clocks, whatever its samples. Either side may stall at any time.

    There is one clock. Each inner block takes the reset from a register of its own, and so has its own names
    for both ports, such as ``jacobi_clk``.

    Members
    -------
    i : In(stream)
        I and Q of every sensor, the first lowest. With `load`, a steering vector in the same form.
    i.first
        Starts a snapshot or a table. Without it, the next starts when one is whole.
    i.last
        Ignored, as the samples are counted.
    sources : In(8)
        How many eigenvectors are the signal's, from 1 to one less than the sensors. It is read along with a
        snapshot's first sample.
    threshold : In(32)
        The bits of the float32 under which a point tags its region. It is read along with a snapshot's first
        sample.
    load : In(1)
        High while the words are a steering table, in which 16,384 stands for 1. A table must be loaded after
        every reset.
    o : Out(stream)
        The float32 eigenvalues, largest first; the float32 spectrum; and a tag for each region.
    o.first
        High with the first eigenvalue.
    o.last
        High with the last tag.
    frame_error : Out(1)
        Pulses as it drops a snapshot or a table that is cut short, or a sample that has no table yet.

    Steps
    -----
    1. Intake: counts samples into snapshots, and loads steering tables.
    2. Sums: the exact covariance.
    3. Unfolder and scaler: the whole matrix, scaled by its trace.
    4. Jacobi: its eigenvalues and eigenvectors.
    5. Ranker and projector: the null spectrum.
    6. Reporter: the tags.
    """

    def __init__(self, core: Any) -> None:
        self._core = core
        samples = streams.beat(channels(core.sensors), f"{2 * core.sensors} × int16")
        ports = {"sources": In(8), "threshold": In(32), "load": In(1), "frame_error": Out(1)}
        super().__init__({"i": In(stream.Signature(samples)), "o": Out(stream.Signature(_RESULT)), **ports})

    def elaborate(self, platform: Any) -> Module:
        m, core, word = Module(), self._core, self.i.payload
        m.submodules.words = words = Slack(offered(core.sensors), WideQueue)
        m.d.comb += words.i.payload.eq(Cat(word.data, word.first, self.sources, self.threshold, self.load))
        m.d.comb += [words.i.valid.eq(self.i.valid), self.i.ready.eq(words.i.ready)]
        source, deal = words.o, Deal(core.sensors, core.samples, core.lanes)

        def then(name: str, block: Any) -> Any:
            nonlocal source
            source = streams.chain(m, source, **{name: reset_late(m, name, block)})
            return block

        intake = then("intake", Intake(core.sensors, core.samples, core.points))
        then("steps", Sweep(source.payload.shape(), 1, deal.steps))
        then("sums", Sums(source.payload.shape(), deal))
        then("unfolder", Unfolder(source.payload.shape(), deal))
        then("scaler", Scaler(source.payload.shape(), deal.size))
        then("jacobi", Jacobi(source.payload.shape(), core.sensors))
        then("ranker", Ranker(source.payload.shape(), core.points))
        projector = then("projector", Projector(source.payload.shape(), core.points))
        then("reporter", Reporter(core.region, core.points // core.region))
        # The queues at the ports are reset on time. They are then empty and unready until the rest has been.
        source = streams.chain(m, source, results=Slack(_RESULT))
        wiring.connect(m, source, wiring.flipped(self.o))
        m.d.comb += [projector.write.eq(intake.write), intake.released.eq(projector.released)]
        # Until its own reset arrives, the intake may still report a fault from before.
        m.d.comb += self.frame_error.eq(intake.error & ~ResetSignal("intake"))
        return m
