"""The sheet of the ``conv`` core."""

import math

import numpy as np

from senseline import specimens
from senseline.conv import Conv2d, Requantize
from senseline.conv.reference.convolution import convolve
from senseline.conv.rtl import ConvCore
from senseline.conv.rtl.cores import example_layer
from senseline.conv.rtl.requantize import requantize
from senseline.datasheet.document import Block, Code, Text
from senseline.datasheet.drawing import picture
from senseline.datasheet.functions import Call
from senseline.datasheet.performance import Workload
from senseline.datasheet.sheet import Module, Sheet, logic, worked
from senseline.datasheet.sheets.hardware import core_sheet
from senseline.hw.blocks.window import line_buffer, window
from senseline.pictures.conv import feature_maps

_MOST_CYCLES = 500_000  # in a frame that is simulated
_LARGEST_SHOWN = 224
_MOST_PRINTED = 7  # columns of a kernel


def _photograph(core: ConvCore, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Its colours, repeated to fill the layer's channels: as pixels, and as a batch of one input."""
    planes = specimens.photograph((size[1], size[0]), colour=True).transpose(2, 0, 1)
    pixels = planes[np.arange(core.layer.inputs) % 3]
    return pixels, (pixels ^ np.uint8(128 * core.signed)).view(core.dtype)[None]


def _workload(core: ConvCore) -> Workload:
    """The core's own frame, or if that would take long, the same core built for fewer rows."""
    sliding = core.layer.sliding
    clocks = core.layer.outputs * core.taps / math.prod(core.folding)
    per_row = max(sliding.output(core.size)[1] * clocks / sliding.stride[0], core.size[1])
    rows = min(core.size[0], max(int(_MOST_CYCLES / per_row), sliding.span[0]))
    phrase = f"a {core.size[1]}x{rows} photograph" + f", with the core built for {rows} rows" * (
        rows < core.size[0]
    )
    if rows < core.size[0]:
        core = ConvCore(
            layer=core.layer, height=rows, width=core.width, signed=core.signed, multipliers=core.multipliers
        )
    return Workload(core, core.trial(_photograph(core, core.size)[1]), phrase)


def _one_sum(layer: Conv2d, x: np.ndarray, sums: np.ndarray, row: int, column: int) -> list[Block]:
    """The first kernel at one position."""
    weights, shifted = layer.weights[0], x.astype(int) - layer.input_zero_point
    under = np.zeros_like(weights)
    for down, across, values in layer.sliding.taps(shifted, 0):
        under[:, down, across] = values[0, : len(weights), row, column]
    sides = (
        ["".join(f"{value:5}" for value in line[:_MOST_PRINTED]) for line in each[0]]
        for each in (under, weights)
    )
    parts = ", ".join(f"{part:,}" for part in (under * weights).sum(axis=(1, 2))[:8]) + ", ..." * (
        len(weights) > 8
    )
    return [
        Text(
            f"For output 0 at row {row} and column {column}, channel 0's window less the zero point, and its "
            "weights, are:"
        ),
        Code("\n".join(f"{left}    |{right}" for left, right in zip(*sides, strict=True))),
        Text(
            f"The channels' products add up to {parts}. With the bias of {layer.bias[0]:,} that is "
            f"{sums[0, 0, row, column]:,}."
        ),
    ]


def _rounding(rule: Requantize, sums: np.ndarray, row: int, column: int) -> Module:
    made = Call(Requantize, rule.scale, rule.zero_point, rule.dtype.type, limits=(rule.low, rule.high))
    used, total, scale = Call(made.result, sums), sums[0, 0, row, column], rule.scale.flat[0]
    return worked(
        (made, used),
        f"That sum of {total:,} times the scale of {scale:.6g} is {np.float32(total) * scale:.4f}. Rounded, "
        "moved by "
        f"{rule.zero_point} and clipped, it is {used.result[0, 0, row, column]}.",
    )


def conv(core: ConvCore) -> Sheet:
    layer: Conv2d = core.layer
    size = tuple(np.minimum(core.size, np.maximum(_LARGEST_SHOWN, layer.sliding.span)).tolist())
    (pixels, x), (_, stride, dilation, padding) = _photograph(core, size), layer.sliding
    settings = layer.weights, layer.bias, stride, padding, dilation, layer.groups, layer.input_zero_point
    made = Call(Conv2d, *settings, layer.requantize, backend="reference")
    used, summed = Call(made.result, x), Call(convolve, Conv2d(*settings, backend="reference"), x)
    sums = summed.result
    row, column = (side // 2 for side in sums.shape[2:])

    signed = used.result[0].astype(int) - (layer.requantize.zero_point if layer.requantize else 0)
    caption = f"The layer's {layer.weights.size:,} weights and {layer.outputs} maps, on {specimens.CREDIT}."
    if np.array_equal(layer.weights, example_layer().weights):
        caption += (
            " It has the shape of CIFAR-10's first layer, with random weights; `--model` takes trained ones."
        )
    example = [picture("maps", feature_maps(pixels, layer.weights, signed), caption)]
    software = worked(
        (made, used),
        f"The sums can run from {layer.bounds(x.dtype)[0]:,} to {layer.bounds(x.dtype)[1]:,}, so they are "
        f"{layer.accumulator(x.dtype)}. "
        f"This image takes {used.result[0, 0].size * layer.weights.size:,} multiplications, and its results "
        "run from "
        f"{used.result.min():,} to {used.result.max():,}.",
    )
    modules = [*logic(line_buffer, window), worked(summed, *_one_sum(layer, x, sums, row, column))]
    if layer.requantize:
        modules.insert(2, *logic(requantize))
        modules.append(_rounding(layer.requantize, sums, row, column))
    return core_sheet("Integer convolution layer", core, _workload(core), example, [software], modules)
