"""The operators of mobile networks and detectors, against onnxruntime's unoptimised results."""

from fractions import Fraction

import numpy as np
import onnx
import pytest
import scipy.special
from networks import Graph, checked, run_onnxruntime, values, weights
from onnx.reference import ReferenceEvaluator
from support import guarded, outside

from senseline import conv
from senseline.conv.network import ops

U8, I8, F = np.uint8, np.int8, np.float32
FUNCTIONS = ["Sigmoid", "HardSigmoid", "HardSwish", "LeakyRelu", "Tanh", "Elu", "Gelu", "Mish", "Softplus"]
FUNCTIONS += ["Softsign", "Exp", "Erf"]
MS = {"domain": "com.microsoft"}


def compare(tmp_path, build, shape=(6, 5, 7), dtype=I8, opset=22, steps=0):
    """Check `build` between quantisers, on the input and on a convolution's result, which lies otherwise."""
    for convolved in (False, True):
        g = Graph(shape, dtype)
        x = g.DequantizeLinear("x", F(0.0625), dtype(9))
        if convolved:
            x = g.qdq(g.Conv(x, weights(g, (shape[0], shape[0], *[1] * len(shape[1:])))), 0.0625, dtype(70))
        g.QuantizeLinear(build(g, x), F(0.0437), dtype(100 if dtype == U8 else -9))
        path, images = g.save(tmp_path / "m.onnx", opset), guarded(values((3, *shape), dtype))
        found, expected = checked(path, images), run_onnxruntime(path, images)
        assert (found.shape, found.dtype, len(np.unique(expected)) > 2) == (expected.shape, dtype, True)
        assert abs(found.astype(int) - expected).max() <= steps
        assert np.mean(found != expected) < 0.01
    return conv.load(path)


@pytest.mark.parametrize("dtype", [U8, I8])
@pytest.mark.parametrize(
    "build",
    [
        *(pytest.param(lambda g, x, name=name: getattr(g, name)(x), id=name) for name in FUNCTIONS),
        lambda g, x: g.Sqrt(g.Abs(g.Neg(g.Floor(x)))),
        lambda g, x: g.Log(g.Add(g.Pow(x, F(2)), F(1))),
        lambda g, x: g.Reciprocal(g.Add(g.Max(g.Ceil(x), g.Sign(g.Round(x))), F(1.5))),
        lambda g, x: g.HardSigmoid(g.LeakyRelu(x, alpha=0.3), alpha=1 / 6, beta=0.4),
        lambda g, x: g.Gelu(g.PRelu(x, F([0.2])), approximate="tanh"),
        lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, F(3)), F(0), F(6))), F(6)),
        lambda g, x: g.Mul(x, g.qdq(g.Sigmoid(x), 1 / 256, U8(0))),
        lambda g, x: g.Sub(F(1), g.Min(x, F(2))),
    ],
)
def test_any_function_of_one_tensor_is_one_table(tmp_path, build, dtype):
    model = compare(tmp_path, build, (5, 8, 13), dtype)
    assert [type(layer) for layer in model.layers] == [ops.Convolution, ops.Lookup]


def pooled(g, x):
    return g.qdq(g.GlobalAveragePool(x), 0.01, I8(2))


def shuffled(g, x):
    return g.Reshape(g.Transpose(g.Reshape(x, [0, 2, 3, 5, 7]), perm=[0, 2, 1, 3, 4]), [0, -1, 5, 7])


def convolved(g, x, channels=6):
    return g.Conv(x, weights(g, (4, channels, 3, 3)))


CASES = {
    "squeeze and excite": lambda g, x: g.Mul(pooled(g, x), x),
    "a difference": lambda g, x: g.Relu(g.Sub(x, pooled(g, x))),
    "both broadcast": lambda g, x: g.Add(g.Slice(x, [1], [2], [2]), g.Slice(x, [3], [4], [3])),
    "a quotient": lambda g, x: g.Div(x, g.Add(g.Abs(pooled(g, x)), F(1))),
    "a quantised constant": lambda g, x: g.Mul(x, g.DequantizeLinear(values((6, 1, 7), I8), F(0.01))),
    "a constant first": lambda g, x: g.Sub(values((1, 1, 5, 7), I8) / F(40), x),
    "slopes": lambda g, x: g.PRelu(x, values((6, 1, 1), I8) / F(99)),
    "concat alike": lambda g, x: convolved(g, g.Concat(x, x, axis=1), 12),
    "concat unlike": lambda g, x: g.Concat(g.Sigmoid(x), g.qdq(x, 0.5, U8(3)), x, axis=-1),
    "concat floats": lambda g, x: g.LogSoftmax(
        g.Concat(g.Flatten(x), g.Flatten(pooled(g, x)), axis=1), axis=1
    ),
    "slices": lambda g, x: g.Slice(x, [-1, 1, -99], [-99, 99, -99], [3, 1, 2], [-2, 2, -1]),
    "sliced channels": lambda g, x: convolved(g, g.Slice(x, [2], [5], [1]), 3),
    "split": lambda g, x: g.Mul(*g.Split(x, axis=1, num_outputs=2, results=2)),
    "uneven split": lambda g, x: g.Split(x, axis=3, num_outputs=3, results=3)[2],
    "split by sizes": lambda g, x: g.Concat(*g.Split(x, [1, 4], axis=2, results=2)[::-1], axis=2),
    "gather": lambda g, x: g.Gather(g.Gather(x, [[0, -1], [2, 2]], axis=1), 3, axis=3),
    "shuffle": lambda g, x: convolved(g, shuffled(g, x)),
    "pad with zeros": lambda g, x: g.Pad(x, [0, 1, 2, -1, 0, 0, -2, 3]),
    "pad with a value": lambda g, x: g.Pad(g.Relu(x), [1, 2], F(-1.5), [-1]),
    **{
        f"pad by {mode}": lambda g, x, mode=mode: convolved(g, g.Pad(x, [0, 0, 2, 1, 0, 0, 0, 3], mode=mode))
        for mode in ("constant", "reflect", "edge", "wrap")
    },
    "an average of a function": lambda g, x: g.Flatten(g.GlobalAveragePool(g.HardSwish(x))),
    "averages in floats": lambda g, x: g.Sigmoid(g.AveragePool(x, kernel_shape=[3, 2], pads=[1, 0, 1, 1])),
    "a gate in floats": lambda g, x: g.Mul(g.HardSigmoid(g.GlobalAveragePool(x)), x),
    "decoding in floats": lambda g, x: g.LeakyRelu(
        g.HardSwish(g.Sub(g.Exp(g.Mul(x, values(7, I8) / F(700))), F(1.2)))
    ),
    "rows times a matrix": lambda g, x: g.Add(g.MatMul(x, weights(g, (7, 9), 1)), np.arange(9, dtype=F)),
    "the greatest of floats": lambda g, x: g.MaxPool(
        g.PRelu(x, np.linspace(-1, 1, 6, dtype=F)[:, None, None]), kernel_shape=[2, 2]
    ),
    "the tanh of floats": lambda g, x: g.Tanh(g.Mul(x, np.linspace(-0.4, 0.3, 7, dtype=F))),
    "the greatest of a falling function": lambda g, x: g.GlobalMaxPool(g.Mul(x, F(-0.3))),
}


@pytest.mark.parametrize("dtype", [U8, I8])
@pytest.mark.parametrize("case", CASES)
def test_arithmetic_and_shapes(tmp_path, case, dtype):
    model = compare(tmp_path, CASES[case], dtype=dtype)
    if case == "pad by constant":
        assert ops.Pad not in map(type, model.layers)


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: g.Conv(x, weights(g, (9, 6, 3)), np.ones(9, F), strides=[2], pads=[1, 2], dilations=[2]),
        lambda g, x: g.Conv(x, weights(g, (6, 1, 5)), group=6, auto_pad="SAME_UPPER"),
        lambda g, x: g.MaxPool(x, kernel_shape=[3], strides=[2], ceil_mode=1),
        lambda g, x: g.AveragePool(x, kernel_shape=[4], pads=[2, 1]),
        lambda g, x: g.ReduceMean(x, [2], keepdims=0),
    ],
)
def test_windows_on_one_axis(tmp_path, build):
    compare(tmp_path, build, (6, 40))


@pytest.mark.parametrize("mode", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "linear"])
@pytest.mark.parametrize(
    "positions", ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"]
)
def test_resize(tmp_path, mode, positions):
    options = {"mode": mode} if mode == "linear" else {"nearest_mode": mode}
    options["coordinate_transformation_mode"] = positions
    for size in ([F([2, 2])], [F([0.5, 1.7])], ["", [10, 4 if "symmetric" in positions else 1]]):
        compare(
            tmp_path,
            lambda g, x, size=size: g.Resize(x, "", *size, axes=[2, 3], **options),
            steps=mode == "linear",
        )


@pytest.mark.parametrize(
    ("opset", "build"),
    [
        (10, lambda g, x: g.Resize(x, F([1, 1, 2.5, 0.6]))),
        (10, lambda g, x: g.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.0)),
        (11, lambda g, x: g.Split(x, axis=1, split=[2, 4], results=2)[1]),
        (11, lambda g, x: g.LogSoftmax(x, axis=3)),
    ],
)
def test_older_forms(tmp_path, opset, build):
    g = Graph((6, 5, 7), U8)
    g.Identity(build(g, g.DequantizeLinear("x", F(0.0625), U8(9))))
    path, x = g.save(tmp_path / "m.onnx", opset), values((2, 6, 5, 7), U8)
    np.testing.assert_allclose(checked(path, x), run_onnxruntime(path, x), atol=2e-6)


@pytest.mark.parametrize("spread", [0.1, 10, 1e30])
def test_log_softmax_is_good_to_the_last_bit(tmp_path, spread):
    g = Graph((300, 3))
    g.LogSoftmax("x", axis=1)
    x = np.random.default_rng(0).normal(0, spread, (50, 300, 3)).astype(F)
    expected = scipy.special.log_softmax(x.astype(float), axis=1)
    np.testing.assert_allclose(checked(g.save(tmp_path / "m.onnx"), x), expected, rtol=1e-7, atol=1e-11)


def test_onnxruntimes_own_operators(tmp_path):
    g, given, wanted = Graph((6, 5, 7), U8), (F(0.05), U8(120)), (F(0.03), U8(100))
    gate = g.QLinearSigmoid("x", *given, F(1 / 256), U8(0), **MS), F(1 / 256), U8(0)
    leaky = g.QLinearLeakyRelu("x", *given, *wanted, alpha=0.1, **MS), *wanted
    g.QLinearConcat(*wanted, *gate, *leaky, g.Resize("x", "", F([1, 1, 1, 2])), *given, axis=3, **MS)
    path, x = g.save(tmp_path / "m.onnx"), values((2, 6, 5, 7), U8)
    np.testing.assert_array_equal(checked(path, x), run_onnxruntime(path, x))


@pytest.mark.parametrize("seed", range(8))
def test_qlinearadd_is_its_definition_on_every_pair_and_only_near_ties_depart(tmp_path, seed):
    rng, pairs = np.random.default_rng(seed), np.indices((256, 256), U8)[None]
    a, b, c = zip(rng.uniform(0.01, 0.1, 3).astype(F), rng.integers(0, 256, 3, U8), strict=True)
    fused, defined = Graph((2, 256, 256), U8), Graph((2, 256, 256), U8)
    first, second = fused.Split("x", axis=1, num_outputs=2, results=2)
    fused.QLinearAdd(first, *a, second, *b, *c, **MS)
    first, second = defined.Split("x", axis=1, num_outputs=2, results=2)
    defined.QuantizeLinear(
        defined.Add(defined.DequantizeLinear(first, *a), defined.DequantizeLinear(second, *b)), *c
    )
    found = checked(fused.save(tmp_path / "m.onnx"), pairs)
    [expected] = ReferenceEvaluator(onnx.load(defined.save(tmp_path / "d.onnx"))).run(None, {"x": pairs})
    np.testing.assert_array_equal(found, expected)
    for p, q in np.argwhere((found != run_onnxruntime(tmp_path / "m.onnx", pairs))[0, 0]).tolist():
        exact = sum(Fraction(float(s)) * (v - int(z)) for v, (s, z) in ((p, a), (q, b))) / Fraction(
            float(c[0])
        )
        assert abs(exact % 1 - 0.5) < 1e-3


def test_a_cast_of_bytes_and_the_exponential_of_any_float(tmp_path):
    g, x = Graph((256,), U8), np.arange(256, dtype=U8)[None]
    g.Exp(g.Mul(g.Sub(g.Cast("x", to=onnx.TensorProto.FLOAT), F(128)), np.ones(256, F)))
    with np.errstate(over="ignore"):
        np.testing.assert_array_max_ulp(
            checked(g.save(tmp_path / "m.onnx"), x), np.exp(x - 128.0).astype(F), 1
        )


def test_run_gives_every_output_by_name(tmp_path):
    g = Graph((6, 5, 7), I8)
    x = g.DequantizeLinear("x", F(0.0625))
    names = [g.QuantizeLinear(convolved(g, x), F(0.5), I8(1)), g.Sigmoid(g.Flatten(x)), g.Identity("x")]
    path, images = g.save(tmp_path / "m.onnx", outputs=names), values((3, 6, 5, 7), I8)
    checked(path, images)
    results = conv.load(path).run(images)
    assert conv.load(path).output_scalings == {
        names[0]: ops.Scaling(0.5, 1),
        names[2]: ops.Scaling(0.0625, 0),
    }
    assert list(results) == list(conv.load(path).outputs) == names
    for index, name in enumerate(names):
        np.testing.assert_allclose(
            results[name], run_onnxruntime(path, images, index), atol=2e-7, strict=True
        )
    assert [each.shape[:2] for each in conv.load(path).run(images[:0]).values()] == [(0, 4), (0, 210), (0, 6)]


def test_a_first_output_is_not_lost_to_an_unsupported_second(tmp_path):
    g = Graph((4,), U8)
    x = g.DequantizeLinear("x", F(2))
    model = conv.load(g.save(tmp_path / "m.onnx", outputs=[x, g.ArgMin(x, axis=1)]))
    assert model(U8([[1, 2, 3, 4]])).tolist() == [[2, 4, 6, 8]]
    with pytest.raises(ValueError, match=r"only the model's first output.*ArgMin"):
        model.run(U8([[1, 2, 3, 4]]))


@pytest.mark.parametrize("groups", [1, 4])
@pytest.mark.parametrize("quantised", [False, True])
def test_a_bias_at_the_end_of_int32_is_exact(tmp_path, groups, quantised):
    g, kernel = Graph((4, 6, 6), U8), values((4, 4 // groups, 1, 1), I8)
    bias, scales = (
        np.int32([-(2**31) + 5, 77, 2**31 - 1, -(2**31)]),
        F([2.0**-28, 0.003, 20.5 / 2**31, 99.5 / 2**31]),
    )
    parts = (g.DequantizeLinear(each, scales, axis=0) for each in (kernel, bias))
    out = g.Conv(g.DequantizeLinear("x", F(1), U8(128)), *parts, group=groups)
    g.QuantizeLinear(out, F(1), U8(120)) if quantised else g.Identity(out)
    x = values((2, 4, 6, 6), U8)
    dense = kernel[..., 0, 0] if groups == 1 else np.diag(kernel.ravel())
    exact = (np.einsum("oc,nchw->nohw", dense, x.astype(int) - 128) + bias[:, None, None]).astype(F) * scales[
        :, None, None
    ]
    expected = (np.rint(exact) + 120).clip(0, 255) if quantised else exact
    np.testing.assert_array_equal(checked(g.save(tmp_path / "m.onnx"), x), expected)


@pytest.mark.parametrize("path", outside("conv/tiny/*.onnx"))
def test_published_networks(path):
    """onnxruntime's floats round a few ties otherwise. Its integer kernels differ far more."""
    model = conv.load(path)
    x = values((1, *model.input.shape), I8) / F(128)
    checked(path, x)
    for index, ours in enumerate(model.run(x).values()):
        theirs = run_onnxruntime(path, x, index)
        assert np.mean(ours != theirs) < 0.03
        assert abs(ours - theirs).max() < 4 * np.diff(np.unique(theirs)).min()
