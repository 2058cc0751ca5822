"""``senseline compile``."""

from typing import Annotated

from typer import Argument, Option

from senseline import compiling, targets
from senseline.cli import options
from senseline.cli.console import report, working


def command(
    subjects: Annotated[
        list[str] | None,
        Argument(
            help="Any of orb, which covers stereo and places, doa and conv.",
            show_default="all",
            metavar="SUBJECT",
        ),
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
    names = list(dict.fromkeys(each.lower() for each in subjects or compiling.SUBJECTS))
    chosen = list(dict.fromkeys(compiling.target_name(each.lower()) for each in target or []))
    with working("compiling"):
        done = [
            compiling.fill_cache(*names, target=each, threads=threads)
            for each in chosen or [compiling.target_name()]
        ]
    lines = [
        f"Compiled {', '.join(names)} for {', '.join(done)}",
        f"On a processor whose best target is another, set SENSELINE_TARGET={done[0]}",
    ]
    report(as_json, {"subjects": names, "targets": done}, lines)
