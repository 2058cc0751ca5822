"""Memories that are always written before their contents count, so that the Verilog need not fill them."""

from typing import Any

from amaranth.lib import memory

from senseline.hw.verilog import UNFILLED


def block_ram(shape: Any, depth: int, **attributes: Any) -> memory.Memory:
    """Return a memory whose reads are not used if they meet a write, so synthesis need not make that safe."""
    return memory.Memory(
        shape=shape, depth=depth, init=[], attrs={**attributes, "no_rw_check": 1, UNFILLED: 1}
    )


def lut_ram(shape: Any, depth: int) -> memory.Memory:
    """Return a small memory of LUTs, which can be read within a clock."""
    return memory.Memory(shape=shape, depth=depth, init=[], attrs={"ram_style": "distributed", UNFILLED: 1})
