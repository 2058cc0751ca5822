"""Time integer convolution beside onnxruntime: ``python benchmarks/conv.py [FOLDER_OF_ONNX_MODELS]``.

It needs the ``bench`` extra. Rivals get the same NCHW input, warm, on one thread, and take turns. Times are
medians. Our result lies channels last in memory, and onnxruntime's channels first.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from timing import machine, race

from senseline import conv, simd
from senseline.simd import I8, I32, U8, view

RANDOM = np.random.default_rng(0)
LANES = I32.lanes


def session(model: bytes | Path, integers: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Without this, onnxruntime on x86 runs most int8 layers of a QDQ model in floats.
    options.add_session_config_entry("session.qdqisint8allowed", str(int(integers)))
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


@simd.kernel("the peak's probe")
def multiply(data: np.ndarray, rounds: int) -> None:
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


def show(title: str, products: int, ours: partial, theirs: partial, agreement: str) -> None:
    a, b = race(ours, theirs, seconds=2)
    rate, share = products / a / 1e6, ""
    if simd.target.FORMS.has_dot_quads:  # without it, the probe's products would be hoisted out of its loop
        peak = (
            12
            * simd.WIDTH
            * 20_000
            / race(partial(multiply, np.ones(192, np.int32), 20_000), seconds=0.2)[0]
            / 1e6
        )
        share = f"{rate / peak:4.0%} of {peak:.0f}"
    print(f"{title:30} {1000 * a:8.1f} {1000 * b:11.1f} {b / a:6.2f}x {rate:6.0f} {share:11}  {agreement}")


def layer(title: str, batch: int, inputs: int, kernel: int, side: int, raw: bool = False) -> None:
    x = RANDOM.integers(0, 256, (batch, inputs, side, side), np.uint8)
    weights, bias = (
        RANDOM.integers(-127, 128, (64, inputs, kernel, kernel), np.int8),
        RANDOM.integers(-999, 999, 64, np.int32),
    )
    one, scale, zero = np.float32(1), np.float32(5e-4), np.uint8(120)
    constants = [weights, zero] if raw else [one, zero, weights, scale, np.int8(0), one, zero, bias]
    tensors = [
        numpy_helper.from_array(np.asarray(value), f"c{index}") for index, value in enumerate(constants)
    ]
    names = ["x", *(tensor.name for tensor in tensors)]
    node = helper.make_node("ConvInteger" if raw else "QLinearConv", names, ["y"], pads=[kernel // 2] * 4)
    source = helper.make_tensor_value_info("x", TensorProto.UINT8, x.shape)
    result = helper.make_tensor_value_info("y", TensorProto.INT32 if raw else TensorProto.UINT8, None)
    graph = helper.make_graph([node], "layer", [source], [result], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)

    rest = {} if raw else {"bias": bias, "requantize": conv.Requantize(scale, zero)}
    ours = partial(conv.Conv2d(weights, padding=kernel // 2, input_zero_point=zero, threads=1, **rest), x)
    theirs = partial(session(model.SerializeToString()).run, None, {"x": x})
    agreement = "equal" if np.array_equal(ours(), theirs()[0]) else "DIFFERENT"
    show(title, batch * side * side * weights.size, ours, theirs, agreement)


def network(path: Path, integers: bool) -> None:
    model, peer = conv.load(path, threads=1), session(path, integers)
    x = RANDOM.integers(0, 256, (1, *model.input.shape)).astype(model.input.dtype)
    ours, theirs = partial(model, x), partial(peer.run, None, {peer.get_inputs()[0].name: x})
    products = sum(
        c.convolution.weights.size * np.prod(c.output.shape[1:]) for c in model.convolutions.values()
    )
    show(
        path.stem + ", defaults" * (not integers),
        products,
        ours,
        theirs,
        "same class" if ours().argmax() == theirs()[0].argmax() else "DIFFERENT",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    print(machine("onnxruntime"))
    print(f"{'':30} {'ours, µs':>8} {'onnxruntime':>11} {'ratio':>7} {'GMAC/s':>6} of the peak")
    layer("Reference layer", 1, 3, 5, 32)
    layer("Reference layer, batch 256", 256, 3, 5, 32)
    layer("Reference layer, int32 out", 1, 3, 5, 32, raw=True)
    layer("64 to 64, 3x3, 56x56", 1, 64, 3, 56)
    for path in sorted(folder.glob("*.onnx")) if folder else []:
        network(path, integers=True)
        if b"QLinearConv" not in path.read_bytes():  # Either setting may be the faster for the QDQ form.
            network(path, integers=False)


if __name__ == "__main__":
    main()
