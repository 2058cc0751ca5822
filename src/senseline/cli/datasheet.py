"""``senseline datasheet``, with a subcommand for each entry of the catalogue."""

import ast
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer
from typer.core import TyperGroup

from senseline import hw
from senseline.catalogue import CORE_SHEETS, KERNELS
from senseline.cli import options
from senseline.cli.console import report, warn, working
from senseline.cli.hw import TargetName
from senseline.cli.signatures import described, of_core, spread

_OWN = "package.module:Name"
#: A function that is given the module `datasheet`, which is slow to import, and returns a document.
Maker = Callable[[Any], Any]


class _Names(TyperGroup):
    """Sends any name with a colon or a dot to the command for the user's own code."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        own = args[0] != _OWN and (":" in args[0] or "." in args[0])
        return super().resolve_command(ctx, [_OWN, *args] if own else args)


def _write(
    make: Maker,
    output: Annotated[Path, options.output("The datasheet's name, ending in .html or .md.")],
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    from senseline import datasheet

    datasheet.check_name(output, force=force)
    with working("making the datasheet"):
        document = make(datasheet)
    files = datasheet.save(document, output, force=force)
    if document.undescribed:
        warn(f"the source does not describe {', '.join(document.undescribed)}")
    lines = [f"Saved to {output}", *([f"Pictures in {files[-1].parent}"] if len(files) > 1 else [])]
    report(as_json, {"files": files, "undescribed": document.undescribed}, lines)


def _kernel(name: str, settings: dict[str, Any]) -> Maker:
    return lambda datasheet: datasheet.describe(name, settings)


def _core(
    core: hw.Core,
    target: Annotated[
        list[TargetName] | None, options.choice("Add the resources on this family of FPGAs.")
    ] = None,
    simulate: Annotated[bool, Option(help="Measure the timing, which needs a C++ compiler.")] = True,
) -> Maker:
    return lambda datasheet: datasheet.describe(core, simulate=simulate, targets=map(str, target or ()))


def _own(
    name: Annotated[
        str, Argument(help="It is found as Python finds it, from the current folder.", metavar=_OWN)
    ],
    settings: Annotated[
        list[str] | None,
        Option("--set", help="An argument for a component's constructor.", metavar="NAME=VALUE"),
    ] = None,
) -> Maker:
    parameters = {}
    for key, equals, value in (text.partition("=") for text in settings or ()):
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {key!r}")
        parameters[key.strip()] = value
        with suppress(SyntaxError, ValueError):
            parameters[key.strip()] = ast.literal_eval(value.strip())
    return lambda datasheet: datasheet.describe_import(name, parameters)


app = Typer(
    cls=_Names,
    no_args_is_help=True,
    subcommand_metavar="NAME [ARGS]...",
    help="Write the design document of a kernel, a core, or your own code.",
)
for _name, _entry in KERNELS.items():
    _make = spread(partial(_kernel, _name), settings=described(_entry.settings, "Settings"))
    app.command(_name, help=_entry.summary, rich_help_panel="Kernels")(spread(_write, make=_make))
for _name, (_kind, *_) in CORE_SHEETS.items():
    _make = spread(_core, core=of_core(_kind))
    app.command(_name, help=_kind.summary(), rich_help_panel="Cores")(spread(_write, make=_make))
_summary = "Your own Amaranth component or annotated function. Its module is imported, and so runs."
app.command(_OWN, help=_summary, rich_help_panel="Your own")(spread(_write, make=_own))
