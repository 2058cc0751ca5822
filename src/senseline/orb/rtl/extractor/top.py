"""The ``orb`` core's streams, and the choice among its engines."""

from typing import Any

from amaranth.hdl import Module, Mux, ResetSignal, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Slack
from senseline.hw.blocks.resets import reset_late
from senseline.orb.common.commands import FAST, Operation
from senseline.orb.rtl.extractor.cells import Detector
from senseline.orb.rtl.extractor.describer import Describer
from senseline.orb.rtl.extractor.pyramid import Resizer
from senseline.orb.rtl.extractor.search import Searcher
from senseline.orb.rtl.extractor.sequencer import Sequencer
from senseline.orb.rtl.extractor.words import REPLY

_WORD = streams.beat(64, "8 × uint8, or 4 × uint16")


class Orb(wiring.Component):
    """The extractor's streams: commands in, and a reply to each.

    A command is two packets. The first is a header and a table, and the second is a level's pixels, with each
    row padded to whole words. Commands run one at a time, and either side may stall at any time.

    Members
    -------
    i : In(stream)
        The commands.
    i.first
        It is ignored.
    i.last
        Ends each of a command's two packets.
    o : Out(stream)
        The replies. Each is one packet, whose last word is a status: 0 if all went well.
    o.first
        High with a reply's first word.
    o.last
        High with the status.
    frame_error : Out(1)
        Pulses when a packet has the wrong length, or a header or a table is refused.

    Steps
    -----
    1. Sequencer: reads the header and the table, and gives each word of pixels its place.
    2. Run one engine: to resize, to detect or to describe. The faster core can do the first two at once.
    3. Close the reply: with the status.
    """

    def __init__(self, core: Any) -> None:
        self._core = core
        super().__init__(
            {"i": In(stream.Signature(_WORD)), "o": Out(stream.Signature(_WORD)), "frame_error": Out(1)}
        )

    def _engines(self) -> dict[str, Any]:
        """Return each engine by name, followed by its operations."""
        width, height, lanes = self._core.max_width, self._core.max_height, self._core.pixels_per_clock
        describer = {"describer": (Describer(width, lanes), Operation.DESCRIBE)}
        if lanes == FAST:
            return {
                "searcher": (Searcher(width, height), Operation.RESIZE, Operation.DETECT, Operation.SEARCH),
                **describer,
            }
        return {
            "resizer": (Resizer(width, height), Operation.RESIZE),
            "detector": (Detector(width, lanes), Operation.DETECT),
            **describer,
        }

    def elaborate(self, platform: Any) -> Module:
        m, width, height = Module(), self._core.max_width, self._core.max_height
        m.submodules.commands = commands = Slack(REPLY)
        # The queues at the ports are reset on time. They are then empty and unready until the rest has been.
        sequencer = Sequencer(width, height, self._core.pixels_per_clock)
        m.submodules.sequencer = reset_late(m, "sequencer", sequencer)
        m.submodules.replies = replies = Slack(_WORD)
        m.d.comb += [
            commands.i.payload.data.eq(self.i.payload.data),
            commands.i.payload.last.eq(self.i.payload.last),
        ]
        m.d.comb += [commands.i.valid.eq(self.i.valid), self.i.ready.eq(commands.i.ready)]
        wiring.connect(m, commands.o, sequencer.i)
        wiring.connect(m, replies.o, wiring.flipped(self.o))

        reply = replies.i
        scan = sequencer.o
        word = Signal(REPLY)
        m.d.comb += [word.last.eq(1), reply.valid.eq(sequencer.refusing)]
        engines = self._engines()
        m.d.comb += engines["describer"][0].resetting.eq(ResetSignal())
        for name, (engine, *operations) in engines.items():
            m.submodules[name], chosen = reset_late(m, name, engine), Signal(name=f"{name}_chosen")
            m.d.sync += chosen.eq(sequencer.header.operation.matches(*operations))
            m.d.comb += [engine.header.eq(sequencer.header), engine.entry.eq(sequencer.entry)]
            m.d.comb += [engine.i.payload.eq(scan.payload), engine.i.valid.eq(scan.valid & chosen)]
            m.d.comb += engine.o.ready.eq(reply.ready)
            with m.If(chosen):
                m.d.comb += scan.ready.eq(engine.i.ready)
            with m.If(engine.o.valid):  # Each engine's word begins with the fields of a reply's.
                m.d.comb += [word.eq(engine.o.payload), reply.valid.eq(1)]

        opening = Signal(init=1)
        sent = reply.valid & reply.ready
        with m.If(sent):
            m.d.sync += opening.eq(word.last)
        m.d.comb += [
            reply.payload.data.eq(Mux(word.last, sequencer.status, word.data)),
            reply.payload.last.eq(word.last),
        ]
        m.d.comb += [reply.payload.first.eq(opening), sequencer.replied.eq(sent & word.last)]
        m.d.comb += self.frame_error.eq(sequencer.error & ~ResetSignal("sequencer"))
        return m
