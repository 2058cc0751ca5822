"""Which of a file's nodes are needed, and how far a model can be run if some of them cannot."""

import difflib
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from senseline.conv.network.builder import Unsupported

Key = TypeVar("Key", bound=Hashable)
Node = TypeVar("Node")
#: The tensors to give, by their names, or as a slice of the file's own outputs.
Wanted = Sequence[str] | slice


class Wire(NamedTuple, Generic[Node, Key]):
    """A node, with the tensors whose values it takes and gives."""

    node: Node
    inputs: Sequence[Key]
    outputs: Sequence[Key]


def check_names(wanted: Iterable[str], names: Collection[str]) -> None:
    """Refuse any wanted name that is not among those of the file's tensors."""
    for name in wanted:
        if name not in names:
            alike = ", ".join(map(repr, difflib.get_close_matches(name, names)))
            raise ValueError(f"it computes no tensor {name!r}" + f"; the nearest are {alike}" * bool(alike))


def needed(wires: Sequence[Wire[Node, Key]], outputs: Iterable[Key]) -> list[Wire[Node, Key]]:
    """Return the nodes that `outputs` depend on, in their order."""
    wanted, kept = set(outputs), []
    for wire in reversed(wires):
        if wanted.intersection(wire.outputs):
            kept.append(wire)
            wanted.update(wire.inputs)
    return kept[::-1]


def last_reached(
    wires: Sequence[Wire[Node, Key]], refused: Sequence[Node], source: Key, outputs: Iterable[Key]
) -> list[Key]:
    """Return the last tensors on the way from `source` to `outputs` that need no `refused` node."""
    reached, lost, last = {source}, set[Key](), list[Key]()
    for node, inputs, results in wires:
        if any(node is each for each in refused) or lost.intersection(inputs):
            lost.update(results)
            last += inputs
        elif reached.intersection(inputs):
            reached.update(results)
    return [each for each in dict.fromkeys([*last, *outputs]) if each in reached and each != source]


def advice(names: list[str]) -> str:
    """Return the end of a refusal, which says what can be had instead."""
    return f"; to run it only up to there, give outputs={names}" if names else ""


def refuse_missing(nodes: Iterable[tuple[str, str]], remedies: Mapping[str, str], reached: list[str]) -> None:
    """Refuse any `nodes`, which are pairs of an operator and a name. Each operator is listed at its first."""
    firsts: dict[str, str] = {}
    for operator, name in nodes:
        firsts.setdefault(operator, name)
    if firsts:
        listed = ", ".join(f"node {name!r} ({operator})" for operator, name in firsts.items())
        these = "this operator is" if len(firsts) == 1 else "these operators are"
        remedy = "".join(dict.fromkeys(f"; {remedies[each]}" for each in firsts if each in remedies))
        raise Unsupported(f"{listed}: {these} not supported{remedy}{advice(reached)}")
