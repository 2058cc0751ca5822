"""Interface tables of Amaranth designs, from their signatures and the layouts of their words."""

import enum
import re
from collections.abc import Iterator
from typing import Any

from amaranth.hdl import Shape, Signal, Value, ValueCastable
from amaranth.lib import data, stream, wiring

from senseline._base import wording
from senseline.datasheet.document import Port, bit_range, code
from senseline.datasheet.extract import docstrings
from senseline.datasheet.extract.docstrings import Entry
from senseline.hw.blocks.streams import Word

Entries = dict[str, Entry]


def _layout(shape: Any) -> Any:
    try:
        return data.Layout.cast(shape)
    except TypeError:
        return None


def size(shape: Any) -> str:
    if isinstance(array := _layout(shape), data.ArrayLayout):
        return size(array.elem_shape) if array.length == 1 else f"{array.length} × {size(array.elem_shape)}"
    plain = Shape.cast(shape)
    return wording.count(plain.width, "bit") + (", signed" if plain.signed else "")


def _values(shape: Any, initial: Any = None) -> str:
    """Describe an enumeration's encodings, and any initial value that was given."""
    named = shape.__members__.items() if isinstance(shape, enum.EnumMeta) else ()  # type: ignore[var-annotated]
    encodings = ", ".join(f"{code(name)} = {member.value}" for name, member in named)
    start = initial.name if isinstance(initial, enum.Enum) else initial
    return " ".join(filter(None, [encodings and f"{encodings}.", initial and f"Initially {code(start)}."]))


def own_entries(shape: Any) -> Entries:
    """Return the descriptions that a layout gives of its own fields."""
    if isinstance(shape, Word):
        return {name: Entry("", description) for name, (_, description) in shape.fields.items()}
    return docstrings.read(shape).members if isinstance(shape, type) else {}


def fields(name: str, shape: Any, low: int, direction: str, entries: Entries) -> Iterator[Port]:
    """Yield a row for each field of a word, with its bits. An array's first element stands for the rest."""
    layout = _layout(shape)
    if isinstance(layout, data.ArrayLayout):
        yield from fields(f"{name}[0]", layout.elem_shape, low, direction, entries)
    elif layout is not None:
        own = own_entries(shape)
        for key, field in layout:
            path, start = f"{name}.{key}", low + field.offset
            if field.width:
                entry = entries.get(path.replace("[0]", ""), own.get(key, Entry()))
                where = f"{bit_range(start, field.width)} {size(field.shape)}"
                yield Port(path, direction, where, entry.description, _values(field.shape))
                yield from fields(path, field.shape, start, direction, entries)


def members(prefix: str, signature: Any, entries: Entries) -> Iterator[Port]:
    """Yield a row for each member of a signature, and for the fields and members within it."""
    for key, member in signature.members.items():
        name, direction = prefix + key, "in" if member.flow == wiring.In else "out"
        copies = "".join(f"{length} × " for length in member.dimensions)
        description = entries.get(name, Entry()).description
        if member.is_port:
            yield Port(
                name, direction, copies + size(member.shape), description, _values(member.shape, member.init)
            )
            yield from fields(name, member.shape, 0, direction, entries)
        elif isinstance(inner := member.signature, stream.Signature):
            payload = inner.members["payload"].shape
            fixed = {"valid": inner.always_valid, "ready": inner.always_ready}
            handshake = ", ".join(f"`{name}` (always 1)" if fixed[name] else f"`{name}`" for name in fixed)
            what = f"{copies}stream: `payload` of {size(payload)}, {handshake}"
            yield Port(name, direction, what, description, _values(payload))
            yield from fields(
                name, payload, 0, direction, {k.replace(".payload", ""): v for k, v in entries.items()}
            )
        else:
            own = docstrings.read(type(inner if member.flow == wiring.Out else inner.flip())).members
            yield Port(name, direction, f"{copies}interface", description)
            yield from members(f"{name}.", inner, {f"{name}.{k}": v for k, v in own.items()} | entries)


def _signals(design: Any, entries: Entries) -> Iterator[Port]:
    """Yield a row for each public signal of a design with no signature.

    Only its docstring gives directions.
    """
    for name, value in vars(design).items():
        if (
            not name.startswith("_")
            and isinstance(value, Value | ValueCastable)
            and isinstance(Value.cast(value), Signal)
        ):
            entry = entries.get(name, Entry())
            stated = re.search(r"(?i)\b(in|out)(put)?\b", entry.kind)
            direction = stated[1].lower() if stated else "not stated"
            yield Port(name, direction, size(value.shape()), entry.description, _values(value.shape()))
            yield from fields(name, value.shape(), 0, direction, entries)


def ports(design: Any) -> list[Port]:
    """Return the interface table of a component, or of any other elaboratable."""
    entries = docstrings.read(type(design)).members
    return list(
        members("", design.signature, entries) if hasattr(design, "signature") else _signals(design, entries)
    )
