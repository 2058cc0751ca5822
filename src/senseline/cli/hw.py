"""``senseline hw``. Each action becomes a subcommand for each core, with the core's parameters as options."""

from dataclasses import asdict, fields
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from senseline import hw
from senseline._base.ownership import Guard
from senseline._base.wording import count
from senseline.catalogue import CORES
from senseline.cli import options
from senseline.cli.console import report, warn, working
from senseline.cli.signatures import described, of_core, spread
from senseline.hw.sim.run import WAVEFORMS
from senseline.hw.synthesis import TARGETS

app = typer.Typer(no_args_is_help=True, help="Generate, simulate and synthesise streaming hardware.")

TargetName = StrEnum("TargetName", list(TARGETS))  # type: ignore[misc]
_Clock = Annotated[
    float | None,
    typer.Option("--clock-mhz", "--clock", help="The clock, in MHz.", show_default="the core's goal"),
]
_System = Annotated[
    int | None,
    typer.Option(
        help="Add the system wrapper: AXI4-Lite, and DMA streams of 32 to 256 bits.", metavar="BITS"
    ),
]


def _describe(core: hw.Core) -> dict[str, Any]:
    return {"core": core.name, "parameters": core.parameters()}


@app.command("list")
def list_cores(as_json: options.Json = False) -> None:
    """Show the cores and their parameters."""
    cores, lines = [], []
    for kind, *_ in CORES.values():
        known = {
            field.name: {"default": field.default, "description": field.metadata["description"]}
            for field in fields(kind)
        }
        cores.append({"name": kind.name, "description": kind.summary(), "parameters": known})
        lines.append(f"{kind.name}: {kind.summary()}")
        for name, facts in known.items():
            option, default = name.replace("_", "-"), facts["default"]
            usage = f"--{option} {option.upper() if default is None else default}"
            if isinstance(default, bool):
                usage = f"--{option}, --no-{option}"
            lines.append(f"  {usage:22} {facts['description']}")
    report(as_json, {"cores": cores}, lines)


def _export(
    core: hw.Core,
    output: Annotated[Path, options.output("The folder for the files.", "DIR")],
    module: Annotated[
        str | None, typer.Option(help="The module's name.", show_default="senseline_CORE")
    ] = None,
    system: _System = None,
    clock_mhz: _Clock = None,
    sheet: Annotated[
        Literal["html", "md", "none"], options.choice("The format of the design document.", "--datasheet")
    ] = "html",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a core's Verilog, a self-checking testbench with its vectors, its packaging and its datasheet."""
    from senseline import datasheet

    with working("exporting"):
        files, notes = datasheet.export(
            core,
            output,
            module=module,
            system=system,
            clock_mhz=clock_mhz,
            kind=None if sheet == "none" else sheet,
            force=force,
        )
    for note in notes:
        warn(note)
    report(as_json, {**_describe(core), "files": files}, [f"Saved to {file}" for file in files])


def _simulate(
    core: hw.Core,
    trial: partial[hw.Trial],
    clock_mhz: _Clock = None,
    vcd: Annotated[Path | None, typer.Option(help="Save the ports' waveforms.", metavar="FILE")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Run a core's Verilog on a file, clock by clock, and compare with the reference."""
    inputs = [value for value in trial.keywords.values() if isinstance(value, Path)]
    Guard([*inputs, *core.files], force).check(WAVEFORMS, vcd, suffix=".vcd")
    run = hw.measure(core, trial(core), clock_mhz=clock_mhz, vcd=vcd)
    wrong, figures = run.wrong_words, core.figures(run.cycles_per_frame)
    verdict = f"DIFFERS FROM the reference in {count(wrong, 'word')}" if wrong else "equals the reference"
    lines = [
        f"{core.name} {verdict}: {run.words_in:,} words in and {run.words_out:,} out",
        f"  {run.cycles:,} cycles from the first word in to the last word out",
        f"  latency {run.latency_cycles:,} cycles, from the last word in to the last word out",
        f"  a frame every {run.cycles_per_frame:,} cycles: {run.frames_per_second:,.1f} frames/s at "
        f"{run.clock_mhz:g} MHz",
        *(
            f"  {name.replace('_', ' ')}: {value:{'.1%' if name.endswith('busy') else '.4g'}}"
            for name, value in figures.items()
        ),
        *([f"Waveforms in {vcd}"] if vcd else []),
    ]
    document = {**_describe(core), "equals_reference": not wrong, **asdict(run), **figures, "vcd": vcd}
    report(as_json, document, lines, failed=bool(wrong))


def _report(
    core: hw.Core,
    target: Annotated[
        TargetName, typer.Option(case_sensitive=False, help="The family of FPGAs.")
    ] = TargetName["xc7"],
    route: Annotated[bool, typer.Option(help="On ECP5, place and route to find the clock rate.")] = True,
    seed: Annotated[int, typer.Option(help="The seed of the placer's random choices.")] = 1,
    system: _System = None,
    as_json: options.Json = False,
) -> None:
    """Estimate a core's resources with Yosys, and on ECP5 its clock rate with nextpnr."""
    cost = hw.report(core, str(target), route=route, seed=seed, system=system)
    subject = f"{core.name} with its system wrapper" if system else core.name
    lines = [
        f"{subject} on {cost.part}, as estimated by open tools",
        f"  LUTs        {cost.lut:7,}  shift registers and LUT memories included",
        f"  Flip-flops  {cost.ff:7,}",
        f"  Block RAMs  {cost.bram:7,}  of 18 kbit",
        f"  DSP blocks  {cost.dsp:7,}",
        *([f"  Clock, MHz  {cost.fmax_mhz:7.1f}  after routing"] if cost.fmax_mhz else []),
    ]
    report(as_json, {**_describe(core), "system": system, **asdict(cost)}, lines)


for _name, _action in (("export", _export), ("simulate", _simulate), ("report", _report)):
    _group = typer.Typer(no_args_is_help=True, help=_action.__doc__, subcommand_metavar="CORE [ARGS]...")
    app.add_typer(_group, name=_name)
    for _kind, _, _trial in CORES.values():
        _groups = {"core": of_core(_kind)} | ({"trial": described(_trial)} if _action is _simulate else {})
        _group.command(_kind.name, help=_kind.summary(), rich_help_panel="Cores")(spread(_action, **_groups))
