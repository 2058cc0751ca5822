"""The commands, and the one place where an error becomes a message and an exit status."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from typing import Annotated

import typer

from senseline import __version__
from senseline._base.errors import Unavailable
from senseline.cli.commands import Commands
from senseline.cli.console import WARNINGS, report, tell

app = typer.Typer(cls=Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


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
    from PIL import AvifImagePlugin

    AvifImagePlugin.DEFAULT_MAX_THREADS = 1  # Pillow has only this global setting, and --threads must hold.


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """End by an exception when told to stop, as Ctrl-C does, so that drafts are removed on the way out."""
    numbers = [each for each in signal.Signals if each.name in {"SIGTERM", "SIGHUP"}]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # nohup ignores one.
    for number in fatal:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _tell_scripts(message: str) -> None:
    """Print the error as JSON if that is wanted, and leave nothing that would fail again at exit."""
    try:
        with suppress(typer.Exit):
            report("--json" in sys.argv, {"errors": [{"error": message}]}, [])
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    """Run the command line."""
    # Decoders warn of sizes and damage. Our own limit applies, and damage that matters is an error.
    warnings.filterwarnings("ignore", module="PIL")
    for name in ("tifffile", "imagecodecs", "bs4"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label may not fit the terminal's encoding.
    WARNINGS.clear()
    try:
        with _unwinding_on_signals():
            app(prog_name="senseline")
    except (ImportError, MemoryError, OSError, Unavailable, ValueError) as error:
        message = str(error) or "out of memory"
        if isinstance(error, OSError) and error.strerror:
            message = f"cannot {f'open {error.filename}' if error.filename else 'write'}: {error.strerror}"
        tell(f"error: {message}")
        _tell_scripts(message)
        sys.exit(1)
    except SystemExit as exit:
        if exit.code == 2:  # Typer has refused the options, and printed why.
            _tell_scripts(getattr(exit.__context__, "format_message", lambda: "bad options")())
        elif exit.code not in {0, 1}:
            _tell_scripts("it was interrupted")
        raise
