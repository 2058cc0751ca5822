"""The attributes that each operator honours. A node with any other is refused, so that none is ignored."""

from typing import Any

import onnx
from onnx import TensorProto, helper

from senseline.conv.network.builder import Unsupported
from senseline.conv.network.onnx.values import Attributes

_WINDOW = {"auto_pad", "kernel_shape", "pads", "strides", "dilations"}
_AVERAGE = {*_WINDOW, "ceil_mode", "count_include_pad"}
_HONOURED = {
    "QuantizeLinear": {"axis", "block_size", "output_dtype", "precision", "saturate"},
    "DequantizeLinear": {"axis", "block_size", "output_dtype"},
    "Conv": {*_WINDOW, "group"},
    "ConvTranspose": {*_WINDOW, "group", "output_padding", "output_shape"},
    "QLinearConv": {*_WINDOW, "group"},
    "Gemm": {"alpha", "beta", "transA", "transB"},
    "QGemm": {"alpha", "transA", "transB"},
    "Clip": {"min", "max"},
    "MaxPool": {*_WINDOW, "ceil_mode", "storage_order"},
    "AveragePool": _AVERAGE,
    "QLinearAveragePool": {*_AVERAGE, "channels_last"},
    "QLinearGlobalAveragePool": {"channels_last"},
    **{name: {"axes", "keepdims", "noop_with_empty_axes"} for name in ("ReduceMean", "ReduceMax")},
    "ArgMax": {"axis", "keepdims", "select_last_index"},
    "DepthToSpace": {"blocksize", "mode"},
    **{name: {"axis"} for name in ("Softmax", "LogSoftmax", "Concat", "QLinearConcat", "Gather")},
    **{name: {"alpha"} for name in ("Elu", "LeakyRelu", "QLinearLeakyRelu", "Swish")},
    "HardSigmoid": {"alpha", "beta"},
    "Cast": {"to", "saturate"},
    "Gelu": {"approximate"},
    "Slice": {"starts", "ends", "axes"},
    "Split": {"axis", "split", "num_outputs"},
    "Pad": {"mode", "pads", "value"},
    "Upsample": {"mode", "scales"},
    "Resize": {
        *("mode", "nearest_mode", "coordinate_transformation_mode", "axes", "keep_aspect_ratio_policy"),
        *("antialias", "cubic_coeff_a", "exclude_outside", "extrapolation_value"),
    },
    "QLinearSoftmax": {"axis", "opset"},
    "Transpose": {"perm"},
    "Reshape": {"allowzero"},
    "Flatten": {"axis"},
    "Squeeze": {"axes"},
    "Unsqueeze": {"axes"},
    "Dropout": {"is_test", "ratio", "seed"},
    "Shape": {"start", "end"},
}
# Some of those cannot change a result here, as they concern what is refused elsewhere: 8-bit floats
# (`saturate`), the indices of maxima (`storage_order`), training (`seed`), and cubic or cropped resizing.


def check_schema(node: Any, opset: int) -> None:
    """Refuse a standard node whose inputs or attributes do not exist at the model's `opset`."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
    try:
        onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError as error:
        raise Unsupported(f"it is not valid at opset {opset}: {str(error).splitlines()[0]}") from error


def read(node: Any) -> Attributes:
    """Return a node's attributes by name, if its operator honours them all."""
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    if unknown := sorted(set(attributes) - _HONOURED.get(node.op_type, set())):
        raise Unsupported(f"its attribute {unknown[0]!r} is not supported")
    return attributes


def require_float32(attributes: Attributes, name: str) -> None:
    """Refuse the attribute `name` if it asks for arithmetic in another type than float32."""
    if (kind := attributes.get(name, 0)) not in {0, TensorProto.FLOAT}:
        raise Unsupported(
            f"its {name} is {TensorProto.DataType.Name(kind).lower()}, and only float32 is supported"
        )
