"""How pixels are scaled into a network's input, and how to infer that scaling from the network itself.

A model file does not say how its training images were scaled. But the quantiser of its input was calibrated
on such images, so the range of real numbers that it covers shows which of the usual scalings was used.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from senseline.conv.network import ops
from senseline.conv.network.model import Model

# A calibrated range passes the true one only by the rounding of its zero point, but may fall short of it if
# no calibration image held pure black or white. Both are fractions of the range. The second is small enough
# to tell ImageNet's scaling from CIFAR-10's.
_MOST_BEYOND, _MOST_SHORT = 0.012, 0.08


@dataclass(frozen=True, init=False)
class Preprocessing:
    """A scaling of pixels, by which each value from 0 to 255 becomes ``(pixel / divide - mean) / std``.

    `mean` and `std` hold one number, or one for each channel in the model's order.

    Examples
    --------
    >>> from senseline import conv
    >>> conv.Preprocessing(divide=127.5, mean=1).table(1)[[0, 255], 0].tolist()
    [-1.0, 1.0]
    """

    divide: float
    mean: Sequence[float]
    std: Sequence[float]
    name: str

    def __init__(
        self,
        divide: float = 1,
        mean: float | Sequence[float] = 0,
        std: float | Sequence[float] = 1,
        name: str = "as given",
    ) -> None:
        mean, std = (tuple(np.ravel(each).tolist()) for each in (mean, std))
        vars(self).update(divide=divide, mean=mean, std=std, name=name)

    def __str__(self) -> str:
        mean, std = (",".join(f"{value:g}" for value in values) for values in (self.mean, self.std))
        mean, std = (f"({each})" if "," in each else each for each in (mean, std))
        options = [f"`divide={self.divide:g}`"]
        if any(self.mean):
            options.append(f"`mean={mean}`")
        if std != "1":
            options.append(f"`std={std}`")
        return f"{self.name} ({' '.join(options)})"

    def reversed(self) -> Self:
        """Return the same scaling for channels in the opposite order."""
        return replace(self, mean=self.mean[::-1], std=self.std[::-1])

    def table(self, channels: int) -> np.ndarray:
        """Return the (256, channels) real numbers that the pixel values become.

        Raises
        ------
        ValueError
            If `mean` or `std` has the wrong length, or the scaling does not give finite numbers.
        """
        if not {len(self.mean), len(self.std)} <= {1, channels}:
            raise ValueError(f"`mean=` and `std=` take one number, or one for each of {channels} channels")
        with np.errstate(all="ignore"):
            values = (np.arange(256)[:, None] / self.divide - self.mean) / self.std * np.ones(channels)
        if not (abs(values) < 1e38).all() or not np.isfinite([self.divide, *self.std]).all():
            raise ValueError("`divide=`, `mean=` and `std=` must be finite, and only the mean may be zero")
        return values


USUAL = (
    Preprocessing(name="0 to 255"),
    Preprocessing(255, name="0 to 1"),
    Preprocessing(127.5, (1,), name="-1 to 1"),
    Preprocessing(255, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), name="ImageNet's"),
    Preprocessing(1, (128,), name="-128 to 127"),
)


class Quantiser(NamedTuple):
    """The first quantisation of a model's input. `before` is the part of the model that comes ahead of it."""

    scaling: ops.Scaling
    dtype: np.dtype
    before: Model | None = None

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """Return the first quantiser of `model`, or None if its input is never quantised."""
        if model.input.dtype.kind != "f":
            return cls(model.input_scaling, model.input.dtype) if model.input_scaling else None
        for index, layer in enumerate(model.layers):
            if isinstance(layer, ops.Quantize):
                scaling = ops.Scaling(np.float32(layer.result.scale.item()), layer.result.zero_point)
                before = Model(model.layers[:index], model.input, layer.inputs[0], backend="reference")
                return cls(scaling, layer.output.dtype, before)
        return None

    @property
    def range(self) -> np.ndarray:
        """The real numbers that the least and the greatest integer stand for."""
        limits = np.iinfo(self.dtype)
        return (np.array([limits.min, limits.max]) - self.scaling.zero_point) * float(self.scaling.scale)

    def input_of(self, images: np.ndarray) -> np.ndarray:
        """Return what reaches the quantiser when the model is given `images` in floats."""
        return self.before(images) if self.before else images

    def fits(self, extremes: np.ndarray) -> bool:
        """Return whether this quantiser was calibrated on inputs that span `extremes`.

        Those are a black and a white image, in floats.
        """
        seen = self.input_of(extremes)
        low, high = min(float(seen.min()), 0), max(float(seen.max()), 0)  # A calibrated range includes zero.
        readings = [(low, high)]
        # A symmetric quantiser has the same range on both sides of zero, whatever the data had. The ranges
        # that result from -1 to 1 in the usual way are not taken for that.
        usual = np.isclose(1 / self.scaling.scale, [127.5, 128], rtol=1e-4).any()
        if self.dtype == np.int8 and self.scaling.zero_point == 0 and not usual:
            readings.append((-max(-low, high), max(-low, high)))
        beyond = ((self.range - ends) * (-1, 1) / (ends[1] - ends[0] or 1) for ends in readings)
        return any(((excess >= -_MOST_SHORT) & (excess <= _MOST_BEYOND)).all() for excess in beyond)

    def is_nearer_reals(self, table: np.ndarray) -> bool:
        """Return whether `table` covers the range of real numbers better than that of the integers."""
        limits, ends = np.iinfo(self.dtype), (table.min(), table.max())

        def overlap(low: float, high: float) -> float:
            return (min(high, ends[1]) - max(low, ends[0])) / (max(high, ends[1]) - min(low, ends[0]))

        return overlap(*self.range) > overlap(limits.min, limits.max)

    def integers(self, table: np.ndarray) -> np.ndarray:
        """Quantise a table of `Preprocessing`, for a model that takes integers."""
        limits = np.iinfo(self.dtype)
        values = np.rint(table / self.scaling.scale + self.scaling.zero_point).clip(limits.min, limits.max)
        ramp = np.broadcast_to(np.arange(limits.min, limits.max + 1)[:, None], table.shape)
        # Such models are mostly meant to take the pixels themselves, and their scale says so only roughly.
        return ramp if abs(values - ramp).max() <= 1 else values
