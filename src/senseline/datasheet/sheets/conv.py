"""The sheet of the ``conv`` core."""

import textwrap

import numpy as np

from senseline import specimens
from senseline.conv import Conv2d, Requantize
from senseline.conv.reference.convolution import convolve
from senseline.conv.rtl import ConvCore
from senseline.conv.rtl.parameters import example_layer
from senseline.conv.rtl.requantize import requantize
from senseline.datasheet.document import Block, Code, Text, code
from senseline.datasheet.draw.flowcharts import picture
from senseline.datasheet.extract.functions import Call
from senseline.datasheet.sheet import Module, Sheet, Workload, logic, worked
from senseline.datasheet.sheets.hardware import core_sheet
from senseline.hw.blocks.window import line_buffer, window
from senseline.pictures.conv import feature_maps

_MOST_CYCLES = 500_000  # A frame that is simulated may take about this many clocks.
_LARGEST_SHOWN = 224
_MOST_PRINTED = 7  # At most this many columns of a kernel are printed.


def _photograph(core: ConvCore, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the photograph as pixels and as a batch of one input, with its colours repeated as channels."""
    planes = specimens.photograph((size[1], size[0]), colour=True).transpose(2, 0, 1)
    pixels = planes[np.arange(core.layer.inputs) % 3]
    return pixels, core.from_pixels(pixels)[None]


def _workload(core: ConvCore) -> Workload:
    """Return the core with a frame to time it on. If that would take long, it is rebuilt for fewer rows."""
    sliding = core.layer.sliding
    per_row = max(sliding.output(core.size)[1] * core.clocks / sliding.stride[0], core.size[1])
    rows = min(core.size[0], max(int(_MOST_CYCLES / per_row), sliding.span[0]))
    source = "photograph" if core.layer.inputs == 3 else "frame made from a photograph's colours"
    phrase, frame = f"a {core.size[1]}x{rows} {source}", ""
    if rows < core.size[0]:
        phrase += f", with the core built for {rows} rows in place of {core.size[0]}"
        frame = f" for those {rows} rows"
        core = ConvCore(
            layer=core.layer, height=rows, width=core.width, signed=core.signed, multipliers=core.multipliers
        )
    return Workload(core, core.trial(_photograph(core, core.size)[1]), phrase, frame=frame)


def _maps(layer: Conv2d, pixels: np.ndarray, results: np.ndarray) -> list[Block]:
    """Show the weights, and the feature maps that they make of the photograph."""
    origin = f"The layer's {layer.weights.size:,} weights and {layer.outputs} maps, on {specimens.CREDIT}."
    if layer.inputs != 3:
        origin += (
            f" Its colours are repeated to fill {layer.inputs} channels, so they are not what the layer was "
            "trained on."
        )
    if results[0].size == 1:
        return [
            Text(f"{origin} Each map is one value:"),
            Code(textwrap.fill(" ".join(map(str, results.ravel())), 100)),
        ]
    if layer.inputs != 3:
        origin += " Only channel 0 of the input and of each kernel is drawn."
    if np.array_equal(layer.weights, example_layer().weights):
        origin += (
            " It has the shape of CIFAR-10's first layer, with random weights; `--model` takes trained ones."
        )
    signed = results.astype(int) - (layer.requantize.zero_point if layer.requantize else 0)
    return [picture("maps", feature_maps(pixels, layer.weights, signed), origin)]


def _one_sum(layer: Conv2d, x: np.ndarray, sums: np.ndarray, row: int, column: int) -> list[Block]:
    """Work through the first kernel's sum at one position."""
    weights, shifted = layer.weights[0], x.astype(int) - layer.input_zero_point
    under = np.zeros_like(weights)
    for down, across, values in layer.sliding.taps(shifted, 0):
        under[:, down, across] = values[0, : len(weights), row, column]
    sides = (
        ["".join(f"{value:5}" for value in line[:_MOST_PRINTED]) for line in each[0]]
        for each in (under, weights)
    )
    parts = textwrap.shorten(
        ", ".join(map(str, (under * weights).sum(axis=(1, 2)))), 80, placeholder=" and so on"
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
        f"moved by {rule.zero_point} and clipped, it is {used.result[0, 0, row, column]}.",
    )


def _in_words(layer: Conv2d) -> str:
    kernel, stride = ("x".join(map(str, pair)) for pair in (layer.sliding.kernel, layer.sliding.stride))
    result = f"requantised to {layer.requantize.dtype}" if layer.requantize else "raw sums"
    return f"{layer.inputs} to {layer.outputs} channels, {kernel} kernel, stride {stride}, {result}"


def conv(core: ConvCore) -> Sheet:
    layer: Conv2d = core.layer
    size = tuple(np.minimum(core.size, np.maximum(_LARGEST_SHOWN, layer.sliding.span)).tolist())
    (pixels, x), (_, stride, dilation, padding) = _photograph(core, size), layer.sliding
    settings = layer.weights, layer.bias, stride, padding, dilation, layer.groups, layer.input_zero_point
    made = Call(Conv2d, *settings, layer.requantize, backend="reference")
    used, summed = Call(made.result, x), Call(convolve, Conv2d(*settings, backend="reference"), x)
    sums = summed.result
    row, column = (side // 2 for side in sums.shape[2:])

    example, (low, high) = _maps(layer, pixels, used.result[0]), layer.bounds(x.dtype)
    software = worked(
        (made, used),
        f"The sums can run from {low:,} to {high:,}, so they are {layer.accumulator(x.dtype)}. This image "
        f"takes {used.result[0, 0].size * layer.weights.size:,} multiplications, and its results run from "
        f"{used.result.min():,} to {used.result.max():,}.",
    )
    modules = [*logic(line_buffer, window), worked(summed, *_one_sum(layer, x, sums, row, column))]
    if layer.requantize:
        modules.insert(2, *logic(requantize))
        modules.append(_rounding(layer.requantize, sums, row, column))
    title, phrases = "Integer convolution layer", {"layer": _in_words(layer)}
    sheet = core_sheet(title, core, _workload(core), example, [software], modules, phrases)
    if core.layer_name:
        sheet.facts.append(("The model's layer", code(core.layer_name)))
    return sheet
