"""Classifying pictures with a quantised network."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from senseline._base import arguments
from senseline._base.objects import Settings
from senseline.backends import Backend
from senseline.conv.classify.preprocessing import USUAL, Preprocessing, Quantiser
from senseline.conv.network.builder import INDICES
from senseline.conv.network.model import Model


class Guess(NamedTuple):
    """One class that a picture may belong to: its `number`, its `label`, and the model's own `score` for it.

    `real` is the number that the score stands for, such as a probability. They differ if the output is of
    integers, and the file gives their scale.

    Examples
    --------
    >>> from senseline import conv
    >>> conv.Guess(3, "cat", 102, 0.9).label
    'cat'
    """

    number: int
    label: str
    score: float
    real: float


class Classifier(Settings):
    """Classifies pictures of any size, after resizing and scaling them as the network's training images were.

    Parameters
    ----------
    model
        A network from an image of 1 or 3 channels to a score for each class.
    preprocessing
        How pixels are scaled. By default it is recognised from the range of the input's quantiser.
    labels
        A name for each class.
    bgr
        Whether the model takes blue first, as OpenCV has it. Pictures are always given as RGB.
    fit
        Whether a picture is stretched to the model's size, or first cropped to its proportions.

    Raises
    ------
    ValueError
        If the model is not a classifier of images, or an option does not fit it. Also if `preprocessing` is
        not given, and the model's range fits none of the usual scalings or more than one.

    Examples
    --------
    >>> from senseline import conv, io
    >>> classifier = conv.Classifier(conv.load("resnet8.onnx"), labels=io.read_labels("cifar10.txt"))
    >>> classifier.preprocessing.name
    '0 to 255'
    >>> len(classifier(io.read_image("cat.jpg", colour=True), top=3))
    3
    """

    def __init__(
        self,
        model: Model,
        preprocessing: Preprocessing | None = None,
        *,
        labels: Sequence[str] | None = None,
        bgr: bool = False,
        fit: Literal["stretch", "crop"] = "stretch",
    ) -> None:
        shape, classes = model.input.shape, math.prod(model.output.shape)
        if len(shape) != 3 or not {shape[0], shape[2]} & {1, 3}:
            raise ValueError(f"the model's input, {shape}, is not an image of 1 or 3 channels")
        if model.output.dtype in INDICES:
            raise ValueError("the model's output holds class numbers; name its scores with `outputs=`")
        if sum(size > 1 for size in model.output.shape) > 1:
            raise ValueError(f"the model's output, {model.output.shape}, is not a score for each class")
        if labels is not None and len(labels) != classes:
            raise ValueError(f"there are {len(labels)} labels, and the model has {classes} classes")
        if fit not in {"stretch", "crop"}:
            raise ValueError(f"fit must be 'stretch' or 'crop', not {fit!r}")
        self.model, self.labels = model, list(labels or (f"class {index}" for index in range(classes)))
        self._channels_last = shape[0] not in {1, 3} or (shape[0], shape[2]) == (1, 3)
        height, width, self.channels = shape if self._channels_last else (*shape[1:], shape[0])
        self._size, self._bgr, self._fit = (width, height), bgr, fit
        self._quantiser = Quantiser.of(model)
        self.preprocessing = preprocessing or self._recognised()
        table = self.preprocessing.table(self.channels)
        self._reals = table if self._is_real(table) else None
        self._table = self._input_values(table)

    @property
    def is_plausible(self) -> bool:
        """Whether prepared pictures span between a quarter and twice the range that the model takes."""
        if not (quantiser := self._quantiser):
            return True
        if self._reals is None:
            return int(self._table.max()) - int(self._table.min()) > 255 / 4
        seen = quantiser.input_of(self._extremes(self._reals.astype(np.float32)))
        return 1 / 4 < np.ptp(seen) / np.ptp(quantiser.range) < 2

    def _arranged(self, images: np.ndarray) -> np.ndarray:
        """Return channels-last `images` with their axes in the model's order."""
        return images if self._channels_last else np.moveaxis(images, -1, -3)

    def _extremes(self, table: np.ndarray) -> np.ndarray:
        """Return a black and a white picture, scaled by `table`."""
        shape = 2, *self._size[::-1], self.channels
        return self._arranged(np.broadcast_to(table[[0, 255], None, None], shape))

    def _fits(self, table: np.ndarray) -> bool:
        return self._quantiser is not None and self._quantiser.fits(self._extremes(table))

    def _recognised(self) -> Preprocessing:
        usual = [each.reversed() if self._bgr else each for each in USUAL if len(each.mean) <= self.channels]
        fitting = [each for each in usual if self._fits(each.table(self.channels))]
        if len(fitting) == 1:
            return fitting[0]
        found = "the model does not show how its input is scaled"
        if self._quantiser:
            low, high = self._quantiser.range
            which = " as well as ".join(map(str, fitting)) or "none of the usual scalings of pixels"
            found = f"the model's input is quantised from {low:.4g} to {high:.4g}, which fits {which}"
        raise ValueError(f"{found}; say how it was trained with `divide=`, `mean=` and `std=`")

    def _is_real(self, table: np.ndarray) -> bool:
        """Return whether `table` holds real numbers, and not the very integers that the model takes."""
        if self.model.input.dtype.kind == "f":
            return True
        return self._quantiser is not None and (self._fits(table) or self._quantiser.is_nearer_reals(table))

    def _input_values(self, table: np.ndarray) -> np.ndarray:
        """Return `table` in the type of the model's input, quantised if need be."""
        dtype = self.model.input.dtype
        if dtype.kind == "f":
            return table.astype(dtype)
        if self._quantiser and self._reals is not None:
            return self._quantiser.integers(table).astype(dtype)
        values, limits = np.rint(table), np.iinfo(dtype)
        if values.min() < limits.min or values.max() > limits.max:
            raise ValueError(
                f"the model takes {dtype}, and pixels would run from {values.min():g} to "
                f"{values.max():g}; say how it was trained, as with `mean=128`"
            )
        return values.astype(dtype)

    def prepare(self, picture: ArrayLike) -> np.ndarray:
        """Return a uint8 grey or RGB picture as one input of the model."""
        pixels = np.asarray(picture)
        if pixels.dtype != np.uint8 or not (pixels.ndim == 2 or pixels.shape[2:] == (3,)):
            raise ValueError(f"a picture is uint8, grey or RGB, not {pixels.dtype} of shape {pixels.shape}")
        image = Image.fromarray(pixels).convert("RGB" if self.channels == 3 else "L")
        fit = ImageOps.fit if self._fit == "crop" else Image.Image.resize
        pixels = np.atleast_3d(np.asarray(fit(image, self._size, Image.Resampling.BILINEAR)))
        return self._arranged(self._table[pixels[..., :: -1 if self._bgr else 1], np.arange(self.channels)])

    def __call__(
        self, picture: ArrayLike, top: int = 3, *, backend: Backend | None = None, threads: int | None = None
    ) -> list[Guess]:
        """Return the `top` classes of a picture, best first.

        Raises
        ------
        ValueError
            If `picture` is not uint8 grey or RGB, or `top` is less than 1.
        """
        scores = self.model(self.prepare(picture)[None], backend=backend, threads=threads).ravel()
        order = np.argsort(-scores.astype(float), kind="stable")[: arguments.integer("top", top, 1, 2**63)]
        scaling = self.model.output_scalings.get(next(iter(self.model.outputs)))
        reals = (scores.astype(np.float32) - scaling.zero_point) * scaling.scale if scaling else scores
        return [
            Guess(each, self.labels[each], scores[each].item(), reals[each].item()) for each in order.tolist()
        ]
