"""One convolution layer."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from senseline import backends
from senseline._base import arguments, devices
from senseline.backends import Backend
from senseline.conv import window as geometry
from senseline.conv.interface import Convolutions, Runner
from senseline.conv.requantize import Requantize
from senseline.conv.window import Size

_REMEMBERED = 16  # Runners are kept for this many kinds of input.

CONVOLUTIONS = backends.Capability[Convolutions["Conv2d"]](Convolutions, "conv.Conv2d")


class Prepared(backends.BackendChoice):
    """The base of layers and models, which keeps a back end's prepared runner for each kind of input.

    The runners are not pickled.
    """

    def __init__(self, needs: backends.Capability[Any], backend: Backend, threads: int | None) -> None:
        super().__init__(needs, backend, threads)
        self._runners: dict[tuple[Any, ...], Runner] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runners": {}}

    def _remember(self, key: tuple[Any, ...], runner: Runner) -> Runner:
        if len(self._runners) >= _REMEMBERED:
            self._runners.clear()
        self._runners[key] = runner
        return runner


def _integers(name: str, values: ArrayLike, low: int, high: int) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers, not {array.dtype}; quantise them first")
    if array.size and not low <= int(array.min()) <= int(array.max()) <= high:
        raise ValueError(f"{name} must fit {high.bit_length()} bits")
    copy = array.astype(np.int64)
    copy.flags.writeable = False
    return copy


class Conv2d(Prepared):
    """A layer of exact integer cross-correlation: the bias, plus the sum of weight times (x - zero point).

    The kernel is not flipped. With c running over the inputs of output o's group:

        acc[o, y, x] = bias[o] + sum(w[o, c, i, j] * (in[c, row, column] - zero point))
        row = y * stride + i * dilation    column = x * stride + j * dilation

    Parameters
    ----------
    weights
        (outputs, inputs / groups, height, width) integers of up to 32 bits. They are copied.
    bias
        An integer for each output channel.
    stride
        The step from one window to the next: a number, or (down, across).
    dilation
        The step from one tap of the kernel to the next: a number, or (down, across).
    padding
        A number, (down, across) or (top, left, bottom, right). The padding is filled with the zero point.
    groups
        The number of groups of channels. Each group of outputs sees only its own group of inputs.
    input_zero_point
        The input's value that stands for zero.
    requantize
        The `Requantize` that scales the sums to small integers. None gives the raw accumulators, of the type
        that `accumulator` names.
    backend
        ``"cpu"``, ``"cuda"``, ``"reference"`` or ``"rtl"``. All give the same bits.
    threads
        The most threads to use; by default, every core that this process may use.

    Raises
    ------
    TypeError
        If the weights, the bias or a size are not integers, or `requantize` is not a `Requantize`.
    ValueError
        If their shapes or values are out of range or disagree, or `backend` is unknown.

    Steps
    -----
    1. Bound the sums: over every input of this type, which chooses int32 or int64.
    2. Pad the image: with the zero point.
    3. Sum each window: against each kernel, from its bias.
    4. Requantised? If not, stop.
    5. Scale, round and clip: to 8 or 16 bits.

    Notes
    -----
    Sums never saturate or wrap, so the order in which a back end adds them cannot change a bit.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import conv
    >>> layer = conv.Conv2d(np.ones((1, 1, 2, 2), np.int8), bias=[100])
    >>> layer(np.arange(6, dtype=np.uint8).reshape(1, 1, 2, 3)).tolist()
    [[[[108, 112]]]]
    """

    def __init__(
        self,
        weights: ArrayLike,
        bias: ArrayLike | None = None,
        stride: Size = 1,
        padding: Size = 0,
        dilation: Size = 1,
        groups: int = 1,
        input_zero_point: int = 0,
        requantize: Requantize | None = None,
        *,
        backend: Backend = "cpu",
        threads: int | None = None,
    ) -> None:
        self.weights = _integers("weights", weights, -(2**31), 2**32 - 1)
        if self.weights.ndim != 4 or not self.weights.size:
            raise ValueError(
                f"weights must be (outputs, inputs / groups, height, width), not {self.weights.shape}"
            )
        self.outputs = len(self.weights)
        self.bias = _integers(
            "bias", np.zeros(self.outputs, int) if bias is None else bias, -(2**63), 2**63 - 1
        )
        if self.bias.shape != (self.outputs,):
            raise ValueError(f"bias must have the shape ({self.outputs},), not {self.bias.shape}")
        self.sliding = geometry.sliding(self.weights.shape[2:], stride, dilation, padding)
        self.groups = arguments.integer("groups", groups, 1, self.outputs)
        if self.outputs % self.groups:
            raise ValueError(f"the {self.outputs} outputs do not divide into {self.groups} groups")
        self.inputs = self.weights.shape[1] * self.groups
        self.input_zero_point = arguments.integer(
            "input_zero_point", np.asarray(input_zero_point)[()], -(2**31), 2**32 - 1
        )
        if requantize is not None and not isinstance(requantize, Requantize):
            raise TypeError(f"requantize must be a conv.Requantize or None, not {requantize!r}")
        if requantize and requantize.scale.size not in (1, self.outputs):
            raise ValueError(
                f"requantize has {requantize.scale.size} scales, for {self.outputs} output channels"
            )
        self.requantize = requantize
        super().__init__(CONVOLUTIONS, backend, threads)

    def __repr__(self) -> str:
        kernel, stride = ("x".join(map(str, pair)) for pair in self.sliding[:2])
        window = f"{kernel}, stride {stride}, padding {self.sliding.padding}"
        return f"<Conv2d: {self.inputs} to {self.outputs} channels, {window}, {self.requantize or 'raw'}>"

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray, int]:
        rows = self.weights.reshape(self.outputs, -1)
        sizes = abs(rows)
        magnitudes = sizes.sum(axis=1)
        magnitudes.flags.writeable = False
        return rows.sum(axis=1), magnitudes, int(sizes.max())

    @property
    def _sums(self) -> np.ndarray:
        return self._totals[0]

    @property
    def magnitudes(self) -> np.ndarray:
        """The sum of the absolute weights of each output channel."""
        return self._totals[1]

    @property
    def largest_weight(self) -> int:
        """The greatest absolute weight."""
        return self._totals[2]

    def bounds(self, dtype: DTypeLike) -> tuple[int, int]:
        """Return the least and the greatest accumulator that any input of `dtype` can give."""
        low, high = self.channel_bounds(dtype)
        return int(low.min()), int(high.max())

    def channel_bounds(self, dtype: DTypeLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the `bounds` of each output channel, as int64, or if need be as Python's integers."""
        kind: Any = np.dtype(dtype)
        if kind.kind not in "iu" or kind.itemsize > 4 or not kind.isnative:
            raise TypeError(f"the input must be integers of 8 to 32 bits, not {kind}; convert it with astype")
        below, above = (
            int(limit) - self.input_zero_point for limit in (np.iinfo(kind).min, np.iinfo(kind).max)
        )
        if not below <= 0 <= above:
            raise ValueError(f"input_zero_point {self.input_zero_point} is outside the range of {kind}")
        reach = int(self.magnitudes.max()) * (above - below) + max(
            int(self.bias.max()), -int(self.bias.min())
        )
        exact: Any = np.int64 if reach < 2**63 else object
        plus, minus = (((self._sums + sign * self.magnitudes) // 2).astype(exact) for sign in (1, -1))
        bias = self.bias.astype(exact)
        return bias + plus * below + minus * above, bias + plus * above + minus * below

    def accumulator(self, dtype: DTypeLike) -> np.dtype:
        """Return the type of the sums: int32 if no input of `dtype` can overflow that, and otherwise int64.

        Raises
        ------
        ValueError
            If the sums could overflow int64 too.
        """
        low, high = self.bounds(dtype)
        for kind in (np.int32, np.int64):
            if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
                return np.dtype(kind)
        raise ValueError(
            f"with {np.dtype(dtype)} input these weights could overflow 64 bits; use a narrower type"
        )

    def output_type(self, dtype: DTypeLike) -> np.dtype:
        """Return the type of the result, for input of `dtype`."""
        accumulator = self.accumulator(dtype)
        return self.requantize.dtype if self.requantize else accumulator

    def _prepare(self, backend: Backend, like: np.ndarray) -> Runner:
        self._check(like)
        return CONVOLUTIONS.on(backend).convolution(self, like)

    def changed(self, **settings: Any) -> "Conv2d":
        """Return a layer like this one, but with these of the constructor's `settings`."""
        own = {name: getattr(self, name) for name in ("weights", "bias", "groups", "input_zero_point")}
        window = {name: getattr(self.sliding, name) for name in ("stride", "padding", "dilation")}
        rest: dict[str, Any] = {
            "requantize": self.requantize,
            "backend": self.backend,
            "threads": self.threads,
        }
        made = Conv2d(**own | window | rest | settings)
        if "weights" not in settings:
            vars(made).update(weights=self.weights, _totals=self._totals)
        return made

    def folded_bias(self, sign_offset: int) -> np.ndarray:
        """Return the bias with the zero point's term folded in, for inputs stored `sign_offset` higher."""
        return self.bias - (self.input_zero_point + sign_offset) * self._sums

    def _check(self, x: np.ndarray) -> None:
        if x.ndim != 4 or x.shape[1] != self.inputs:
            last = (
                "; for channels last, pass x.transpose(0, 3, 1, 2)"
                if x.ndim == 4 and x.shape[3] == self.inputs
                else ""
            )
            raise ValueError(f"the input must be (batch, {self.inputs}, height, width), not {x.shape}{last}")
        self.accumulator(x.dtype)
        sizes = (
            (self.inputs, *self.sliding.padded(x.shape[2:])),
            (self.outputs, *self.sliding.output(x.shape[2:])),
        )
        if max(map(math.prod, sizes)) > geometry.MAX_VALUES:
            raise ValueError(f"one image or its result is over the limit of {geometry.MAX_VALUES:,} values")

    def __call__(
        self, x: ArrayLike, *, backend: Backend | None = None, threads: int | None = None
    ) -> np.ndarray:
        """Convolve a batch of images.

        Parameters
        ----------
        x : (batch, inputs, height, width) integers
            The images, in any memory order.

        Returns
        -------
        maps : (batch, outputs, height, width) integers
            The feature maps, in a memory order that the back end chooses.

        Raises
        ------
        TypeError
            If `x` is not integers of 8 to 32 bits.
        ValueError
            If `x` has the wrong shape, is smaller than the kernel or is over the size limit; if its type
            cannot hold the zero point; or if the sums could overflow 64 bits.
        """
        backend = self._backend(backend)
        images = x if type(x) is np.ndarray else devices.asarray(x, backend)
        key = backend, images.dtype, images.shape[1:], images.strides
        runner = self._runners.get(key) or self._remember(key, self._prepare(backend, images))
        return runner(images, self.threads if threads is None else self._threads(threads))
