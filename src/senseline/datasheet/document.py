"""What a datasheet is made of, whatever its format. Text may mark `code` and *emphasis*, and nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Text(NamedTuple):
    """A paragraph."""

    text: str


class Label(NamedTuple):
    """A small heading within a section."""

    text: str


class Code(NamedTuple):
    """Lines that are shown as they are. With a `caption` they are Python."""

    text: str
    caption: str = ""


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


class Picture(NamedTuple):
    """An SVG picture with its caption. `name` is unique in its document, and is safe as a file name."""

    name: str
    svg: str
    caption: str


class Step(NamedTuple):
    """A step of a flowchart. A question goes to the step `target` if its `answer` is given, else to the next.

    Steps count from 1, and one past the last is the end.
    """

    title: str
    detail: str = ""
    answer: str = ""
    target: int = 0


class Flow(NamedTuple):
    """Numbered steps, beside their flowchart if they are `charted`."""

    steps: Sequence[Step]
    charted: bool = True


Block = Text | Label | Code | Table | Picture | Flow


class Port(NamedTuple):
    """A row of an interface table. One with no description is a gap in the source's docstring."""

    name: str
    direction: str
    size: str
    description: str
    value: str = ""


class Option(NamedTuple):
    """A choice that is made when hardware is built, with its `value` in words."""

    name: str
    value: str
    description: str


@dataclass
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)
    parts: list["Section"] = field(default_factory=list)


@dataclass
class Document:
    """A datasheet. `undescribed` names each port and parameter that the source does not describe.

    Examples
    --------
    >>> from senseline import datasheet
    >>> document = datasheet.describe("boxes")
    >>> document.title, document.undescribed
    ('The box rule', [])
    """

    title: str
    opening: list[Block]
    sections: list[Section]
    undescribed: list[str]

    def numbered(self) -> Iterator[tuple[str, Section]]:
        """Yield every section and part in order, with a number such as "3.1"."""
        for number, section in enumerate(self.sections, 1):
            yield str(number), section
            yield from ((f"{number}.{index}", part) for index, part in enumerate(section.parts, 1))


def code(text: object) -> str:
    """Return `text` in backticks, which mark it as code."""
    return "`" + (" ".join(str(text).split()).replace("`", "'") or " ") + "`"


def bit_range(low: int, width: int) -> str:
    """Return the place of `width` bits from `low` up, as Verilog writes it."""
    return f"`[{low + width - 1}:{low}]`" if width > 1 else f"`[{low}]`"
