"""The newest version of each operator that LiteRT 2.4 runs. What a newer one means cannot be known."""

from senseline.conv.network.builder import Unsupported

_OPERATORS = {
    1: "ELU EXPAND_DIMS HARD_SWISH PRELU RELU_0_TO_1 RELU_N1_TO_1 RESHAPE",
    2: "DEPTH_TO_SPACE EXP LEAKY_RELU LOG_SOFTMAX SQUEEZE",
    3: "ARG_MAX AVERAGE_POOL_2D GELU LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD REDUCE_MAX RELU RELU6 SPLIT_V TANH",
    4: "BATCH_TO_SPACE_ND MAXIMUM MINIMUM RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SOFTMAX SPACE_TO_BATCH_ND",
    5: "ABS SPLIT SUB TRANSPOSE_CONV",
    6: "ADD PAD PADV2 QUANTIZE",
    7: "CONCATENATION DEPTHWISE_CONV_2D",
    8: "CONV_2D GATHER MUL SLICE STRIDED_SLICE",
    9: "TRANSPOSE",
    10: "DEQUANTIZE",
    17: "FULLY_CONNECTED",
}
NEWEST = {name: version for version, names in _OPERATORS.items() for name in names.split()}


def check(operator: str, version: int) -> None:
    """Refuse a version of a supported operator that is newer than any known."""
    if version > NEWEST[operator]:
        raise Unsupported(
            f"it is version {version} of {operator}, and only those up to {NEWEST[operator]} are known; "
            "use a newer senseline, or an older converter"
        )
