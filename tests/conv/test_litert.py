"""``.tflite`` files against LiteRT's default interpreter."""

import platform

import numpy as np
import pytest
from flatbuffer_models import Flatbuffer, run_litert
from networks import checked, values
from PIL import Image
from support import outside, photo

from senseline import conv
from senseline.conv.network.litert import dilation, graph, versions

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
    (kernel, stride, gaps), same = rng.integers(1, [[4], [3], [3]], (3, 2)), seed % 2
    size = -(-(np.array(SHAPE[:2]) - (0 if same else (kernel - 1) * gaps)) // stride)
    options = {"padding": 1 - same, "fusedActivationFunction": seed // 2 % 4}
    options |= zip(
        ["strideH", "strideW", "dilationHFactor", "dilationWFactor"], [*stride, *gaps], strict=True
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
    ("DEPTH_TO_SPACE", [0], (12, 14, 2), "DepthToSpace", {"blockSize": 2}),
    ("REDUCE_MAX", [0, I32([1, 2])], (8,), "Reducer", {}),
    ("REDUCE_MAX", [0, I32([-1])], (6, 7, 1), "Reducer", {"keepDims": True}),
    ("RESHAPE", [0], (42, 8), "Reshape", {"newShape": [1, -1, 8]}),
    ("STRIDED_SLICE", [0, I32([0, 3, 0, 0]), I32([1, 4, 7, 8]), I32([1, 1, 1, 1])], (7, 8), "StridedSlice",
     {"beginMask": 2, "shrinkAxisMask": 2}),
    ("PAD", [0, WIDTHS], (9, 10, 8), None, {}),
    *(("MIRROR_PAD", [0, WIDTHS], (9, 10, 8), "MirrorPad", {"mode": mode}) for mode in (0, 1)),
    *(
        (operator, [0, I32(size)], (*size, 8), operator.title().replace("_", ""), options)
        for operator in ("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR")
        for size in ((12, 14), (4, 10), (61, 37))
        for options in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
    ),
]  # fmt: skip


@pytest.mark.parametrize(("operator", "inputs", "shape", "kind", "options"), MOVES)
def test_moving_and_resizing(tmp_path, operator, inputs, shape, kind, options):
    g = Flatbuffer(SHAPE)
    g.add(operator, inputs, alike(g, *shape), kind, **options)
    compare(tmp_path, g)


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


@pytest.mark.parametrize("dtype", [I8, U8])
@pytest.mark.parametrize("seed", range(6))
def test_prelu(tmp_path, dtype, seed):
    rng, middle = np.random.default_rng(seed), 128 * (dtype == U8)
    g, shape = Flatbuffer((30, 30, 8), dtype, 0.05, middle - 9), [(1, 1, 8), (30, 30, 8), (1,)][seed % 3]
    slopes = g.constant(values(shape, dtype, seed), rng.uniform(0.001, 0.02), middle + 20)
    g.add("PRELU", [0, slopes], g.tensor((1, 30, 30, 8), dtype, rng.uniform(0.02, 0.08), middle - 40))
    compare(tmp_path, g, count=30)


@pytest.mark.parametrize("operator", ["MAXIMUM", "MINIMUM"])
def test_extremes_of_two_tensors(tmp_path, operator):
    g = Flatbuffer(SHAPE)
    others = [g.constant(values(shape, I8, 3, 90), 0.05, 3) for shape in [(), (8,)]]
    others.append(g.add("LEAKY_RELU", [0], alike(g, *SHAPE), "LeakyRelu", alpha=0.3))
    compare(tmp_path, g, [g.add(operator, [0, each], alike(g, *SHAPE), "MaximumMinimum") for each in others])


@pytest.mark.parametrize(
    ("shape", "axis"), [*(((3, n), -1) for n in (7, 8, 9, 16, 17, 300)), ((21,), 1), (SHAPE, 1)]
)
@pytest.mark.parametrize(("source", "result"), [(I8, I32), (U8, np.int64), (F, np.int64)])
def test_arg_max_takes_the_first_of_equals(tmp_path, shape, axis, source, result):
    g, kind = Flatbuffer(shape, source), 2 if result == I32 else 4
    out = g.tensor(np.delete((1, *shape), axis), result)
    g.add("ARG_MAX", [0, I32([axis])], out, "ArgMax", outputType=kind)
    compare(tmp_path, g, count=100)


@pytest.mark.parametrize("seed", range(16))
def test_transposed_convolutions(tmp_path, seed):
    rng, g, same = np.random.default_rng(seed), Flatbuffer(SHAPE), seed % 2
    kernel, stride, outputs = rng.integers(1, 6, 2), rng.integers(1, 4, 2), int(rng.choice([1, 5, 16]))
    size = SHAPE[:2] * stride - rng.integers(stride) + (0 if same else kernel - 1)
    weights, bias = weighted(g, (outputs, *kernel, 8))
    options = {"padding": 1 - same, "strideH": stride[0], "strideW": stride[1]}
    inputs, options["fusedActivationFunction"] = [I32([1, *size, outputs]), weights, 0, bias], seed // 2 % 2
    g.add(
        "TRANSPOSE_CONV", inputs[: 3 + bool(seed % 3)], alike(g, *size, outputs), "TransposeConv", **options
    )
    compare(tmp_path, g, steps=same and (kernel < stride).any())  # XNNPACK declines those.


@pytest.mark.parametrize("operator", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("is_line", [False, True])
def test_dilation_by_way_of_the_batch(tmp_path, operator, is_line):
    """The peer runs the same convolution with its dilation stated, and the chain itself."""
    first, depthwise = int(is_line), operator != "CONV_2D"
    shape, block, kernel = SHAPE[first:], I32([2, 3][first:]), (3 - 2 * first, 3)
    widths, crops, count = I32([[2, 2], [3, 5]][first:]), I32([[0, 0], [0, 2]][first:]), 3 * (2 - first)
    paths = []
    for chained in (True, False):
        g, kind = Flatbuffer(shape), "DepthwiseConv2D" if depthwise else "Conv2D"
        weights = weighted(g, (1 if depthwise else 8, *kernel, 8), 3 * depthwise)
        options = {"strideH": 1, "strideW": 1} | ({"depthMultiplier": 1} if depthwise else {})

        def moved(name, inputs, *sizes, g=g):
            return g.add(name, inputs, g.tensor(sizes, I8, 0.05, 3))

        if chained:
            x = moved("SPACE_TO_BATCH_ND", [0, block, widths], count, *(5, 5, 8)[first:])
            x = moved("EXPAND_DIMS", [x, I32([1])], count, 1, 5, 8) if is_line else x
            out = g.tensor((count, 3 - 2 * first, 3, 8), I8, 0.05, 3)
            x = g.add(operator, [x, *weights], out, kind, padding=1, **options)
            x = moved("RESHAPE", [x, I32([count, 3, 8])], count, 3, 8) if is_line else x
            moved("BATCH_TO_SPACE_ND", [x, block, crops], 1, *shape)
        else:
            x = moved("EXPAND_DIMS", [0, I32([1])], 1, 1, *shape) if is_line else 0
            options |= {"dilationHFactor": 2, "dilationWFactor": 3}
            g.add(operator, [x, *weights], alike(g, 1 if is_line else 6, 7, 8), kind, **options)
        paths.append(g.save(tmp_path / f"{chained}.tflite"))
    found = checked(paths[0], x := values((5, *shape), I8))
    for path in paths:
        [expected] = run_litert(path, x).values()
        np.testing.assert_array_equal(found, expected.reshape(found.shape))


def test_arg_max_with_nan(tmp_path):
    g, x = Flatbuffer((5,), F), F([[1, np.nan, 3, 0, 0], [0, 9, np.nan, 0, 0]])
    g.add("ARG_MAX", [0, I32([1])], g.tensor((1,), I32), "ArgMax", outputType=2)
    [expected] = run_litert(path := g.save(tmp_path / "m.tflite"), x).values()
    np.testing.assert_array_equal(checked(path, x), expected)


@pytest.mark.parametrize("image", [(1, 4), (4, 1), (2, 2)])
def test_a_square_kernel_on_a_dilated_line_is_right_or_refused(tmp_path, image):
    g, moves = Flatbuffer((12, 8)), [I32([3]), I32([[0, 0]])]
    shapes = (3, 4, 8), (3, *image, 8), (3, *image, 8), (3, 4, 8), (1, 12, 8)
    a, b, c, d, e = (g.tensor(shape, I8, 0.05, 3) for shape in shapes)
    g.add("RESHAPE", [g.add("SPACE_TO_BATCH_ND", [0, *moves], a), I32(shapes[1])], b)
    g.add("CONV_2D", [b, *weighted(g, (8, 3, 3, 8))], c, "Conv2D", strideH=1, strideW=1)
    g.add("BATCH_TO_SPACE_ND", [g.add("RESHAPE", [c, I32(shapes[3])], d), *moves], e)
    if 1 in image:
        compare(tmp_path, g)
    else:
        with pytest.raises(ValueError, match="neither one row nor one column"):
            compare(tmp_path, g)


def test_any_tensors_can_be_had_and_a_refusal_names_the_last(tmp_path):
    g = Flatbuffer(SHAPE)
    first = g.add("RELU", [0], alike(g, *SHAPE))
    heads = [g.add(name, [first], alike(g, *SHAPE)) for name in ("ABS", "RELU6")]
    expected = run_litert(g.save(tmp_path / "cut.tflite", heads), x := values((2, *SHAPE), I8))
    g.add("RELU", [g.add("SQUARED_DIFFERENCE", heads, alike(g, *SHAPE))], alike(g, *SHAPE))
    with pytest.raises(ValueError, match=r"SQUARED_DIFFERENCE.*outputs=\['t2', 't3'\]"):
        conv.load(path := g.save(tmp_path / "m.tflite"))
    model = conv.load(path, outputs=["t3", "t2"])
    assert list(model.outputs) == list(model.output_scalings) == ["t3", "t2"]
    np.testing.assert_equal(model.run(x), expected)
    np.testing.assert_array_equal(conv.load(path, outputs="t0")(x), x)
    for outputs, message in [
        (["t22"], "no tensor 't22'; the nearest are 't2'"),
        ([], "names"),
        (0, "names"),
        (["t2", "t5"], "SQUARED"),
    ]:
        with pytest.raises(ValueError, match=message):
            conv.load(path, outputs=outputs)


def test_only_the_versions_that_litert_knows_are_taken(tmp_path):
    assert set(versions.NEWEST) > set(graph._OPERATORS) - {dilation.OPERATOR}
    g = Flatbuffer((8,))
    g.add("RELU", [0], alike(g, 8))
    g.model.operatorCodes[0].version = 3
    compare(tmp_path, g)
    g.model.operatorCodes[0].version = 4
    with pytest.raises(ValueError, match="version 4 of RELU"):
        conv.load(g.save(tmp_path / "m.tflite"))


@pytest.mark.parametrize("signature", [[-1, -1, 2], [-1, -1, -1]])
def test_a_computed_shape_at_another_size_is_worked_out_or_refused(tmp_path, signature):
    g = Flatbuffer((4, 6, 2))
    out = g.add("RESHAPE", [0, g.add("SHAPE", [0], g.tensor((3,), I32))], alike(g, 24, 2))
    g.graph.tensors[0].shapeSignature, g.graph.tensors[out].shapeSignature = [-1, -1, -1, 2], signature
    if signature[2] > 0:
        assert conv.load(g.save(tmp_path / "m.tflite"), shape=(5, 5, 2)).output.shape == (25, 2)
    else:
        with pytest.raises(ValueError, match="computed at run time"):
            conv.load(g.save(tmp_path / "m.tflite"), shape=(6, 4, 2))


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


def test_classify_finds_the_scores_before_an_arg_max(senseline, tmp_path):
    g = Flatbuffer((2, 2, 3), scale=1 / 255, zero_point=-128)
    scores = g.add("FULLY_CONNECTED", [0, *weighted(g, (5, 12))], alike(g, 5), "FullyConnected")
    g.add("ARG_MAX", [scores, I32([1])], g.tensor((1,), I32), "ArgMax", outputType=2)
    g.save(tmp_path / "m.tflite"), Image.fromarray(photo(8, 8)).save("a.png")
    assert "--outputs" in senseline("classify", "m.tflite", "a.png").err
    [result] = senseline("classify", "m.tflite", "a.png", "--json", "--outputs", "t3").json["results"]
    assert len(result["top"]) > 0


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
    g.add("L2_NORMALIZATION", [g.add("CUMSUM", [0], alike(g, *SHAPE))], alike(g, *SHAPE))
    with pytest.raises(ValueError, match=r"CUMSUM.*L2_NORMALIZATION.*these operators"):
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


@pytest.mark.parametrize("path", outside("conv/published/*.tflite"))
def test_published_models(path):
    model = conv.load(path)
    x = values((2, *model.input.shape), U8)
    if len(shape := model.input.shape) == 3 and shape[2] == 3:
        x[0] = photo(*shape[:2])[..., None]
    [expected] = run_litert(path, x).values()
    for threads in (1, 5):
        np.testing.assert_array_equal(model(x, threads=threads), expected, strict=True)
