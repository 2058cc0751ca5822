"""A core as its Verilog presents it: the table of its AXI ports, and real words on them."""

from collections.abc import Iterator
from typing import Any

from amaranth.hdl import Shape
from amaranth.lib import data

from senseline.datasheet.document import Port, Table, bit_range, code
from senseline.datasheet.extract import components, docstrings
from senseline.datasheet.extract.docstrings import Entry
from senseline.hw import Trial
from senseline.hw.blocks.axi import AxiStream

_WORDS = {"s_axis_tdata": "i", "m_axis_tdata": "o"}
_MARKS = {
    "s_axis_tuser": "i.first",
    "s_axis_tlast": "i.last",
    "m_axis_tuser": "o.first",
    "m_axis_tlast": "o.last",
}


def ports(top: AxiStream, component: Any) -> Iterator[Port]:
    """Yield a row for each port of `top`, which wraps `component`, and for each field of tdata."""
    own = docstrings.read(type(component)).members
    entries = own | docstrings.read(AxiStream).members
    entries |= {port: own.get(side, Entry()) for port, side in _WORDS.items()}
    entries |= {port: own[mark] for port, mark in _MARKS.items() if mark in own}
    for row in components.members("", top.signature, entries):
        if row.name not in _WORDS:
            yield row
            continue
        word = getattr(component, _WORDS[row.name]).payload.shape()
        shape, contents = word["data"].shape, components.own_entries(word).get("data", Entry()).description
        detail = next((f": {text}" for text in (contents, components.size(shape)) if " × " in text), "")
        yield row._replace(size=row.size + detail)
        yield from components.fields(row.name, shape, 0, row.direction, {})


def _value(shape: Any, bits: int) -> str:
    plain = Shape.cast(shape)
    if isinstance(shape, data.ArrayLayout) and Shape.cast(shape.elem_shape).width <= 8:
        return " ".join(str(shape.from_bits(bits)[index]) for index in range(shape.length))
    if plain.signed:
        return str(bits - (bits >> plain.width - 1 << plain.width))
    return str(bits) if plain.width <= 16 else "0x" + bits.to_bytes(-(-plain.width // 8)).hex(" ", 4)


def words(component: Any, trial: Trial, phrase: str) -> Table:
    """Return a table of the fields of the first non-zero word in, and of the first non-zero word out."""
    rows = []
    for (port, side), beats in zip(_WORDS.items(), trial, strict=True):
        index, shape = (
            int(beats.data.any(axis=1).argmax()),
            getattr(component, side).payload.shape()["data"].shape,
        )
        word = int.from_bytes(beats.data[index].tobytes(), "little")
        parts = list(shape) if isinstance(shape, data.StructLayout) else [("", data.Field(shape, 0))]
        for name, field in parts:
            value = _value(field.shape, word >> field.offset & (1 << field.width) - 1)
            where = bit_range(field.offset, field.width)
            rows.append((f"{index:,}", code(f"{port}.{name}".rstrip(".")), where, code(value)))
    return Table(
        ("Word", "Field", "Bits", "Value"), rows, f"The first words that are not zero, for {phrase}."
    )
