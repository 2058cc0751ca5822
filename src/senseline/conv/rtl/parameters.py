"""The ``conv`` core's parameters, and the sizes that its component derives from them."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from senseline import arguments
from senseline.conv.layer import Conv2d
from senseline.conv.layers import Convolution
from senseline.conv.model import load
from senseline.conv.requantize import Requantize
from senseline.hw.core import Core, parameter

_MOST_WEIGHTS = 2**18
_MOST_SIDE = 8192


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
            f"{n}: {layer.name[-40:]!r} {layer.convolution.weights.shape}" for n, layer in enumerate(layers)
        )
        raise ValueError(f"{len(found)} of the model's layers match {text!r}; choose from {listed}")
    return found[0]


@dataclass(frozen=True, kw_only=True)
class LayerCore(Core):
    """A core for one layer of a given size, with a budget of multipliers."""

    #: What the model calls the layer.
    layer_name = ""
    model: Path | None = parameter(
        None, "A quantised ONNX file. Without one, an example layer with random weights."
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
            raise ValueError(
                "a layer's name or number needs a model (--model); otherwise layer must be a Conv2d"
            )
        sides = {
            "height": size[0] if self.height is None else self.height,
            "width": size[1] if self.width is None else self.width,
        }
        checked = {name: arguments.integer(name, side, 1, _MOST_SIDE) for name, side in sides.items()}
        multipliers = arguments.integer("multipliers", self.multipliers, 1, 2**13)
        for name, value in {**checked, "layer": layer, "signed": signed, "multipliers": multipliers}.items():
            object.__setattr__(self, name, value)
        layer.sliding.output(self.size)
        if layer.accumulator(self.dtype) != np.int32 or layer.outputs * self.taps > _MOST_WEIGHTS:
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
        """The number of values in a window. Every filter multiplies all of them, so groups save nothing."""
        return self.layer.inputs * math.prod(self.layer.sliding.kernel)

    @property
    def folding(self) -> tuple[int, int]:
        """The numbers of filters, and of taps of each, that are multiplied in one clock.

        The fastest split is chosen, and among equally fast ones that with the fewest multipliers.
        """
        choices = []
        for filters in range(1, min(self.multipliers, self.layer.outputs) + 1):
            if self.layer.outputs % filters == 0:
                slices = -(-self.taps // (self.multipliers // filters))
                taps = -(-self.taps // slices)
                if filters <= taps or slices == 1:  # Each filter costs an accumulator and a requantiser.
                    choices.append((self.layer.outputs // filters * slices, filters * taps, filters, taps))
        return min(choices)[2:]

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
