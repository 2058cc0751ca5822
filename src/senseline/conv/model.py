"""A quantised network."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from senseline.backends import Capability
from senseline.conv.interface import Networks, Runner
from senseline.conv.layer import Prepared
from senseline.conv.layers import Convolution, Layer, Scaling, Tensor
from senseline.files import PathLike

NETWORKS = Capability[Networks["Model"]](Networks, "networks")


class Model(Prepared):
    """A quantised network, as a list of `layers` from `input` to `output`. `load` makes one from a file.

    `input` and `output` each have a `shape`, without the batch, and a `dtype`. If the input is of integers,
    `input_scaling` says which real numbers they stand for.

    Raises
    ------
    ValueError
        If `backend` is unknown or cannot run networks.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import conv
    >>> model = conv.load("resnet8.onnx")
    >>> model(np.zeros((2, *model.input.shape), model.input.dtype)).shape
    (2, 10)
    """

    def __init__(
        self,
        layers: list[Layer],
        source: Tensor,
        result: Tensor,
        input_scaling: Scaling | None = None,
        *,
        backend: str = "cpu",
        threads: int | None = None,
    ) -> None:
        self.layers, self.input, self.output, self.input_scaling = layers, source, result, input_scaling
        super().__init__(NETWORKS, backend, threads)

    def __repr__(self) -> str:
        ends = (f"{tensor.dtype} {tensor.shape}" for tensor in (self.input, self.output))
        return f"<Model: {len(self.layers)} layers, {' to '.join(ends)}>"

    @property
    def convolutions(self) -> dict[str, Convolution]:
        """The convolution and dense layers by name. Each has a `Conv2d` as its `convolution`."""
        return {layer.name: layer for layer in self.layers if isinstance(layer, Convolution)}

    def _prepare(self, backend: str, like: np.ndarray) -> Runner:
        return NETWORKS.on(backend).network(self, like)

    def _check(self, x: np.ndarray) -> None:
        if x.shape[1:] != self.input.shape:
            raise ValueError(
                f"the model takes (batch, {', '.join(map(str, self.input.shape))}), not {x.shape}"
            )
        if x.dtype != self.input.dtype:
            raise TypeError(
                f"the model takes {self.input.dtype}, not {x.dtype}; scale the input as it was trained"
            )

    def __call__(self, x: ArrayLike, *, backend: str | None = None, threads: int | None = None) -> np.ndarray:
        """Return the model's first output for a batch. A model that takes float32 takes any real numbers.

        Raises
        ------
        TypeError
            If `x` is not of the type that the model takes.
        ValueError
            If `x` has the wrong shape, or a NaN reaches a layer that quantises.
        """
        array = np.asarray(x)
        converts = self.input.dtype.kind == "f" and array.dtype.kind in "uif"
        return self._run(np.ascontiguousarray(array, np.float32 if converts else None), backend, threads)


def load(
    path: PathLike, *, shape: Sequence[int] | None = None, backend: str = "cpu", threads: int | None = None
) -> Model:
    """Read a quantised ONNX file, in QDQ or QOperator form. Anything unsupported is refused here, by name.

    `shape` gives the input's shape, without the batch, for a file that leaves it open.

    Raises
    ------
    ImportError
        If the ``onnx`` package is not installed.
    OSError
        If the file cannot be opened.
    ValueError
        If it is not an ONNX model or uses something unsupported, `shape` is missing or does not fit, or
        `backend` cannot run networks.

    Examples
    --------
    >>> from senseline import conv
    >>> conv.load("resnet8.onnx").output.shape
    (10,)
    """
    try:
        from senseline.conv.onnx import lower
    except ModuleNotFoundError as error:
        raise ImportError(
            "models need the onnx package: install senseline's 'onnx' extra, or pip install onnx"
        ) from error
    return Model(*lower(path, shape), backend=backend, threads=threads)
