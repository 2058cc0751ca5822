"""A quantised network."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import extras
from senseline._base.files import PathLike
from senseline.backends import Backend
from senseline.conv.conv2d import Prepared
from senseline.conv.interface import Runner
from senseline.conv.network.builder import Network
from senseline.conv.network.ops import NETWORKS, Convolution, Layer, Scaling, Tensor, needed_for
from senseline.conv.network.simplify import simplified
from senseline.conv.network.wiring import Wanted


class Model(Prepared):
    """A quantised network, as a list of `layers` from `input` to `outputs`. `load` makes one from a file.

    `outputs` has each output by name, and `output` is the first. Those and `input` each have a `shape`,
    without the batch, and a `dtype`. If the input is of integers, `input_scaling` says which real numbers
    they stand for, by its `scale` and `zero_point`. `output_scalings` has the same by name for such outputs.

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
        result: Tensor | dict[str, Tensor],
        input_scaling: Scaling | None = None,
        output_scalings: dict[str, Scaling] | None = None,
        *,
        backend: Backend = "cpu",
        threads: int | None = None,
        left_out: str = "",
    ) -> None:
        self.layers, self.input, self.input_scaling = layers, source, input_scaling
        self.outputs = result if isinstance(result, dict) else {"output": result}
        self.output, self.output_scalings = next(iter(self.outputs.values())), output_scalings or {}
        self._left_out = left_out  # This is why the file's other outputs could not be loaded.
        self._single: list[Any] = []  # All that a call needs for one image, once it is prepared.
        super().__init__(NETWORKS, backend, threads)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_single": []}

    def __repr__(self) -> str:
        source, *results = (f"{each.dtype} {each.shape}" for each in (self.input, *self.outputs.values()))
        return f"<Model: {len(self.layers)} layers, {source} to {' and '.join(results)}>"

    @property
    def convolutions(self) -> dict[str, Convolution]:
        """The convolution and dense layers by name. Each has a `Conv2d` as its `convolution`."""
        return {layer.name: layer for layer in self.layers if isinstance(layer, Convolution)}

    def _converted(self, x: np.ndarray) -> np.ndarray:
        """Return `x` in the input's type and in C order, or say what is wrong with it."""
        if x.shape[1:] != self.input.shape:
            raise ValueError(
                f"the model takes (batch, {', '.join(map(str, self.input.shape))}), not {x.shape}"
            )
        if x.dtype != self.input.dtype and not (self.input.dtype.kind == "f" and x.dtype.kind in "uif"):
            raise TypeError(
                f"the model takes {self.input.dtype}, not {x.dtype}; scale the input as it was trained"
            )
        return np.ascontiguousarray(x, self.input.dtype)

    def _prepare(self, backend: Backend, count: int) -> Runner:
        results = list(self.outputs.values())[:count]
        runner = NETWORKS.on(backend).network(needed_for(self.layers, results), self.input, results)
        if (backend, count) == (self.backend, 1):
            self._single[:] = runner, self.input.dtype, (1, *self.input.shape), self.threads
        return self._remember((backend, count), runner)

    def _run(self, x: ArrayLike, count: int, backend: Backend | None, threads: int | None) -> np.ndarray:
        """Return the first `count` outputs, side by side."""
        array, key = self._converted(np.asarray(x)), (self._backend(backend), count)
        runner = self._runners.get(key) or self._prepare(*key)
        return runner(array, self.threads if threads is None else self._threads(threads))

    def __call__(
        self, x: ArrayLike, *, backend: Backend | None = None, threads: int | None = None
    ) -> np.ndarray:
        """Return the model's first output for a batch. A model that takes float32 takes any real numbers.

        Raises
        ------
        TypeError
            If `x` is not of the type that the model takes.
        ValueError
            If `x` has the wrong shape, or a NaN reaches a layer that quantises.
        """
        # Checks and calls would take longer than the smallest models do, so a single image passes them by.
        if self._single and backend is None and threads is None and type(x) is np.ndarray:
            runner, dtype, shape, own_threads = self._single
            if x.dtype is dtype and x.shape == shape and x.flags.c_contiguous:
                return runner(x, own_threads)
        return self._run(x, 1, backend, threads)

    def run(
        self, x: ArrayLike, *, backend: Backend | None = None, threads: int | None = None
    ) -> dict[str, np.ndarray]:
        """Return every output for a batch, by name and in the file's order.

        Raises
        ------
        TypeError
            If `x` is not of the type that the model takes.
        ValueError
            As for a call, or if only the file's first output could be loaded.
        """
        if self._left_out:
            raise ValueError(f"only the model's first output can be run: {self._left_out}")
        whole = self._run(x, len(self.outputs), backend, threads)
        parts = [whole[field].copy() for field in whole.dtype.names] if whole.dtype.names else [whole]
        return dict(zip(self.outputs, parts, strict=True))


def _lowering(path: Path) -> Callable[[Path, Sequence[int] | None, Wanted], Network]:
    """Return the function that lowers this kind of file."""
    with path.open("rb") as file:
        is_litert = file.read(8)[4:] == b"TFL3"
    if is_litert or path.suffix.lower() == ".tflite":
        from senseline.conv.network import litert

        return litert.lower
    with extras.importing("ONNX models need the onnx package", "onnx"):
        from senseline.conv.network import onnx
    return onnx.lower


def load(
    path: PathLike,
    *,
    shape: Sequence[int] | None = None,
    outputs: Sequence[str] | None = None,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> Model:
    """Read a quantised ``.tflite`` or ONNX file. Anything unsupported is refused here, by name.

    `shape` gives the input's shape, without the batch, for a file that leaves it open. A file whose first
    output is supported is loaded even if another is not, and only `Model.run` refuses it.

    `outputs` names any of the file's tensors, to be given in place of its own outputs. Only what they need
    must be supported, and a refusal names the last tensors that can be had.

    Raises
    ------
    ImportError
        If the file is for ONNX, and the ``onnx`` package is not installed.
    OSError
        If the file cannot be opened.
    ValueError
        If it is not a model or uses something unsupported, `shape` is missing or does not fit, `outputs`
        names no tensor of it, or `backend` cannot run networks.

    Examples
    --------
    >>> from senseline import conv
    >>> conv.load("resnet8.onnx").output.shape
    (10,)
    """
    several = isinstance(outputs, Iterable) and not isinstance(outputs, str)
    names: Any = None if outputs is None else list(outputs) if several else [outputs]
    if names is not None and not (names and all(isinstance(name, str) for name in names)):
        raise ValueError(f"outputs must be the names of one or more tensors, not {outputs!r}")
    lower, left_out = _lowering(Path(path)), ""
    with np.errstate(all="ignore"):
        try:
            network = lower(Path(path), shape, names or slice(None))
        except ValueError as refusal:
            if names:
                raise
            try:
                network, left_out = lower(Path(path), shape, slice(1)), str(refusal)
            except ValueError:
                raise refusal from refusal.__cause__
        return Model(*simplified(network), backend=backend, threads=threads, left_out=left_out)
