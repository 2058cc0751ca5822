"""The commands, and the one place where an error becomes a message and an exit status."""

import sys
import warnings
from typing import Annotated

import typer

from senseline import __version__
from senseline.backends import Unavailable
from senseline.cli import classify, datasheet, demo, doa, doa_simulate, hw, info, match, options, orb
from senseline.cli.console import report, warn
from senseline.cli.signatures import spread

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command("orb")(spread(orb.command, settings=options.extractor))
app.command("match")(spread(match.command, settings=options.extractor))
app.command("doa")(doa.command)
app.command("doa-simulate")(doa_simulate.command)
app.command("classify")(classify.command)
app.add_typer(hw.app, name="hw")
app.add_typer(datasheet.app, name="datasheet")
app.command("demo")(demo.command)
app.command("info")(info.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"senseline {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fast, exact sensing kernels."""


def main() -> None:
    """Run the command line."""
    # Pillow warns of sizes and damage. Our own limit applies, and damage that matters is an error.
    warnings.filterwarnings("ignore", module="PIL")
    try:
        app(prog_name="senseline")
    except (ImportError, MemoryError, OSError, Unavailable, ValueError) as error:
        message = str(error) or "out of memory"
        if isinstance(error, OSError) and error.filename:
            message = f"cannot open {error.filename}: {error.strerror}"
        warn(f"error: {message}")
        _tell_scripts(message)
        sys.exit(1)
    except SystemExit as exit:
        if exit.code == 2:  # Typer has refused the options, and printed why
            _tell_scripts(getattr(exit.__context__, "format_message", lambda: "bad options")())
        raise


def _tell_scripts(message: str) -> None:
    if "--json" in sys.argv:
        report(True, {"errors": [{"error": message}]}, [])
