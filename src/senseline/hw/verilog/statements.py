"""Multiplexers as the ``if`` and ``case`` statements that they were made from."""

import re
from collections import defaultdict
from collections.abc import Iterator

from senseline.hw.verilog.expressions import Expressions
from senseline.hw.verilog.netlist import Bit, Cell, Netlist
from senseline.hw.verilog.scope import constant, fitted, span

#: Bits of registers, each with the bit that it is to load.
Loads = list[tuple[Bit, Bit]]

_DEEPEST = 40  # Below this many branches, multiplexers are wires, so that Python's stack is enough.


def indented(lines: list[str]) -> list[str]:
    """Return `lines` one level further in."""
    return [f"  {line}" if line else line for line in lines]


def under(head: str, body: list[str]) -> list[str]:
    """Return `body` as the one statement that follows `head`."""
    if len(body) == 1 and not body[0].startswith("if "):
        return [f"{head} {body[0]}"]
    return [f"{head} begin", *indented(body), "end"]


def _otherwise(body: list[str]) -> list[str]:
    """Return the ``else`` of an ``if``. A body that is itself one ``if`` continues the chain."""
    if body and body[0].startswith("if ") and all(line.startswith((" ", "end", "else")) for line in body[1:]):
        return [f"else {body[0]}", *body[1:]]
    return under("else", body) if body else []


def _matches(netlist: Netlist, bit: Bit) -> list[tuple[tuple[Bit, ...], str]] | None:
    """If `bit` says that a signal has one of some values, return the signal with each value."""
    cell, place = netlist.driver.get(bit, (None, 0))
    if cell is None or place:
        return None
    a, b = cell.pins["A"], cell.pins.get("B", ["0"])
    if cell.kind in {"$reduce_or", "$reduce_bool"}:
        parts = [_matches(netlist, each) for each in a]
        return [match for part in parts for match in part or ()] if all(parts) else None
    plain = cell.kind in {"$eq", "$logic_not"} and not cell.number("A_SIGNED")
    if plain and set(b) <= {"0", "1"} and len(b) <= len(a):
        return [(tuple(a), constant(fitted(b, len(a))))]
    return None


def _case(spell: Expressions, selects: list[Bit], bodies: list[list[str]], hint: str) -> list[str]:
    """Return a ``case`` with a body for each of `selects`, of which one at most is high, then the default."""
    matches = [_matches(spell.scope.netlist, bit) or [] for bit in selects]
    subjects = {subject for each in matches for subject, _ in each}
    if all(matches) and len(subjects) == 1:
        head = f"case ({spell.text(list(subjects.pop()), hint)})"
        labels = [", ".join(spell.scope.value_of(*match) for match in each) for each in matches]
    else:
        head, labels = "(* parallel_case *) case (1'b1)", [spell.text([bit], hint, 1) for bit in selects]
    items = [*sorted(zip(labels, bodies, strict=False), key=lambda item: (len(item[0]), item[0]))]
    lines = [
        line
        for label, body in [*items, ("default", bodies[-1])]
        for line in under(f"{label}:", body or [";"])
    ]
    return [head, *indented(lines), "endcase"]


def _legs(cell: Cell) -> list[list[Bit]]:
    """Return a multiplexer's input for each of its selects, then its default."""
    width, chosen = len(cell.pins["Y"]), cell.pins["B"]
    return [*(chosen[low : low + width] for low in range(0, len(chosen), width)), cell.pins["A"]]


def table(spell: Expressions, cell: Cell, wire: str) -> list[str]:
    """Return a function with the ``case`` of a multiplexer, and its assignment to `wire`.

    An ``always @*`` would not run until an input changed, and so could leave the wire undefined at the start.
    """
    name, widths = spell.scope.names.new(f"choose_{wire}"), spell.scope.widths
    bodies = [[f"{name} = {spell.text(leg, wire)};"] for leg in _legs(cell)]
    lines = _case(spell, cell.pins["S"], bodies, wire)
    words = dict.fromkeys(re.findall(r"(?<!['\w$])[A-Za-z]\w*", " ".join(lines)))
    inputs = [word for word in words if word in widths]
    declared = ", ".join(f"input {span(widths[word])}{word}" for word in inputs)
    return [
        f"function {span(widths[wire])}{name}({declared});",
        *indented(lines),
        "endfunction",
        f"assign {wire} = {name}({', '.join(inputs)});",
    ]


def _assignments(spell: Expressions, loads: Loads) -> Iterator[str]:
    places, start = spell.scope.places, 0
    for end in range(1, len(loads) + 1):
        name, low = places[loads[start][0]]
        if end == len(loads) or places[loads[end][0]] != (name, low + end - start):
            value = spell.text([source for _, source in loads[start:end]], name)
            value = spell.scope.value_of([target for target, _ in loads[start:end]], value)
            yield f"{spell.scope.part(name, low, end - start)} <= {value};"
            start = end


def loading(spell: Expressions, loads: Loads, depth: int = 0) -> list[str]:
    """Return the statements that carry out `loads`. Registers that share a condition share its ``if``."""
    scope, plain = spell.scope, []
    branches: dict[tuple[Bit, ...], list[tuple[Bit, Cell, int]]] = defaultdict(list)
    for target, source in loads:
        cell, place = scope.netlist.driver.get(source, (None, 0))
        private = source not in scope.places and scope.netlist.uses[source] == 1 and depth < _DEEPEST
        if cell and cell.kind in {"$mux", "$pmux"} and private:
            branches[tuple(cell.pins["S"])].append((target, cell, place))
        elif source != target:
            plain.append((target, source))

    lines = list(_assignments(spell, plain))
    for selects, members in branches.items():
        hint = scope.places[members[0][0]][0]
        legs = {cell: _legs(cell) for cell in {cell for _, cell, _ in members}}
        bodies = [
            loading(spell, [(target, legs[cell][leg][place]) for target, cell, place in members], depth + 1)
            for leg in range(len(selects) + 1)
        ]
        if len(selects) > 1:
            lines += _case(spell, list(selects), bodies, hint)
        elif bodies[0]:
            lines += under(f"if ({spell.text(list(selects), hint)})", bodies[0])
            lines += _otherwise(bodies[1])
        elif bodies[1]:
            lines += under(f"if (!{spell.text(list(selects), hint, 1)})", bodies[1])
    return lines


def edge(spell: Expressions, bit: Bit, rising: bool) -> str:
    """Return one term of a sensitivity list."""
    return f"{'posedge' if rising else 'negedge'} {spell.text([bit], 'clock', 1)}"
