"""The operators that move values about, and resizing."""

from collections.abc import Callable
from itertools import starmap
from typing import Any

import numpy as np
import tflite

from senseline.conv.network import builder, ops, resizing
from senseline.conv.network.builder import BYTES, FLOAT, MIXES_BATCH, Builder, Unsupported, axis_of
from senseline.conv.network.litert.elementwise import operands
from senseline.conv.network.litert.nodes import COMPUTED, Node, vector
from senseline.conv.network.litert.windows import CHANNELS_LAST, image_of
from senseline.conv.network.ops import Tensor
from senseline.conv.network.upsampling import depth_to_space

_HALF = np.float32(0.5)
_MOST_SIDE = 2**16


def _whole(node: Node) -> np.ndarray:
    """Return an array that takes no memory, with the shape of the node's input and a batch as in the file."""
    return np.broadcast_to(np.uint8(0), (node.inputs[0].shape[0], *node.inputs[0].tensor.shape))


def _new_shape(node: Node) -> Any:
    """Return RESHAPE's shape: its second input if that is a list, and otherwise that in its options."""
    given, in_options = node.optional(1), vector(node.options, "NewShape")
    if in_options.size and not (given and len(given.shape) == 1):
        return in_options
    if given and given.data is not None:
        return given.values
    if (stated := node.output.fixed_shape).count(-1) > 1:  # One open size follows from the others.
        raise Unsupported(COMPUTED)
    return stated


def _reshape(build: Builder, node: Node) -> Tensor:
    whole, second = _whole(node), node.optional(1)
    if node.operator == "SQUEEZE":
        changed = whole.squeeze(tuple(vector(node.options, "SqueezeDims").tolist()) or None)
    elif node.operator == "EXPAND_DIMS":
        changed = np.expand_dims(whole, second.values.item())
    else:
        changed = whole.reshape(_new_shape(node))
    if changed.shape[:1] != whole.shape[:1]:
        raise Unsupported(MIXES_BATCH)
    return build.reshaped(node.inputs[0].tensor, changed.shape[1:])


def _transpose(build: Builder, node: Node) -> Tensor:
    x = node.inputs[0].tensor
    return build.transposed(x, builder.transposition(node.inputs[1].values.tolist(), x.shape))


def _concatenate(build: Builder, node: Node) -> Tensor:
    scalings = {slot.scaling for slot in (*node.inputs, node.output) if slot.dtype != FLOAT}
    if len(scalings) > 1 or node.option("FusedActivationFunction"):
        raise Unsupported("it rescales or clips its inputs; convert the model to int8, where none does")
    parts = operands(build, node)
    return build.joined(parts, axis_of(node.option("Axis"), parts[0].shape))


def _sliced(build: Builder, node: Node, slices: list[slice]) -> Tensor:
    x, batch = node.inputs[0].tensor, range(node.inputs[0].shape[0])
    if batch[slices[0]] != batch:
        raise Unsupported("it works along the batch; use another axis")
    for axis, part in enumerate(slices[1:]):
        x = build.selected(x, axis, np.arange(x.shape[axis])[part])
    return x


def _slice(build: Builder, node: Node) -> Tensor:
    bounds = zip(*(slot.values.tolist() for slot in node.inputs[1:]), strict=True)
    return _sliced(build, node, [slice(start, None if size < 0 else start + size) for start, size in bounds])


def _strided_slice(build: Builder, node: Node) -> Tensor:
    if node.option("EllipsisMask") or node.option("NewAxisMask") or node.option("Offset"):
        raise Unsupported("it has an ellipsis, a new axis or relative ends")
    from_start, to_end, dropped = (node.option(f"{name}Mask") for name in ("Begin", "End", "ShrinkAxis"))
    if dropped & 1:
        raise Unsupported(MIXES_BATCH)
    slices = []
    for axis, (start, end, step) in enumerate(
        zip(*(s.values.tolist() for s in node.inputs[1:]), strict=True)
    ):
        start, end = None if from_start >> axis & 1 else start, None if to_end >> axis & 1 else end
        if not dropped >> axis & 1:
            slices.append(slice(start, end, step))
        elif step > 0 or start is not None:
            slices.append(slice(start, (start or 0) + 1 or None))
        else:
            raise Unsupported("it drops an axis along which it steps backwards from the end")
    x = _sliced(build, node, slices)
    return build.reshaped(x, [size for axis, size in enumerate(x.shape, 1) if not dropped >> axis & 1])


def _split(build: Builder, node: Node) -> list[Tensor]:
    equally = node.operator == "SPLIT"
    x = node.inputs[1 if equally else 0].tensor
    axis = axis_of(node.inputs[0 if equally else 2].values.item(), x.shape)
    where: Any = len(node.outputs)
    if not equally:
        sizes = node.inputs[1].values  # One of them may be -1, for the rest.
        where = np.where(sizes < 0, x.shape[axis] - sizes.sum() - 1, sizes).cumsum()[:-1]
    return [build.selected(x, axis, part) for part in np.split(np.arange(x.shape[axis]), where)]


def _gather(build: Builder, node: Node) -> Tensor:
    if node.option("BatchDims"):
        raise Unsupported("it has batch_dims")
    x, indices = node.inputs[0].tensor, node.inputs[1].values
    axis = axis_of(node.option("Axis"), x.shape)
    shape = *x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]
    return build.reshaped(build.selected(x, axis, indices.ravel()), shape)


def _pad(build: Builder, node: Node) -> Tensor:
    x = node.inputs[0].tensor
    if (widths := builder.border_widths(node.inputs[1].values, x.shape)).min() < 0:
        raise Unsupported("a width is negative")
    if node.operator == "MIRROR_PAD":
        mode: Any = "reflect" if node.option("Mode") == tflite.MirrorPadMode.REFLECT else "symmetric"
        for axis, sides in enumerate(widths):
            x = build.selected(x, axis, np.pad(np.arange(x.shape[axis]), sides, mode))
        return x
    if len(node.inputs) > 2:
        return build.padded(x, widths, node.inputs[2].values.astype(x.dtype, casting="equiv").item())
    return build.padded(x, widths, 0 if x.dtype == FLOAT else node.output.scaling.zero_point)


def _positions(node: Node) -> list[tuple[np.ndarray, int]]:
    """Return, for the rows and the columns, the middle of each new pixel in the input, and the old size."""
    found = []
    for old, new in zip(node.inputs[0].tensor.shape[:-1], node.result_size(1, slice(None)), strict=True):
        if not 0 < new <= _MOST_SIDE:
            raise Unsupported(f"its result has a side of {new}")
        corners = int(node.option("AlignCorners") and new > 1)
        middles = np.arange(new, dtype=np.float32) + _HALF * node.option("HalfPixelCenters")
        found.append((middles * (np.float32(old - corners) / np.float32(new - corners)), old))
    return found


def _nearest(build: Builder, node: Node) -> Tensor:
    x = node.inputs[0].tensor
    for axis, (places, old) in enumerate(_positions(node)):
        x = build.selected(
            x, axis, (places + _HALF * node.option("AlignCorners")).astype(int).clip(max=old - 1)
        )
    return x


def _taps(places: np.ndarray, size: int) -> np.ndarray:
    near, far, share = resizing.neighbours(places, size)
    return np.column_stack([near, far, np.rint(share * 2**ops.SHARE_BITS).astype(np.int64)])


def _bilinear(build: Builder, node: Node) -> Tensor:
    x, shift = node.inputs[0].tensor, _HALF * node.option("HalfPixelCenters")
    positions = [(places - shift, old) for places, old in _positions(node)]
    if x.dtype == FLOAT:
        for axis in (1, 0):
            x = resizing.interpolated(build, x, axis, positions[axis][0])
        return x
    if x.dtype not in BYTES:
        raise Unsupported(f"its input is {x.dtype}")
    rows, columns = starmap(_taps, positions)
    if (len(rows), len(columns)) == x.shape[:2]:
        return x
    return build.add(ops.Interpolate, [x], (len(rows), len(columns), x.shape[2]), x.dtype, (rows, columns))


def _depth_to_space(build: Builder, node: Node) -> Tensor:
    spread = depth_to_space(build, image_of(build, node.inputs[0].tensor), [node.option("BlockSize")] * 2)
    return build.transposed(spread, CHANNELS_LAST)


OPERATORS: dict[str, Callable[[Builder, Node], Any]] = {
    **dict.fromkeys(["RESHAPE", "SQUEEZE", "EXPAND_DIMS"], _reshape),
    **dict.fromkeys(["SPLIT", "SPLIT_V"], _split),
    **dict.fromkeys(["PAD", "PADV2", "MIRROR_PAD"], _pad),
    "CONCATENATION": _concatenate,
    "DEPTH_TO_SPACE": _depth_to_space,
    "GATHER": _gather,
    "RESIZE_BILINEAR": _bilinear,
    "RESIZE_NEAREST_NEIGHBOR": _nearest,
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "TRANSPOSE": _transpose,
}
