"""What whoever drives a core must know, as plain data for its C header and its datasheet."""

from typing import NamedTuple


class Field(NamedTuple):
    """Some bits of a word, from the `low` one up."""

    name: str
    low: int
    bits: int
    meaning: str


class Format(NamedTuple):
    """One kind of word. Its `name` begins the macros of its fields."""

    name: str
    caption: str
    fields: tuple[Field, ...]


class Constant(NamedTuple):
    """A number that a driver needs."""

    name: str
    value: int
    meaning: str


class Handover(NamedTuple):
    """The host's `duties`, in sentences; a core's numbers and words; and each formula with its title."""

    duties: tuple[str, ...] = ()
    constants: tuple[Constant, ...] = ()
    formats: tuple[Format, ...] = ()
    formulas: tuple[tuple[str, str], ...] = ()
