"""Datasheets of what is named on a command line, and of cores as they are exported."""

import inspect
import pkgutil
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from senseline import hw
from senseline._base.files import PathLike
from senseline.datasheet.document import Document
from senseline.datasheet.outline import describe
from senseline.datasheet.registers import wrapper_section
from senseline.datasheet.writing import check_name, save
from senseline.hw.design import module_name


def describe_import(name: str, parameters: dict[str, Any] | None = None) -> Document:
    """Make the datasheet of your own ``package.module:Name``, looking in the current folder first.

    The module is imported, and so runs. Anything that it prints goes to standard error.

    Raises
    ------
    ValueError
        If the name is not found, or importing or describing it fails in any way.

    Examples
    --------
    >>> from senseline import datasheet
    >>> datasheet.describe_import("textwrap:dedent").title
    '`dedent`'
    """
    if re.search(r"[/\\]|\.py(:|$)", name):
        raise ValueError(
            "name a module, not a file: package.module:Name, as in blinker:Blinker for blinker.py"
        )
    sys.path.insert(0, here := str(Path.cwd()))
    try:
        with redirect_stdout(sys.stderr):
            subject = pkgutil.resolve_name(name)
            if isinstance(subject, str):
                raise TypeError("it is a string, not a function or a class")
            if inspect.isclass(subject) and issubclass(subject, hw.Core):
                return describe(subject(**parameters or {}))
            return describe(subject, parameters)
    except (Exception, SystemExit) as error:  # The user's code may raise anything.
        hint = "; `parameters=` gives one" if "required" in str(error) and "argument" in str(error) else ""
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"cannot document {name}: {kind}{error}{hint}") from error
    finally:
        sys.path.remove(here)


def export(
    core: hw.Core,
    folder: PathLike,
    *,
    module: str | None = None,
    system: int | None = None,
    clock_mhz: float | None = None,
    kind: str | None = "html",
    force: bool = False,
) -> tuple[list[Path], list[str]]:
    """Do as `hw.export` does, and add the core's datasheet as ``"html"`` or ``"md"``, unless `kind` is None.

    Returns
    -------
    files
        All the files that were written.
    notes
        Warnings for the user, such as that the datasheet has no timing because there is no C++ compiler.

    Raises
    ------
    OSError
        As `hw.export` does, and likewise for the datasheet's file.
    ValueError
        As `hw.export` does, or if `kind` is not a format of datasheets.

    Examples
    --------
    >>> from senseline import datasheet
    >>> from senseline.orb.rtl import FastCore
    >>> files, notes = datasheet.export(FastCore(), "rtl")
    >>> files[-1].name, notes
    ('senseline_fast.html', [])
    """
    stem, notes = Path(folder, module_name(core, module)), []
    if sheet := Path(f"{stem}.{kind}") if kind else None:
        check_name(sheet, force=force, inputs=core.files)
    files = hw.export(core, folder, module=module, system=system, clock_mhz=clock_mhz, force=force)
    if sheet:
        try:
            hw.tools.compiler()
        except hw.tools.ToolError as error:
            notes.append(f"the datasheet has no timing: {error}")
        document = describe(core, simulate=not notes, module=module)
        if system is not None:
            document.sections.append(wrapper_section(core, system, module))
        files += save(document, sheet, force=force)
    optional = (Path(f"{stem}{end}") for end in (".html", ".md", "_system.v", "_system.h"))
    stale = (path for path in optional if path not in files and path.exists())
    return files, notes + [f"{path} was not rewritten, and may describe an earlier build" for path in stale]
