"""The AXI4-Lite registers."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.system.register_map import ADDRESS_BITS, Register

#: The ports of AXI4-Lite, as the side that answers sees them.
LITE = {
    **{"awaddr": In(ADDRESS_BITS), "awvalid": In(1), "awready": Out(1)},
    **{"wdata": In(32), "wstrb": In(4), "wvalid": In(1), "wready": Out(1)},
    **{"bresp": Out(2), "bvalid": Out(1), "bready": In(1)},
    **{"araddr": In(ADDRESS_BITS), "arvalid": In(1), "arready": Out(1)},
    **{"rdata": Out(32), "rresp": Out(2), "rvalid": Out(1), "rready": In(1)},
}


class Control(wiring.Component):
    """Registers behind AXI4-Lite, each with a port of its name in lower case.

    The port of a read-only register is its value, and that of a ``w1c`` register sets its bits. The others
    are outputs. Every access is answered with OKAY, since a bus error would stop some processors: an address
    with no register reads as 0 and ignores writes.
    """

    def __init__(self, registers: list[Register]) -> None:
        self._registers = registers
        ports = {
            f"{each.name.lower()}_{'set' if each.access == 'w1c' else 'value'}": In(each.bits)
            for each in registers
            if each.access in {"ro", "w1c"}
        }
        ports |= {f"{each.name.lower()}_value": Out(each.bits) for each in registers if each.access != "ro"}
        super().__init__({**LITE, **ports})

    def value(self, name: str) -> Any:
        """Return the port with the value of the register `name`."""
        return getattr(self, f"{name.lower()}_value")

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # A write is taken once its address and its data are both there.
        m.d.sync += self.awready.eq(self.awvalid & self.wvalid & ~self.awready & ~self.bvalid)
        m.d.sync += self.bvalid.eq(self.awready | (self.bvalid & ~self.bready))
        m.d.comb += self.wready.eq(self.awready)
        for register in self._registers:
            if register.access == "ro":
                continue
            value = self.value(register.name)
            chosen = Signal(name=f"write_{register.name.lower()}")
            mask = Signal(register.bits, name=f"{register.name.lower()}_mask")
            m.d.comb += chosen.eq(self.awready & (self.awaddr[2:] == register.offset // 4))
            m.d.comb += mask.eq(Cat((chosen & strobe).replicate(8) for strobe in self.wstrb))
            written = self.wdata[: register.bits] & mask
            if register.access == "w1c":  # An event wins over a write in the same clock, so none is lost.
                m.d.sync += value.eq(value & ~written | getattr(self, f"{register.name.lower()}_set"))
            else:
                m.d.sync += value.eq(written if register.access == "wo" else value & ~mask | written)

        m.d.sync += self.arready.eq(self.arvalid & ~self.arready & ~self.rvalid)
        m.d.sync += self.rvalid.eq(self.arready | (self.rvalid & ~self.rready))
        with m.If(self.arready), m.Switch(self.araddr[2:]):
            for register in self._registers:
                with m.Case(register.offset // 4):
                    m.d.sync += self.rdata.eq(0 if register.access == "wo" else self.value(register.name))
            with m.Default():
                m.d.sync += self.rdata.eq(0)
        return m
