"""Interface tables of Amaranth components, from their signatures and the layouts of their words."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from amaranth.hdl import Fragment, Shape
from amaranth.lib import data, stream, wiring

from senseline.datasheet import docstrings
from senseline.datasheet.docstrings import Entry
from senseline.datasheet.document import Port
from senseline.datasheet.functions import shown
from senseline.hw import Core
from senseline.hw.blocks.axi import AxiStream
from senseline.hw.blocks.streams import Word

Entries = dict[str, Entry]


def _layout(shape: Any) -> Any:
    try:
        return data.Layout.cast(shape)
    except TypeError:
        return None


def _size(shape: Any) -> str:
    if isinstance(array := _layout(shape), data.ArrayLayout):
        return _size(array.elem_shape) if array.length == 1 else f"{array.length} × {_size(array.elem_shape)}"
    plain = Shape.cast(shape)
    return f"{plain.width} bit{'s' * (plain.width != 1)}{', signed' * plain.signed}"


def _bits(low: int, width: int) -> str:
    return f"`[{low + width - 1}:{low}]`" if width > 1 else f"`[{low}]`"


def _own_entries(shape: Any) -> Entries:
    """What a layout says of its own fields."""
    if isinstance(shape, Word):
        return {name: Entry("", description) for name, (_, description) in shape.fields.items()}
    return docstrings.read(shape).entries if isinstance(shape, type) else {}


def _fields(name: str, shape: Any, low: int, direction: str, entries: Entries) -> Iterator[Port]:
    """Each field of a word with its range of bits. An array's first element stands for the rest."""
    layout, own = _layout(shape), _own_entries(shape)
    if isinstance(layout, data.ArrayLayout):
        yield from _fields(f"{name}[0]", layout.elem_shape, low, direction, entries)
    elif layout is not None:
        for key, field in layout:
            path, start = f"{name}.{key}", low + field.offset
            if field.width:
                description = entries.get(path.replace("[0]", ""), own.get(key, Entry())).description
                yield Port(path, direction, f"{_bits(start, field.width)} {_size(field.shape)}", description)
                yield from _fields(path, field.shape, start, direction, entries)


def _members(prefix: str, signature: Any, entries: Entries) -> Iterator[Port]:
    for key, member in signature.members.items():
        name, direction = prefix + key, "in" if member.flow == wiring.In else "out"
        copies, description = (
            "".join(f"{n} × " for n in member.dimensions),
            entries.get(name, Entry()).description,
        )
        if member.is_port:
            yield Port(name, direction, copies + _size(member.shape), description)
            yield from _fields(name, member.shape, 0, direction, entries)
        elif isinstance(member.signature, stream.Signature):
            payload = member.signature.members["payload"]
            size = f"{copies}stream: `payload` of {_size(payload.shape)}, `valid`, `ready`"
            yield Port(name, direction, size, description)
            yield from _fields(
                name, payload.shape, 0, direction, {k.replace(".payload", ""): v for k, v in entries.items()}
            )
        else:
            kind = type(member.signature if member.flow == wiring.Out else member.signature.flip())
            own = {} if kind is wiring.Signature else docstrings.read(kind).entries
            yield Port(name, direction, f"{copies}interface", description)
            yield from _members(
                f"{name}.", member.signature, {f"{name}.{k}": v for k, v in own.items()} | entries
            )


def ports(component: Any) -> list[Port]:
    """The table of any component."""
    return list(_members("", component.signature, docstrings.read(type(component)).entries))


def core_parameters(core: Core) -> list[Port]:
    """What `core` was built with."""
    rows = []
    for field in fields(core):
        value = getattr(core, field.name)
        size = "none" if value is None else type(value).__name__
        printed = shown(core.parameters()[field.name])
        rows.append(
            Port(
                field.name,
                "parameter",
                size,
                field.metadata.get("description", ""),
                printed and f"Here: {printed}.",
            )
        )
    return rows


def axi_ports(component: Any) -> list[Port]:
    """The table of a core's Verilog module: its streams as AXI4-Stream ports, with the fields of tdata."""
    top, own = AxiStream(component), docstrings.read(type(component)).entries
    blocks(top)  # or Amaranth would warn that it was never used
    words = {"s_axis_tdata": "i", "m_axis_tdata": "o"}
    entries = own | docstrings.read(AxiStream).entries
    entries |= {port: own.get(side, Entry()) for port, side in words.items()}
    marks = {
        "s_axis_tuser": "i.first",
        "s_axis_tlast": "i.last",
        "m_axis_tuser": "o.first",
        "m_axis_tlast": "o.last",
    }
    entries |= {port: own[mark] for port, mark in marks.items() if mark in own}
    rows = []
    for row in _members("", top.signature, entries):
        if row.name not in words:
            rows.append(row)
            continue
        word = getattr(component, words[row.name]).payload.shape()
        shape, contents = word["data"].shape, _own_entries(word).get("data", Entry()).description
        detail = next((f": {text}" for text in (contents, _size(shape)) if " × " in text), "")
        rows += [row._replace(size=row.size + detail), *_fields(row.name, shape, 0, row.direction, {})]
    return rows


def blocks(top: Any) -> dict[str, Any]:
    """The components inside `top`, by their paths, as elaborating it finds them."""
    found = {}

    def visit(fragment: Any, path: str) -> None:
        for index, (inner, name, _) in enumerate(fragment.subfragments):
            inside = f"{path}{name or f'U${index}'}"
            origin = (inner.origins or [None])[0]
            if isinstance(origin, wiring.Component) and not type(origin).__module__.startswith("amaranth."):
                found[inside] = origin
            visit(inner, f"{inside}.")

    visit(Fragment.get(top, None), "")
    return found


def decoded(name: str, shape: Any, value: int) -> Iterator[tuple[str, str, str]]:
    """The name, bits and value of each field of a word."""
    layout = _layout(shape)
    named = list(layout) if isinstance(layout, data.StructLayout) else [(name, data.Field(shape, 0))]
    for key, field in named:
        bits, array = value >> field.offset & (1 << field.width) - 1, _layout(field.shape)
        if isinstance(array, data.ArrayLayout) and Shape.cast(array.elem_shape).width <= 8:
            text = " ".join(str(array.from_bits(bits)[index]) for index in range(array.length))
        elif Shape.cast(field.shape).signed:
            text = str(bits - (bits >> field.width - 1 << field.width))
        else:
            text = str(bits) if field.width <= 16 else bits.to_bytes(-(-field.width // 8)).hex(" ", 4)
        yield key, _bits(field.offset, field.width), text
