"""Memories, in the forms from which synthesis infers block RAM."""

from collections.abc import Iterator
from itertools import groupby

from senseline.hw.verilog.expressions import DEEPEST, Expressions
from senseline.hw.verilog.netlist import Bit, Cell
from senseline.hw.verilog.scope import constant, fitted, span
from senseline.hw.verilog.statements import edge, under

#: A memory with this attribute never uses its first contents, so it can be any kind of RAM.
UNFILLED = "unfilled"
_KEPT_ATTRIBUTES = ("no_rw_check", "ram_style")


def _attribute(name: str, value: str) -> str:
    return f"(* {name} = {int(value, 2)} *)" if set(value) <= {"0", "1"} else f'(* {name} = "{value}" *)'


class Memory:
    """A memory's declaration, which is made at once, and its ports."""

    def __init__(self, spell: Expressions, cell: Cell) -> None:
        self._spell, self._cell, scope = spell, cell, spell.scope
        self._width, self._depth = cell.number("WIDTH"), cell.number("SIZE")
        self._name = scope.names.new(cell.name)
        scope.declarations += [
            _attribute(*each) for each in cell.attributes.items() if each[0] in _KEPT_ATTRIBUTES
        ]
        scope.declarations.append(f"reg {span(self._width)}{self._name} [0:{max(self._depth, 2) - 1}];")
        self._results = [
            scope.declare("reg" if self._flag("RD_CLK_ENABLE", port) else "wire", f"{self._name}_read", bits)
            for port in range(cell.number("RD_PORTS"))
            for bits in [self._pin("RD_DATA", port)]
        ]

    def _flag(self, parameter: str, index: int) -> bool:
        return self._cell.parameters[parameter][-1 - index] == "1"

    def _pin(self, pin: str, port: int) -> list[Bit]:
        bits = self._cell.pins[pin]
        width = len(bits) // self._cell.number(f"{pin[:2]}_PORTS")
        return bits[port * width : (port + 1) * width]

    def _address(self, side: str, port: int) -> str:
        bits = fitted(self._pin(f"{side}_ADDR", port), max(self._depth - 1, 1).bit_length())
        # Some simulators do not wrap a sum inside an index, so no operator is folded here.
        return self._spell.text(bits, f"{self._name}_address", DEEPEST)

    def _when(self, enable: Bit, statements: list[str]) -> list[str]:
        return (
            statements
            if enable == "1"
            else under(f"if ({self._spell.text([enable], self._name)})", statements)
        )

    def _clocked(self, side: str, port: int, statements: list[str]) -> list[str]:
        clock = edge(self._spell, self._pin(f"{side}_CLK", port)[0], self._flag(f"{side}_CLK_POLARITY", port))
        return under(f"always @({clock})", statements)

    def _stores(self, port: int, target: str) -> Iterator[str]:
        """Yield statements that put a write port's enabled lanes into `target`."""
        low, data = 0, self._pin("WR_DATA", port)
        for enable, lane in groupby(self._pin("WR_EN", port)):
            high = low + len(list(lane))
            part = "" if high - low == self._width else f"[{high - 1}:{low}]"
            yield from self._when(
                enable, [f"{target}{part} <= {self._spell.text(data[low:high], self._name)};"]
            )
            low = high

    def _contents(self) -> list[str]:
        bits = self._cell.parameters["INIT"][::-1]
        rows: list[list[Bit]] = [
            list(bits[row * self._width : (row + 1) * self._width]) for row in range(self._depth)
        ]
        if "1" in bits:
            return under("initial", [f"{self._name}[{i}] = {constant(row)};" for i, row in enumerate(rows)])
        row = self._spell.scope.names.new(f"{self._name}_row")
        loop = f"for ({row} = 0; {row} < {self._depth}; {row} = {row} + 1)"
        return [f"integer {row};", f"initial {loop} {self._name}[{row}] = {constant(rows[0])};"]

    def lines(self) -> list[str]:
        """Return the memory's contents and ports."""
        lines = [] if UNFILLED in self._cell.attributes else self._contents()
        writers = self._cell.number("WR_PORTS")
        for port in range(writers):
            lines += self._clocked(
                "WR", port, [*self._stores(port, f"{self._name}[{self._address('WR', port)}]")]
            )
        for port, result in enumerate(self._results):
            address = self._address("RD", port)
            if not self._flag("RD_CLK_ENABLE", port):
                lines.append(f"assign {result} = {self._name}[{address}];")
                continue
            read = [f"{result} <= {self._name}[{address}];"]
            for writer in range(writers):
                if self._flag("RD_TRANSPARENCY_MASK", port * writers + writer):
                    read += under(
                        f"if ({self._address('WR', writer)} == {address})", [*self._stores(writer, result)]
                    )
            lines += self._clocked("RD", port, self._when(self._pin("RD_EN", port)[0], read))
        return lines
