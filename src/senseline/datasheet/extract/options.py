"""The options that hardware is built with. They are fixed in its Verilog, so they are not among its ports."""

import enum
import inspect
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from amaranth.hdl import Shape, ShapeCastable

from senseline.datasheet.document import Option, code
from senseline.datasheet.extract import components, docstrings, functions
from senseline.hw import Core

_LONGEST_LIST = 16


def in_words(value: Any) -> str:
    """Describe `value` to a reader who does not know Python."""
    match value:
        case None:
            return "not set"
        case bool() | np.bool_():
            return "yes" if value else "no"
        case enum.Enum() | Path():  # A file is given by its name alone, since datasheets get shared.
            return code(value.name)
        case int() | float() | np.number():
            return str(value)
        case str():
            return code(value)
        case Shape() | ShapeCastable():
            return components.size(value)
        case tuple() | list() if 0 < len(value) <= _LONGEST_LIST:
            return ", ".join(map(in_words, value))
        case tuple() | list() | dict() | set() | np.ndarray():
            return f"{len(value)} values"
    return code(getattr(value, "__name__", None) or type(value).__name__)


def of_core(core: Core, phrases: dict[str, str]) -> Iterator[Option]:
    """Yield the options of `core`. `phrases` describes any whose values are too rich for `in_words`."""
    for field in fields(core):
        value = phrases.get(field.name) or in_words(getattr(core, field.name))
        yield Option(field.name, value, field.metadata.get("description", ""))


def of_component(kind: type, given: dict[str, Any]) -> Iterator[Option]:
    """Yield the arguments of a component's constructor, of which those that are not `given` have defaults."""
    described = {
        row.name.lstrip("*"): row.description for row in functions.parameters(kind, docstrings.read(kind), {})
    }
    bound = inspect.signature(kind).bind(**given)
    bound.apply_defaults()
    for name, value in bound.arguments.items():
        yield Option(name, in_words(value), described[name])
