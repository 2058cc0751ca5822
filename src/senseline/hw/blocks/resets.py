"""Spreading a reset over a core that fills the chip."""

from typing import Any

from amaranth.hdl import ClockDomain, ClockSignal, DomainRenamer, Module, ResetSignal, Value

from senseline.hw.blocks.stages import Stages


def reset_late(m: Module, name: str, block: Any, reset: Value | None = None) -> Any:
    """Return `block` with a reset from a register of its own, which is `ResetSignal(name)` in `m`.

    The reset then has two clocks to cross the chip. For a clock after it, the block still shows its old
    outputs, so neighbours that were reset on time must neither take a word from it nor offer it one.
    A block that is itself reset late passes on the core's `reset`, so that its parts are no later.
    """
    domain = ClockDomain(name, local=True)
    m.domains += domain
    reset = ResetSignal() if reset is None else reset
    late = Stages(m, reset).duplicate(reset, f"{name}_reset")
    m.d.comb += [domain.clk.eq(ClockSignal()), domain.rst.eq(late)]
    return DomainRenamer(name)(block)
