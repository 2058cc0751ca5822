"""The ``music`` core's streams, and the order of its results."""

from functools import partial
from typing import Any

from amaranth.hdl import Cat, Module, ResetSignal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.doa.rtl.music.covariance import Deal, Holdback, Scaler, Sums, Unfolder
from senseline.doa.rtl.music.intake import Intake, offered
from senseline.doa.rtl.music.jacobi import Jacobi
from senseline.doa.rtl.music.results import Reporter
from senseline.doa.rtl.music.spectrum import Projector, Ranker
from senseline.doa.rtl.music.words import channels, results
from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Slack, WideQueue
from senseline.hw.blocks.resets import reset_late
from senseline.hw.blocks.sweep import Sweep
from senseline.hw.blocks.turns import in_turns


class Music(wiring.Component):
    """MUSIC's streams: samples in, and each snapshot's eigenvalues, null spectrum and tags out.

    Several snapshots are under way at once: one is summed, one or more are decomposed, and one has its
    spectrum made. Each takes a fixed number of clocks, whatever its samples. Either side may stall.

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
        The bits of the float32 under which a point tags its region, or may be a bearing. It is read along
        with a snapshot's first sample.
    load : In(1)
        High while the words are a steering table, in which 16,384 stands for 1. A table must be loaded after
        every reset.
    o : Out(stream)
        The float32 eigenvalues, largest first; any float32 spectrum; a tag for each region; and any bearings.
    o.first
        High with the first eigenvalue.
    o.last
        High with the snapshot's last word.
    frame_error : Out(1)
        Pulses as it drops a snapshot or a table that is cut short, or a sample that has no table yet.

    Steps
    -----
    1. Intake: counts samples into snapshots, and loads steering tables.
    2. Sums: the exact covariance.
    3. Unfolder and scaler: the whole matrix, scaled by its trace.
    4. Jacobi: its eigenvalues and eigenvectors. Any further units take snapshots in turn.
    5. Ranker and projector: the null spectrum.
    6. Reporter: the tags, and any bearings.
    """

    def __init__(self, core: Any) -> None:
        self._core = core
        samples = streams.beat(channels(core.sensors), f"{2 * core.sensors} × int16")
        ports = {"sources": In(8), "threshold": In(32), "load": In(1), "frame_error": Out(1)}
        super().__init__(
            {
                "i": In(stream.Signature(samples)),
                "o": Out(stream.Signature(results(core.form.results))),
                **ports,
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, core, word = Module(), self._core, self.i.payload
        m.submodules.words = words = Slack(offered(core.sensors), WideQueue)
        m.d.comb += words.i.payload.eq(Cat(word.data, word.first, self.sources, self.threshold, self.load))
        m.d.comb += [words.i.valid.eq(self.i.valid), self.i.ready.eq(words.i.ready)]
        source, deal = words.o, Deal(core.job, core.form.lanes)
        form = core.form

        def then(name: str, block: Any) -> Any:
            nonlocal source
            source = streams.chain(m, source, **{name: reset_late(m, name, block)})
            return block

        intake = then("intake", Intake(core.sensors, core.samples, core.points))
        then("steps", Sweep(source.payload.shape(), 1, deal.steps, gapless=form.is_paced))
        then("sums", Sums(source.payload.shape(), deal))
        then("unfolder", Unfolder(source.payload.shape(), deal))
        scaler = then("scaler", Scaler(source.payload.shape(), deal.size**2 // (1 if form.is_paced else 2)))
        if form.slots > 1:
            m.d.comb += then("holdback", Holdback(source.payload.shape())).finished.eq(scaler.finished)
        units = [
            Jacobi(source.payload.shape(), core.sensors, form.slots, form.is_paced) for _ in range(form.units)
        ]
        source = in_turns(m, source, "jacobi", units, partial(reset_late, m))
        then("ranker", Ranker(source.payload.shape(), core.points, form.vectors))
        projector = then("projector", Projector(source.payload.shape(), core.points, core.bearings))
        then("reporter", Reporter(source.payload.shape(), core))
        # The queues at the ports are reset on time. They are then empty and unready until the rest has been.
        source = streams.chain(m, source, results=Slack(source.payload.shape()))
        wiring.connect(m, source, wiring.flipped(self.o))
        m.d.comb += [projector.write.eq(intake.write), intake.released.eq(projector.released)]
        # Until its own reset arrives, the intake may still report a fault from before.
        m.d.comb += self.frame_error.eq(intake.error & ~ResetSignal("intake"))
        return m
