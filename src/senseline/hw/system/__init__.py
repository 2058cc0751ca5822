"""The system wrapper, which puts any core behind AXI4-Lite registers and the streams of a plain DMA engine.

Importing this needs no extra.
"""

from senseline.hw.system.design import STREAM_BITS, elaborate_system, system_module
from senseline.hw.system.register_map import Flag, Register, registers

__all__ = ["STREAM_BITS", "Flag", "Register", "elaborate_system", "registers", "system_module"]
