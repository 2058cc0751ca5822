"""Whole modules: their ports, declarations, logic, registers and instances."""

import re
import textwrap
from collections import defaultdict
from typing import Any

from senseline.hw.verilog.expressions import Expressions
from senseline.hw.verilog.memories import Memory
from senseline.hw.verilog.names import comment, natural
from senseline.hw.verilog.netlist import REGISTERS, Bit, Cell, Netlist
from senseline.hw.verilog.scope import Scope, span
from senseline.hw.verilog.statements import Loads, edge, indented, loading, table, under

_LINE = 110


def _wrapped(line: str) -> list[str]:
    if len(line) <= _LINE:
        return [line]
    margin = " " * (len(line) - len(line.lstrip()) + 4)
    return textwrap.wrap(
        line, _LINE, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
    )


def _port_order(port: str) -> tuple[int, str]:
    """Put the clock and the reset first, then the stream in, then the stream out."""
    starts = ("clk", "rst", "i_", "o_", "")
    return next(index for index, start in enumerate(starts) if port.startswith(start)), port


class _Module:
    """One module. Its ports are named when it is made, so that other modules can then instantiate it."""

    def __init__(self, name: str, module: dict[str, Any], fixed_ports: list[str] | None) -> None:
        self.name, self._netlist = name, Netlist(module)
        self._scope = Scope(self._netlist)
        self._spell, names = Expressions(self._scope), self._scope.names
        if fixed_ports is None:
            ports = {port: names.new(self._netlist.port_name(port)) for port in self._netlist.ports}
            self.ports = dict(sorted(ports.items(), key=lambda port: _port_order(port[1])))
        else:
            self.ports = {port: names.keep(port) for port in fixed_ports if port in self._netlist.ports}

    def _declare_ports(self) -> dict[str, list[Bit]]:
        """Declare the ports, and return the bits of each output."""
        scope, outputs = self._scope, {}
        for port, name in self.ports.items():
            direction, bits = (self._netlist.ports[port][key] for key in ("direction", "bits"))
            scope.declarations.append(f"{direction} {span(len(bits))}{name};")
            if direction == "input":
                if name.startswith(
                    "\\"
                ):  # The logic reads better, and is simpler to write, with a plain name.
                    spelling, name = name, scope.names.new(port)
                    scope.declarations.append(f"wire {span(len(bits))}{name} = {spelling};")
                scope.bind(name, bits)
                scope.offer_fields(name, self._netlist.port_name(port))
            else:
                outputs[name] = bits
                if not name.startswith("\\"):
                    scope.outputs.setdefault(tuple(bits), name)
        scope.declarations.append("")
        scope.name_states()
        return outputs

    def _declare_register(self, cell: Cell) -> None:
        """Declare a ``reg`` for each field of a register, or for the whole if it has none."""
        netlist, scope, bits = self._netlist, self._scope, cell.pins["Q"]
        name = next(iter(netlist.names_of(bits)), None) or netlist.name_around(bits[0]) or "unnamed"
        # A register that only delays a word stays whole, which is shorter to read and faster to simulate.
        if not any(bit in netlist.driver for bit in cell.pins["D"]):
            scope.offer_fields(scope.declare("reg", name, bits), name)
            return
        own = set(bits)
        for field in [*netlist.fields(name), name]:
            among = bits if field == name else dict.fromkeys(netlist.signals[field])
            if free := [bit for bit in among if bit in own and bit not in scope.places]:
                scope.declare("reg", field, free)

    def _registers(self, cells: list[Cell]) -> list[str]:
        spell, lines = self._spell, []
        by_clock: dict[tuple[str, bool], Loads] = defaultdict(list)
        for cell in cells:
            clock = edge(spell, cell.pins["CLK"][0], bool(cell.number("CLK_POLARITY")))
            loads = list(zip(cell.pins["Q"], cell.pins["D"], strict=True))
            if cell.kind == "$dff":
                by_clock[clock, "keep" in cell.attributes] += loads
                continue
            [reset], high = cell.pins["ARST"], bool(cell.number("ARST_POLARITY"))
            cleared: Loads = list(zip(cell.pins["Q"], cell.parameters["ARST_VALUE"][::-1], strict=True))
            body = under(
                f"if ({'' if high else '!'}{spell.text([reset], 'reset', 1)})", loading(spell, cleared)
            )
            body += under("else", loading(spell, loads))
            lines += under(f"always @({clock}, {edge(spell, reset, high)})", body)
        for (clock, kept), loads in by_clock.items():
            # Yosys merges equal registers unless the attribute is on their process.
            lines += under(f"{'(* keep *) ' if kept else ''}always @({clock})", loading(spell, loads))
        return lines

    def _instance(self, cell: Cell, name: str, inner: "_Module") -> list[str]:
        pins = []
        for pin, port in inner.ports.items():
            bits = cell.pins.get(pin)
            pins.append(f".{port}({self._spell.text(bits, f'{name}_{port}') if bits else ''})")
        return [f"{inner.name} {name} (", *indented([f"{pin}," for pin in pins[:-1]] + pins[-1:]), ");"]

    def text(self, modules: dict[str, "_Module"]) -> str:
        """Return the module, given every module that it may instantiate."""
        netlist, scope, spell = self._netlist, self._scope, self._spell
        outputs = self._declare_ports()
        instances = {cell: scope.names.new(cell.name) for cell in netlist.cells if cell.kind in modules}
        for cell, name in instances.items():
            for pin, port in modules[cell.kind].ports.items():
                if pin in cell.outputs and cell.pins[pin]:
                    wire = scope.declare("wire", f"{name}_{port}", cell.pins[pin])
                    for signal in netlist.names_of(cell.pins[pin]):
                        scope.offer_fields(wire, signal)
        memories = [Memory(spell, cell) for cell in netlist.cells if cell.kind == "$mem_v2"]
        registers = [cell for cell in netlist.cells if cell.kind in REGISTERS]
        for cell in registers:
            self._declare_register(cell)
        for cell in netlist.cells:
            if cell in instances or cell in registers or cell.kind == "$mem_v2":
                continue
            if "Y" not in cell.pins or not cell.kind.startswith("$"):
                raise ValueError(
                    f"the design has a {cell.kind} cell, which senseline cannot write as Verilog"
                )
            if names := netlist.names_of(cell.pins["Y"]):
                spell.give_wire(cell, names[0])

        undriven = {name: bits for name, bits in outputs.items() if name not in scope.widths}
        scope.outputs.clear()
        sections = [
            self._registers(registers),
            *(memory.lines() for memory in memories),
            *(self._instance(cell, name, modules[cell.kind]) for cell, name in instances.items()),
            [f"assign {name} = {spell.text(bits, name)};" for name, bits in undriven.items()],
        ]
        logic = []
        while scope.pending:
            cell, wire = scope.pending.popleft()
            chosen = cell.kind == "$pmux"
            lines = (
                table(spell, cell, wire) if chosen else [f"assign {wire} = {spell.operation(cell, wire)};"]
            )
            logic.append((natural(cell.name), lines))
        sections = [scope.declarations, [line for _, lines in sorted(logic) for line in lines], *sections]
        body = [
            part
            for lines in sections
            if lines
            for line in indented([*lines, ""])
            for part in _wrapped(line) or [""]
        ]
        ports = ",\n".join(f"  {name}" for name in self.ports.values())
        text = "".join(f"{line}\n" for line in comment(netlist.purpose))
        text += f"module {self.name}(\n{ports}\n);\n" + "\n".join(body).rstrip() + "\nendmodule\n"
        return re.sub(r"\bend\n +else\b", "end else", text)


def write(netlist: dict[str, Any], names: dict[str, str], ports: dict[str, list[str]]) -> str:
    """Return modules of Yosys's JSON `netlist` as Verilog.

    Parameters
    ----------
    names
        The modules to write, in order, each with its name in Verilog.
    ports
        For the modules whose ports must stay as they are, those ports in order.
    """
    modules = {
        key: _Module(names.get(key, key), module, ports.get(key))
        for key, module in netlist["modules"].items()
    }
    return "\n".join(modules[key].text(modules) for key in names)
