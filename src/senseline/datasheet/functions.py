"""Interface tables of Python functions and classes, from their signatures and from calls that were made."""

import inspect
import re
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from senseline.datasheet import docstrings
from senseline.datasheet.docstrings import Entry, Prose
from senseline.datasheet.document import Port, code

_UNKNOWN = inspect.Parameter.empty
_LONGEST_VALUE = 60


class Call:
    """A call that is made at once, and remembered. Its table gives the sizes that went in and came out."""

    def __init__(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
        self.function = function
        self.arguments = inspect.signature(function).bind(*arguments, **keywords).arguments
        self.result = function(*arguments, **keywords)


def _annotations(function: Any) -> dict[str, Any]:
    function = function.__init__ if inspect.isclass(function) else function
    with suppress(Exception):  # a name in quotes may not resolve, and then stays text
        return typing.get_type_hints(function, include_extras=True)
    return inspect.get_annotations(function)


def _annotated(annotation: Any) -> Entry:
    """The type as short text, and any description that ``Annotated`` gives it."""
    if annotation is _UNKNOWN:
        return Entry()
    annotation, *notes = typing.get_args(annotation) if hasattr(annotation, "__metadata__") else [annotation]
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    kind = "array" if re.search("_SupportsArray|ArrayLike", text) else re.sub(r"\b(\w+\.)+", "", text)
    return Entry(kind, " ".join(note for note in notes if isinstance(note, str)))


def _size(value: Any, annotated: Entry, documented: Entry) -> str:
    if isinstance(value, np.ndarray):
        return f"{' × '.join(map(str, value.shape))}, {value.dtype}"
    if isinstance(value, list):
        return f"list of {len(value)}"
    if isinstance(value, bool | int | float | str | np.generic):
        return "float64" if type(value) is float else type(value).__name__
    kind = annotated.kind if annotated.kind not in {"", "array", "ndarray", "Any"} else documented.kind
    return code(kind or annotated.kind) if kind or annotated.kind else "not annotated"


def shown(value: Any) -> str:
    """A value as short code; nothing for an array, or an object that does not print itself."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    unprintable = value is _UNKNOWN or isinstance(value, np.ndarray) or " at 0x" in text
    return "" if unprintable or len(text) > _LONGEST_VALUE else code(text)


def parameters(function: Any, prose: Prose, given: dict[str, Any]) -> Iterator[Port]:
    """A row for each parameter. Those of a class, and options that are no arrays, are *parameters*."""
    annotations = _annotations(function)
    for name, parameter in inspect.signature(function).parameters.items():
        annotated, documented = _annotated(annotations.get(name, _UNKNOWN)), prose.entries.get(name, Entry())
        optional = parameter.default is not _UNKNOWN and annotated.kind != "array"
        value, label = (given[name], "Here") if name in given else (parameter.default, "Default")
        yield Port(
            name,
            "parameter" if optional or inspect.isclass(function) else "in",
            _size(given.get(name, _UNKNOWN), annotated, documented),
            documented.description or annotated.description,
            shown(value) and f"{label}: {shown(value)}.",
        )


def _results(function: Any, prose: Prose, result: Any) -> Iterator[Port]:
    """A row for each result that the docstring names, or else for each attribute of what came back."""
    returned = _annotations(function).get("return", _UNKNOWN)
    annotated, entries = _annotated(returned), prose.returns
    if len(entries) > 1:
        values = list(result) if isinstance(result, tuple) else [_UNKNOWN] * len(entries)
    elif not entries and result is not _UNKNOWN and (entries := docstrings.read(type(result)).entries):
        values = [getattr(result, name) for name in entries]
    elif returned in (None, type(None), "None") or (returned is _UNKNOWN and not entries):
        return
    else:
        entries, values = entries or {"result": Entry()}, [result]
    for (name, entry), value in zip(entries.items(), values, strict=True):
        kind = annotated if len(values) == 1 else Entry(type(value).__name__ * (not entry.kind))
        description = entry.description or annotated.description
        yield Port(
            name, "out", _size(value, kind, entry), description, shown(value) and f"Here: {shown(value)}."
        )


def ports(subject: Any, calls: tuple[Call, ...] = ()) -> list[Port]:
    """The table of a function; or of a class's constructor, and of what its instances take when called."""
    prose, given = docstrings.read(subject), [call.arguments for call in calls] or [{}, {}]
    result = calls[-1].result if calls else _UNKNOWN
    rows = list(parameters(subject, prose, given[0]))
    if not inspect.isclass(subject):
        return [*rows, *_results(subject, prose, result)]
    if method := next((vars(base)["__call__"] for base in subject.__mro__ if "__call__" in vars(base)), None):
        prose, known = docstrings.read(method), {"self", *(row.name for row in rows)}
        rows += [row for row in parameters(method, prose, given[-1]) if row.name not in known]
        rows += _results(method, prose, result)
    return rows
