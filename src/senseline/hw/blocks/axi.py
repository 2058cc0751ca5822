"""A core behind flat AXI4-Stream ports, under the names that Vivado infers interfaces from."""

from typing import Any

from amaranth.hdl import ClockDomain, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class AxiStream(wiring.Component):
    """Wraps a component whose streams `i` and `o` carry beats. Its other ports keep their names.

    Members
    -------
    aclk : In
        The clock.
    aresetn : In
        A synchronous reset, active low. One clock of it discards the words in flight. While it is low, so are
        `s_axis_tready` and `m_axis_tvalid`.
    s_axis_tdata, m_axis_tdata
        The word, padded to whole bytes.
    s_axis_tuser, m_axis_tuser
        High with a frame's first word.
    s_axis_tlast, m_axis_tlast
        High with a line's last word.
    s_axis_tvalid, m_axis_tvalid
        The source offers a word, and holds it until it is taken.
    s_axis_tready, m_axis_tready
        The sink takes the word, if one is offered.
    """

    def __init__(self, core: wiring.Component) -> None:
        self._core = core
        self._wires: dict[str, Any] = {}
        members = {"aclk": In(1), "aresetn": In(1)}
        for prefix, side, along, back in (("s_axis", core.i, In, Out), ("m_axis", core.o, Out, In)):
            word = side.payload
            wires = {"tdata": word.data, "tuser": word.first, "tlast": word.last, "tvalid": side.valid}
            for name, wire in {**wires, "tready": side.ready}.items():
                self._wires[f"{prefix}_{name}"] = Value.cast(wire).as_unsigned()
                bits = -(-len(Value.cast(wire)) // 8) * 8 if name == "tdata" else 1
                members[f"{prefix}_{name}"] = (along if name in wires else back)(bits)
        for name, member in core.signature.members.items():
            if member.is_port:
                self._wires[name], members[name] = getattr(core, name), member
        super().__init__(members)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain()
        m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]
        m.submodules.core = self._core
        for name, wire in self._wires.items():
            port = getattr(self, name)
            if name in {"s_axis_tready", "m_axis_tvalid"}:
                # A neighbour with another reset must not see a word move that the core discards (AMD UG934).
                wire = wire & self.aresetn
            m.d.comb += wire.eq(port) if self.signature.members[name].flow == In else port.eq(wire)
        return m
