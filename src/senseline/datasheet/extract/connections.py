"""What is connected to what within a block, found by following its elaborated logic back from each port.

A *part* is one of the block's ports, a block inside it, or a piece of its own logic. A *sink* is a port that
the block must drive: an input of a block inside it, or one of its own outputs. A *source* is the opposite.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from amaranth.hdl import Signal, Value, ValueCastable

from senseline.datasheet.extract.amaranth_internals import Block, Driver

#: Logic on a single path becomes a part of its own once it has this many registers.
_DATAPATH_REGISTERS = 2


class Part(NamedTuple):
    """`name` is a port's name, a block's path, or a number that tells pieces of logic apart."""

    kind: Literal["input", "output", "block", "logic"]
    name: str


class End(NamedTuple):
    """A port of a part. A stream's `bits` are those of its payload. Logic has no ports, so no `port`."""

    part: Part
    port: str = ""
    bits: int = 0
    is_stream: bool = False


class Connection(NamedTuple):
    """It is `direct` unless logic that is too small to be a part lies on the way."""

    source: End
    sink: End
    direct: bool = True


@dataclass
class _Cone:
    """All that some sinks depend on: sources, and the block's own signals by their ids."""

    sinks: list[End]
    sources: dict[End, None] = field(default_factory=dict)  # It is a set that keeps its order.
    signals: set[int] = field(default_factory=set)
    registers: int = 0
    direct: bool = True


def _named(component: Any) -> list[tuple[tuple[Any, ...], Any]]:
    """Return the path and the value of each port. Without a signature, those are the public signals."""
    if hasattr(component, "signature"):
        found = [(path, value) for path, _, value in component.signature.flatten(component)]
    else:
        found = [((name,), value) for name, value in vars(component).items() if not name.startswith("_")]
    return [(path, Value.cast(value)) for path, value in found if isinstance(value, Value | ValueCastable)]


def _ends(part: Part, component: Any, signals: Iterable[Signal]) -> dict[int, End | None]:
    """Return the port that each of `signals` belongs to by the signal's id, or None for a stream's ready."""
    named = _named(component)
    paths, widths = {id(value): path for path, value in named}, {path: len(value) for path, value in named}
    groups: dict[str, dict[int, int]] = {}
    ends: dict[int, End | None] = {}
    for signal in signals:
        if id(signal) not in paths:  # It may be shared without being a port.
            ends[id(signal)] = End(part, signal.name, len(signal))
            continue
        *outer, last = paths[id(signal)]
        is_stream = last in {"payload", "valid", "ready"} and all(
            (*outer, name) in widths for name in ("payload", "valid", "ready")
        )
        if is_stream and last == "ready":
            ends[id(signal)] = None
        elif is_stream:
            name = ".".join(map(str, outer)) or "payload"
            ends[id(signal)] = End(part, name, widths[*outer, "payload"], True)
        else:
            groups.setdefault(str(outer[0] if outer else last), {})[id(signal)] = len(signal)
    for name, members in groups.items():
        ends |= dict.fromkeys(members, End(part, name, sum(members.values())))
    return ends


def _everything(block: Block, side: Literal["inputs", "outputs"]) -> dict[int, Signal]:
    """Return the signals that are read, or those that are driven, anywhere in `block`, by their ids."""
    drivers = (driver for each in block.walk() for driver in each.drivers)
    return {id(signal): signal for driver in drivers for signal in getattr(driver, side) if len(signal)}


def _terminals(block: Block) -> tuple[dict[int, End | None], dict[End, list[int]]]:
    """Return the source that each signal belongs to, and the signals of each sink."""
    sources: dict[int, End | None] = {}
    taken: list[tuple[int, End | None]] = []
    for inner in block.inside:
        part, driven = Part("block", inner.path), _everything(inner, "outputs")
        ports = {id(value): value for _, value in _named(inner.component) if isinstance(value, Signal)}
        wanted = [
            signal for key, signal in (ports | _everything(inner, "inputs")).items() if key not in driven
        ]
        sources |= _ends(part, inner.component, driven.values())
        taken += _ends(part, inner.component, wanted).items()

    driven = _everything(block, "outputs")
    own = [value for _, value in _named(block.component) if isinstance(value, Signal)]
    for key, end in _ends(
        Part("input", ""), block.component, (s for s in own if id(s) not in driven)
    ).items():
        sources[key] = end and end._replace(part=Part("input", end.port))
    for key, end in _ends(Part("output", ""), block.component, (s for s in own if id(s) in driven)).items():
        taken.append((key, end and end._replace(part=Part("output", end.port))))

    sinks: dict[End, list[int]] = {}
    for key, end in taken:
        if end and end.bits:
            sinks.setdefault(end, []).append(key)
    return sources, sinks


def _cone(
    sink: End, keys: list[int], sources: dict[int, End | None], drivers: dict[int, list[Driver]]
) -> _Cone:
    cone, waiting = _Cone([sink]), list(keys)
    while waiting:
        if (key := waiting.pop()) in sources:
            if source := sources[key]:
                cone.sources[source] = None
        elif key in drivers and key not in cone.signals:
            cone.signals.add(key)
            cone.registers += any(driver.stores for driver in drivers[key])
            cone.direct &= len(drivers[key]) == 1 and drivers[key][0].copies
            waiting += [id(signal) for driver in drivers[key] for signal in driver.inputs]
    return cone


def _join(pieces: list[_Cone], cone: _Cone) -> list[_Cone]:
    """Return `pieces` of logic with `cone` among them, merged with any that it overlaps or lies within."""
    apart = []
    for piece in pieces:
        mine, theirs = cone.sources.keys(), piece.sources.keys()
        if cone.signals & piece.signals or mine <= theirs or theirs <= mine:
            cone = _Cone(piece.sinks + cone.sinks, piece.sources | cone.sources, piece.signals | cone.signals)
        else:
            apart.append(piece)
    return [*apart, cone]


def connections(block: Block) -> list[Connection]:
    """Return the connections among the parts of `block`. Clocks, constants and `ready` are left out."""
    (sources, sinks), drivers = _terminals(block), dict[int, list[Driver]]()
    for driver in block.drivers:
        for signal in driver.outputs:
            drivers.setdefault(id(signal), []).append(driver)

    found, pieces = [], list[_Cone]()
    for sink, keys in sinks.items():
        cone = _cone(sink, keys, sources, drivers)
        parts = {source.part for source in cone.sources}
        if len(parts) > 1 or sink.part in parts or cone.registers >= _DATAPATH_REGISTERS:
            pieces = _join(pieces, cone)
        else:
            # What only gates a stream is not a connection of its own.
            streams = [source for source in cone.sources if source.is_stream and sink.is_stream]
            found += [Connection(source, sink, cone.direct) for source in streams or cone.sources]
    for number, piece in enumerate(pieces):
        logic = End(Part("logic", str(number)))
        found += [Connection(source, logic) for source in piece.sources]
        found += [Connection(logic, sink) for sink in piece.sinks]
    return found
