"""The ``conv`` core's parameters, and the sizes that its component derives from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from senseline._base import arguments
from senseline.conv.conv2d import Conv2d
from senseline.conv.network.model import load
from senseline.conv.network.ops import Convolution
from senseline.conv.requantize import Requantize
from senseline.hw.core import Core, parameter

_MOST_WEIGHTS = 2**18
_MOST_SIDE = 8192


def _shortened(name: str) -> str:
    return name if len(name) <= 40 else f"...{name[-40:]}"


def example_layer() -> Conv2d:
    """Return a layer like CIFAR-10's first, with random weights: 3 to 64 channels, 5x5, padding 2."""
    random = np.random.default_rng(0)
    weights, bias = random.integers(-127, 128, (64, 3, 5, 5)), random.integers(-20_000, 20_000, 64)
    return Conv2d(
        weights,
        bias,
        padding=2,
        input_zero_point=127,
        requantize=Requantize(random.uniform(4e-4, 1e-3, 64), 128),
    )


def _choose(layers: list[Convolution], wanted: object) -> Convolution:
    """Return the layer with this name, else with this number, else the only one whose name has this text."""
    text = "0" if wanted is None else str(wanted)
    numbered = [layer for number, layer in enumerate(layers) if str(number) == text]
    found = (
        [layer for layer in layers if layer.name == text]
        or numbered
        or [layer for layer in layers if text in layer.name]
    )
    if len(found) != 1:
        listed = "; ".join(
            f"{n}: {_shortened(layer.name)!r} {layer.convolution.weights.shape}"
            for n, layer in enumerate(layers)
        )
        raise ValueError(f"{len(found)} of the model's layers match {text!r}; choose from {listed}")
    return found[0]


@dataclass(frozen=True, kw_only=True)
class LayerCore(Core):
    """A core for one layer of a given size, with a budget of multipliers."""

    #: What the model calls the layer.
    layer_name = ""
    model: Path | None = parameter(
        None, "A quantised .tflite or ONNX file. Without one, an example layer with random weights."
    )
    layer: Any = parameter(
        None, "The layer to build: its name, part of its name, or its number from 0.", option=str | None
    )
    height: int | None = parameter(None, "The input's height. By default it is the model's, or 32.")
    width: int | None = parameter(None, "The input's width. By default it is the model's, or 32.")
    signed: bool = parameter(False, "Whether the input is int8. With a model, the model decides.")
    multipliers: int = parameter(50, "The most multipliers to use. Fewer take more clocks for each pixel.")

    @property
    def files(self) -> list[Path]:
        return [] if self.model is None else [Path(self.model)]

    def __post_init__(self) -> None:
        layer, size, signed = (
            example_layer() if self.layer is None else self.layer,
            (32, 32),
            bool(self.signed),
        )
        if self.model is not None:
            chosen = _choose(list(load(self.model, backend="reference").convolutions.values()), self.layer)
            [source] = chosen.inputs
            object.__setattr__(self, "layer_name", chosen.name)
            layer, size, signed = (
                chosen.convolution,
                (source.shape[1], source.shape[2]),
                source.dtype == np.int8,
            )
        if not isinstance(layer, Conv2d):
            raise ValueError("a layer that is given by its name or number needs `model=`")
        sides = {
            "height": size[0] if self.height is None else self.height,
            "width": size[1] if self.width is None else self.width,
        }
        checked = {name: arguments.integer(name, side, 1, _MOST_SIDE) for name, side in sides.items()}
        multipliers = arguments.integer("multipliers", self.multipliers, 1, 2**13)
        for name, value in {**checked, "layer": layer, "signed": signed, "multipliers": multipliers}.items():
            object.__setattr__(self, name, value)
        layer.sliding.output(self.size)
        low, high = layer.bounds(self.dtype)
        # A requantised sum never leaves the core, so a bias may take it past 32 bits.
        if max(-low - 1, high) >= 2 ** (32 if layer.requantize else 31) or layer.weights.size > _MOST_WEIGHTS:
            raise ValueError(f"the core takes up to {_MOST_WEIGHTS:,} weights, whose sums must fit 32 bits")

    @property
    def size(self) -> tuple[int, int]:
        assert self.height and self.width
        return self.height, self.width

    @property
    def dtype(self) -> np.dtype:
        """The type of the input's values."""
        return np.dtype(np.int8 if self.signed else np.uint8)

    @property
    def taps(self) -> int:
        """The number of weights in a filter, which meets only its own group's part of a window."""
        return self.layer.weights[0].size

    @cached_property
    def folding(self) -> tuple[int, int]:
        """The numbers of filters, and of taps of each, that are multiplied in one clock.

        The fastest split is chosen, and among equally fast ones that with the fewest multipliers. None is
        faster than the input, which takes a clock for each padded pixel.
        """
        layer, choices = self.layer, []
        pixels, feeding = (
            math.prod(layer.sliding.output(self.size)),
            math.prod(layer.sliding.padded(self.size)),
        )
        in_group = layer.outputs // layer.groups
        for filters in range(1, min(self.multipliers, layer.outputs) + 1):
            # The filters of one clock are part of one group, or whole groups.
            if layer.outputs % filters == 0 and max(filters, in_group) % min(filters, in_group) == 0:
                for most in range(1, min(self.multipliers // filters, self.taps) + 1):
                    slices = -(-self.taps // most)
                    if filters <= most or slices == 1:  # Each filter costs an accumulator and a requantiser.
                        clocks = max(pixels * layer.outputs // filters * slices, feeding)
                        choices.append((clocks, filters * most, filters, most))
        return min(choices)[2:]

    @property
    def clocks(self) -> int:
        """The number of clocks that the multipliers spend on a window."""
        filters, taps = self.folding
        return self.layer.outputs // filters * -(-self.taps // taps)

    @property
    def turns(self) -> int:
        """The number of *turns* in a window. In each, the multipliers work on some groups and no others."""
        return min(self.layer.groups, self.layer.outputs // self.folding[0])

    @property
    def max_idle_cycles(self) -> int:
        """The most clocks without a word moving, which allows for queued windows and a whole padded frame."""
        return (
            super().max_idle_cycles
            + math.prod(self.layer.sliding.padded(self.size))
            + 2 * self.layer.outputs * self.taps
        )

    def figures(self, cycles_per_frame: int) -> dict[str, float]:
        used, pixels = math.prod(self.folding), math.prod(self.layer.sliding.output(self.size))
        return {
            "multipliers": used,
            "multipliers_busy": pixels * self.layer.weights.size / (used * cycles_per_frame),
        }
