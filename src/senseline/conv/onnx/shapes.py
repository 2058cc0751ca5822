"""The operators that move values about, and compute nothing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from senseline.conv import layers
from senseline.conv.onnx.values import (
    MIXES_BATCH,
    Attributes,
    Builder,
    Unsupported,
    Value,
)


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
        return build.moved(x, shape[1:], layers.Reshape)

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
    first, *rest = attributes.get("perm", range(len(x.shape), -1, -1))
    if sorted([first, *rest]) != list(range(len(x.shape) + 1)):
        raise Unsupported(f"perm {[first, *rest]} is no order of its input's {len(x.shape) + 1} axes")
    if first:
        raise Unsupported("it moves the batch axis; keep the batch first")
    order = tuple(axis - 1 for axis in rest)
    return build.moved(x, tuple(x.shape[axis] for axis in order), layers.Transpose, order)


OPERATORS: dict[str, Callable[..., Value]] = {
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
