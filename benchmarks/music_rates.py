"""Measure the music core when it is sized for a rate: ``python benchmarks/music_rates.py [--only PART...]``.

All is for 8 sensors, 128 samples and 256 points. Each part takes from a few minutes to half an hour.
"""

import argparse
import re
import tempfile
from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from amaranth.hdl import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from bound import TRUTH

from senseline import doa, hw
from senseline.doa.rtl import MusicCore
from senseline.doa.rtl.music.jacobi import Jacobi
from senseline.doa.rtl.music.words import CONTEXT, ENTRY
from senseline.hw import tools
from senseline.hw.blocks import streams
from senseline.hw.design import elaborate
from senseline.hw.synthesis import TARGETS, Part

ZYNQ = Part("Zynq-7020", {"lut": 53_200, "ff": 106_400, "bram": 280, "dsp": 220})


def rate(core: MusicCore) -> None:
    array = doa.Array.linear(8, 0.5)
    snapshots, table = (
        doa.simulate(array, TRUTH, 10, batch=8, seed=0),
        array.steering(np.linspace(-90, 90, 256)),
    )
    for sources in (1, 2):
        run = hw.measure(core, core.trial(snapshots, table, sources))
        alone = hw.measure(core, core.trial(snapshots[:1], table, sources)).cycles - core.points
        assert not run.wrong_words
        print(f"sources={sources}: {run.cycles_per_frame} clocks apart, and {alone:,} from in to out")


def depth(core: MusicCore) -> None:
    """Yosys's `sta` adds up the cells' own delays on the worst path. It knows nothing of routing."""
    for each in (MusicCore(), core):
        with tempfile.TemporaryDirectory() as name:
            Path(name, "design.v").write_text(elaborate(each).verilog)
            mapping = f"{TARGETS['xc7'].command} -top senseline_music"
            models = "read_verilog -overwrite -lib -specify +/xilinx/cells_sim.v"
            tools.yosys(Path(name), "read_verilog design.v", mapping, models, "tee -o path.txt sta")
            path = Path(name, "path.txt").read_text()
        [picoseconds] = re.findall(r"Latest arrival time .* is (\d+)", path)
        print(f"clocks={each.clocks}: the slowest path's cells take {picoseconds} ps")


def zynq(core: MusicCore) -> None:
    least = {MusicCore(clocks=clocks).form: clocks for clocks in range(2029, core.clocks, -1)}
    choices = sorted(least.values())

    def fits(clocks: int) -> bool:
        cost = hw.report(MusicCore(clocks=clocks))
        print(
            f"clocks={clocks}: {cost.lut:,} LUTs, {cost.ff:,} FFs, {cost.bram} BRAMs, {cost.dsp} DSPs",
            flush=True,
        )
        return ZYNQ.holds(vars(cost))

    print(f"The least that fits a {ZYNQ.name} is {choices[bisect_left(choices, True, key=fits)]}")


class _Unit(wiring.Component):
    """One Jacobi unit of a paced core, with its words as plain bits."""

    def __init__(self) -> None:
        entry = streams.Word(entry=(ENTRY, ""), context=(CONTEXT, ""), last=(1, ""))
        self._unit = unit = Jacobi(entry, 8, slots=2, is_wide=True)
        given, made = (streams.beat(8 * -(-side.payload.shape().size // 8)) for side in (unit.i, unit.o))
        super().__init__({"i": In(stream.Signature(given)), "o": Out(stream.Signature(made))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.unit = unit = self._unit
        m.d.comb += [
            unit.i.payload.eq(self.i.payload.data),
            unit.i.valid.eq(self.i.valid),
            self.i.ready.eq(unit.i.ready),
        ]
        m.d.comb += [
            self.o.payload.data.eq(unit.o.payload),
            self.o.valid.eq(unit.o.valid),
            unit.o.ready.eq(self.o.ready),
        ]
        return m


@dataclass(frozen=True, kw_only=True)
class _UnitCore(hw.Core):
    name = "jacobi"

    def create(self) -> _Unit:
        return _Unit()

    def examples(self) -> list[hw.Trial]:
        return []


def unit(core: MusicCore) -> None:
    # nextpnr's own placer and router: those that `hw.report` picks for this part take over half an hour.
    part = TARGETS["ecp5"].parts[-1]
    options = part.place_and_route[: part.place_and_route.index("--placer")]
    TARGETS["unit"] = TARGETS["ecp5"]._replace(parts=(part._replace(place_and_route=options),))
    cost = hw.report(_UnitCore(), "unit")
    print(f"One Jacobi unit on a {cost.part}: {cost.lut:,} LUTs, {cost.dsp} DSPs, {cost.fmax_mhz} MHz")


def main() -> None:
    parts = {part.__name__: part for part in (rate, depth, zynq, unit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clocks", type=int, default=288)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](MusicCore(clocks=arguments.clocks))


if __name__ == "__main__":
    main()
