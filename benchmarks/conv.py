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

import cv2
import imagenet
import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper, numpy_helper
from timing import machine, race

from senseline import conv, simd
from senseline.simd import I8, I32, U8, view

#: These are layers of ResNet-18 and MobileNetV2: inputs, outputs, the kernel's side and the image's.
DENSE = [(64, 64, 3, 56), (128, 128, 3, 28), (256, 256, 3, 14), (24, 144, 1, 56), (384, 64, 1, 14)]
#: These are depthwise layers of mobile networks: channels, the kernel's side, the image's, and the stride.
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
    outputs: int = 64,
) -> None:
    x = RANDOM.integers(0, 256, (batch, inputs, side, side), np.uint8)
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
    if integers and products > 10**8:
        one, two = race(partial(model, x), partial(model, x, threads=2))
        [first] = race(lambda: conv.load(path)(x))
        print(f"  on two threads {one / two:.2f}x as fast; loaded and run once in {first:.0f} ms")


def layers() -> None:
    layer("Reference layer", 1, 3, 5, 32)
    layer("Reference layer, batch 256", 256, 3, 5, 32)
    layer("Reference layer, int32 out", 1, 3, 5, 32, raw=True)
    for inputs, outputs, kernel, side in DENSE:
        layer(
            f"{inputs} to {outputs}, {kernel}x{kernel}, {side}x{side}",
            1,
            inputs,
            kernel,
            side,
            outputs=outputs,
        )
    for channels, kernel, side, stride in DEPTHWISE:
        title = f"Depthwise {channels}, {kernel}x{kernel}, {side}x{side}, stride {stride}"
        layer(title, 1, channels, kernel, side, stride, channels, outputs=channels)


def filters() -> None:
    """Time layers that NumPy or OpenCV would serve, and which give the sums themselves."""
    weights, image = RANDOM.integers(-127, 128, (64, 3, 5, 5)), RANDOM.integers(0, 256, (480, 752), np.uint8)
    matrix = weights.reshape(64, -1).astype(float)

    def by_patches(x: np.ndarray) -> np.ndarray:
        padded = np.pad(x[0].astype(float), ((0, 0), (2, 2), (2, 2)))
        patches = sliding_window_view(padded, (5, 5), (1, 2)).transpose(0, 3, 4, 1, 2)
        return matrix @ patches.reshape(75, -1)

    def compare(title: str, layer: conv.Conv2d, x: np.ndarray, theirs: Callable[[], np.ndarray]) -> None:
        agreement = "equal" if np.array_equal(layer(x).ravel(), theirs().ravel()) else "DIFFERENT"
        show(title, layer(x).size * layer.weights[0].size, partial(layer, x), theirs, agreement)

    for dtype, bits in [(np.int32, 8), (np.int16, 8), (np.int16, 12), (np.int32, 31)]:
        x = RANDOM.integers(0, 2**bits, (1, 3, 32, 32), dtype)
        title = f"Reference layer, {bits} bits in {x.dtype}"
        compare(title, conv.Conv2d(weights, padding=2, threads=1), x, partial(by_patches, x))
    kernel = weights[0, 0].astype(np.float32)
    theirs = partial(cv2.filter2D, image, cv2.CV_32F, kernel, borderType=cv2.BORDER_CONSTANT)
    compare(
        "5x5 filter, 752x480", conv.Conv2d(weights[:1, :1], padding=2, threads=1), image[None, None], theirs
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", choices=["layers", "filters", "imagenet", "files"])
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    logging.disable(logging.WARNING)  # The quantiser has advice on every network.
    print(machine("onnxruntime", "ai-edge-litert"))
    print(f"{'':38} {'ours, µs':>8} {'the peer':>11} {'ratio':>7} {'GMAC/s':>6} of the peak")
    if arguments.only in {None, "layers"}:
        layers()
    if arguments.only in {None, "filters"}:
        filters()
    if arguments.only in {None, "imagenet"}:
        with tempfile.TemporaryDirectory() as folder:
            for name in imagenet.NAMES:
                network(imagenet.write(name, Path(folder)))
    if arguments.only in {None, "files"} and arguments.folder:
        for path in [*sorted(arguments.folder.rglob("*.tflite")), *sorted(arguments.folder.rglob("*.onnx"))]:
            network(path)
            # Either setting may be the faster for the QDQ form.
            if path.suffix == ".onnx" and b"QLinearConv" not in path.read_bytes():
                network(path, integers=False)


if __name__ == "__main__":
    main()
