"""The attributes of convolution and pooling, as the ONNX specification defines them."""

from typing import Any

import numpy as np

from senseline.conv import geometry
from senseline.conv.geometry import Sliding
from senseline.conv.onnx.values import Unsupported


def _same_padding(window: Sliding, size: tuple[int, ...], upper: bool) -> tuple[int, ...]:
    """Return the padding for a result of ceil(size / stride). An odd pixel goes at the end if `upper`."""
    axes = zip(size, window.stride, window.span, strict=True)
    totals = [max((-(-length // step) - 1) * step + span - length, 0) for length, step, span in axes]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return (*less, *more) if upper else (*more, *less)


def _auto_pad(attributes: dict[str, Any]) -> str:
    return attributes.get("auto_pad", b"").decode() or "NOTSET"


def sliding(attributes: dict[str, Any], kernel: Any, shape: tuple[int, ...]) -> Sliding:
    """Return the window that the attributes describe, with ``auto_pad`` resolved."""
    if len(shape) != 3 or len(kernel) != 2:
        raise Unsupported("only 2-D windows are supported; reshape to (batch, channels, height, width)")
    window = geometry.sliding(
        kernel, attributes.get("strides", 1), attributes.get("dilations", 1), attributes.get("pads", 0)
    )
    mode = _auto_pad(attributes)
    if mode != "NOTSET" and any(window.padding):
        raise Unsupported(f"it has both pads and auto_pad {mode}, which exclude each other")
    if mode in {"SAME_UPPER", "SAME_LOWER"}:
        return window._replace(padding=_same_padding(window, shape[1:], mode == "SAME_UPPER"))
    if mode not in {"NOTSET", "VALID"}:
        raise Unsupported(f"auto_pad {mode!r} is not in the ONNX specification")
    return window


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

    counted, over = np.ones((1, 1, *shape[1:]), np.float32), window
    if attributes.get("count_include_pad"):  # The stated padding counts, but not the extra.
        counted, over = (
            np.ones((1, 1, *stated.padded(shape[1:])), np.float32),
            window._replace(padding=(0, 0, *extra)),
        )
    counts = np.zeros(window.output(shape[1:]), np.float32)
    for _, _, under in over.taps(counted, 0):
        counts += under[0, 0]
    if not counts.all():
        raise Unsupported("one of its windows lies wholly in the padding; use less padding than the kernel")
    return window, counts
