"""``senseline hw``. Each action becomes a subcommand for each core, with the core's parameters as options."""

import inspect
from collections.abc import Callable
from dataclasses import Field, asdict, fields
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from senseline import hw
from senseline.cli import options
from senseline.cli.console import count, report
from senseline.cli.cores import CORES
from senseline.cli.outputs import Guard
from senseline.hw.synthesis import GOAL_MHZ, TARGETS

app = typer.Typer(no_args_is_help=True, help="Generate, simulate and synthesise streaming hardware.")

TargetName = StrEnum("TargetName", list(TARGETS))  # type: ignore[misc]


def _summary(kind: type[hw.Core]) -> str:
    return inspect.cleandoc(kind.__doc__ or "").partition("\n")[0]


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
        cores.append({"name": kind.name, "description": _summary(kind), "parameters": known})
        lines.append(f"{kind.name}: {_summary(kind)}")
        for name, facts in known.items():
            option, default = name.replace("_", "-"), facts["default"]
            usage = f"--{option} {'N' if default is None else default}"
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
    as_json: options.Json = False,
) -> None:
    """Write a core's Verilog, with a self-checking testbench and its vectors."""
    files = list(map(str, hw.export(core, output, module=module)))
    report(as_json, {**_describe(core), "files": files}, [f"Wrote {file}" for file in files])


def _simulate(
    core: hw.Core,
    trial: partial[hw.Trial],
    clock_mhz: Annotated[float, typer.Option("--clock-mhz", "--clock", help="The clock, in MHz.")] = GOAL_MHZ,
    vcd: Annotated[Path | None, typer.Option(help="Save the ports' waveforms.", metavar="FILE")] = None,
    as_json: options.Json = False,
) -> None:
    """Run a core's Verilog on a file, clock by clock, and compare with the reference."""
    Guard(value for value in trial.keywords.values() if isinstance(value, Path)).check(vcd)
    if vcd and vcd.suffix.lower() != ".vcd":
        raise ValueError(f"--vcd takes a name ending in .vcd, not {vcd}")
    stimulus, expected = trial()
    # Twice, back to back: only that shows the rate at which frames can follow each other.
    run = hw.simulate(core, hw.Beats.join([stimulus] * 2), vcd=vcd, clock_mhz=clock_mhz)
    wrong = run.output.differences(hw.Beats.join([expected] * 2))
    period = round((run.taken_at[-1] - run.taken_at[len(stimulus) - 1]) / stimulus.first.sum())
    rate = clock_mhz * 1e6 / period
    finished = int(run.sent_at[: len(expected)].max(initial=0))
    document = {
        **_describe(core),
        "equals_reference": not wrong,
        "wrong_words": wrong,
        "words_in": len(stimulus),
        "words_out": len(expected),
        "cycles": finished - int(run.taken_at[0]) + 1,
        "cycles_per_frame": period,
        "latency_cycles": finished - int(run.taken_at[len(stimulus) - 1]),
        "clock_mhz": clock_mhz,
        "frames_per_second": rate,
        **core.figures(period),
        "vcd": vcd and str(vcd),
    }
    verdict = f"DIFFERS FROM the reference in {count(wrong, 'word')}" if wrong else "equals the reference"
    lines = [
        f"{core.name} {verdict}: {len(stimulus):,} words in and {len(expected):,} out, sent twice",
        f"  {document['cycles']:,} cycles from the first word in to the last word out",
        f"  latency {document['latency_cycles']:,} cycles, from the last word in to the last word out",
        f"  a frame every {period:,} cycles: {rate:,.1f} frames/s at {clock_mhz:g} MHz",
        *(f"  {name.replace('_', ' ')}: {value:.4g}" for name, value in core.figures(period).items()),
        *([f"Waveforms in {vcd}"] if vcd else []),
    ]
    report(as_json, document, lines)
    raise typer.Exit(1 if wrong else 0)


def _report(
    core: hw.Core,
    target: Annotated[
        TargetName, typer.Option(case_sensitive=False, help="The family of FPGAs.")
    ] = TargetName["xc7"],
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


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Those that the user supplies."""
    return {
        name: parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in {"core", "trial"}
    }


def _core_option(field: Field[Any]) -> inspect.Parameter:
    kind, described = field.metadata["option"] or field.type, field.metadata["description"]
    annotation = Annotated[kind, typer.Option(help=described, rich_help_panel="Core")]  # type: ignore[valid-type]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
    )


def _command(action: Callable[..., None], kind: type[hw.Core]) -> Callable[..., None]:
    """`action` as a function of the core's parameters, its own, and those of the trial if it takes one."""
    takes_trial = "trial" in inspect.signature(action).parameters
    for_trial, for_action = _parameters(CORES[kind]) if takes_trial else {}, _parameters(action)
    for_core = {field.name: _core_option(field) for field in fields(kind)}

    def command(**values: Any) -> None:
        def pick(names: dict[str, Any]) -> dict[str, Any]:
            return {name: values[name] for name in names}

        core = kind(**pick(for_core))
        trial = [partial(CORES[kind], core, **pick(for_trial))] if takes_trial else []
        action(core, *trial, **pick(for_action))

    everything = for_trial | for_action | for_core
    if len(everything) < len(for_trial) + len(for_action) + len(for_core):
        raise TypeError(f"a parameter of {kind.__name__} has the name of another option of {action.__name__}")
    command.__annotations__ = {name: parameter.annotation for name, parameter in everything.items()}
    vars(command)["__signature__"] = inspect.Signature(list(everything.values()))
    return command


for _name, _action in (("export", _export), ("simulate", _simulate), ("report", _report)):
    _group = typer.Typer(no_args_is_help=True, help=_action.__doc__, subcommand_metavar="CORE [ARGS]...")
    app.add_typer(_group, name=_name)
    for _kind in CORES:
        _group.command(_kind.name, help=_summary(_kind), rich_help_panel="Cores")(_command(_action, _kind))
