"""Each datasheet's choice of code, and its worked examples. A file is imported when it is wanted."""

from importlib import import_module
from typing import Any

from senseline import hw
from senseline.datasheet.sheet import Sheet

#: Kernels that are only software, and the files that hold their sheets.
SOFTWARE = {"orb": "extractor", "music": "music", "boxes": "boxes"}
_CORES = {"fast": "corners", "moments": "corners", "frontend": "corners", "peaks": "peaks", "conv": "conv"}


def sheet_of(subject: Any, parameters: dict[str, Any]) -> Sheet:
    """The sheet of a kernel by name, of a core, or of anything that a user has written."""
    if isinstance(subject, str):
        if subject not in SOFTWARE:
            raise ValueError(
                f"there is no datasheet {subject!r}; name one of {', '.join(SOFTWARE)}, or pass a core"
            )
        return getattr(import_module(f"{__name__}.{SOFTWARE[subject]}"), subject)(**parameters)
    if isinstance(subject, hw.Core):
        if parameters:
            raise ValueError("a core takes its parameters when it is made")
        hw.tools.version("amaranth")  # says what to install
        if type(subject).__module__.startswith("senseline.") and subject.name in _CORES:
            return getattr(import_module(f"{__name__}.{_CORES[subject.name]}"), subject.name)(subject)
    return import_module(f"{__name__}.own").own(subject, parameters)
