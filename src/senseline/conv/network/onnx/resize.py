"""Resize and its forerunner Upsample, by the nearest value or by linear interpolation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from senseline.conv.network import resizing
from senseline.conv.network.builder import BYTES, Unsupported
from senseline.conv.network.onnx.shapes import given, selected
from senseline.conv.network.onnx.values import Attributes, Builder, Value
from senseline.conv.network.ops import Scaling, Tensor
from senseline.conv.requantize import Requantize
from senseline.conv.window import MAX_VALUES

_HALF = np.float32(0.5)
_TIE = 1e-6  # Positions are float32, so one this near a half is taken for a tie.
#: Each gives the position in the input, from that in the result, the scale, and the two lengths.
_POSITIONS: dict[str, Callable[[np.ndarray, Any, int, int], np.ndarray]] = {
    "asymmetric": lambda x, scale, old, new: x / scale,
    "align_corners": lambda x, scale, old, new: x * (old - 1) / max(new - 1, 1),
    "half_pixel": lambda x, scale, old, new: (x + _HALF) / scale - _HALF,
    "pytorch_half_pixel": lambda x, scale, old, new: ((x + _HALF) / scale - _HALF) * (new > 1),
    "half_pixel_symmetric": lambda x, scale, old, new: (x + _HALF - new / 2) / scale + (old - 1) / 2,
    "tf_half_pixel_for_nn": lambda x, scale, old, new: (x + _HALF) / scale,
}
_NEAREST: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "round_prefer_floor": lambda x: np.ceil(x.astype(float) - 0.5 - _TIE),
    "round_prefer_ceil": lambda x: np.floor(x.astype(float) + 0.5 + _TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _choice(attributes: Attributes, name: str, default: str, supported: Any) -> str:
    if (value := attributes.get(name, b"").decode() or default) not in supported:
        raise Unsupported(f"its {name} is {value}; use {', '.join(supported)}")
    return value


def _targets(
    build: Builder, attributes: Attributes, shape: tuple[int, ...], scales: Any, sizes: Any
) -> list[tuple[Any, int]]:
    """Return the scale and the new length of each axis after the batch."""
    old, axes = np.array((build.batch, *shape)), attributes.get("axes", slice(None))
    factors, new = np.ones(len(old), np.float32), old.astype(float)
    if stated := given(attributes, "scales", scales):
        factors[axes] = stated
        new = np.floor(old.astype(np.float32) * factors)
    else:
        new[axes] = given({}, "sizes", sizes)
        factors = (new / old).astype(np.float32)
    if factors[0] != 1 or not (new.min() > 0 and new[1:].prod(dtype=float) <= MAX_VALUES):
        raise Unsupported(f"it resizes the batch, or its result is empty or over {MAX_VALUES:,} values")
    return list(zip(factors[1:], new[1:].astype(int).tolist(), strict=True))


def resize(build: Builder, attributes: Attributes, x: Any, *inputs: Any) -> Value:
    old_form = build.opset < 11
    scales, sizes = (*inputs[0 if old_form else 1 :], None, None)[:2]
    _choice(attributes, "keep_aspect_ratio_policy", "stretch", ["stretch"])
    linear = _choice(attributes, "mode", "nearest", ["nearest", "linear"]) == "linear"
    if linear and attributes.get("antialias"):
        raise Unsupported("it has antialias; export it without")
    usual = "asymmetric" if old_form else "half_pixel"
    position = _POSITIONS[_choice(attributes, "coordinate_transformation_mode", usual, _POSITIONS)]
    nearest = _choice(attributes, "nearest_mode", "round_prefer_floor", _NEAREST)

    integers = x.dtype if linear and isinstance(x, Tensor) and x.dtype in BYTES else None
    if linear:
        x = build.floats(x) if integers is None else build.dequantized(x, Scaling(np.float32(1), 0))
    for axis, (scale, new) in reversed(list(enumerate(_targets(build, attributes, x.shape, scales, sizes)))):
        if scale == 1:
            continue
        places = position(np.arange(new, dtype=np.float32), scale, x.shape[axis], new)
        if linear:
            x = resizing.interpolated(build, x, axis, places)
        else:
            rounded = _NEAREST[("ceil" if scale < 1 else "floor") if old_form else nearest](places)
            x = selected(build, x, axis, rounded.clip(0, x.shape[axis] - 1).astype(np.int64))
    return x if integers is None else build.quantized(x, Requantize(1, 0, integers))
