"""Dilated convolutions, as TensorFlow writes them: between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND.

Those would mix the batch with the image, so each such chain is joined into one node before it is lowered.
"""

import numpy as np

from senseline.conv.network.builder import Builder, Unsupported, border_widths
from senseline.conv.network.litert import windows
from senseline.conv.network.litert.nodes import Node
from senseline.conv.network.ops import Tensor

OPERATOR = "dilated convolution"
_CONVOLUTIONS = {"CONV_2D", "DEPTHWISE_CONV_2D"}
_RESHAPES = {"RESHAPE", "EXPAND_DIMS", "SQUEEZE"}  # These make an image of a line, and a line again.


def joined(nodes: list[Node]) -> list[Node]:
    """Return `nodes` with each chain's last replaced by one for it all, whose options are its three parts."""
    makers = {slot: node for node in nodes for slot in node.outputs}

    def before(node: Node | None, is_line: bool) -> Node | None:
        maker = makers.get(node.inputs[0]) if node else None
        return before(maker, False) if is_line and maker and maker.operator in _RESHAPES else maker

    def chain(last: Node) -> Node:
        if last.operator != "BATCH_TO_SPACE_ND":
            return last
        is_line = len(last.output.shape) == 3
        first = before(middle := before(last, is_line), is_line)
        if middle and first and middle.operator in _CONVOLUTIONS and first.operator == "SPACE_TO_BATCH_ND":
            return Node(OPERATOR, first.inputs[:1], last.outputs, (first, middle, last))
        return last

    return list(map(chain, nodes))


def _is_row(convolution: Node, channels: int) -> bool:
    """Return whether a line has been made an image of one row, or else of one column."""
    (_, height, width, depth), kernel = convolution.inputs[0].shape, convolution.inputs[1].shape
    if depth != channels or min(height, width) != 1:
        raise Unsupported("its line is made neither one row nor one column of an image")
    return height == 1 and (width > 1 or kernel[1] == 1)


def lower(build: Builder, node: Node) -> Tensor:
    """Pad, convolve with a dilation of the block's size, and crop."""
    first, middle, last = node.options
    x, block, widths = node.inputs[0].tensor, first.inputs[1].values, first.inputs[2].values
    same_block, crops = last.inputs[1].values, last.inputs[2].values
    if not np.array_equal(block, same_block) or (middle.option("StrideH"), middle.option("StrideW")) != (
        1,
        1,
    ):
        raise Unsupported("its two blocks differ, or its convolution has a stride")
    if len(block) != len(x.shape) - 1 or min(widths.min(), crops.min()) < 0:
        raise Unsupported("its block is not for its input's axes, or a width is negative")
    if (node.inputs[0].scaling, middle.output.scaling) != (middle.inputs[0].scaling, node.output.scaling):
        raise Unsupported("the moves around its convolution change the scale")
    x = build.padded(
        x, border_widths(np.pad(widths, ((1, 1), (0, 0))), x.shape), first.output.scaling.zero_point
    )
    gaps = block.tolist()
    if is_line := len(block) == 1:
        is_row = _is_row(middle, x.shape[1])
        x = build.reshaped(x, (1, *x.shape) if is_row else (x.shape[0], 1, x.shape[1]))
        gaps = [1, *gaps] if is_row else [*gaps, 1]
    x = windows.dilated(build, middle, x, gaps)
    if is_line:
        x = build.reshaped(x, (x.shape[0] * x.shape[1], x.shape[2]))
    for axis, (start, end) in enumerate(crops.tolist()):
        x = build.selected(x, axis, np.arange(start, x.shape[axis] - end))
    return x
