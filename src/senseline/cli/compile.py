"""``senseline compile``."""

from typing import Annotated

from typer import Argument, Option

from senseline import compiling, targets
from senseline.cli import options
from senseline.cli.console import report, working


def command(
    subjects: Annotated[
        list[str] | None, Argument(help="Any of orb, doa and conv.", show_default="all", metavar="SUBJECT...")
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(
            help=f"One of {', '.join(targets.TARGETS)}. Give it again for another.",
            show_default="this processor's",
            metavar="NAME",
        ),
    ] = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Fill the cache of compiled code, for any processor that has the target."""
    names = [each.lower() for each in subjects or compiling.SUBJECTS]
    wanted: list[str | None] = [each.lower() for each in target] if target else [None]
    with working("compiling"):
        done = [compiling.fill_cache(*names, target=each, threads=threads) for each in wanted]
    lines = [
        f"Compiled {', '.join(names)} for {', '.join(done)}",
        f"A processor with more uses this code if SENSELINE_TARGET={done[-1]} is set",
    ]
    report(as_json, {"subjects": names, "targets": done}, lines)
