"""Operators as expressions in which every operand has exactly the width that it is used at."""

import re

from senseline.hw.verilog.netlist import Bit, Cell
from senseline.hw.verilog.scope import Scope, constant, fitted

#: How many operators may nest before one gets a wire of its own.
DEEPEST = 4
_LONGEST_NAME = 36

_UNARY = {"$not": "~", "$neg": "-", "$pos": ""}
_BINARY = {"$add": "+", "$sub": "-", "$and": "&", "$or": "|", "$xor": "^", "$xnor": "~^"}
_COMPARISONS = {"$eq": "==", "$ne": "!=", "$lt": "<", "$le": "<=", "$gt": ">", "$ge": ">="}
_REDUCTIONS = {
    **{"$reduce_and": "&", "$reduce_or": "|", "$reduce_bool": "|", "$logic_not": "~|"},
    **{"$reduce_xor": "^", "$reduce_xnor": "~^"},
}
_LOGICAL = {"$logic_and": "&", "$logic_or": "|"}
_SHIFTS = {"$shl": "<<", "$sshl": "<<", "$shr": ">>", "$sshr": ">>"}
_DIVISIONS = {"$divfloor": "/", "$modfloor": "%"}
# The sign or the width of these would depend on the expression around them.
_NEVER_FOLDED = {"$mul", "$sshr", "$pmux", *_DIVISIONS}
_ROLES = {
    **{"$add": "sum", "$sub": "difference", "$mul": "product", "$mux": "choice", "$pmux": "choice"},
    **dict.fromkeys(_SHIFTS, "shifted"),
}


def width_of(cell: Cell) -> int:
    """Return the width that an operator works at, which may be more than is used of it."""
    pins = "YAB" if cell.kind in {"$mul", *_DIVISIONS} else "YA" if cell.kind in _SHIFTS else "Y"
    return max(len(cell.pins[pin]) for pin in pins)


class Expressions:
    """Spells lists of bits. A `hint` names what they drive, for wires that have no name of their own."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self._netlist = scope, scope.netlist

    def text(self, bits: list[Bit], hint: str, depth: int = 0) -> str:
        """Return an expression for `bits`, which is in brackets if it is an operand, at a `depth` above 0."""
        parts, low = [], 0
        while low < len(bits):
            part, count = self._run(bits, low, hint, depth)
            parts.append(part)
            low += count
        return parts[0] if len(parts) == 1 else "{" + ", ".join(reversed(parts)) + "}"

    def _run(self, bits: list[Bit], low: int, hint: str, depth: int) -> tuple[str, int]:
        """Return the longest single term that starts at `bits[low]`, and its width."""
        places, first, end = self.scope.places, bits[low], low + 1
        if first not in places and first in self._netlist.driver:
            cell, _ = self._netlist.driver[first]
            result = cell.pins["Y"]
            if depth < DEEPEST and bits[low : low + len(result)] == result and self._folds(cell):
                text = self.operation(cell, hint, depth)
                return (f"({text})" if depth or len(result) < len(bits) else text), len(result)
            self.give_wire(cell, self._name_for(cell, hint))
        if first not in places:
            while end < len(bits) and isinstance(bits[end], str):
                end += 1
            return constant(bits[low:end]), end - low
        name, index = places[first]
        while end < len(bits) and bits[end] == first:
            end += 1
        if end - low > 1:
            return f"{{{end - low}{{{self.scope.slice(name, index, 1)}}}}}", end - low
        while end < len(bits) and places.get(bits[end]) == (name, index + end - low):
            end += 1
        return self.scope.slice(name, index, end - low), end - low

    def _in_words(self, bit: Bit, depth: int) -> str | None:
        """Return a condition as a name such as ``valid_and_not_ready``, if it is that simple."""
        name, _ = self.scope.places.get(bit, ("", 0))
        if name:
            return name if self.scope.widths[name] == 1 else None
        cell, _ = self._netlist.driver.get(bit, (None, 0))
        if not (cell and depth and cell.kind in {"$not", "$and", "$or"} and len(cell.pins["Y"]) == 1):
            return None
        a, b = (self._in_words(cell.pins.get(pin, cell.pins["A"])[0], depth - 1) for pin in "AB")
        return a and b and (f"not_{a}" if cell.kind == "$not" else f"{a}_{cell.kind[1:]}_{b}")

    def _name_for(self, cell: Cell, hint: str) -> str:
        """Return a name for a result that had none: what it says, or else what it drives and how."""
        words = self._in_words(cell.pins["Y"][0], 2)
        if words and len(words) <= _LONGEST_NAME:
            return words
        role = _ROLES.get(cell.kind, "test" if len(cell.pins["Y"]) == 1 else "bits")
        return re.sub(rf"_({'|'.join(_ROLES.values())}|test|bits)(_\d+)?$", "", hint) + f"_{role}"

    def _folds(self, cell: Cell) -> bool:
        result = cell.pins["Y"]
        if cell.kind in _NEVER_FOLDED or width_of(cell) != len(result):
            return False
        # An inverted signal is shorter than any name for it.
        inverse = cell.kind == "$not" and len(result) == 1 and cell.pins["A"][0] in self.scope.places
        return inverse or all(self._netlist.uses[bit] <= 1 for bit in result)

    def give_wire(self, cell: Cell, wanted: str) -> None:
        """Declare a wire for an operator's result, and leave its assignment pending."""
        self.scope.pending.append((cell, self.scope.declare("wire", wanted, cell.pins["Y"], width_of(cell))))

    def operation(self, cell: Cell, hint: str, depth: int = 0) -> str:
        """Return the expression of one operator, other than a ``case``."""
        kind, width, signed = cell.kind, width_of(cell), bool(cell.number("A_SIGNED"))

        def operand(pin: str, bits: int | None = None) -> str:
            own = cell.pins[pin]
            return self.text(fitted(own, bits or len(own) or 1, signed), hint, depth + 1)

        if kind == "$mux":
            return f"{operand('S')} ? {operand('B')} : {operand('A')}"
        if kind in _UNARY:
            return _UNARY[kind] + operand("A", width)
        if kind in _BINARY:
            return f"{operand('A', width)} {_BINARY[kind]} {operand('B', width)}"
        if kind == "$sshr" and signed:
            return f"$signed({operand('A', width)}) >>> {operand('B')}"
        if kind in _SHIFTS:
            return f"{operand('A', width)} {_SHIFTS[kind]} {operand('B')}"
        if kind == "$mul":
            # The factors keep their own widths, from which synthesis sizes the multiplier.
            a, b = (self.text(cell.pins[pin], hint, DEEPEST) for pin in "AB")
            return f"$signed({a}) * $signed({b})" if signed else f"{a} * {b}"
        if kind in _DIVISIONS:
            return self._division(cell, hint)

        zero = constant(["0"] * max(len(cell.pins.get("A", ())), 1))
        if kind == "$logic_not" and (state := self.scope.value_of(cell.pins["A"], zero)) != zero:
            truth = f"{operand('A')} == {state}"
        elif kind in _REDUCTIONS:
            truth = _REDUCTIONS[kind] + operand("A")
        elif kind in _LOGICAL:
            truth = f"(|{operand('A')}) {_LOGICAL[kind]} (|{operand('B')})"
        elif kind in _COMPARISONS:
            widest = max(len(cell.pins["A"]), len(cell.pins["B"]), 1)
            a, b = operand("A", widest), self.scope.value_of(cell.pins["A"], operand("B", widest))
            truth = _comparison(kind, a, b, widest, signed)
        else:
            raise ValueError(f"the design has a {kind} cell, which senseline cannot write as Verilog")
        return truth if width == 1 else f"{{{constant(['0'] * (width - 1))}, {truth}}}"

    def _division(self, cell: Cell, hint: str) -> str:
        width, signed, symbol = width_of(cell), bool(cell.number("A_SIGNED")), _DIVISIONS[cell.kind]
        a, b = (self.text(fitted(cell.pins[pin], width, signed), hint, DEEPEST) for pin in "AB")
        if not signed:
            return f"{a} {symbol} {b}"
        # Verilog rounds towards zero, and Amaranth rounds down.
        signs = " != ".join(self.text(cell.pins[pin][-1:], hint, DEEPEST) for pin in "AB")
        step = f"{{{width}{{1'b1}}}}" if symbol == "/" else b
        inexact = f"(|($signed({a}) % $signed({b})))"
        return f"{{$signed({a}) {symbol} $signed({b})}} + ({inexact} && {signs} ? {step} : {width}'d0)"


def _comparison(kind: str, a: str, b: str, width: int, signed: bool) -> str:
    if kind in {"$eq", "$ne"}:
        return f"{a} {_COMPARISONS[kind]} {b}"
    if signed:
        return f"$signed({a}) {_COMPARISONS[kind]} $signed({b})"
    # Lint objects to a comparison whose answer is fixed by the range of its operands.
    lesser, greater = (a, b) if kind in {"$lt", "$ge"} else (b, a)
    if greater == constant(["0"] * width) or lesser == constant(["1"] * width):
        return "1'b0" if kind in {"$lt", "$gt"} else "1'b1"
    return f"{a} {_COMPARISONS[kind]} {b}"
