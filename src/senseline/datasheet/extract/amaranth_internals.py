"""All that datasheets take from Amaranth beyond its documented interface.

``tests/test_internals.py`` tries it, so that an upgrade of Amaranth which breaks it says so.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from amaranth.hdl import Fragment, Instance, Signal, _ast, _mem

from senseline.hw.amaranth_internals import component_of


class Driver(NamedTuple):
    """A statement, a memory or a foreign cell, which makes `outputs` from `inputs`.

    It `stores` if it is clocked, and `copies` if it only joins one whole signal to another.
    """

    outputs: list[Signal]
    inputs: list[Signal]
    stores: bool = False
    copies: bool = False


@dataclass
class Block:
    """An elaborated component, with its own logic and the components directly inside it.

    `path` is dotted, and empty for the top. `memories` gives the depth and the width of each by its name.
    """

    path: str
    component: Any
    drivers: list[Driver] = field(default_factory=list)
    memories: dict[str, tuple[int, int]] = field(default_factory=dict)
    inside: list["Block"] = field(default_factory=list)

    def walk(self) -> Iterator["Block"]:
        """Yield this block, and then all those within it."""
        yield self
        for block in self.inside:
            yield from block.walk()


def _signals(*values: Any) -> list[Signal]:
    """Return the signals in `values`. Expressions share their parts, so each part is visited only once."""
    seen, waiting = {}, list(values)
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        match value:
            case _ast.Operator():
                waiting += value.operands
            case _ast.Concat():
                waiting += value.parts
            case _ast.Slice():
                waiting.append(value.value)
            case _ast.Part():
                waiting += [value.value, value.offset]
            case _ast.SwitchValue():
                waiting += [value.test, *(choice for _, choice in value.cases)]
    return [value for value in seen.values() if isinstance(value, Signal)]


def _assignments(statements: Iterable[Any], conditions: list[Signal], stores: bool) -> Iterator[Driver]:
    for each in statements:
        if isinstance(each, _ast.Switch):
            tested = conditions + _signals(each.test)
            for _, inner, _ in each.cases:
                yield from _assignments(inner, tested, stores)
        elif isinstance(each, _ast.Assign):
            # The index into an array on the left is read, not written.
            indices = _indices(each.lhs)
            outputs = [signal for signal in _signals(each.lhs) if id(signal) not in map(id, indices)]
            whole = isinstance(each.lhs, Signal) and isinstance(each.rhs, Signal)
            inputs = conditions + _signals(each.rhs) + indices
            yield Driver(outputs, inputs, stores, whole and not stores and not conditions)


def _indices(target: Any) -> list[Signal]:
    """Return the signals that choose which part of `target` an assignment writes."""
    match target:
        case _ast.Slice():
            return _indices(target.value)
        case _ast.Part():
            return _signals(target.offset) + _indices(target.value)
        case _ast.SwitchValue():
            return _signals(target.test)
    return []


def _gather(fragment: Any, path: str, block: Block) -> Block:
    """Add the logic, the memories and the components of `fragment` to `block`, and return that."""
    if isinstance(fragment, Instance):
        ports = fragment.ports.values()
        sides = (_signals(*(value for value, kind in ports if kind == side)) for side in "oi")
        block.drivers.append(Driver(next(sides), next(sides)))
    elif isinstance(fragment, _mem.MemoryInstance):
        reads, writes = fragment._read_ports, fragment._write_ports
        inputs = _signals(*(port._addr for port in reads + writes), *(port._en for port in reads + writes))
        inputs += _signals(*(port._data for port in writes))
        block.drivers.append(Driver(_signals(*(port._data for port in reads)), inputs, stores=True))
        width = _ast.Shape.cast(fragment._data.shape).width
        block.memories[path.removeprefix(block.path).lstrip(".")] = fragment._data.depth, width
    for domain, statements in fragment.statements.items():
        block.drivers += _assignments(statements, [], domain != "comb")
    for index, (inner, name, _) in enumerate(fragment.subfragments):
        below = f"{path}.{name or f'U${index}'}".lstrip(".")
        if (component := component_of(inner)) is None:
            _gather(inner, below, block)
        else:
            block.inside.append(_gather(inner, below, Block(below, component)))
    return block


def hierarchy(top: Any) -> Block:
    """Elaborate `top`, and return it as a tree of blocks."""
    return _gather(Fragment.get(top, None), "", Block("", top))
