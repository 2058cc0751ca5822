"""A file's tensors and operators, read from its flatbuffer through the schema's own package."""

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import tflite

from senseline.conv.network.builder import BYTES, Unsupported
from senseline.conv.network.ops import Scaling, Tensor, byte_values
from senseline.conv.requantize import Requantize

QUANTISE = "convert the whole model to int8, with a representative data set and TFLITE_BUILTINS_INT8"
COMPUTED = "its size is computed at run time; convert the model for one size of input"
_TYPES = {number: name.lower() for name, number in vars(tflite.TensorType).items() if name.isupper()}
_OPERATORS = {number: name for name, number in vars(tflite.BuiltinOperator).items() if name.isupper()}
_OPTIONS = {number: name for name, number in vars(tflite.BuiltinOptions).items() if name.endswith("Options")}
_ACTIVATIONS = {
    tflite.ActivationFunctionType.NONE: (-np.inf, np.inf),
    tflite.ActivationFunctionType.RELU: (0, np.inf),
    tflite.ActivationFunctionType.RELU_N1_TO_1: (-1, 1),
    tflite.ActivationFunctionType.RELU6: (0, 6),
}


def vector(table: Any, field: str) -> np.ndarray:
    """Return a field that is a list of numbers. It is empty if the file leaves it out."""
    found = table and getattr(table, f"{field}AsNumpy")()
    return found if isinstance(found, np.ndarray) else np.zeros(0, np.int32)


@dataclass(eq=False)
class Slot:
    """One of the file's tensors: a constant with `data`, or an activation, which gets its `lowered` form."""

    name: str
    shape: tuple[int, ...]  # What the file states, with the batch.
    is_open: list[bool]
    type: str
    scales: np.ndarray
    zero_points: np.ndarray
    axis: int  # The scales run along it, if there are several.
    data: np.ndarray | None
    lowered: Tensor | None = None

    @property
    def dtype(self) -> np.dtype:
        if self.type not in {"float32", "int8", "uint8", "int32", "int64"}:
            raise Unsupported(f"its tensor {self.name!r} is {self.type}; {QUANTISE}")
        return np.dtype(self.type)

    @property
    def tensor(self) -> Tensor:
        if self.lowered is None:
            raise Unsupported(f"its input {self.name!r} does not come from the model's input")
        return self.lowered

    @property
    def values(self) -> np.ndarray:
        if self.data is None:
            raise Unsupported(f"its input {self.name!r} is not a plain constant")
        return self.data.view(self.dtype).reshape(self.shape)

    @cached_property
    def scaling(self) -> Scaling:
        if self.dtype not in BYTES or self.scales.size != 1:
            raise Unsupported(
                f"its tensor {self.name!r} is {self.type}, not 8 bits with one scale; {QUANTISE}"
            )
        scale, zero_point = np.float32(self.scales[0]), int(self.zero_points[0])
        if not 0 < scale < np.inf or not 0 <= zero_point + 128 * (self.dtype == np.int8) < 256:
            raise Unsupported(
                f"its tensor {self.name!r} has the scale {scale} and the zero point {zero_point}"
            )
        return Scaling(scale, zero_point)

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        """The shape that the file states, with -1 for each size after the batch that it leaves open."""
        sizes = zip_longest(self.shape[1:], self.is_open[1:])
        return self.shape[0], *(-1 if is_open else size for size, is_open in sizes)

    def rounding(self, activation: int = tflite.ActivationFunctionType.NONE, scale: Any = None) -> Requantize:
        """Return the rounding to this tensor under a fused `activation`, with its own scale or another."""
        if activation not in _ACTIVATIONS:
            raise Unsupported("its fused activation is not one of the ReLUs")
        own, every = self.scaling, byte_values(self.dtype)
        ends = np.rint(np.array(_ACTIVATIONS[activation], np.float32) / own.scale + own.zero_point)
        low, high = ends.clip(every[0], every[-1]).astype(int).tolist()
        return Requantize(
            own.scale if scale is None else scale, own.zero_point, self.dtype, limits=(low, high)
        )


class Node(NamedTuple):
    """An operator. An optional input that is left out is None, and so are absent `options`."""

    operator: str
    inputs: list[Any]
    outputs: list[Slot]
    options: Any
    version: int = 1

    @property
    def output(self) -> Slot:
        return self.outputs[0]

    def optional(self, index: int) -> Any:
        """Return an input that may be left out."""
        return self.inputs[index] if index < len(self.inputs) else None

    def result_size(self, index: int, axes: slice) -> list[int]:
        """Return the height and width that an input gives on some `axes`, or if it is computed the file's."""
        if self.inputs[index].data is not None:
            return self.inputs[index].values[axes].tolist()
        if min(size := self.output.fixed_shape[1:3]) < 0:
            raise Unsupported(COMPUTED)
        return list(size)

    def option(self, name: str, default: Any = 0) -> Any:
        return default if self.options is None else getattr(self.options, name)()


class Graph(NamedTuple):
    inputs: list[Slot]
    outputs: list[Slot]
    nodes: list[Node]


def _slot(content: bytes, model: Any, tensor: Any, index: int) -> Slot:
    buffer, scaling = model.Buffers(tensor.Buffer()), tensor.Quantization()
    data = vector(buffer, "Data")
    if buffer.Offset() > 1:  # The data follows the flatbuffer.
        data = np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    return Slot(
        name=(tensor.Name() or b"").decode(errors="replace") or f"tensor {index}",
        shape=tuple(vector(tensor, "Shape").tolist()),
        is_open=(vector(tensor, "ShapeSignature") < 0).tolist(),
        type=_TYPES.get(tensor.Type(), "of a newer type"),
        scales=vector(scaling, "Scale"),
        zero_points=vector(scaling, "ZeroPoint"),
        axis=scaling.QuantizedDimension() if scaling else 0,
        data=data if data.size and not tensor.Sparsity() else None,
    )


def _node(model: Any, operator: Any, slots: dict[int, Slot]) -> Node:
    code, options = model.OperatorCodes(operator.OpcodeIndex()), None
    name = (code.CustomCode() or b"").decode(errors="replace")
    if (table := operator.BuiltinOptions()) and (kind := _OPTIONS.get(operator.BuiltinOptionsType())):
        options = getattr(tflite, kind)()
        options.Init(table.Bytes, table.Pos)
    return Node(
        f"custom {name}" if name else _OPERATORS.get(number := code.BuiltinCode(), f"operator {number}"),
        [None if index < 0 else slots[index] for index in vector(operator, "Inputs").tolist()],
        [slots[index] for index in vector(operator, "Outputs").tolist()],
        options,
        code.Version(),
    )


def read(content: bytes) -> Graph:
    """Return the main graph of a file with this `content`."""
    if not tflite.Model.ModelBufferHasIdentifier(content, 0):
        raise ValueError("it does not start as one does")
    model = tflite.Model.GetRootAs(content)
    graph = model.Subgraphs(0)
    slots = {
        index: _slot(content, model, graph.Tensors(index), index) for index in range(graph.TensorsLength())
    }
    inputs, outputs = (
        [slots[index] for index in vector(graph, end).tolist()] for end in ("Inputs", "Outputs")
    )
    if not outputs:
        raise ValueError("it has no output")
    nodes = [_node(model, graph.Operators(index), slots) for index in range(graph.OperatorsLength())]
    return Graph(inputs, outputs, nodes)
