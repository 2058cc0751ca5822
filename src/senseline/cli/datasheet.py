"""``senseline datasheet``."""

import ast
import inspect
import pkgutil
import re
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperGroup

from senseline import boxes, hw
from senseline.cli import options, signatures
from senseline.cli.console import progress_bar, report, warn
from senseline.cli.cores import CORES

_OWN = "package.module:Name"


class Output(NamedTuple):
    """Where a datasheet goes, and how that is announced."""

    path: Path
    force: bool
    as_json: bool


def _output(
    output: Annotated[Path, options.output("The datasheet's name, ending in .html or .md.")],
    force: options.Force = False,
    as_json: options.Json = False,
) -> Output:
    return Output(output, force, as_json)


class _Names(TyperGroup):
    """Sends any name with a colon or a dot to the command for the user's own code."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        own = args[0] != _OWN and (":" in args[0] or "." in args[0])
        return super().resolve_command(ctx, [_OWN, *args] if own else args)


app = typer.Typer(
    cls=_Names,
    no_args_is_help=True,
    subcommand_metavar="NAME [ARGS]...",
    help="Write the design document of a kernel, a core, or your own code.",
)


def describe(subject: Any, parameters: dict[str, Any] | None = None, **how: Any) -> Any:
    """`datasheet.describe`, with a sign of life."""
    from senseline import datasheet

    with progress_bar() as bar:
        bar.add_task("making the datasheet", total=None)
        return datasheet.describe(subject, parameters, **how)


def why_not_simulated() -> str:
    """What is missing for a simulation, if anything is."""
    try:
        hw.tools.compiler()
    except hw.tools.ToolError as error:
        return str(error)
    return ""


def _write(subject: Any, parameters: dict[str, Any], output: Output, **how: Any) -> None:
    from senseline import datasheet

    datasheet.check_name(output.path, force=output.force)
    _deliver(describe(subject, parameters, **how), output)


def _deliver(document: Any, output: Output) -> None:
    from senseline import datasheet

    files = list(map(str, datasheet.save(document, output.path, force=output.force)))
    if document.undescribed:
        warn(f"warning: the source does not describe {', '.join(document.undescribed)}")
    lines = [f"Saved to {output.path}", *[f"Pictures in {Path(files[-1]).parent}"] * (len(files) > 1)]
    report(output.as_json, {"files": files, "undescribed": document.undescribed}, lines)


def _orb(settings: dict[str, Any], output: Output) -> None:
    """ORB-SLAM3's extractor, and matching."""
    _write("orb", settings, output)


def _music(
    output: Output,
    sensors: Annotated[int, typer.Option(help="In the worked example's line array.")] = 8,
    sources: Annotated[int | None, typer.Option(help="How many to look for.", show_default="counted")] = None,
) -> None:
    """Direction finding, narrowband and wideband."""
    _write("music", {"sensors": sensors, "sources": sources}, output)


def _boxes(
    output: Output,
    pitch: Annotated[
        float | None, typer.Option(help="From one character to the next.", show_default="estimated")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(help="How near a false box comes to its neighbours.")
    ] = boxes.TOLERANCE,
    ratio: Annotated[float, typer.Option(help="Their gap must be under this times the pitch.")] = boxes.RATIO,
) -> None:
    """The rule that drops false character detections."""
    _write("boxes", {"pitch": pitch, "tolerance": tolerance, "ratio": ratio}, output)


def _core(
    core: hw.Core,
    output: Output,
    target: Annotated[
        list[options.TargetName] | None,
        typer.Option(
            case_sensitive=False, help="Add resources on this family of FPGAs, and on ECP5 the clock rate."
        ),
    ] = None,
    simulate: Annotated[bool, typer.Option(help="Measure the timing, which needs a C++ compiler.")] = True,
) -> None:
    if simulate and (reason := why_not_simulated()):
        raise OSError(f"{reason}; or leave the timing out with --no-simulate")
    _write(core, {}, output, simulate=simulate, targets=map(str, target or ()))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, not {text!r}")
    with suppress(SyntaxError, ValueError):
        return name.strip(), ast.literal_eval(value.strip())
    return name.strip(), value


def _own(
    name: Annotated[
        str, typer.Argument(help="Found as Python would find it, from the current folder.", metavar=_OWN)
    ],
    output: Output,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", help="An argument for a component's constructor.", metavar="NAME=VALUE"),
    ] = None,
) -> None:
    """Your own Amaranth component or annotated function. Its module is imported, and so runs."""
    from senseline import datasheet

    datasheet.check_name(output.path, force=output.force)
    if re.search(r"[/\\]|\.py(:|$)", name):
        raise ValueError(f"name a module, not a file: {_OWN}, as in blinker:Blinker for blinker.py")
    parameters = dict(map(_setting, settings or ()))
    sys.path.insert(0, str(Path.cwd()))
    try:
        with redirect_stdout(sys.stderr):
            subject = pkgutil.resolve_name(name)
            if inspect.isclass(subject) and issubclass(subject, hw.Core):
                subject, parameters = subject(**parameters), {}
            if isinstance(subject, str):
                raise TypeError("it is a string, not a function or a class")
            document = datasheet.describe(subject, parameters)
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        hint = "; --set NAME=VALUE gives one" * ("required" in str(error) and "argument" in str(error))
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"cannot document {name}: {kind}{error}{hint}") from error
    finally:
        sys.path.remove(str(Path.cwd()))
    _deliver(document, output)


app.command("orb", rich_help_panel="Kernels")(
    signatures.spread(_orb, settings=options.extractor, output=_output)
)
app.command("music", rich_help_panel="Kernels")(signatures.spread(_music, output=_output))
app.command("boxes", rich_help_panel="Kernels")(signatures.spread(_boxes, output=_output))
for _kind in CORES:
    _command = signatures.spread(_core, core=signatures.of_core(_kind), output=_output)
    app.command(_kind.name, help=signatures.summary(_kind), rich_help_panel="Cores")(_command)
app.command(_OWN, rich_help_panel="Your own")(signatures.spread(_own, output=_output))
