"""Walking the operators that a file's outputs need."""

import struct
from collections.abc import Sequence
from pathlib import Path

from senseline.conv.network.builder import BYTES, Builder, Network, Unsupported, refuse_missing, source_tensor
from senseline.conv.network.litert import elementwise, nodes, shapes, windows
from senseline.conv.network.litert.nodes import Graph, Node, Slot

_OPERATORS = elementwise.OPERATORS | shapes.OPERATORS | windows.OPERATORS
#: The last input of these is a shape. Where it is computed, the shape that the file states is used instead.
_SHAPED = {"RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}
# A flatbuffer is read where it lies, so damage may show at any step, and as any of these.
_DAMAGE = (struct.error, ArithmeticError, AttributeError, LookupError, TypeError)


def _needed(graph: Graph, outputs: list[Slot]) -> list[Node]:
    wanted, kept = set(outputs), []
    for node in reversed(graph.nodes):
        if wanted.intersection(node.outputs):
            kept.append(node)
            wanted.update(node.inputs[:1] if node.operator in _SHAPED else node.inputs)
    return kept[::-1]


def _lower(graph: Graph, shape: Sequence[int] | None, outputs: list[Slot]) -> Network:
    if len(graph.inputs) != 1:
        raise ValueError(f"the model has {len(graph.inputs)} inputs, and only one is supported")
    [source], needed, build = graph.inputs, _needed(graph, outputs), Builder()
    missing: dict[str, str] = {}
    for node in needed:
        if node.operator not in _OPERATORS:
            missing.setdefault(node.operator, f"node {node.output.name!r}")
    refuse_missing(missing, ["replace what is missing, or convert the model only up to there"])
    stated = [
        0 if source.is_open and source.is_open[axis] else size for axis, size in enumerate(source.shape)
    ]
    source.lowered = source_tensor(stated[1:], source.dtype, shape)
    for node in needed:
        build.name = node.output.name
        try:
            made = _OPERATORS[node.operator](build, node)
            for slot, tensor in zip(node.outputs, made if isinstance(made, list) else [made], strict=True):
                slot.lowered = tensor
                # The shapes that a file states hold for its own size of input.
                as_stated = slot.shape == (source.shape[0], *tensor.shape) or not all(stated[1:])
                if not as_stated or tensor.dtype != slot.dtype:
                    raise Unsupported(
                        f"its result is {tensor.dtype} {tensor.shape} for each image, where the file states "
                        f"{slot.dtype} {slot.shape} for a batch of {source.shape[0]}"
                    )
        except ValueError as error:
            raise ValueError(f"node {build.name!r} ({node.operator}): {error}") from error
    results = {slot.name: slot.tensor for slot in outputs}
    if len(results) != len(set(outputs)):
        raise ValueError("two of its outputs have one name")
    scalings = {slot.name: slot.scaling for slot in outputs if slot.dtype in BYTES}
    scaling = source.scaling if source.dtype in BYTES else None
    return Network(build.layers, source.tensor, results, scaling, scalings)


def lower(path: Path, shape: Sequence[int] | None, count: int | None) -> Network:
    """Return the network that gives the file's first `count` outputs, or all of them."""
    try:
        graph = nodes.read(path.read_bytes())
    except (ValueError, *_DAMAGE) as error:
        reason = "it may be cut short" if isinstance(error, struct.error) else error
        raise ValueError(f"cannot read {path} as a LiteRT model, or it is damaged: {reason}") from error
    try:
        return _lower(graph, shape, graph.outputs[:count])
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
    except _DAMAGE as error:
        raise ValueError(f"cannot load {path}: it is damaged: {error!r}") from error
