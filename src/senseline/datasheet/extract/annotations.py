"""Type annotations as short text."""

import inspect
import types
import typing
from contextlib import suppress
from typing import Annotated, Any, Literal, Union

from senseline.datasheet.extract.docstrings import Entry

_NUMPY_ALIASES = {"_SupportsArray": "ArrayLike", "_DTypeDict": "DTypeLike"}


def _text(annotation: Any, notes: list[str]) -> str:
    """Return `annotation` as text without module names.

    Descriptions in ``Annotated`` are added to `notes`.
    """
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        notes += [note for note in arguments[1:] if isinstance(note, str)]
        return _text(arguments[0], notes)
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if isinstance(annotation, list):
        return f"[{', '.join(_text(each, notes) for each in annotation)}]"
    inner = [_text(each, notes) for each in arguments]
    if origin in (Union, types.UnionType):
        # NumPy's aliases arrive spelt out, in a dozen parts.
        alias = next((name for part, name in _NUMPY_ALIASES.items() if part in str(inner)), None)
        return alias or " | ".join(inner)
    if origin is not None:
        return f"{_text(origin, notes)}[{', '.join(inner)}]" if inner else _text(origin, notes)
    if annotation in (None, types.NoneType, ...):
        return "..." if annotation is ... else "None"
    return getattr(annotation, "__forward_arg__", None) or getattr(annotation, "__name__", str(annotation))


def of(function: Any) -> dict[str, Entry]:
    """Return the type of each parameter and of ``return``, with any description from ``Annotated``."""
    function = function.__init__ if inspect.isclass(function) else function
    hints = inspect.get_annotations(function)
    with suppress(Exception):  # A name in quotes may not resolve, and then stays text.
        hints = typing.get_type_hints(function, include_extras=True)
    entries = {}
    for name, hint in hints.items():
        notes: list[str] = []
        entries[name] = Entry(_text(hint, notes), " ".join(notes))
    return entries
