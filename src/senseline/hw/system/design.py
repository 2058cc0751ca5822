"""The wrapper as a netlist, around that of its core."""

from functools import lru_cache

from senseline.hw.core import Core
from senseline.hw.design import Design, elaborate, from_component, module_name

#: The widths that the wrapper's streams may have.
STREAM_BITS = (32, 64, 128, 256)
_PURPOSE = "The core between two streams of packets, with its other ports behind AXI4-Lite."


def system_module(core: Core, stream_bits: int, module: str | None = None) -> str:
    """Check the width of the streams, and return the name of the wrapper around the Verilog `module`."""
    if stream_bits not in STREAM_BITS:
        raise ValueError(f"the system wrapper's streams have 32, 64, 128 or 256 bits, not {stream_bits!r}")
    if pace := core.pace:
        best = {bits: -(-8 * pace.size // bits) for bits in STREAM_BITS}
        if best[stream_bits] > pace.clocks:
            enough = next(bits for bits in STREAM_BITS if best[bits] <= pace.clocks)
            raise ValueError(
                f"streams of {stream_bits} bits take {best[stream_bits]:,} clocks at best, not the "
                f"{pace.clocks:,} asked for; that needs streams of {enough} bits"
            )
    return f"{module_name(core, module)}_system"


@lru_cache(maxsize=16)
def elaborate_system(core: Core, stream_bits: int, module: str | None = None) -> Design:
    """Build the wrapper, with streams of `stream_bits`, around `core` as the Verilog `module`."""
    name, inner = system_module(core, stream_bits, module), elaborate(core, module)
    from senseline.hw.system.wrapper import Wrapper

    return from_component(core, name, Wrapper(inner, int(stream_bits)), _PURPOSE, inner)
