"""Bringing samples of any depth to 8 bits, or refusing where that would flatten the picture."""

import math
from typing import NamedTuple

import numpy as np

from senseline._base import arguments

_SENSOR_DEPTHS = (8, 10, 12, 14)
_MOST_STRAYS = 0.001  # This share of the pixels may be hot, and lie above the stated number of bits.
_SURVEYED = 1 << 16  # About this many pixels are looked at to judge a picture's range.
_GLANCED = 1000
# A picture is flat if 99% of it would lie within the first number of grey levels, or 90% within the second.
_FLAT_LEVELS = (32, 16)


class Samples(NamedTuple):
    """An upright picture as its file stores it, before the cut to 8 bits.

    Attributes
    ----------
    values
        Grey as (height, width), or RGB as (height, width, 3).
    maximum
        The greatest value that the file allows, if it states one.
    inverted
        Whether zero is white.
    alpha
        The opacity of each pixel, if the file has one.
    is_lossy
        Whether the values are only near those that were saved, as a JPEG's are.
    """

    values: np.ndarray
    maximum: int | None = None
    inverted: bool = False
    alpha: np.ndarray | None = None
    is_lossy: bool = False

    @classmethod
    def of(cls, channels: np.ndarray, maximum: int | None = None, inverted: bool = False) -> "Samples":
        """Split an array of grey or RGB, each perhaps with alpha after it, with its channels last."""
        channels = np.atleast_3d(channels)
        count = channels.shape[2]
        if count > 4:
            raise ValueError(f"it has {count} bands; save one band, or red, green and blue")
        values = channels[..., 0] if count < 3 else channels[..., :3]
        return cls(values, maximum, inverted, None if count % 2 else channels[..., -1])


def _survey(values: np.ndarray, count: int) -> np.ndarray:
    """Return a sorted sample of about `count` of the `values`."""
    step = max(1, math.isqrt(values.size // count))
    sample = np.sort(values[::step, ::step], axis=None)
    return sample[np.isfinite(sample)]


def _without_extremes(sample: np.ndarray) -> np.ndarray:
    return sample[(sample > sample[0]) & (sample < sample[-1])] if sample.size else sample


def _typical(values: np.ndarray) -> np.ndarray:
    """Return a sorted sample of `values` without their two extremes, which are often dead and hot pixels."""
    inner = _without_extremes(sample := _survey(values, _SURVEYED))
    return inner if inner.size else sample


def _bulk(typical: np.ndarray, share: float) -> tuple[float, float]:
    """Return the least and the greatest of the middle `share` of sorted values."""
    left_out = int(len(typical) * (1 - share) / 2)
    return (typical[left_out].item(), typical[-1 - left_out].item()) if len(typical) else (0, 1)


def _advice(values: np.ndarray) -> str:
    low, high = _bulk(_typical(values), 0.998)
    high += high == low
    return f"`range=({low:g}, {high:g})`"


def _is_plainly_wide(values: np.ndarray, full_scale: int) -> bool:
    """Return whether a glance at few pixels shows that `_refuse_flat` would pass them, by a wide margin."""
    glance = _survey(values, _GLANCED)
    if len(typical := _without_extremes(glance)) < 0.9 * len(glance):
        return False  # Much lies at one value, which more pixels might show to be no extreme.
    low, high = _bulk(typical, 0.6)
    return high - low > _FLAT_LEVELS[0] * full_scale / 256 and high >= full_scale / 4


def _refuse_flat(values: np.ndarray, full_scale: int, peak: int) -> None:
    """Raise if the top 8 bits of `values` would be nearly black, or nearly one grey."""
    typical = _typical(values)
    (low, high), (inner_low, inner_high) = _bulk(typical, 0.99), _bulk(typical, 0.9)
    level = full_scale / 256
    # An 8-bit picture that was widened to 16 loses nothing, however it looks.
    widened = full_scale == 1 << 16 and not ((typical % 257).any() and (typical % 256).any())
    if full_scale == 1 << 16 and (peak < 1 << 14 or (high < 1 << 14 and not widened)):
        top, which = (peak, "its largest value") if peak < 1 << 14 else (high, "its largest usual value")
        needed = next(depth for depth in _SENSOR_DEPTHS if top < 1 << depth)
        raise ValueError(
            f"it is a 16-bit image, but {which}, {top}, fits {needed} bits; say how many the camera uses "
            f"with `bits={needed}`, or `bits=16` if it is dark, or stretch it "
            f"with {_advice(values)}"
        )
    narrow = high - low < _FLAT_LEVELS[0] * level or inner_high - inner_low <= _FLAT_LEVELS[1] * level
    if narrow and high > low and not widened:
        raise ValueError(
            f"most of its values lie from {inner_low} to {inner_high}, which 8 bits would flatten; stretch "
            f"them with {_advice(values)}, or accept that with `bits={(full_scale - 1).bit_length()}`"
        )


class Depth:
    """Cuts the frames of one file to 8 bits.

    With `range`, its two values become black and white. With `bits`, the top 8 of that many are kept. With
    neither, the top 8 of all the file's bits are kept, unless that would flatten the picture: the few
    features found in it would look like a result. One frame that passes settles it for the frames after.
    """

    def __init__(self, bits: int | None = None, range: tuple[float, float] | None = None) -> None:
        if range is not None and bits is not None:
            raise ValueError("give `bits=` or `range=`, not both")
        if range is not None and not (len(range) == 2 and 0 < range[1] - range[0] < math.inf):
            raise ValueError(f"`range=` takes a low and then a higher finite value, not {tuple(range)}")
        self.bits = None if bits is None else arguments.integer("bits", bits, 8, 16)
        self.range, self._settled = range, False

    def afresh(self) -> "Depth":
        """Return the same rule for another file, whose frames have yet to be judged."""
        return Depth(self.bits, self.range)

    @property
    def is_undecided(self) -> bool:
        """Whether no option says how to cut the frames, and none has yet shown that the top bits will do."""
        return self.bits is None and self.range is None and not self._settled

    def judge(self, values: np.ndarray, full_scale: int) -> None:
        """Raise ValueError if the top 8 bits of a frame's `values` would flatten it."""
        if _is_plainly_wide(values, full_scale):
            self._settled = True
        elif peak := int(values.max()):
            _refuse_flat(values, full_scale, peak)
            self._settled = values.min() < peak  # A frame of one grey shows nothing either way.

    def to_bytes(self, samples: Samples) -> np.ndarray:
        """Return the values of `samples` as uint8, with zero for black."""
        values = samples.values
        if self.range is not None:
            values = self._stretched(values, *self.range)
        elif values.dtype != np.uint8:
            values = self._top_bits(values, samples.maximum)
        return ~values if samples.inverted else values

    def _stretched(self, values: np.ndarray, low: float, high: float) -> np.ndarray:
        if values.dtype == np.uint8 and high - low > 4 * 255:
            raise ValueError(f"it has only 8 bits, which `range=({low:g}, {high:g})` would flatten")
        if not self._settled and (least := values.min()) != (most := values.max()):
            if most <= low or least >= high:
                raise ValueError(
                    f"its values, from {least:g} to {most:g}, lie outside `range=({low:g}, {high:g})`"
                )
            self._settled = True
        scaled = (values - np.float64(low)) * 255 / (high - low)
        return np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255)).astype(np.uint8)

    def _top_bits(self, values: np.ndarray, maximum: int | None) -> np.ndarray:
        peak = self._unsigned_peak(values)
        full_scale = min(1 << (self.bits or 16), (maximum or 65535) + 1)
        if peak >= full_scale:
            if np.count_nonzero(values >= full_scale) > _MOST_STRAYS * values.size:
                raise ValueError(
                    f"its largest value, {peak}, does not fit `bits={(full_scale - 1).bit_length()}`; "
                    f"it needs {peak.bit_length()}"
                )
            values = np.minimum(values, full_scale - 1)
        if self.is_undecided:
            self.judge(values, full_scale)
        if full_scale.bit_count() == 1 and full_scale >= 256:
            return (values >> (full_scale.bit_length() - 9)).astype(np.uint8)
        return (values.astype(np.uint32) * 256 // full_scale).astype(np.uint8)

    def _unsigned_peak(self, values: np.ndarray) -> int:
        """Return the greatest value, after checking that zero is black and that 16 bits hold them all."""
        if values.dtype.kind not in "iuf":
            raise ValueError(f"it holds {values.dtype} values, which are not brightnesses")
        if values.dtype.kind == "f":
            kind = "floating-point"
        elif values.dtype.kind == "i" and (values.min() < 0 or (values.itemsize < 4 and not self.bits)):
            kind = "signed"
        elif (peak := int(values.max())) >> 16:
            kind = f"{8 * values.itemsize}-bit"
        else:
            return peak
        raise ValueError(
            f"it holds {kind} values, for which black and white are not defined; give them with "
            f"{_advice(values)}" + (", or give `bits=`" if kind == "signed" and values.min() >= 0 else "")
        )
