"""The wires and registers that a module declares, and how any list of bits is spelt with them."""

from collections import deque
from collections.abc import Sequence

from senseline.hw.verilog.names import Names
from senseline.hw.verilog.netlist import Bit, Cell, Netlist

_LONGEST_LITERAL = 1024  # Tools limit the length of a number.


def span(width: int) -> str:
    """Return the range in a declaration of `width` bits."""
    return f"[{width - 1}:0] " if width > 1 else ""


def constant(bits: list[Bit]) -> str:
    """Return a sized literal, in which undefined bits are 0."""
    if len(bits) > _LONGEST_LITERAL:
        parts = [bits[low : low + _LONGEST_LITERAL] for low in range(0, len(bits), _LONGEST_LITERAL)]
        return "{" + ", ".join(map(constant, reversed(parts))) + "}"
    value = int("".join("1" if bit == "1" else "0" for bit in reversed(bits)), 2)
    if len(bits) == 1:
        return f"1'b{value}"
    return f"{len(bits)}'d{value}" if value < 4096 else f"{len(bits)}'h{value:x}"


def fitted(bits: list[Bit], width: int, signed: bool = False) -> list[Bit]:
    """Return `bits` cut or extended to `width`."""
    return [*bits, *[bits[-1] if signed and bits else "0"] * (width - len(bits))][:width]


class Scope:
    """What has been declared in a module so far."""

    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self.names = Names()
        self.declarations: list[str] = []
        self.widths: dict[str, int] = {}
        #: The identifier and the index by which each bit is known.
        self.places: dict[Bit, tuple[str, int]] = {}
        #: The operators that have a wire, which is still to be assigned.
        self.pending: deque[tuple[Cell, str]] = deque()
        #: The output ports that are not yet driven, by their bits.
        self.outputs: dict[tuple[Bit, ...], str] = {}
        self._fields: dict[tuple[str, int, int], str] = {}
        self._aliases: dict[str, str] = {}
        self._states: dict[tuple[tuple[Bit, ...], str], str] = {}

    def bind(self, name: str, bits: list[Bit], width: int | None = None) -> None:
        """Record that the identifier `name` holds `bits`."""
        self.widths[name] = width or len(bits)
        self.places |= {bit: (name, index) for index, bit in enumerate(bits) if isinstance(bit, int)}

    def declare(self, kind: str, wanted: str, bits: list[Bit], width: int | None = None) -> str:
        """Declare a ``wire`` or a ``reg`` for `bits`, and return its name, which may be an output port's."""
        width = width or len(bits)
        port = self.outputs.pop(tuple(bits), None) if width == len(bits) else None
        name = port or self.names.new(wanted)
        self.bind(name, bits, width)
        initial = [self.netlist.initial.get(bit, "x") for bit in bits]
        if kind == "reg":
            start = f" = {constant(initial)}" if set(initial) != {"x"} else ""
            self.declarations.append(f"reg {span(width)}{name}{start};")
        elif not port:
            self.declarations.append(f"wire {span(width)}{name};")
        return name

    def offer_fields(self, name: str, signal: str) -> None:
        """Let slices of the identifier `name` be called after the fields of `signal`, if they are used."""
        for field in self.netlist.fields(signal):
            bits = self.netlist.signals[field]
            holder, low = self.places.get(bits[0], ("", 0))
            if holder == name and all(self.places.get(b) == (name, low + i) for i, b in enumerate(bits)):
                self._fields[name, low, len(bits)] = name + field.removeprefix(signal)

    def name_states(self) -> None:
        """Declare a constant for each state of each state machine."""
        for bits, (machine, states) in self.netlist.states.items():
            for number, state in enumerate(states):
                value = constant([*reversed(f"{number:0{len(bits)}b}")])
                self._states[bits, value] = name = self.names.new(f"{machine}_{state}".upper())
                self.declarations.append(f"localparam {span(len(bits))}{name} = {value};")

    def value_of(self, subject: Sequence[Bit], value: str) -> str:
        """Return the expression `value`, or its name if it is one of the states of `subject`."""
        return self._states.get((tuple(subject), value), value)

    def part(self, name: str, low: int, count: int) -> str:
        """Return `count` bits of the identifier `name`, from bit `low` up, in a form that can be assigned."""
        if count == self.widths[name]:
            return name
        return f"{name}[{low}]" if count == 1 else f"{name}[{low + count - 1}:{low}]"

    def slice(self, name: str, low: int, count: int) -> str:
        """Return those bits to be read, by the name of their field if they are one."""
        text = self.part(name, low, count)
        if text != name and text not in self._aliases and (field := self._fields.get((name, low, count))):
            self._aliases[text] = alias = self.names.new(field)
            self.widths[alias] = count
            self.declarations.append(f"wire {span(count)}{alias} = {text};")
        return self._aliases.get(text, text)
