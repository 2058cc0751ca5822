"""Requantisation, which brings a layer's accumulators back to small integers."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from senseline._base import arguments
from senseline._base.objects import Settings


class Requantize(Settings):
    """Bring accumulators back to small integers, as onnxruntime does.

        out = clip(rint(float32(accumulator) * float32(scale)) + zero_point)

    Parameters
    ----------
    scale
        One positive number, or one for each output channel. For a quantised network it is
        ``input_scale * weight_scale / output_scale``, worked out in float32.
    zero_point
        The output that stands for zero.
    dtype
        An integer type of 8 or 16 bits.
    limits
        The lowest and highest output; by default those of `dtype`. A lower limit of `zero_point` acts as a
        ReLU.

    Raises
    ------
    TypeError
        If `dtype` is not an integer type of 8 or 16 bits, or the zero point or a limit is not an integer.
    ValueError
        If a scale is not positive and finite, the zero point or a limit does not fit `dtype`, or the limits
        are reversed.

    Steps
    -----
    1. Scale: in float32.
    2. Round: to the nearest integer, with ties to even.
    3. Move and clip: by the zero point, to the limits.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import conv
    >>> conv.Requantize(0.5, zero_point=10)(np.array([[[5, 7, 1000]]])).tolist()
    [[[12, 14, 255]]]
    """

    def __init__(
        self,
        scale: ArrayLike,
        zero_point: int = 0,
        dtype: DTypeLike = np.uint8,
        *,
        limits: tuple[int, int] | None = None,
    ) -> None:
        with np.errstate(over="ignore"):
            self.scale = np.array(scale, np.float32)
        if self.scale.ndim > 1 or not (np.isfinite(self.scale) & (self.scale > 0)).all():
            raise ValueError("scale must be one positive, finite float32, or a list of one for each channel")
        self.scale.flags.writeable = False
        self.dtype: np.dtype = np.dtype(dtype)
        if self.dtype not in (np.uint8, np.int8, np.uint16, np.int16):
            raise TypeError(f"dtype must be an integer type of 8 or 16 bits, not {self.dtype}")
        least, most = int(np.iinfo(self.dtype.name).min), int(np.iinfo(self.dtype.name).max)
        self.zero_point = arguments.integer("zero_point", np.asarray(zero_point)[()], least, most)
        low, high = (least, most) if limits is None else limits
        self.low = arguments.integer("the lower limit", low, least, most)
        self.high = arguments.integer("the upper limit", high, self.low, most)

    def __repr__(self) -> str:
        scale = f"{self.scale.item():g}" if self.scale.size == 1 else f"<{self.scale.size} scales>"
        return f"Requantize({scale}, {self.zero_point}, {self.dtype})"

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """Round float32 `values` that are already scaled, add the zero point, and clip to the limits."""
        return np.clip(np.rint(values) + self.zero_point, self.low, self.high).astype(self.dtype)

    def __call__(self, accumulators: np.ndarray) -> np.ndarray:
        """Requantise a layer's sums.

        Parameters
        ----------
        accumulators : (..., channels, height, width) integers
            The sums, with their bias.

        Returns
        -------
        maps : integers
            The requantised values, in the same shape.
        """
        with np.errstate(over="ignore"):
            return self.rounded(accumulators.astype(np.float32) * self.scale.reshape(-1, 1, 1))
