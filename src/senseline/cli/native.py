"""``senseline native``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from senseline import native
from senseline.cli import options
from senseline.cli.console import report, working

_Platform = StrEnum("_Platform", {name: name for name in native.PLATFORMS})  # type: ignore[misc]


def command(
    output: Annotated[Path, options.output("The folder for include/, lib/ and transports/.", "DIR")],
    target: Annotated[
        _Platform | None, options.choice("The system that it will run on; by default, this one.")
    ] = None,
    force: options.Force = False,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Build the C library of the ORB kernels, with headers that drop into ORB-SLAM3."""
    with working("compiling the library"):
        files = native.build(output, target and str(target), force=force, threads=threads)
    report(as_json, {"files": files}, [f"Saved {path}" for path in files])
