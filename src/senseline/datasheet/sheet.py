"""What goes into one datasheet: which code, and the worked examples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from senseline import hw
from senseline.datasheet.document import Block, Option, Port, Text
from senseline.datasheet.extract import docstrings, functions
from senseline.datasheet.extract.functions import Call


@dataclass
class Module:
    """A function or class, with its interface table. `kind` says what it is, for its heading."""

    subject: Any
    kind: str
    ports: list[Port]
    example: Sequence[Block] = ()
    caption: str = ""  # This goes with the interface table.
    options: Sequence[Option] = ()
    instances: Sequence[Any] = ()  # The elaborated blocks of its class, if it is hardware.

    def __post_init__(self) -> None:
        self.name: str = self.subject.__name__
        self.prose = docstrings.read(self.subject)

    def undescribed(self) -> list[str]:
        """Return the full names of the ports and options that the source does not describe."""
        rows: list[Port | Option] = [*self.ports, *self.options]
        return [f"{self.name}.{row.name}" for row in rows if not row.description]


def worked(calls: Call | tuple[Call, ...], *example: Block | str) -> Module:
    """Return the module for a call that was made, with `example` as its worked example.

    A class has two calls: one that makes an instance, and one that uses it.
    """
    calls = calls if isinstance(calls, tuple) else (calls,)
    subject = calls[0].function
    kind = "reference model" if ".reference." in subject.__module__ else "Python"
    blocks = [Text(block) if isinstance(block, str) else block for block in example]
    return Module(
        subject, kind, functions.ports(subject, calls), blocks, "Sizes are those of the worked example."
    )


def logic(*generators: Any) -> list[Module]:
    """Return a module for each of the functions that build hardware."""
    caption = "It runs when the design is built, on Amaranth's signals."
    return [Module(each, "hardware logic", functions.ports(each), caption=caption) for each in generators]


class Workload(NamedTuple):
    """The trial that a core's timing is measured on, and the phrases that describe it."""

    core: hw.Core
    trial: hw.Trial
    phrase: str
    remark: str = ""
    frame: str = ""  # This follows "Frame rate", if the frame is not the core's own.


@dataclass
class Sheet:
    """The contents of one datasheet.

    The docstring of `overview` describes the whole. The `interfaces` are modules too, and come first.
    """

    title: str
    overview: Any
    interfaces: list[Module]
    modules: list[Module] = field(default_factory=list)
    workload: Workload | None = None
    facts: list[tuple[str, str]] = field(default_factory=list)
