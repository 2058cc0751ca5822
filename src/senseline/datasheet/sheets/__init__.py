"""Each datasheet's choice of code, and its worked examples. A file is imported when it is wanted."""

from importlib import import_module
from typing import Any

from senseline import hw
from senseline.catalogue import CORE_SHEETS, CORES, KERNELS
from senseline.datasheet.sheet import Sheet


def _function(file: str, name: str) -> Any:
    return getattr(import_module(f"{__name__}.{file}"), name)


def sheet_of(subject: Any, parameters: dict[str, Any]) -> Sheet:
    """Return the sheet of a kernel by name, of a core, or of anything that a user has written."""
    if isinstance(subject, str):
        if subject not in KERNELS:
            raise ValueError(
                f"there is no datasheet {subject!r}; name one of {', '.join([*KERNELS, *CORE_SHEETS])}"
            )
        return _function(KERNELS[subject].sheet, subject)(**parameters)
    if isinstance(subject, hw.Core):
        if parameters:
            raise ValueError("a core takes its parameters when it is made")
        hw.tools.version("amaranth")  # This says what to install.
        if (entry := CORES.get(subject.name)) and type(subject) is entry.kind:
            return _function(entry.sheet, subject.name)(subject)
    return _function("own", "own")(subject, parameters)
