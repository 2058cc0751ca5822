"""The operators that move values about, and compute nothing."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from senseline.conv.network import builder, upsampling
from senseline.conv.network.builder import MIXES_BATCH, Unsupported, axis_of
from senseline.conv.network.onnx.values import Attributes, Builder, Pending, Real, Value, as_constant
from senseline.conv.network.ops import Tensor
from senseline.conv.requantize import Requantize


def given(attributes: Attributes, name: str, value: Any) -> Any:
    """Return, as a list or None, a setting that is an input in newer opsets and an attribute in older."""
    if value is None:
        return attributes.get(name)
    if (constant := as_constant(value)) is None:
        raise Unsupported(f"its {name} is computed at run time; it must be a constant")
    return constant.ravel().tolist()


def _reshaping(change: Callable[[np.ndarray, Attributes, Any], np.ndarray]) -> Callable[..., Value]:
    """Return an operator that changes a tensor's shape as `change` does an array's."""

    def lower(build: Builder, attributes: Attributes, x: Any, argument: Any = None) -> Value:
        if argument is not None and not isinstance(argument, np.ndarray):
            raise Unsupported("its shape is computed at run time; it must be a constant")
        whole = np.broadcast_to(np.uint8(0), (build.batch, *x.shape))
        shape = change(
            whole, attributes, attributes.get("axes") if argument is None else argument.tolist()
        ).shape
        if shape[:1] != (build.batch,):
            raise Unsupported(MIXES_BATCH)
        return build.moved(x, partial(build.reshaped, shape=shape[1:]))

    return lower


def _flatten(x: np.ndarray, attributes: Attributes, _: Any) -> np.ndarray:
    if not (before := x.shape[: attributes.get("axis", 1)]):
        raise Unsupported(MIXES_BATCH)
    return x.reshape(math.prod(before), -1)


def _reshape(x: np.ndarray, attributes: Attributes, sizes: list[int]) -> np.ndarray:
    if attributes.get("allowzero") and 0 in sizes:
        raise Unsupported("with allowzero, a size of 0 would leave no values")
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(sizes)])


def _squeeze(x: np.ndarray, _: Attributes, axes: list[int] | None) -> np.ndarray:
    if not axes and len(x) == 1:
        raise Unsupported("without axes it removes the batch axis too; give it the axes to remove")
    return x.squeeze(tuple(axes) if axes else None)


def _unsqueeze(x: np.ndarray, _: Attributes, axes: list[int]) -> np.ndarray:
    if {0, -x.ndim - len(axes)} & set(axes):
        raise Unsupported(MIXES_BATCH)
    return np.expand_dims(x, tuple(axes))


def transpose(build: Builder, attributes: Attributes, x: Any) -> Value:
    order = builder.transposition(attributes.get("perm", range(len(x.shape), -1, -1)), x.shape)
    return build.moved(x, partial(build.transposed, order=order))


def depth_to_space(build: Builder, attributes: Attributes, x: Any) -> Value:
    if (mode := attributes.get("mode", b"DCR")) not in {b"DCR", b"CRD"} or len(x.shape) != 3:
        raise Unsupported("its mode is neither DCR nor CRD, or its input is not an image")
    block = [attributes["blocksize"]] * 2
    return build.moved(x, lambda image: upsampling.depth_to_space(build, image, block, mode == b"DCR"))


def selected(build: Builder, x: Any, axis: int, indices: np.ndarray) -> Any:
    """Return the entries of any value at `indices` along `axis`."""
    return build.moved(x, partial(build.selected, axis=axis, indices=indices))


def slice_(build: Builder, attributes: Attributes, x: Any, *bounds: Any) -> Value:
    names = "starts", "ends", "axes", "steps"
    starts, ends, axes, steps = map(partial(given, attributes), names, (*bounds, None, None, None, None))
    for start, end, axis, step in zip(
        starts, ends, axes or range(len(starts)), steps or [1] * len(starts), strict=True
    ):
        if axis in {0, -len(x.shape) - 1} and (start, step) == (0, 1) and end >= build.batch:
            continue
        size = x.shape[place := axis_of(axis, x.shape)]
        # Going backwards, ONNX starts from the first entry where Python would find none.
        x = selected(build, x, place, np.arange(size)[max(start, -size) : end : step])
    return x


def split(build: Builder, attributes: Attributes, x: Any, lengths: Any = None) -> list[Value]:
    size = x.shape[axis := axis_of(attributes.get("axis", 0), x.shape)]
    equal = np.diff((np.arange(build.outputs + 1) * -(-size // build.outputs)).clip(max=size)).tolist()
    sizes = given(attributes, "split", lengths) or equal
    if (sum(sizes), len(sizes), attributes.get("num_outputs", len(sizes))) != (size, *[build.outputs] * 2):
        raise Unsupported(f"its parts, {sizes}, do not divide {size} among its {build.outputs} outputs")
    return [selected(build, x, axis, part) for part in np.split(np.arange(size), np.cumsum(sizes)[:-1])]


def gather(build: Builder, attributes: Attributes, x: Any, indices: Any) -> Value:
    axis, wanted = axis_of(attributes.get("axis", 0), x.shape), np.array(given({}, "indices", indices))
    shape = *x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]
    return build.moved(selected(build, x, axis, wanted), partial(build.reshaped, shape=shape))


def concat(build: Builder, attributes: Attributes, *inputs: Any) -> Value:
    axes = max(len(each.shape) for each in inputs if as_constant(each) is None)
    parts: list[Any] = [
        each if (fixed := as_constant(each)) is None else build.constant(fixed, axes) for each in inputs
    ]
    axis = axis_of(attributes["axis"], parts[0].shape)
    if all(isinstance(part, Tensor) for part in parts):
        return build.joined(parts, axis)
    if (
        all(isinstance(part, Real) for part in parts)
        and len({(p.scaling, p.tensor.dtype) for p in parts}) == 1
    ):
        return Real(build.joined([part.tensor for part in parts], axis), parts[0].scaling)
    return Pending(
        builder.joined_shape([part.shape for part in parts], axis),
        lambda to: build.joined([build.quantized(part, to) for part in parts], axis),
        lambda: build.joined([build.floats(part) for part in parts], axis),
    )


def _bordered(build: Builder, x: Any, widths: np.ndarray, value: float) -> Value:
    """Return `x` inside a border of the constant `value`."""
    if isinstance(x, Tensor):
        return build.padded(x, widths, value)
    if isinstance(x, Real) and not value:
        return x._replace(tensor=build.padded(x.tensor, widths, x.scaling.zero_point))

    def quantized(to: Requantize) -> Tensor:
        return build.padded(build.quantized(x, to), widths, to.rounded(np.float32(value) / to.scale).item())

    shape = tuple((widths.sum(axis=1) + x.shape).tolist())
    return Pending(shape, quantized, lambda: build.padded(build.floats(x), widths, value))


def pad(
    build: Builder, attributes: Attributes, x: Any, pads: Any = None, value: Any = None, axes: Any = None
) -> Value:
    sides = np.zeros((len(x.shape) + 1, 2), np.int64)
    sides[given({}, "axes", axes) or slice(None)] = np.reshape(given(attributes, "pads", pads), (2, -1)).T
    widths, mode = builder.border_widths(sides, x.shape), attributes.get("mode", b"constant").decode()
    if mode not in {"constant", "reflect", "edge", "wrap"}:
        raise Unsupported(f"mode {mode!r} is not in the ONNX specification")
    for axis, (before, after) in enumerate(widths.tolist()):
        kept = np.arange(max(-before, 0), x.shape[axis] + min(after, 0))  # Negative widths crop.
        x = selected(build, x, axis, kept if mode == "constant" else np.pad(kept, widths[axis].clip(0), mode))
    if mode != "constant":
        return x
    return _bordered(build, x, widths.clip(0), np.array(given(attributes, "value", value) or 0).item())


OPERATORS: dict[str, Callable[..., Any]] = {
    "Concat": concat,
    "DepthToSpace": depth_to_space,
    "Gather": gather,
    "Pad": pad,
    "Slice": slice_,
    "Split": split,
    "Transpose": transpose,
    "Reshape": _reshaping(_reshape),
    "Flatten": _reshaping(_flatten),
    "Squeeze": _reshaping(_squeeze),
    "Unsqueeze": _reshaping(_unsqueeze),
    "Identity": lambda build, attributes, x: x,
    "Shape": lambda build, attributes, x: np.array((build.batch, *x.shape), np.int64)[
        attributes.get("start") : attributes.get("end")
    ],
}
