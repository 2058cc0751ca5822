"""One module of Yosys's JSON netlist, indexed by bit."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from senseline.hw.verilog.names import natural

#: A net's number, or one of the constants "0", "1" and "x". Lists of them start with the lowest.
Bit = int | str

#: These attributes hold a module's summary, and the names of a state register's values in order.
PURPOSE, STATES = "purpose", "states"
REGISTERS = ("$dff", "$adff")
# Amaranth may name a port after any signal that it is wired to, even one that runs the other way.
_MISLEADING = {"input": r"o__(valid|payload)|i__ready", "output": r"i__(valid|payload)|o__ready"}


@dataclass(eq=False)
class Cell:
    """An operator, a register, a memory or an instance of another module."""

    name: str
    kind: str
    parameters: dict[str, str]
    attributes: dict[str, str]
    pins: dict[str, list[Bit]]
    outputs: list[str]

    def number(self, parameter: str) -> int:
        """Return a parameter's value, or 0 if the cell has no such parameter."""
        return int(self.parameters.get(parameter, "0") or "0", 2)


class Netlist:
    """A module's cells, and what drives, uses and names each bit."""

    def __init__(self, module: dict[str, Any]) -> None:
        self.ports = {name: port for name, port in module["ports"].items() if port["bits"]}
        self.cells = []
        for name in sorted(module["cells"], key=natural):
            cell = module["cells"][name]
            outputs = [pin for pin, way in cell.get("port_directions", {}).items() if way == "output"]
            self.cells.append(
                Cell(name, cell["type"], cell["parameters"], cell["attributes"], cell["connections"], outputs)
            )

        #: The operator that drives each bit, with the bit's place in its result.
        self.driver: dict[Bit, tuple[Cell, int]] = {}
        self.uses = Counter(bit for port in self.ports.values() for bit in port["bits"])
        for cell in self.cells:
            self.uses.update(
                bit for pin, bits in cell.pins.items() if pin not in cell.outputs for bit in bits
            )
            if cell.kind.startswith("$"):
                self.driver |= {bit: (cell, place) for place, bit in enumerate(cell.pins.get("Y", ()))}

        self.purpose: str = module["attributes"].get(PURPOSE, "")
        #: Each state register's name, and those of its states.
        self.states: dict[tuple[Bit, ...], tuple[str, list[str]]] = {}
        self.initial: dict[Bit, Bit] = {}
        self.signals: dict[str, list[Bit]] = {}
        self._holding: dict[Bit, list[str]] = defaultdict(list)
        for name in sorted(module["netnames"], key=natural):
            net = module["netnames"][name]
            values = zip(net["bits"], reversed(net["attributes"].get("init", "")), strict=False)
            self.initial |= {bit: value for bit, value in values if value != "x"}
            if STATES in net["attributes"]:
                self.states[tuple(net["bits"])] = (
                    name.removesuffix("_state"),
                    net["attributes"][STATES].split(),
                )
            if not re.search(r"(^|\.)(\$|port\$)", name):
                self.signals[name] = net["bits"]
                for bit in {bit for bit in net["bits"] if isinstance(bit, int)}:
                    self._holding[bit].append(name)

    def names_of(self, bits: list[Bit]) -> list[str]:
        """Return the signals that are `bits`, perhaps extended, with whole signals before fields."""
        wanted = set(bits) - {"0", "1", "x"}
        found = [
            name
            for name in self._holding.get(next((bit for bit in bits if bit in wanted), "x"), ())
            if len(self.signals[name]) >= len(bits) and set(self.signals[name]) - {"0", "1", "x"} == wanted
        ]
        return sorted(found, key=lambda name: (self.signals[name] != bits, "[" in name, name.count(".")))

    def name_around(self, bit: Bit) -> str | None:
        """Return the smallest whole signal that has `bit`."""
        whole = (name for name in self._holding.get(bit, ()) if "." not in name and "[" not in name)
        return min(whole, key=lambda name: len(self.signals[name]), default=None)

    def fields(self, name: str) -> list[str]:
        """Return the innermost fields of the signal `name`. An array counts as one field."""
        bits = self.signals.get(name, ())
        near = dict.fromkeys(other for bit in bits for other in self._holding.get(bit, ()))
        inside = [other for other in near if other.startswith(f"{name}.") and "[" not in other]
        return [field for field in inside if not any(other.startswith(f"{field}.") for other in inside)]

    def port_name(self, port: str) -> str:
        """Return the signal that best says what `port` is."""
        bits, misleading = self.ports[port]["bits"], _MISLEADING.get(self.ports[port]["direction"], "$^")
        choices = ([port] if port in self.signals else []) + self.names_of(bits)
        return next((name for name in choices if not re.match(misleading, name)), port)
