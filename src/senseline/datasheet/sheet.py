"""What goes into one datasheet: which code, and the worked examples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from senseline import hw
from senseline.datasheet import docstrings, functions
from senseline.datasheet.document import Block, Port, Text
from senseline.datasheet.functions import Call


@dataclass
class Module:
    """A function or class, with its interface table. `kind` says what it is, for its heading."""

    subject: Any
    kind: str
    ports: list[Port]
    example: Sequence[Block] = ()
    caption: str = ""  # of the table

    def __post_init__(self) -> None:
        self.name: str = self.subject.__name__
        self.prose = docstrings.read(self.subject)


def worked(calls: Call | tuple[Call, ...], *example: Block | str) -> Module:
    """The module that was called, with what that showed. A class has two calls: making it, and using it."""
    calls = calls if isinstance(calls, tuple) else (calls,)
    subject = calls[0].function
    kind = "reference model" if ".reference." in subject.__module__ else "Python"
    blocks = [Text(block) if isinstance(block, str) else block for block in example]
    return Module(
        subject, kind, functions.ports(subject, calls), blocks, "Sizes are those of the worked example."
    )


def logic(*generators: Any) -> list[Module]:
    """Functions that build hardware."""
    caption = "It runs when the design is built, on Amaranth's signals."
    return [Module(each, "hardware logic", functions.ports(each), caption=caption) for each in generators]


class Workload(NamedTuple):
    """What a core's timing is measured on, and the words that say so."""

    core: hw.Core
    trial: hw.Trial
    phrase: str
    remark: str = ""
    frame: str = ""  # follows "Frame rate", if the frame is not the core's own


@dataclass
class Sheet:
    """`overview` holds the prose on the whole. Interfaces are modules too, and come first among them."""

    title: str
    overview: Any
    interfaces: list[Module]
    modules: list[Module] = field(default_factory=list)
    workload: Workload | None = None
    facts: list[tuple[str, str]] = field(default_factory=list)
