"""Writing Yosys's netlists as Verilog-2001 that a person can review.

Yosys's own writer gives every operator a numbered wire and leaves widths implicit, which lint refuses. This
one keeps the signals' names, folds operators into expressions, turns the multiplexers before registers back
into ``if`` and ``case``, and spells out every extension.
"""

from senseline.hw.verilog.memories import UNFILLED
from senseline.hw.verilog.modules import write
from senseline.hw.verilog.names import RESERVED, escaped
from senseline.hw.verilog.netlist import PURPOSE, STATES

__all__ = ["PURPOSE", "RESERVED", "STATES", "UNFILLED", "escaped", "write"]
