"""The wrapper's top level, which joins its blocks to an instance of the core's own Verilog."""

from itertools import pairwise
from typing import Any

from amaranth.hdl import Cat, ClockDomain, Instance, Module, Mux, ResetInserter, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.design import Design
from senseline.hw.system.control import LITE, Control
from senseline.hw.system.frames import Closer, Opener
from senseline.hw.system.packets import Buffer, Intake, piece, resizers
from senseline.hw.system.register_map import EVENTS, identity, registers


class Wrapper(wiring.Component):
    """A core between two streams of packets, with its other ports behind AXI4-Lite.

    Members
    -------
    aclk, aresetn : In
        The one clock, and its synchronous reset, which is active low.
    irq : Out
        High while a bit is set in both ``STATUS`` and ``IRQ_ENABLE``.
    """

    def __init__(self, design: Design, stream_bits: int) -> None:
        self._design, self._size = design, stream_bits // 8
        members = {"aclk": In(1), "aresetn": In(1)} | {f"s_axi_{name}": each for name, each in LITE.items()}
        for prefix, along, back in (("s_axis", In, Out), ("m_axis", Out, In)):
            widths = {"tdata": stream_bits, "tkeep": self._size, "tlast": 1, "tvalid": 1}
            members |= {f"{prefix}_{name}": along(bits) for name, bits in widths.items()}
            members[f"{prefix}_tready"] = back(1)
        super().__init__(members | {"irq": Out(1)})

    def _streams(self, m: Module, clear: Signal, opener: Opener, closer: Closer) -> tuple[Any, Any, Signal]:
        """Build both chains of blocks. Return the core's two streams, and the flag of a bad ``tkeep``."""
        size_in, size_out = (self._design.size(f"{side}_axis_tdata") for side in "sm")
        intake = Intake(self._size)
        inward: dict[str, Any] = {"intake": intake, "input_buffer": Buffer(piece(self._size))}
        inward |= resizers("input", self._size, size_in) | {"opener": opener}
        outward: dict[str, Any] = {"closer": closer} | resizers("output", size_out, self._size)
        outward["output_buffer"] = last = Buffer(piece(self._size))
        for chain in (inward, outward):
            for name, block in chain.items():
                m.submodules[name] = ResetInserter(clear)(block)
            for source, sink in pairwise(chain.values()):
                wiring.connect(m, source.o, sink.i)
        m.d.comb += [
            intake.i.payload.eq(Cat(self.s_axis_tdata, self.s_axis_tkeep, self.s_axis_tlast)),
            intake.i.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(intake.i.ready & self.aresetn & ~clear),
            Cat(self.m_axis_tdata, self.m_axis_tkeep, self.m_axis_tlast).eq(last.o.payload),
            self.m_axis_tvalid.eq(last.o.valid & self.aresetn),
            last.o.ready.eq(self.m_axis_tready),
        ]
        return opener.o, closer.i, intake.bad_keep

    def _lines(self, m: Module, clear: Signal, opener: Opener, lines: stream.Interface) -> None:
        """Tell the closer how many lines each frame's output has."""
        framing = self._design.core.framing
        if not framing or framing.lines_out:
            m.d.comb += [lines.payload.eq(framing.lines_out if framing else 1), lines.valid.eq(1)]
            m.d.comb += opener.may_start.eq(1)
            return
        # The height may be set anew while earlier frames are still inside the core.
        heights = Buffer(lines.payload.shape())
        m.submodules.heights = ResetInserter(clear)(heights)
        wiring.connect(m, heights.o, lines)
        m.d.comb += [
            heights.i.payload.eq(framing.size[0] if framing.size else opener.height),
            heights.i.valid.eq(opener.o.valid & opener.o.ready & opener.o.payload.first),
            opener.may_start.eq(heights.i.ready),
        ]

    def _count(self, m: Module, control: Control, events: dict[str, Any], ended: Signal) -> None:
        """Keep the status, the counters and the interrupt."""
        sent = Signal()
        kept = Signal(range(self._size + 1))
        done = Signal()
        length = Signal(32)
        m.d.sync += [sent.eq(self.m_axis_tvalid & self.m_axis_tready), kept.eq(sum(self.m_axis_tkeep))]
        m.d.sync += done.eq(self.m_axis_tvalid & self.m_axis_tready & self.m_axis_tlast)
        with m.If(control.value("CONTROL")):
            m.d.sync += length.eq(0)
        with m.Elif(sent):
            m.d.sync += length.eq(Mux(done, 0, length + self._size))
        with m.If(done):
            m.d.sync += control.value("BYTES_OUT").eq(length + kept)
        failed = Signal()
        m.d.sync += failed.eq(Cat(*events.values()).any())
        for name, happened in (("PACKETS_IN", ended), ("PACKETS_OUT", done), ("ERRORS", failed)):
            with m.If(happened):
                m.d.sync += control.value(name).eq(control.value(name) + 1)
        m.d.comb += control.status_set.eq(Cat({"DONE": done, **events}[flag.name] for flag in EVENTS))
        m.d.sync += self.irq.eq((control.value("STATUS") & control.value("IRQ_ENABLE")).any())

    def elaborate(self, platform: Any) -> Module:
        m, design, core = Module(), self._design, self._design.core
        m.domains.sync = sync = ClockDomain()
        m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]
        m.submodules.control = control = Control(registers(core))
        for name, member in LITE.items():
            inner, port = getattr(control, name), getattr(self, f"s_axi_{name}")
            gated = inner & self.aresetn if name.endswith("valid") else inner
            m.d.comb += inner.eq(port) if member.flow == In else port.eq(gated)
        m.d.comb += control.value("ID").eq(identity(core))

        clear = control.value("CONTROL")
        opener, closer = (
            Opener(design.size("s_axis_tdata"), core.framing, core.grouping),
            Closer(design.size("m_axis_tdata")),
        )
        into, out_of, bad_keep = self._streams(m, clear, opener, closer)
        self._lines(m, clear, opener, closer.lines)

        frame_error = Signal()
        wires = {"aclk": self.aclk, "aresetn": self.aresetn & ~clear, "frame_error": frame_error}
        for prefix, side in (("s_axis", into), ("m_axis", out_of)):
            word = side.payload
            pins = {"tdata": word.data, "tuser": word.first, "tlast": word.last, "tvalid": side.valid}
            wires |= {f"{prefix}_{name}": wire for name, wire in {**pins, "tready": side.ready}.items()}
        for port in design.settings:  # The core and the opener must see the same values throughout a frame.
            wires[port] = Signal(design.ports[port], name=port)
            with m.If(opener.start):
                m.d.sync += wires[port].eq(control.value(port))
        if core.framing and not core.framing.size:
            m.d.comb += [opener.width.eq(wires["width"]), opener.height.eq(wires["height"])]
        if core.grouping:
            m.d.comb += opener.loading.eq(wires[core.grouping.port])
        connections = {
            f"{'i' if port in design.inputs else 'o'}_{port}": wires[port]
            if port in wires
            else control.value(port)
            for port in design.ports
        }
        m.submodules[core.name] = Instance(design.module, **connections)

        events = {"FRAME_ERROR": frame_error, "SHORT_PACKET": opener.short, "LONG_PACKET": opener.long}
        self._count(m, control, events | {"BAD_SIZE": opener.bad_size, "BAD_KEEP": bad_keep}, opener.ended)
        return m
