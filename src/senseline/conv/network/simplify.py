"""Rewriting a network's layers into fewer that give the same bits."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count

import numpy as np

from senseline.conv.network import ops
from senseline.conv.network.builder import Network
from senseline.conv.network.ops import NETWORKS, Layer, Tensor

Makers = dict[Tensor, Layer]


def _with_border(layer: ops.Convolution, makers: Makers) -> list[Layer]:
    """Move a border of the zero point, which exporters often make a layer, into a convolution's padding."""
    turn = makers.get(layer.inputs[0])
    order, border = (
        (turn.order, makers.get(turn.inputs[0])) if isinstance(turn, ops.Transpose) else ((0, 1, 2), turn)
    )
    if not isinstance(border, ops.Pad) or border.value != layer.convolution.input_zero_point:
        return [layer]
    channels, (top, bottom), (left, right) = (border.widths[axis] for axis in order)
    if any(channels):
        return [layer]
    [inside] = border.inputs
    source = Tensor(tuple(inside.shape[axis] for axis in order), inside.dtype)
    padding = np.add(layer.convolution.sliding.padding, (top, left, bottom, right)).tolist()
    return [
        ops.Transpose(layer.name, (inside,), source, order),
        replace(layer, inputs=(source,), convolution=layer.convolution.changed(padding=padding)),
    ]


def _as_table(layer: Layer, makers: Makers) -> Layer:
    """Make one table of a layer that depends on one tensor of bytes alone, as x times sigmoid(x) does."""
    before = [
        maker
        for maker in map(makers.get, layer.inputs)
        if isinstance(maker, ops.Lookup) or (isinstance(maker, ops.Constant) and maker.values.size == 1)
    ]
    made = {maker.output: maker.inputs for maker in before}
    roots = {root for tensor in layer.inputs for root in made.get(tensor, (tensor,))}
    if len(roots) != 1 or (root := roots.pop()).dtype.itemsize != 1:
        return layer
    ramp = ops.byte_values(root.dtype).astype(root.dtype).reshape(256, *[1] * len(root.shape))
    table = NETWORKS.on("reference").network([*before, layer], root, [layer.output])(ramp, 1)
    return ops.Lookup(layer.name, (root,), layer.output, table.ravel())


def _named_apart(network: list[Layer]) -> Iterator[Layer]:
    """Number any convolutions that share a name, as users choose them by it."""
    taken = set()
    for layer in network:
        if isinstance(layer, ops.Convolution):
            names = chain([layer.name], (f"{layer.name} ({number})" for number in count(2)))
            layer = replace(layer, name=next(name for name in names if name not in taken))
            taken.add(layer.name)
        yield layer


def simplified(network: Network) -> Network:
    """Return `network` with borders and tables merged, and without the layers that no result needs."""
    makers: Makers = {}
    for layer in network.layers:
        rewritten = [layer]
        if isinstance(layer, ops.Convolution):
            rewritten = _with_border(layer, makers)
        elif isinstance(layer, ops.Lookup | ops.Add | ops.FixedAdd | ops.Multiply | ops.PairLookup):
            rewritten = [_as_table(layer, makers)]
        makers |= {each.output: each for each in rewritten}
    needed = ops.needed_for(list(makers.values()), network.results.values())
    return network._replace(layers=list(_named_apart(needed)))
