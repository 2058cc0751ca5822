"""Building blocks for streaming cores, and the tools that export, simulate and synthesise any of them.

Importing this needs no extra. The blocks, and running any tool, need the ``hw`` extra.
"""

from senseline.hw import tools
from senseline.hw.bundle.files import export
from senseline.hw.core import Beats, Core, Framing, Trial
from senseline.hw.sim.measurement import Measurement, measure
from senseline.hw.sim.run import Run, simulate
from senseline.hw.synthesis import Report, report
from senseline.hw.system import Register, registers

__all__ = [
    "Beats",
    "Core",
    "Framing",
    "Measurement",
    "Register",
    "Report",
    "Run",
    "Trial",
    "export",
    "measure",
    "registers",
    "report",
    "simulate",
    "tools",
]
