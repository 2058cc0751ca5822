"""Walking the operators that a file's outputs need."""

import struct
from collections.abc import Sequence
from pathlib import Path

from senseline.conv.network import wiring
from senseline.conv.network.builder import BYTES, Builder, Network, Unsupported, source_tensor
from senseline.conv.network.litert import dilation, elementwise, nodes, shapes, versions, windows
from senseline.conv.network.litert.nodes import Graph, Node, Slot
from senseline.conv.network.wiring import Wanted, Wire

_OPERATORS = (
    elementwise.OPERATORS | shapes.OPERATORS | windows.OPERATORS | {dilation.OPERATOR: dilation.lower}
)
#: This input of each is a shape. Where it is computed, the shape that the file states is used instead.
_SHAPED = {"RESHAPE": 1, "RESIZE_BILINEAR": 1, "RESIZE_NEAREST_NEIGHBOR": 1, "TRANSPOSE_CONV": 0}
_REMEDIES = dict.fromkeys(
    ["SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"], "space and batch can be swapped only around one convolution"
)
# A flatbuffer is read where it lies, so damage may show at any step, and as any of these.
_DAMAGE = (struct.error, ArithmeticError, AttributeError, LookupError, TypeError)


def _wire(node: Node) -> Wire[Node, Slot]:
    inputs = [slot for index, slot in enumerate(node.inputs) if index != _SHAPED.get(node.operator)]
    return Wire(node, inputs, node.outputs)


def _chosen(graph: Graph, wanted: Wanted) -> list[Slot]:
    if isinstance(wanted, slice):
        return graph.outputs[wanted]
    made = [*graph.inputs, *(slot for node in graph.nodes for slot in node.outputs)]
    wiring.check_names(wanted, [slot.name for slot in made])
    return [slot for name in wanted for slot in made if slot.name == name]


def _lower_node(build: Builder, node: Node, source: Slot) -> None:
    for part in node.options if node.operator == dilation.OPERATOR else [node]:
        versions.check(part.operator, part.version)
    made = _OPERATORS[node.operator](build, node)
    for slot, tensor in zip(node.outputs, made if isinstance(made, list) else [made], strict=True):
        slot.lowered = tensor
        # The shapes that a file states hold for its own size of input.
        as_stated = slot.shape == (source.shape[0], *tensor.shape) or any(source.is_open[1:])
        if not as_stated or tensor.dtype != slot.dtype:
            raise Unsupported(
                f"its result is {tensor.dtype} {tensor.shape} for each image, where the file states "
                f"{slot.dtype} {slot.shape} for a batch of {source.shape[0]}"
            )


def _lower(graph: Graph, shape: Sequence[int] | None, outputs: list[Slot]) -> Network:
    if len(graph.inputs) != 1:
        raise ValueError(f"the model has {len(graph.inputs)} inputs, and only one is supported")
    [source], build = graph.inputs, Builder()
    wires = wiring.needed(list(map(_wire, dilation.joined(graph.nodes))), outputs)

    def reached(refused: list[Node]) -> list[str]:
        return [slot.name for slot in wiring.last_reached(wires, refused, source, outputs)]

    unknown = [node for node, _, _ in wires if node.operator not in _OPERATORS]
    wiring.refuse_missing(
        [(node.operator, node.output.name) for node in unknown], _REMEDIES, reached(unknown)
    )
    stated = [
        0 if source.is_open and source.is_open[axis] else size for axis, size in enumerate(source.shape)
    ]
    source.lowered = source_tensor(stated[1:], source.dtype, shape)
    for node, _, _ in wires:
        build.name = node.output.name
        try:
            _lower_node(build, node, source)
        except ValueError as error:
            advice = wiring.advice(reached([node]))
            raise ValueError(f"node {build.name!r} ({node.operator}): {error}{advice}") from error
    results = {slot.name: slot.tensor for slot in outputs}
    if len(results) != len(set(outputs)):
        raise ValueError("two of its outputs have one name")
    scalings = {slot.name: slot.scaling for slot in outputs if slot.dtype in BYTES}
    scaling = source.scaling if source.dtype in BYTES else None
    return Network(build.layers, source.tensor, results, scaling, scalings)


def lower(path: Path, shape: Sequence[int] | None, wanted: Wanted) -> Network:
    """Return the network that gives the `wanted` tensors."""
    try:
        graph = nodes.read(path.read_bytes())
    except (ValueError, *_DAMAGE) as error:
        reason = "it may be cut short" if isinstance(error, struct.error) else error
        raise ValueError(f"cannot read {path} as a LiteRT model, or it is damaged: {reason}") from error
    try:
        return _lower(graph, shape, _chosen(graph, wanted))
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
    except _DAMAGE as error:
        raise ValueError(f"cannot load {path}: it is damaged: {error!r}") from error
