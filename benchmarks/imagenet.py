"""Networks with the shapes of MobileNetV2, EfficientNet-lite0 and ResNet-18, and random weights.

They are quantised by onnxruntime's own tool into the form that it runs fastest: QOperator, with uint8
activations and int8 weights. The shapes are those of Sandler et al. (2018), of Tan and Le (2019) and of
He et al. (2016).
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

#: Each stage has its expansion, its channels, its blocks, its first stride and its kernel's side.
STAGES = {
    "MobileNetV2": [
        *((1, 16, 1, 1, 3), (6, 24, 2, 2, 3), (6, 32, 3, 2, 3), (6, 64, 4, 2, 3)),
        *((6, 96, 3, 1, 3), (6, 160, 3, 2, 3), (6, 320, 1, 1, 3)),
    ],
    "EfficientNet-lite0": [
        *((1, 16, 1, 1, 3), (6, 24, 2, 2, 3), (6, 40, 2, 2, 5), (6, 80, 3, 2, 3)),
        *((6, 112, 3, 1, 5), (6, 192, 4, 2, 5), (6, 320, 1, 1, 3)),
    ],
}
NAMES = [*STAGES, "ResNet-18"]
INPUT = (1, 3, 224, 224)
RANDOM = np.random.default_rng(0)


class _Graph:
    def __init__(self) -> None:
        self.nodes, self.constants = [], []

    def node(self, operator: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        number = len(self.nodes)
        names = [each if isinstance(each, str) else f"c{number}_{n}" for n, each in enumerate(inputs)]
        for name, each in zip(names, inputs, strict=True):
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(np.asarray(each, np.float32), name))
        self.nodes.append(helper.make_node(operator, names, [f"t{number}"], **attributes))
        return f"t{number}"

    def layer(
        self, x: str, inputs: int, outputs: int, side: int = 1, stride: int = 1, groups: int = 1
    ) -> str:
        shape = outputs, inputs // groups, side, side
        weights, bias = RANDOM.normal(0, np.prod(shape[1:]) ** -0.5, shape), RANDOM.normal(0, 0.1, outputs)
        window = {"pads": [side // 2] * 4, "strides": [stride] * 2, "group": groups}
        return self.node("Conv", x, 1.2 * weights, bias, **window)


def _mobile(graph: _Graph, stages: list[tuple[int, ...]]) -> tuple[str, int]:
    def relu6(x: str) -> str:
        return graph.node("Clip", x, np.array(0), np.array(6))

    x, channels = relu6(graph.layer("x", 3, 32, 3, 2)), 32
    for expansion, outputs, blocks, stride, side in stages:
        for block in range(blocks):
            wide = channels * expansion
            inner = relu6(graph.layer(x, channels, wide)) if expansion > 1 else x
            inner = relu6(graph.layer(inner, wide, wide, side, 1 if block else stride, wide))
            inner = graph.layer(inner, wide, outputs)
            x, channels = graph.node("Add", x, inner) if block else inner, outputs
    return relu6(graph.layer(x, channels, 1280)), 1280


def _resnet(graph: _Graph) -> tuple[str, int]:
    x, channels = graph.node("Relu", graph.layer("x", 3, 64, 7, 2)), 64
    x = graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for outputs in np.repeat([64, 128, 256, 512], 2).tolist():
        stride = outputs // channels
        inner = graph.layer(
            graph.node("Relu", graph.layer(x, channels, outputs, 3, stride)), outputs, outputs, 3
        )
        beside = graph.layer(x, channels, outputs, 1, stride) if stride > 1 else x
        x, channels = graph.node("Relu", graph.node("Add", beside, inner)), outputs
    return x, channels


def _floats(name: str) -> onnx.ModelProto:
    made = _Graph()
    x, channels = _mobile(made, STAGES[name]) if name in STAGES else _resnet(made)
    x = made.node("Flatten", made.node("GlobalAveragePool", x))
    x = made.node("Gemm", x, RANDOM.normal(0, 0.03, (1000, channels)), np.zeros(1000), transB=1)
    ends = (
        [helper.make_tensor_value_info(*end)]
        for end in (("x", TensorProto.FLOAT, INPUT), (x, TensorProto.FLOAT, (1, 1000)))
    )
    graph = helper.make_graph(made.nodes, name, *ends, made.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return onnx.shape_inference.infer_shapes(model)


class _Images(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self._left = [{"x": RANDOM.normal(size=INPUT).astype(np.float32)}]

    def get_next(self) -> dict[str, np.ndarray] | None:
        return self._left.pop() if self._left else None


def write(name: str, folder: Path) -> Path:
    """Write one of the networks in `NAMES` into `folder`."""
    path = folder / f"{name}.onnx"
    quantization.quantize_static(
        _floats(name),
        path,
        _Images(),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
    )
    return path
