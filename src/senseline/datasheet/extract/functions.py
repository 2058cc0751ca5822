"""Interface tables of Python functions and classes, from their signatures and from calls that were made."""

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from senseline.datasheet.document import Port, code
from senseline.datasheet.extract import annotations, docstrings
from senseline.datasheet.extract.docstrings import Entry, Prose

_UNKNOWN = inspect.Parameter.empty
_LONGEST_VALUE = 60
_STARS: dict[Any, str] = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


class Call:
    """A call that is made at once and remembered, so that a table can give the sizes that went in and out."""

    def __init__(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
        self.function = function
        self.arguments = inspect.signature(function).bind(*arguments, **keywords).arguments
        self.result = function(*arguments, **keywords)


def _size(value: Any, annotated: str, documented: str) -> str:
    """Describe a size and type, from the value if there is one.

    Otherwise it comes from the annotation, unless that is vaguer than the docstring.
    """
    if isinstance(value, np.ndarray):
        return f"{' × '.join(map(str, value.shape))}, {value.dtype}"
    if isinstance(value, list):
        return f"list of {len(value)}"
    if isinstance(value, bool | int | float | str | np.generic):
        return "float64" if type(value) is float else type(value).__name__
    kind = (documented or annotated) if annotated in {"", "ArrayLike", "ndarray", "Any"} else annotated
    return code(kind) if kind else "not annotated"


def _shown(label: str, value: Any) -> str:
    """Return `value` after `label`, or nothing for an array, a long value or one that cannot be typed in."""
    value = value.item() if isinstance(value, np.generic) else value
    text = repr(float(f"{value:.6g}") if isinstance(value, float) else value)
    if value is not _UNKNOWN and (inspect.isclass(value) or inspect.isroutine(value)):
        text = value.__name__
    typed = isinstance(value, str) or not re.search(r"<|np\.", text)
    plain = value is not _UNKNOWN and not isinstance(value, np.ndarray) and typed
    return f"{label}: {code(text)}." if plain and len(text) <= _LONGEST_VALUE else ""


def parameters(function: Any, prose: Prose, given: dict[str, Any]) -> Iterator[Port]:
    """Yield a row for each parameter.

    Those of a class, and optional ones that are not arrays, have the direction "parameter" instead of "in".
    """
    hints, entries = annotations.of(function), prose.members | prose.parameters
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if place == 0 and name in {"self", "cls"}:
            continue
        annotated, documented = hints.get(name, Entry()), entries.get(name, Entry())
        optional = parameter.default is not _UNKNOWN and not annotated.kind.startswith("ArrayLike")
        yield Port(
            _STARS.get(parameter.kind, "") + name,
            "parameter" if optional or inspect.isclass(function) else "in",
            _size(given.get(name, _UNKNOWN), annotated.kind, documented.kind),
            documented.description or annotated.description,
            _shown("Here", given[name]) if name in given else _shown("Default", parameter.default),
        )


def _results(function: Any, prose: Prose, result: Any) -> Iterator[Port]:
    """Yield a row for each result that the docstring names, or else for each attribute of the result."""
    annotated, entries = annotations.of(function).get("return", Entry()), prose.returns
    if len(entries) > 1:
        values = list(result) if isinstance(result, tuple) else [_UNKNOWN] * len(entries)
    elif not entries and result is not _UNKNOWN and (entries := docstrings.read(type(result)).members):
        values = [getattr(result, name) for name in entries]
    elif entries or annotated.kind not in {"", "None"}:
        entries, values = entries or {"result": Entry()}, [result]
    else:
        return
    for (name, entry), value in zip(entries.items(), values, strict=True):
        kind = annotated.kind if len(values) == 1 else "" if value is _UNKNOWN else type(value).__name__
        size, description = _size(value, kind, entry.kind), entry.description or annotated.description
        yield Port(name, "out", size, description, _shown("Here", value))


def ports(subject: Any, calls: tuple[Call, ...] = ()) -> list[Port]:
    """Return the interface table of a function, or of a class's constructor and its ``__call__``."""
    prose, given = docstrings.read(subject), [call.arguments for call in calls] or [{}, {}]
    result = calls[-1].result if calls else _UNKNOWN
    rows = list(parameters(subject, prose, given[0]))
    if not inspect.isclass(subject):
        return [*rows, *_results(subject, prose, result)]
    if method := next((vars(base)["__call__"] for base in subject.__mro__ if "__call__" in vars(base)), None):
        prose, known = docstrings.read(method), {row.name for row in rows}
        rows += [row for row in parameters(method, prose, given[-1]) if row.name not in known]
        rows += _results(method, prose, result)
    return rows
