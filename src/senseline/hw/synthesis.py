"""Resources and clock rate, as open tools estimate them."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from senseline._base import arguments
from senseline.hw import tools
from senseline.hw.core import VIDEO_MHZ, Core
from senseline.hw.design import Design, elaborate
from senseline.hw.system import elaborate_system
from senseline.hw.verilog import escaped


class Part(NamedTuple):
    """An FPGA: its name, the most of each resource that it has, and its options for nextpnr."""

    name: str
    capacity: dict[str, int]
    place_and_route: tuple[str, ...] = ()

    def holds(self, counts: dict[str, int]) -> bool:
        return all(counts[resource] <= most for resource, most in self.capacity.items())


class Target(NamedTuple):
    """A family of FPGAs: its parts from the smallest, how Yosys maps to it, and what each cell counts as."""

    parts: tuple[Part, ...]
    command: str
    cells: dict[str, dict[str, int]]


#: With nextpnr's defaults, a design that needs the larger part is slower, and takes far longer to route.
#: That router fails on some seeds unless the clock is on one of the package's clock pins.
_FOR_LARGE = "--placer", "static", "--router", "router2", "--lpf", "clock.lpf", "--lpf-allow-unconstrained"
# That router needs the clock on a clock pin. nextpnr's defaults make a slower layout, and take far longer.
_CLOCK_PIN = 'LOCATE COMP "clock" SITE "G2";\n'


def _ecp5(size: int, *more: str, **capacity: int) -> Part:
    options = f"--{size}k", "--speed", "8", "--package", "CABGA381", *more
    return Part(f"Lattice ECP5-{size}k, speed grade 8", capacity, options)


TARGETS = {
    "xc7": Target(
        (Part("AMD 7 series", {}),),
        "synth_xilinx -family xc7 -flatten -noiopad -noclkbuf",
        {
            "lut": {
                **dict.fromkeys(
                    ["INV", "LUT1", "LUT2", "LUT3", "LUT4", "LUT5", "LUT6", "SRL16E", "SRLC32E"], 1
                ),
                **{"RAM32X1S": 1, "RAM64X1S": 1, "RAM128X1S": 2, "RAM32X1D": 2, "RAM64X1D": 2},
                **dict.fromkeys(["RAM256X1S", "RAM128X1D", "RAM32M", "RAM64M"], 4),
            },
            "ff": dict.fromkeys(["FDRE", "FDSE", "FDCE", "FDPE"], 1),
            "bram": {"RAMB18E1": 1, "RAMB36E1": 2},
            "dsp": {"DSP48E1": 1},
            "free": dict.fromkeys(["CARRY4", "MUXF7", "MUXF8"], 0),
        },
    ),
    "ecp5": Target(
        (_ecp5(45, lut=43_848, bram=108, dsp=72), _ecp5(85, *_FOR_LARGE, lut=83_640, bram=208, dsp=156)),
        "synth_ecp5",
        {
            "lut": {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
            "ff": {"TRELLIS_FF": 1},
            "bram": {"DP16KD": 1, "PDPW16KD": 1},
            "dsp": {"MULT18X18D": 1},
            "free": dict.fromkeys(["PFUMX", "L6MUX21"], 0),
        },
    ),
}


@dataclass(frozen=True)
class Report:
    """A core's cost on one family of FPGAs, as `report` estimates it.

    Attributes
    ----------
    lut
        The number of LUTs. Shift registers and memories made of LUTs count too.
    bram
        The number of block RAMs of 18 kbit.
    fmax_mhz
        The highest clock rate after routing, or None if the core was not routed.
    cells
        Yosys's own count of each primitive.
    part
        The family's smallest FPGA that holds it, or else its largest.
    """

    target: str
    lut: int
    ff: int
    bram: int
    dsp: int
    fmax_mhz: float | None
    cells: dict[str, int]
    tools: dict[str, str]
    part: str = ""


def _harness(design: Design) -> str:
    """Return Verilog that puts the core between registers, with only three pins.

    The core's own ports would not fit the package, and paths to them would not be timed.
    """
    connections, bits = [".aclk(clock)"], {}
    for bus, ports in (("sources", design.inputs), ("results", design.outputs)):
        bits[bus] = 0
        for name, width in ports.items():
            if name != "aclk":
                connections.append(f".{escaped(name)}({bus}[{bits[bus]} +: {width}])")
                bits[bus] += width
    return f"""
        module harness(input clock, input serial_in, output serial_out);
            reg [{bits["sources"] - 1}:0] sources;
            wire [{bits["results"] - 1}:0] results;
            reg [{bits["results"] - 1}:0] sinks, folded;
            always @(posedge clock) begin
                // With the inversion, no register of the core is a copy of one here, to be merged away.
                sources <= {{~sources, serial_in}};
                sinks <= results;
                folded <= folded >> 1 ^ sinks;
            end
            assign serial_out = folded[0];
            {design.module} core({", ".join(connections)});
        endmodule
    """


def _fmax(design: Design, target: Target, part: Part, folder: Path, seed: int) -> float:
    tools.log.warning("senseline: placing and routing %s (up to half an hour)", design.core.name)
    (folder / "harness.v").write_text(_harness(design))
    (folder / "clock.lpf").write_text(_CLOCK_PIN)
    tools.yosys(folder, "read_verilog design.v harness.v", f"{target.command} -top harness -json routed.json")
    goal = "--freq", str(VIDEO_MHZ), "--timing-allow-fail", "--seed", str(seed)
    tools.yowasp(
        "nextpnr_ecp5",
        folder,
        *part.place_and_route,
        *goal,
        "--json",
        "routed.json",
        "--report",
        "timing.json",
    )
    [clock] = json.loads((folder / "timing.json").read_text())["fmax"].values()
    return round(clock["achieved"], 1)


def report(
    core: Core, target: str = "xc7", *, route: bool = True, seed: int = 1, system: int | None = None
) -> Report:
    """Synthesise `core` for `target`, which is ``"xc7"`` or ``"ecp5"``, and return its cost.

    With `route`, an ECP5 design is also placed and routed from `seed`, which gives its clock rate. With
    `system`, the cost includes the system wrapper with streams of that many bits.

    Raises
    ------
    ImportError, OSError
        If the ``hw`` extra is missing, or a tool fails.
    ValueError
        If `target` is unknown, or `seed` or `system` is out of range.

    Examples
    --------
    >>> from senseline import hw
    >>> from senseline.doa.rtl import PeaksCore
    >>> cost = hw.report(PeaksCore(points=64, region=2), "ecp5", route=False)
    >>> cost.lut > 0, cost.dsp, cost.fmax_mhz
    (True, 0, None)
    """
    if target not in TARGETS:
        raise ValueError(f"there is no target {target!r}; choose from {', '.join(TARGETS)}")
    seed = arguments.integer("seed", seed, 1, 2**31 - 1)
    design = elaborate(core) if system is None else elaborate_system(core, system)
    family = TARGETS[target]
    route = route and bool(family.parts[0].place_and_route)
    versions = {tool: tools.version(tool) for tool in ("amaranth", "yosys", "nextpnr_ecp5")[: 2 + route]}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "design.v").write_text(design.verilog + (design.inner.verilog if design.inner else ""))
        tools.log.warning("senseline: synthesising %s for %s", core.name, target)
        tools.yosys(
            folder,
            "read_verilog design.v",
            f"{family.command} -top {design.module}",
            "delete t:$scopeinfo",  # These only record where the modules were.
            "tee -o cells.json stat -json",
        )
        cells = json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"]
        if unknown := set(cells).difference(*family.cells.values()):
            raise tools.ToolError(f"Yosys used cells whose cost is not known: {', '.join(sorted(unknown))}")
        counts = {
            resource: sum(cost * cells.get(cell, 0) for cell, cost in family.cells[resource].items())
            for resource in ("lut", "ff", "bram", "dsp")
        }
        part = next((each for each in family.parts if each.holds(counts)), None)
        if route and not part:
            needs = ", ".join(f"{count:,} {name.upper()}s" for name, count in counts.items())
            raise tools.ToolError(f"{core.name} needs {needs}, which no part has; give `route=False`")
        fmax = _fmax(design, family, part, folder, seed) if route and part else None
    return Report(
        target, **counts, fmax_mhz=fmax, cells=cells, tools=versions, part=(part or family.parts[-1]).name
    )
