"""Networks with the shapes of MobileNetV2 and EfficientNet-lite0, and random weights.

They are quantised by onnxruntime's own tool into the form that it runs fastest: QOperator, with uint8
activations and int8 weights. The shapes are those of Sandler et al. (2018) and of Tan and Le (2019).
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
INPUT = (1, 3, 224, 224)
RANDOM = np.random.default_rng(0)


def _floats(stages: list[tuple[int, ...]]) -> onnx.ModelProto:
    nodes, constants = [], []

    def node(operator: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [each if isinstance(each, str) else f"c{len(nodes)}_{n}" for n, each in enumerate(inputs)]
        for name, each in zip(names, inputs, strict=True):
            if not isinstance(each, str):
                constants.append(numpy_helper.from_array(np.asarray(each, np.float32), name))
        nodes.append(helper.make_node(operator, names, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def layer(x: str, inputs: int, outputs: int, side: int = 1, stride: int = 1, groups: int = 1) -> str:
        shape = outputs, inputs // groups, side, side
        weights, bias = RANDOM.normal(0, np.prod(shape[1:]) ** -0.5, shape), RANDOM.normal(0, 0.1, outputs)
        return node("Conv", x, 1.2 * weights, bias, pads=[side // 2] * 4, strides=[stride] * 2, group=groups)

    def relu6(x: str) -> str:
        return node("Clip", x, np.array(0), np.array(6))

    x, channels = relu6(layer("x", 3, 32, 3, 2)), 32
    for expansion, outputs, blocks, stride, side in stages:
        for block in range(blocks):
            wide = channels * expansion
            inner = relu6(layer(x, channels, wide)) if expansion > 1 else x
            inner = layer(relu6(layer(inner, wide, wide, side, 1 if block else stride, wide)), wide, outputs)
            x, channels = node("Add", x, inner) if block else inner, outputs
    x = node("Flatten", node("GlobalAveragePool", relu6(layer(x, channels, 1280))))
    x = node("Gemm", x, RANDOM.normal(0, 0.03, (1000, 1280)), np.zeros(1000), transB=1)
    ends = (
        [helper.make_tensor_value_info(*end)]
        for end in (("x", TensorProto.FLOAT, INPUT), (x, TensorProto.FLOAT, (1, 1000)))
    )
    graph = helper.make_graph(nodes, "mobile", *ends, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return onnx.shape_inference.infer_shapes(model)


class _Images(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self._left = [{"x": RANDOM.normal(size=INPUT).astype(np.float32)}]

    def get_next(self) -> dict[str, np.ndarray] | None:
        return self._left.pop() if self._left else None


def write(name: str, folder: Path) -> Path:
    """Write one of the networks in `STAGES` into `folder`."""
    path = folder / f"{name}.onnx"
    quantization.quantize_static(
        _floats(STAGES[name]),
        path,
        _Images(),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
    )
    return path
