"""The attributes of convolution and pooling, as the ONNX specification defines them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from senseline.conv import window as geometry
from senseline.conv.network.builder import Unsupported
from senseline.conv.network.onnx.values import Attributes, Builder, Value, Weights
from senseline.conv.window import Sliding

_FOR_EACH_AXIS = {"kernel_shape", "strides", "dilations", "output_shape"}


def on_lines_too(operator: Callable[..., Value]) -> Callable[..., Value]:
    """Extend an operator on images to one axis, by treating the line as an image that is one pixel wide."""

    def lower(build: Builder, attributes: Attributes, x: Any, *others: Any) -> Value:
        if len(x.shape) != 2:
            return operator(build, attributes, x, *others)
        wider = {name: [*value, 1] for name, value in attributes.items() if name in _FOR_EACH_AXIS}
        if "pads" in attributes:
            before, after = attributes["pads"]
            wider["pads"] = [before, 0, after, 0]
        if "output_padding" in attributes:
            wider["output_padding"] = [*attributes["output_padding"], 0]
        if others and isinstance(others[0], Weights):
            others = Weights(*(part[..., None] for part in others[0])), *others[1:]
        column = build.moved(x, lambda line: build.reshaped(line, (*line.shape, 1)))
        result = operator(build, attributes | wider, column, *others)
        return build.moved(result, lambda image: build.reshaped(image, image.shape[:2]))

    return lower


def _auto_pad(attributes: dict[str, Any]) -> str:
    return attributes.get("auto_pad", b"").decode() or "NOTSET"


def sliding(attributes: dict[str, Any], kernel: Any, shape: tuple[int, ...]) -> Sliding:
    """Return the window that the attributes describe, with ``auto_pad`` resolved."""
    if list(attributes.get("kernel_shape", kernel)) != list(kernel):
        raise Unsupported("its kernel_shape is not that of its weights")
    if len(shape) != 3 or len(kernel) != 2:
        raise Unsupported("only 1-D and 2-D windows are supported")
    window = geometry.sliding(
        kernel, attributes.get("strides", 1), attributes.get("dilations", 1), attributes.get("pads", 0)
    )
    mode = _auto_pad(attributes)
    if mode != "NOTSET" and any(window.padding):
        raise Unsupported(f"it has both pads and auto_pad {mode}, which exclude each other")
    if mode in {"SAME_UPPER", "SAME_LOWER"}:
        return geometry.with_same_padding(window, shape[1:], mode == "SAME_UPPER")
    if mode not in {"NOTSET", "VALID"}:
        raise Unsupported(f"auto_pad {mode!r} is not in the ONNX specification")
    return window


def transposed(attributes: dict[str, Any], kernel: Any, shape: tuple[int, ...]) -> tuple[Sliding, Any, Any]:
    """Return ConvTranspose's window, the rows and columns cut from its start, and its result's size."""
    window, mode = sliding(attributes, kernel, shape), _auto_pad(attributes)
    more = geometry.sliding(1, 1, 1, attributes.get("output_padding", 0)).padding[:2]
    full = np.subtract(shape[1:], 1) * window.stride + window.span + more
    if "output_shape" not in attributes and not mode.startswith("SAME"):
        return window, window.padding[:2], (full - window.padding[:2] - window.padding[2:]).tolist()
    size = np.array(attributes.get("output_shape", np.multiply(shape[1:], window.stride)))
    if size.shape != (2,) or (size > full).any():
        raise Unsupported("its result would be larger than its kernel reaches; give pads and output_padding")
    return window, ((full - size + (mode != "SAME_UPPER")) // 2).tolist(), size.tolist()


def pooling(attributes: dict[str, Any], shape: tuple[int, ...]) -> tuple[Sliding, np.ndarray]:
    """Return the window, with ``ceil_mode`` turned into more padding, and each average's divisor."""
    stated = sliding(attributes, attributes.get("kernel_shape", shape[1:]), shape)
    extra = [0, 0]
    if attributes.get("ceil_mode") and _auto_pad(attributes) == "NOTSET":
        for axis, padded in enumerate(stated.padded(shape[1:])):
            room = padded - stated.span[axis]
            last_start = room + -room % stated.stride[axis]
            # A window that starts in the padding is left out.
            if last_start < shape[1 + axis] + stated.padding[axis]:
                extra[axis] = last_start - room
    top, left, bottom, right = stated.padding
    window = stated._replace(padding=(top, left, bottom + extra[0], right + extra[1]))

    counts = geometry.counts(window, shape[1:])
    if attributes.get("count_include_pad"):  # The stated padding counts, but not the extra.
        counts = geometry.counts(window._replace(padding=(0, 0, *extra)), stated.padded(shape[1:]))
    if not counts.all():
        raise Unsupported("one of its windows lies wholly in the padding; use less padding than the kernel")
    return window, counts
