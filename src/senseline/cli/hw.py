"""``senseline hw``. Each action becomes a subcommand for each core, with the core's parameters as options."""

from dataclasses import asdict, fields
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from senseline import hw
from senseline.cli import options
from senseline.cli.console import count, report, warn
from senseline.cli.cores import CORES
from senseline.cli.datasheet import describe, why_not_simulated
from senseline.cli.signatures import awaiting_core, of_core, spread, summary
from senseline.hw.design import module_name
from senseline.hw.measurement import GOAL_MHZ
from senseline.hw.synthesis import TARGETS
from senseline.ownership import Guard

app = typer.Typer(no_args_is_help=True, help="Generate, simulate and synthesise streaming hardware.")


class Sheet(StrEnum):
    """The format of the datasheet that goes with the Verilog."""

    html = "html"
    md = "md"
    none = "none"


def _describe(core: hw.Core) -> dict[str, Any]:
    return {"core": core.name, "parameters": core.parameters()}


@app.command("list")
def list_cores(as_json: options.Json = False) -> None:
    """Show the cores and their parameters."""
    cores, lines = [], []
    for kind in CORES:
        known = {
            field.name: {"default": field.default, "description": field.metadata["description"]}
            for field in fields(kind)
        }
        cores.append({"name": kind.name, "description": summary(kind), "parameters": known})
        lines.append(f"{kind.name}: {summary(kind)}")
        for name, facts in known.items():
            option, default = name.replace("_", "-"), facts["default"]
            usage = f"--{option} {option.upper() if default is None else default}"
            if isinstance(default, bool):
                usage = f"--{option}, --no-{option}"
            lines.append(f"  {usage:22} {facts['description']}")
    report(as_json, {"cores": cores}, lines)


def _export(
    core: hw.Core,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the files.", metavar="DIR")],
    module: Annotated[
        str | None, typer.Option(help="The module's name.", show_default="senseline_CORE")
    ] = None,
    sheet: Annotated[
        Sheet, typer.Option("--datasheet", case_sensitive=False, help="The format of the design document.")
    ] = Sheet.html,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a core's Verilog, a self-checking testbench with its vectors, and its datasheet."""
    from senseline import datasheet

    sheets = {kind: output / f"{module_name(core, module)}.{kind}" for kind in (Sheet.html, Sheet.md)}
    if path := sheets.pop(sheet, None):
        datasheet.check_name(path, force=force, inputs=core.files)
    files = hw.export(core, output, module=module, force=force)
    if path:
        if reason := why_not_simulated():  # the Verilog needs no compiler, so that must not stop an export
            warn(f"warning: the datasheet has no timing: {reason}")
        files += datasheet.save(describe(core, simulate=not reason, module=module), path, force=force)
    for stale in filter(Path.exists, sheets.values()):
        warn(f"warning: {stale} was not rewritten, and may describe an earlier build")
    report(
        as_json, {**_describe(core), "files": list(map(str, files))}, [f"Saved to {file}" for file in files]
    )


def _simulate(
    core: hw.Core,
    trial: partial[hw.Trial],
    clock_mhz: Annotated[float, typer.Option("--clock-mhz", "--clock", help="The clock, in MHz.")] = GOAL_MHZ,
    vcd: Annotated[Path | None, typer.Option(help="Save the ports' waveforms.", metavar="FILE")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Run a core's Verilog on a file, clock by clock, and compare with the reference."""
    inputs = [value for value in trial.keywords.values() if isinstance(value, Path)]
    Guard([*inputs, *core.files], force).check(vcd, suffix=".vcd")
    run = hw.measure(core, trial(core), clock_mhz=clock_mhz, vcd=vcd)
    wrong, figures = run.wrong_words, core.figures(run.cycles_per_frame)
    verdict = f"DIFFERS FROM the reference in {count(wrong, 'word')}" if wrong else "equals the reference"
    lines = [
        f"{core.name} {verdict}: {run.words_in:,} words in and {run.words_out:,} out, sent twice",
        f"  {run.cycles:,} cycles from the first word in to the last word out",
        f"  latency {run.latency_cycles:,} cycles, from the last word in to the last word out",
        f"  a frame every {run.cycles_per_frame:,} cycles: {run.frames_per_second:,.1f} frames/s at "
        f"{clock_mhz:g} MHz",
        *(f"  {name.replace('_', ' ')}: {value:.4g}" for name, value in figures.items()),
        *([f"Waveforms in {vcd}"] if vcd else []),
    ]
    document = {
        **_describe(core),
        "equals_reference": not wrong,
        **asdict(run),
        **figures,
        "vcd": vcd and str(vcd),
    }
    report(as_json, document, lines, failed=bool(wrong))


def _report(
    core: hw.Core,
    target: Annotated[
        options.TargetName, typer.Option(case_sensitive=False, help="The family of FPGAs.")
    ] = options.TargetName["xc7"],
    route: Annotated[bool, typer.Option(help="On ECP5, place and route to find the clock rate.")] = True,
    seed: Annotated[int, typer.Option(help="For the placer.")] = 1,
    as_json: options.Json = False,
) -> None:
    """Estimate a core's resources with Yosys, and on ECP5 its clock rate with nextpnr."""
    cost = hw.report(core, str(target), route=route, seed=seed)
    lines = [
        f"{core.name} on {TARGETS[target].part}, as estimated by open tools",
        f"  LUTs        {cost.lut:7,}  shift registers and LUT memories included",
        f"  Flip-flops  {cost.ff:7,}",
        f"  Block RAMs  {cost.bram:7,}  of 18 kbit",
        f"  DSP blocks  {cost.dsp:7,}",
        *([f"  Clock, MHz  {cost.fmax_mhz:7.1f}  after routing"] if cost.fmax_mhz else []),
    ]
    report(as_json, {**_describe(core), **asdict(cost)}, lines)


for _name, _action in (("export", _export), ("simulate", _simulate), ("report", _report)):
    _group = typer.Typer(no_args_is_help=True, help=_action.__doc__, subcommand_metavar="CORE [ARGS]...")
    app.add_typer(_group, name=_name)
    for _kind, _trial in CORES.items():
        _groups = {"core": of_core(_kind)} | (
            {"trial": awaiting_core(_trial)} if _action is _simulate else {}
        )
        _group.command(_kind.name, help=summary(_kind), rich_help_panel="Cores")(spread(_action, **_groups))
