"""``.tflite`` files against LiteRT's default interpreter."""

import platform

import numpy as np
import pytest
from flatbuffer_models import Flatbuffer, run_litert
from networks import checked, values
from PIL import Image
from support import outside, photo

from senseline import conv

pytestmark = pytest.mark.skipif(
    platform.machine() not in {"x86_64", "AMD64"}, reason="LiteRT rounds otherwise"
)
I8, U8, F, I32 = np.int8, np.uint8, np.float32, np.int32
SHAPE = (6, 7, 8)


def compare(tmp_path, g, outputs=None, steps=0, count=6):
    path = g.save(tmp_path / "m.tflite", outputs)
    model = conv.load(path)
    shape, dtype = (count, *model.input.shape), model.input.dtype
    x = values(shape, I8) * F(0.025) if dtype == F else values(shape, dtype)
    checked(path, x)
    found, expected = model.run(x), run_litert(path, x)
    assert list(found) == list(expected)
    for name, result in found.items():
        assert len(np.unique(expected[name])) > 2
        np.testing.assert_allclose(result.astype(float), expected[name], rtol=0, atol=steps)
        assert (result.dtype, np.mean(result != expected[name]) < 0.01) == (expected[name].dtype, True)


def alike(g, *shape):
    return g.tensor((1, *shape), I8, 0.05, 3)


def weighted(g, shape, axis=0, per_channel=True):
    scales = np.random.default_rng(0).uniform(1e-3, 3e-3, shape[axis] if per_channel else 1).astype(F)
    bias = g.constant(values(shape[axis], I32, 0, 9999), scales * F(0.05))
    return g.constant(values(shape, I8, 1, 127), scales, 0, axis), bias


@pytest.mark.parametrize("seed", range(24))
def test_convolutions(tmp_path, seed):
    rng, g = np.random.default_rng(seed), Flatbuffer(SHAPE)
    (kernel, stride, dilation), same = rng.integers(1, [[4], [3], [3]], (3, 2)), seed % 2
    size = -(-(np.array(SHAPE[:2]) - (0 if same else (kernel - 1) * dilation)) // stride)
    options = {"padding": 1 - same, "fusedActivationFunction": seed // 2 % 4}
    options |= zip(
        ["strideH", "strideW", "dilationHFactor", "dilationWFactor"], [*stride, *dilation], strict=True
    )
    out = g.tensor((1, *size, outputs := int(rng.choice([8, 24]))), I8, rng.uniform(0.01, 0.05), -20)
    if seed % 3:
        g.add("CONV_2D", [0, *weighted(g, (outputs, *kernel, 8 // (seed % 3)))], out, "Conv2D", **options)
    else:
        inputs, options["depthMultiplier"] = weighted(g, (1, *kernel, outputs), 3), outputs // 8
        g.add("DEPTHWISE_CONV_2D", [0, *inputs], out, "DepthwiseConv2D", **options)
    compare(tmp_path, g)


@pytest.mark.parametrize(("keep", "per_channel"), [(False, False), (False, True), (True, True)])
def test_dense_layers(tmp_path, keep, per_channel):
    g, shape = Flatbuffer(SHAPE), (6, 7, 19) if keep else (19,)
    kernel, bias = weighted(g, (19, 8 if keep else 336), 0, per_channel)
    out = g.tensor((1, *shape), I8, 0.1)
    g.add("FULLY_CONNECTED", [0, kernel, -1 if keep else bias], out, "FullyConnected", keepNumDims=keep)
    compare(tmp_path, g)


def test_the_older_form_with_unsigned_bytes(tmp_path):
    g = Flatbuffer(SHAPE, U8, 0.05, 130)
    inputs = [0, g.constant(values((5, 3, 3, 8), U8), 0.002, 140), g.constant(values(5, I32, 0, 999), 1e-4)]
    x = g.add("CONV_2D", inputs, g.tensor((1, 6, 7, 5), U8, 0.1, 99), "Conv2D", strideH=1, strideW=1)
    window = {"strideH": 2, "strideW": 2, "filterHeight": 2, "filterWidth": 2}
    x = g.add("AVERAGE_POOL_2D", [x], g.tensor((1, 3, 4, 5), U8, 0.1, 99), "Pool2D", **window)
    g.add("SOFTMAX", [x], g.tensor((1, 3, 4, 5), U8, 1 / 256), "Softmax", beta=0.7)
    compare(tmp_path, g)


@pytest.mark.parametrize("operator", ["ADD", "SUB", "MUL"])
@pytest.mark.parametrize("seed", range(4))
def test_arithmetic_with_broadcasting(tmp_path, operator, seed):
    rng, g = np.random.default_rng(seed), Flatbuffer((40, 40, 8))
    scale, wanted = rng.uniform(0.02, 0.1, 2)
    other = g.constant(values([(1, 40, 40, 8), (8,), (40, 1, 1), ()][seed], I8), scale, -17)
    out = g.tensor((1, 40, 40, 8), I8, wanted, 11)
    g.add(operator, [0, other][:: 1 if seed % 2 else -1], out, operator.title(), fusedActivationFunction=seed)
    compare(tmp_path, g, count=40)


@pytest.mark.parametrize("seed", range(6))
def test_tables(tmp_path, seed):
    rng = np.random.default_rng(seed)
    g = Flatbuffer((256,), I8, scale := rng.uniform(0.005, 0.2), int(rng.integers(-100, 100)))
    fixed = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}
    options = {"LEAKY_RELU": ("LeakyRelu", {"alpha": 0.15}), "GELU": ("Gelu", {"approximate": seed % 2})}
    names = [
        *fixed,
        *options,
        "HARD_SWISH",
        "QUANTIZE",
        "RELU",
        "RELU6",
        "RELU_N1_TO_1",
        "RELU_0_TO_1",
        "ELU",
        "ABS",
        "EXP",
    ]
    outputs = []
    for name in names:
        out = g.tensor(
            (1, 256), I8, *fixed.get(name, (scale * rng.uniform(0.4, 1.5), int(rng.integers(-128, 0))))
        )
        kind, settings = options.get(name, (None, {}))
        outputs.append(g.add(name, [0], out, kind, **settings))
    compare(tmp_path, g, outputs, count=12)


@pytest.mark.parametrize("dtype", [I8, U8])
@pytest.mark.parametrize("ratio", [1 / 3, 0.25, 2 / 3, 4.25, 0.02])
def test_tables_that_xnnpack_leaves_to_litert(tmp_path, dtype, ratio):
    lowest, other = np.iinfo(dtype).min, U8 if dtype == I8 else I8
    g, scale = Flatbuffer((256,), dtype, 0.1, lowest + 128), 0.1 / ratio
    outputs = [
        g.add("RELU6" if ratio > 0.1 else "RELU", [0], g.tensor((1, 256), dtype, scale, lowest)),
        g.add("RELU", [0], g.tensor((1, 256), dtype, scale, lowest + 3)),
        g.add("LEAKY_RELU", [0], g.tensor((1, 256), dtype, scale, lowest + 28), "LeakyRelu", alpha=0.0009),
        g.add("QUANTIZE", [0], g.tensor((1, 256), other, scale, np.iinfo(other).min + 100)),
    ]
    if dtype == I8:
        outputs.append(g.add("ABS", [0], g.tensor((1, 256), dtype, scale, lowest)))
    compare(tmp_path, g, outputs, count=12)


@pytest.mark.parametrize("operator", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize(("same", "side", "activation"), [(1, 2, 0), (1, 3, 3), (0, 4, 1), (0, 6, 0)])
def test_pooling(tmp_path, operator, same, side, activation):
    g = Flatbuffer(SHAPE)
    size = -(-(np.array(SHAPE[:2]) - (side - 1) * (1 - same)) // (2, 1))
    window = {"strideH": 2, "strideW": 1, "filterHeight": side, "filterWidth": side, "padding": 1 - same}
    g.add(operator, [0], alike(g, *size, 8), "Pool2D", fusedActivationFunction=activation, **window)
    compare(tmp_path, g, count=60)


@pytest.mark.parametrize(
    ("axes", "shape"), [([1, 2], (1, 1, 8)), ([2, 1], (8,)), ([-1], (6, 7)), ([1], (1, 7, 8))]
)
def test_means(tmp_path, axes, shape):
    g = Flatbuffer(SHAPE)
    g.add("MEAN", [0, I32(axes)], g.tensor((1, *shape), I8, 0.0213, -5), "Reducer", keepDims=len(shape) == 3)
    compare(tmp_path, g, count=100)


@pytest.mark.parametrize("classes", [2, 12, 1001])
def test_softmax_and_its_logarithm(tmp_path, classes):
    g = Flatbuffer((3, classes), scale=0.06)
    g.add("SOFTMAX", [0], g.tensor((1, 3, classes), I8, 1 / 256, -128), "Softmax", beta=1.0)
    compare(tmp_path, g, count=200)
    g.add("LOG_SOFTMAX", [0], g.tensor((1, 3, classes), I8, 1 / 16, 127), "LogSoftmax")
    compare(tmp_path, g, steps=1)


def test_floats_at_both_ends(tmp_path):
    g = Flatbuffer(SHAPE, F)
    x = g.add("QUANTIZE", [0], alike(g, *SHAPE))
    unsigned = g.add("QUANTIZE", [x], g.tensor((1, *SHAPE), U8, 0.05, 131))
    compare(tmp_path, g, [g.add("DEQUANTIZE", [x], g.tensor((1, *SHAPE), F)), unsigned])


WIDTHS = I32([[0, 0], [1, 2], [3, 0], [0, 0]])
MOVES = [
    ("RESHAPE", [0, I32([-1, 21, 16])], (21, 16), None, {}),
    ("EXPAND_DIMS", [0, I32([2])], (6, 1, 7, 8), None, {}),
    ("TRANSPOSE", [0, I32([0, 3, 1, 2])], (8, 6, 7), None, {}),
    ("CONCATENATION", [0, 0], (6, 14, 8), "Concatenation", {"axis": -2}),
    ("SLICE", [0, I32([0, 1, 2, 3]), I32([-1, 2, -1, 4])], (2, 5, 4), None, {}),
    ("STRIDED_SLICE", [0, I32([0, 4, 0, 1]), I32([0, 0, 0, -1]), I32([1, 1, -2, 3])], (4, 2), "StridedSlice",
     {"beginMask": 5, "endMask": 5, "shrinkAxisMask": 2}),
    ("GATHER", [0, I32([[5, 0], [1, 1]])], (6, 2, 2, 8), "Gather", {"axis": 2}),
    ("PAD", [0, WIDTHS], (9, 10, 8), None, {}),
    *(("MIRROR_PAD", [0, WIDTHS], (9, 10, 8), "MirrorPad", {"mode": mode}) for mode in (0, 1)),
    *(
        (operator, [0, I32(size)], (*size, 8), operator.title().replace("_", ""), options)
        for operator in ("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR")
        for size in ((12, 14), (4, 10))
        for options in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
    ),
]  # fmt: skip


@pytest.mark.parametrize(("operator", "inputs", "shape", "kind", "options"), MOVES)
def test_moving_and_resizing(tmp_path, operator, inputs, shape, kind, options):
    g = Flatbuffer(SHAPE)
    g.add(operator, inputs, alike(g, *shape), kind, **options)
    compare(tmp_path, g, steps=operator == "RESIZE_BILINEAR")


def test_splits_borders_and_a_shape_that_is_computed(tmp_path):
    g = Flatbuffer(SHAPE)
    left, right = g.add("SPLIT", [I32([3]), 0], [alike(g, 6, 7, 4), alike(g, 6, 7, 4)], "Split", numSplits=2)
    top, rest = g.add(
        "SPLIT_V",
        [left, I32([1, -1]), I32([1])],
        [alike(g, 1, 7, 4), alike(g, 5, 7, 4)],
        "SplitV",
        numSplits=2,
    )
    line = g.add("SQUEEZE", [top], alike(g, 7, 4), "Squeeze", squeezeDims=[1])
    raised = g.add("PADV2", [rest, WIDTHS, g.constant(I8([90]), 0.05, 3)], alike(g, 8, 10, 4))
    padded = g.add("PAD", [right, WIDTHS], alike(g, 9, 10, 4))
    window = {"padding": 1, "strideH": 1, "strideW": 1}
    out = g.add("CONV_2D", [padded, *weighted(g, (5, 3, 3, 4))], alike(g, 7, 8, 5), "Conv2D", **window)
    shape = g.add("SHAPE", [line], g.tensor((3,), I32), "Shape", outType=2)
    compare(tmp_path, g, [out, raised, g.add("RESHAPE", [line, shape], alike(g, 7, 4))])


def classifier(path):
    g = Flatbuffer((8, 8, 3), scale=1 / 255, zero_point=-128)
    x = g.add("CONV_2D", [0, *weighted(g, (4, 3, 3, 3))], alike(g, 4, 4, 4), "Conv2D", strideH=2, strideW=2)
    x = g.add("FULLY_CONNECTED", [x, *weighted(g, (5, 64))], alike(g, 5), "FullyConnected")
    g.add("SOFTMAX", [x], g.tensor((1, 5), I8, 1 / 256, -128), "Softmax", beta=1.0)
    return g.save(path)


def test_classify_takes_a_file_of_any_name(senseline, tmp_path):
    pixels = np.dstack([photo(8, 8), photo(8, 8).T, 255 - photo(8, 8)])
    Image.fromarray(pixels).save("a.png")
    [scores] = run_litert(classifier(tmp_path / "model.bin"), (pixels[None] ^ 128).view(I8)).values()
    [scaling] = conv.load("model.bin").output_scalings.values()
    assert (scaling.scale, scaling.zero_point) == (1 / 256, -128)
    [result] = senseline("classify", "model.bin", "a.png", "--json", "--top", 5).json["results"]
    assert {each["class"]: each["score"] for each in result["top"]} == dict(enumerate(scores[0].tolist()))
    assert sum(each["real"] for each in result["top"]) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("name", "names"), [(None, ["tensor 3", "tensor 6"]), ("same", ["same", "same (2)"])]
)
def test_layers_keep_apart_whatever_their_names(tmp_path, name, names):
    g, x = Flatbuffer((8,)), 0
    for _ in range(2):
        x = g.add("FULLY_CONNECTED", [x, *weighted(g, (8, 8))], alike(g, 8), "FullyConnected")
        g.graph.tensors[x].name = name
    assert list(conv.load(g.save(tmp_path / "m.tflite")).convolutions) == names


def test_open_sizes(tmp_path):
    g = Flatbuffer((1, 1, 8))
    g.graph.tensors[0].shapeSignature = [-1, -1, -1, 8]
    g.add("CONV_2D", [0, *weighted(g, (4, 3, 3, 8))], alike(g, 1, 1, 4), "Conv2D", strideH=2, strideW=1)
    with pytest.raises(ValueError, match="shape="):
        conv.load(g.save(tmp_path / "m.tflite"))
    assert conv.load(tmp_path / "m.tflite", shape=SHAPE).output.shape == (3, 7, 4)


def test_what_is_missing_is_listed_at_once_and_floats_get_advice(tmp_path):
    g = Flatbuffer(SHAPE)
    g.add("L2_NORMALIZATION", [g.add("DEPTH_TO_SPACE", [0], alike(g, 12, 14, 2))], alike(g, 12, 14, 2))
    with pytest.raises(ValueError, match=r"DEPTH_TO_SPACE.*L2_NORMALIZATION.*these operators"):
        conv.load(g.save(tmp_path / "m.tflite"))
    g = Flatbuffer((8,), F)
    g.add("FULLY_CONNECTED", [0, np.ones((2, 8), F), -1], g.tensor((1, 2), F))
    with pytest.raises(ValueError, match=r"FULLY_CONNECTED.*float32.*representative"):
        conv.load(g.save(tmp_path / "m.tflite"))


def test_a_damaged_file_is_refused_or_runs_alike_on_both_back_ends(tmp_path):
    whole, rng, refused = classifier(tmp_path / "m.tflite").read_bytes(), np.random.default_rng(0), 0
    for trial in range(400):
        damaged = bytearray(whole[: 9 * trial] if trial < 100 else whole)
        if trial >= 100:
            damaged[rng.integers(len(whole))] = rng.choice([0, 1, 127, 128, 255])
        (tmp_path / "bad.tflite").write_bytes(damaged)
        try:
            source = conv.load(tmp_path / "bad.tflite").input
        except ValueError as error:
            refused += "bad.tflite" in str(error)
        else:
            checked(tmp_path / "bad.tflite", values((1, *source.shape), source.dtype))
    assert refused > 150


@pytest.mark.parametrize("path", outside("conv/tiny/*.tflite"))
def test_mlperf_tiny(path):
    model = conv.load(path)
    x = (
        values((40, *model.input.shape), I8)
        >> np.arange(40, dtype=I8).reshape(-1, *[1] * len(model.input.shape)) % 5
    )
    checked(path, x[:2])
    [expected] = run_litert(path, x).values()
    np.testing.assert_array_equal(model(x), expected, strict=True)
