"""Time integer convolution beside onnxruntime and LiteRT: ``python benchmarks/conv.py [FOLDER_OF_MODELS]``.

It needs the ``bench`` extra. Rivals get the same input, warm, on one thread, and take turns. Times are
medians. A layer's input is NCHW. Our result lies channels last in memory, and onnxruntime's channels first.
LiteRT runs the ``.tflite`` files as it does by default, with XNNPACK.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mobile
import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from onnx import TensorProto, helper, numpy_helper
from timing import machine, race

from senseline import conv, simd
from senseline.simd import I8, I32, U8, view

#: These are depthwise layers of those networks: the channels, the kernel's side, the image's, and the stride.
DEPTHWISE = [
    *((32, 3, 112, 1), (96, 3, 112, 2), (144, 3, 56, 1), (192, 3, 28, 1), (240, 5, 28, 1)),
    *((384, 3, 14, 1), (576, 3, 14, 2), (672, 5, 14, 1)),
]
RANDOM = np.random.default_rng(0)
LANES = I32.lanes


def session(model: bytes | Path, integers: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Without this, onnxruntime on x86 runs most int8 layers of a QDQ model in floats.
    options.add_session_config_entry("session.qdqisint8allowed", str(int(integers)))
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


@simd.kernel("the peak's probe")
def multiply(data: simd.Array1[np.int32], rounds: int) -> None:
    """Nothing but independent multiply-adds."""
    at, sums = simd.pointer(data), simd.stack(I32, 12)
    a, b = view(simd.load(at), U8), view(simd.load(at), I8)
    for index in range(12):
        sums[index] = simd.load(at + index * LANES)
    for _ in range(rounds):
        for index in range(12):
            sums[index] = simd.dot_quads(sums[index], a, b)
    for index in range(12):
        simd.store(at + index * LANES, sums[index])


def show(
    title: str, products: int, ours: Callable[[], object], theirs: Callable[[], object], agreement: str
) -> None:
    a, b = race(ours, theirs, seconds=2)
    rate, share = products / a / 1e6, ""
    if simd.current.FORMS.has_dot_quads:  # without it, the probe's products would be hoisted out of its loop
        peak = (
            12
            * simd.WIDTH
            * 20_000
            / race(partial(multiply, np.ones(192, np.int32), 20_000), seconds=0.2)[0]
            / 1e6
        )
        share = f"{rate / peak:4.0%} of {peak:.0f}"
    print(f"{title:38} {1000 * a:8.1f} {1000 * b:11.1f} {b / a:6.2f}x {rate:6.0f} {share:11}  {agreement}")


def layer(
    title: str,
    batch: int,
    inputs: int,
    kernel: int,
    side: int,
    stride: int = 1,
    groups: int = 1,
    raw: bool = False,
) -> None:
    x, outputs = RANDOM.integers(0, 256, (batch, inputs, side, side), np.uint8), 64 if groups == 1 else groups
    weights = RANDOM.integers(-127, 128, (outputs, inputs // groups, kernel, kernel), np.int8)
    bias = RANDOM.integers(-999, 999, outputs, np.int32)
    one, scale, zero = np.float32(1), np.float32(5e-4), np.uint8(120)
    constants = [weights, zero] if raw else [one, zero, weights, scale, np.int8(0), one, zero, bias]
    tensors = [
        numpy_helper.from_array(np.asarray(value), f"c{index}") for index, value in enumerate(constants)
    ]
    names = ["x", *(tensor.name for tensor in tensors)]
    window = {"pads": [kernel // 2] * 4, "strides": [stride] * 2, "group": groups}
    node = helper.make_node("ConvInteger" if raw else "QLinearConv", names, ["y"], **window)
    source = helper.make_tensor_value_info("x", TensorProto.UINT8, x.shape)
    result = helper.make_tensor_value_info("y", TensorProto.INT32 if raw else TensorProto.UINT8, None)
    graph = helper.make_graph([node], "layer", [source], [result], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)

    rest = {} if raw else {"bias": bias, "requantize": conv.Requantize(scale, zero)}
    settings = {"stride": stride, "padding": kernel // 2, "groups": groups, "input_zero_point": zero}
    ours = partial(conv.Conv2d(weights, threads=1, **settings, **rest), x)
    theirs = partial(session(model.SerializeToString()).run, None, {"x": x})
    agreement = "equal" if np.array_equal(ours(), theirs()[0]) else "DIFFERENT"
    show(title, ours().size * weights[0].size, ours, theirs, agreement)


def interpreter(path: Path, x: np.ndarray) -> Callable[[], list[np.ndarray]]:
    peer = Interpreter(str(path), num_threads=1)
    peer.allocate_tensors()
    source, result = peer.get_input_details()[0]["index"], peer.get_output_details()[0]["index"]

    def run() -> list[np.ndarray]:
        peer.set_tensor(source, x)
        peer.invoke()
        return [peer.get_tensor(result)]

    return run


def network(path: Path, integers: bool = True) -> None:
    model = conv.load(path, threads=1)
    x = RANDOM.integers(0, 256, (1, *model.input.shape)).astype(model.input.dtype)
    if path.suffix == ".tflite":
        theirs = interpreter(path, x)
    else:
        peer = session(path, integers)
        theirs = partial(peer.run, [peer.get_outputs()[0].name], {peer.get_inputs()[0].name: x})
    layers = model.convolutions.values()
    products = sum(each.convolution.weights.size * np.prod(each.output.shape[1:]) for each in layers)
    a, b = model(x), theirs()[0]
    agreement = "equal" if np.array_equal(a, b) else f"apart by up to {abs(a - b.astype(float)).max():.3g}"
    show(path.name + ", defaults" * (not integers), products, partial(model, x), theirs, agreement)


def layers() -> None:
    layer("Reference layer", 1, 3, 5, 32)
    layer("Reference layer, batch 256", 256, 3, 5, 32)
    layer("Reference layer, int32 out", 1, 3, 5, 32, raw=True)
    layer("64 to 64, 3x3, 56x56", 1, 64, 3, 56)
    for channels, kernel, side, stride in DEPTHWISE:
        title = f"Depthwise {channels}, {kernel}x{kernel}, {side}x{side}, stride {stride}"
        layer(title, 1, channels, kernel, side, stride, channels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", choices=["layers", "mobile", "files"])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # The quantiser has advice on every network.
    print(machine("onnxruntime", "ai-edge-litert"))
    print(f"{'':38} {'ours, µs':>8} {'the peer':>11} {'ratio':>7} {'GMAC/s':>6} of the peak")
    if arguments.only in {None, "layers"}:
        layers()
    if arguments.only in {None, "mobile"}:
        with tempfile.TemporaryDirectory() as folder:
            for name in mobile.STAGES:
                network(mobile.write(name, Path(folder)))
    if arguments.only in {None, "files"} and arguments.folder:
        for path in [*sorted(arguments.folder.rglob("*.tflite")), *sorted(arguments.folder.rglob("*.onnx"))]:
            network(path)
            # Either setting may be the faster for the QDQ form.
            if path.suffix == ".onnx" and b"QLinearConv" not in path.read_bytes():
                network(path, integers=False)


if __name__ == "__main__":
    main()
