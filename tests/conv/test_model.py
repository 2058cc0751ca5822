import pickle
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import scipy.special
from networks import Graph, checked, run_onnxruntime, values, weights
from onnx.reference import ReferenceEvaluator
from support import outside

from senseline import conv

U8, I8, ONE = np.uint8, np.int8, np.float32(1)


@pytest.mark.parametrize("kind", [U8, I8])
def test_a_qdq_network_equals_onnxruntime(tmp_path, kind):
    g = Graph((9, 12, 3))
    x = g.qdq(
        g.Transpose(g.Mul(g.Sub("x", np.float32([1, 2, 3])), np.float32(0.5)), perm=[0, 3, 1, 2]), 1, kind(9)
    )
    bias = (values(20, I8) / 4).astype(np.float32)
    first = g.qdq(
        g.Relu(g.Conv(x, weights(g, (20, 3, 3, 3)), bias, auto_pad="SAME_LOWER", strides=[2, 2])), 1, kind(3)
    )
    spread = g.Conv(first, weights(g, (20, 1, 2, 2), 0, U8, 100), group=20, auto_pad="SAME_UPPER")
    second = g.qdq(g.Clip(spread, np.float32(-30), np.float32(50)), 0.5, kind(70))
    total = g.qdq(g.Relu(g.Add(first, second)), 2, kind(0))
    pooled = g.qdq(g.MaxPool(total, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1), 4, kind(5))
    mean = g.qdq(g.AveragePool(pooled, kernel_shape=[2, 2]), 1, kind(0))
    flat = g.Reshape(mean, g.Concat(g.Shape(mean, end=1), np.array([-1]), axis=0))
    hidden = g.qdq(
        g.Add(g.MatMul(flat, weights(g, (80, 17), 1)), np.arange(17, dtype=np.float32)), 8, kind(60)
    )
    g.Gemm(hidden, weights(g, (10, 17)), np.ones(10, np.float32), transB=1)
    path, images = g.save(tmp_path / "m.onnx"), values((5, 9, 12, 3), U8).astype(np.float32)
    expected = run_onnxruntime(path, images)
    assert len(np.unique(expected)) > 40
    np.testing.assert_array_equal(checked(path, images), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(conv.load(path)))(images.astype(U8)), expected)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_what_onnxruntimes_quantiser_writes(tmp_path, form, per_channel):
    from onnxruntime import quantization

    rng, g = np.random.default_rng(0), Graph((3, 12, 12))

    def normal(*shape):
        return rng.normal(0, 0.3, shape).astype(np.float32)

    first = g.Relu(g.Conv("x", normal(8, 3, 3, 3), normal(8), pads=[1] * 4))
    total = g.Add(first, g.Conv(first, normal(8, 8, 1, 1)))
    pooled = g.GlobalAveragePool(
        g.AveragePool(g.MaxPool(total, kernel_shape=[2, 2]), kernel_shape=[3, 3], strides=[2, 2])
    )
    g.Softmax(g.Gemm(g.Flatten(pooled), normal(6, 8), normal(6), transB=1))
    floats, images = g.save(tmp_path / "float.onnx"), normal(30, 3, 12, 12) * normal(30, 1, 1, 1) * 9
    with pytest.raises(ValueError, match=r"node 'Conv_0' .*float model.*quantize_static"):
        conv.load(floats)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self, batches=iter([{"x": images}])):  # noqa: B008
            return next(batches, None)

    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(floats)), floats)
    options = {
        "quant_format": quantization.QuantFormat[form],
        "per_channel": per_channel,
        "reduce_range": True,
    }
    quantization.quantize_static(
        floats, tmp_path / "m.onnx", Reader(), activation_type=quantization.QuantType.QUInt8, **options
    )
    difference = abs(checked(tmp_path / "m.onnx", images) - run_onnxruntime(tmp_path / "m.onnx", images))
    assert difference.max() < 0.03
    assert difference.mean() < 0.002


@pytest.mark.parametrize("outputs", [1, 15, 16, 17, 63, 64, 65, 130])
def test_dense_layers_around_each_vector(tmp_path, outputs):
    for inputs, kind in ((1, U8), (3, I8), (4, U8), (67, I8)):
        g = Graph((inputs,), kind)
        product = g.Gemm(g.DequantizeLinear("x", ONE, kind(7)), weights(g, (outputs, inputs)), transB=1)
        g.QuantizeLinear(g.Relu(product), np.float32(2), kind(20))
        path, x = g.save(tmp_path / "m.onnx"), values((5, inputs), kind)
        np.testing.assert_array_equal(checked(path, x), run_onnxruntime(path, x), strict=True)


def test_a_single_image_is_checked_on_later_calls_too(tmp_path):
    g = Graph((2, 3))
    g.qdq("x", 1, U8(0))
    model, x = conv.load(g.save(tmp_path / "m.onnx")), values((1, 2, 3), U8)
    for given in (x.astype("f"), x.astype("f"), x, np.asfortranarray(x, "f"), x.astype(">f4"), x.tolist()):
        np.testing.assert_array_equal(model(given), x)
    with pytest.raises(ValueError, match="NaN"):
        model(np.full((1, 2, 3), np.nan, "f"))


def test_pruned_channels_loose_constants_and_a_mean(tmp_path):
    g = Graph((2, 4, 4), U8)
    kernel = g.DequantizeLinear(
        values((3, 2, 1, 1), I8, limit=2), np.float32([1, 0, 1e-9]), np.zeros(3, I8), axis=0
    )
    mixed = g.Conv(g.DequantizeLinear("x", ONE), kernel, np.float32([0, 7, -5]))
    shifted = g.qdq(g.Add(mixed, np.full((3, 1, 1), 0.3, np.float32)), 0.125, U8(128))
    g.qdq(g.ReduceMean(shifted, np.array([2, -1]), keepdims=0), 0.125, U8(128))
    path, x = g.save(tmp_path / "m.onnx"), values((4, 2, 4, 4), U8, limit=3)
    np.testing.assert_array_equal(checked(path, x), run_onnxruntime(path, x))


def node_tests():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return collect_testcases(None)


def test_onnxs_own_node_tests(tmp_path):
    """Pooling's attributes on integers, and the quantised operators as they stand."""
    ran = set()
    for case in node_tests():
        [node, *more], (inputs, outputs) = case.model.graph.node, case.data_sets[0]
        x, g = inputs[0] if inputs else None, None
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        if more or not isinstance(x, np.ndarray):
            continue
        if node.op_type in {"MaxPool", "AveragePool", "GlobalAveragePool"} and x.ndim == 4:
            x, g = values(x.shape, U8).astype(np.float32), Graph(x.shape[1:])
            g.qdq(getattr(g, node.op_type)(g.qdq("x", 1, U8(0)), **attributes), 1, U8(0))
            expected = ReferenceEvaluator(node, opsets={"": 22}).run(None, {node.input[0]: x})[0]
        elif node.op_type == "QLinearConv" or (
            node.op_type == "QLinearMatMul" and x.ndim == 2 and inputs[1].dtype == np.float32
        ):
            g, expected = Graph(x.shape[1:], x.dtype), outputs[0]
            getattr(g, node.op_type)("x", *inputs[1:], **attributes)
        if g:
            result = checked(g.save(tmp_path / "m.onnx"), x)
            np.testing.assert_allclose(result, expected, atol=0.5001, err_msg=case.name)
            ran.add(case.name)
    assert len(ran) > 25
    assert {"test_maxpool_2d_ceil", "test_averagepool_2d_same_lower", "test_qlinearconv"} <= ran


@pytest.mark.parametrize("axis", [1, 2, -1])
def test_softmax_along_any_axis(tmp_path, axis):
    g = Graph((3, 4, 5), I8)
    g.Softmax(g.DequantizeLinear("x", np.float32(0.05), I8(3)), axis=axis)
    path, x = g.save(tmp_path / "m.onnx"), values((2, 3, 4, 5), I8)
    np.testing.assert_allclose(checked(path, x), run_onnxruntime(path, x), atol=1e-6)


@pytest.mark.parametrize("spread", [0.1, 10, 1e3, 1e30])
def test_softmax_has_the_same_bits_on_both_back_ends_and_is_good_to_the_last_one(tmp_path, spread):
    g = Graph((1001,))
    g.Softmax("x")
    x = np.random.default_rng(0).normal(0, spread, (200, 1001)).astype(np.float32)
    expected = scipy.special.softmax(x.astype(float), axis=1).astype(np.float32)
    np.testing.assert_array_max_ulp(checked(g.save(tmp_path / "m.onnx"), x), expected, 1)


@pytest.mark.parametrize("path", outside("conv/*.onnx"))
def test_trained_networks(path):
    images, recorded = (
        np.load(path.with_name("cifar10-sample.npz"))["images"],
        np.load(path.with_suffix(".expected.npz"))["output"],
    )
    model = conv.load(path, threads=2)
    x = (images ^ 128).view(I8) if model.input.dtype == I8 else images.transpose(0, 3, 1, 2)
    result = model(x)
    assert np.mean(result.argmax(axis=1) == recorded.argmax(axis=1)) >= 0.99
    np.testing.assert_array_equal(result[:5], model(x[:5], backend="reference"))
    if "qop" in path.name:
        np.testing.assert_array_equal(result, recorded)
    else:  # By default onnxruntime would run most layers in floats.
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.qdqisint8allowed", "1")
        peer, x = onnxruntime.InferenceSession(path, options), x.astype(model.input.dtype)
        theirs = [peer.run(None, {peer.get_inputs()[0].name: image[None]})[0][0] for image in x]
        assert abs(result.astype(float) - theirs).max() <= 1.001 * np.diff(np.unique(result)).min()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda g, x: g.Hardmax(x),
            r"node 'Hardmax_2' \(Hardmax\).*not supported.*outputs=\['DequantizeLinear_1'\]",
        ),
        (lambda g, x: g.DynamicQuantizeLinear(x), "quantize_static"),
        (lambda g, x: g.Conv(x, np.ones((2, 2, 1, 1), np.float32)), "float model"),
        (lambda g, x: g.Conv(x, weights(g, (2, 2, 1, 1), axis=1)), "another axis"),
        (lambda g, x: g.Conv(x, weights(g, (2, 3, 1, 1))), "take 3 channels"),
        (lambda g, x: g.Reshape(x, np.array([-1, 4])), "mixes the batch"),
        (lambda g, x: g.Flatten(x, axis=0), "mixes the batch"),
        (lambda g, x: g.Transpose(x, perm=[0, 1, 1, 1]), "no order"),
        (lambda g, x: g.Softmax(x, axis=5), "out of bounds"),
        (lambda g, x: g.Conv(x, g.DequantizeLinear(np.ones((2, 2, 1, 1), I8), -ONE)), "negative"),
        (lambda g, x: g.Transpose(x), "moves the batch"),
        (lambda g, x: g.Mul(x, np.ones((1,) * 5, "f")), "adds axes"),
        (lambda g, x: g.Cast(x, to=6), "only float32"),
        (lambda g, x: g.qdq(g.GlobalAveragePool(g.Pad(x, [0, 0, 3000, 3000] * 2)), 1, U8(0)), "two steps"),
        (
            lambda g, x: g.LRN(g.Sin(g.LRN(x, size=1)), size=1),
            r"\(LRN\), node 'Sin_3' \(Sin\): these",
        ),
        (lambda g, x: g.Erf("x"), "only on one quantised tensor"),
        (lambda g, x: g.Concat(x, x, axis=0), "along the batch"),
        (lambda g, x: g.Add(x, g.Flatten(x)), "mixes the batch"),
        (lambda g, x: g.Add(x, np.ones((2, 2, 4, 4), "f")), "differs along the batch"),
        (lambda g, x: g.Slice(x, [3], [3], [2]), "empty"),
        (lambda g, x: g.Pad(x, [1, 0, 0, 0, 0, 0, 0, 0]), "pads the batch"),
        (lambda g, x: g.Pad(x, [0, 0, 10**6, 10**6, 0, 0, 0, 0], mode="edge"), "over the limit"),
        (lambda g, x: g.Resize(x, "", np.float32([1, 1, 1e6, 1e6])), "over 1,073"),
        (lambda g, x: g.Resize(x, "", np.float32([1, 1, 2, 2]), mode="cubic"), "use nearest, linear"),
        (lambda g, x: g.Gather(x, [4], axis=2), "not valid"),
        (lambda g, x: g.QuantizeLinear(x, ONE, np.int16(0)), "int16"),
        (lambda g, x: g.QuantizeLinear(x, np.ones(2, np.float32), np.zeros(2, U8)), "per tensor"),
        (lambda g, x: g.Squeeze(x), "without axes"),
        (lambda g, x: g.Dropout(x, np.float32(0.5), np.True_), "training mode"),
        (lambda g, x: g.Reshape(x, np.array([0, 32]), allowzero=1), "allowzero"),
        (lambda g, x: g.QuantizeLinear(x, ONE, precision=onnx.TensorProto.FLOAT16), "precision is float16"),
        (lambda g, x: g.QuantizeLinear(x, ONE, U8(0), output_dtype=onnx.TensorProto.INT8), "output_dtype"),
        (lambda g, x: g.QuantizeLinear(x, ONE, block_size=2), "blocks"),
        (lambda g, x: g.DequantizeLinear(g.QuantizeLinear(x, ONE), ONE, output_dtype=10), "output_dtype"),
        (lambda g, x: g.MaxPool(x, kernel_shape=[2, 2], pads=[1] * 4, auto_pad="VALID"), "both pads"),
        (lambda g, x: g.Relu(x, alpha=0.1), "alpha"),
        (lambda g, x: g.Unsqueeze(x, axes=[1]), "not valid at opset 23"),
        (lambda g, x: g.Gemm(g.Flatten(x), weights(g, (32, 3), 1), np.ones((3, 1), "f")), "along the batch"),
        (lambda g, x: g.Conv(x), r"node 'Conv_2'.*not valid"),
    ],
)
def test_the_unsupported_is_refused_at_load_by_name(tmp_path, build, message):
    g = Graph((2, 4, 4))
    build(g, g.qdq("x", 1, U8(0)))
    with pytest.raises(ValueError, match=message):
        conv.load(g.save(tmp_path / "m.onnx", opset=23))


@pytest.mark.parametrize("opset", [10, 11, 13, 22])
def test_constants_are_folded_at_the_models_own_opset(tmp_path, opset):
    """This is what PyTorch exports for x.view(x.size(0), -1)."""
    g = Graph((3, 2, 2))
    x = g.qdq("x", 1, U8(0))
    batch = g.Gather(g.Shape(x), np.int64(0), axis=0)
    batch = g.Unsqueeze(batch, axes=[0]) if opset < 13 else g.Unsqueeze(batch, np.array([0]))
    g.Reshape(x, g.Concat(batch, np.array([-1]), axis=0))
    path, images = g.save(tmp_path / "m.onnx", opset), values((2, 3, 2, 2), U8).astype(np.float32)
    np.testing.assert_array_equal(checked(path, images), run_onnxruntime(path, images), strict=True)


def test_attributes_and_inputs_that_are_honoured(tmp_path):
    g = Graph((3, 1, 1), batch=2)
    x = g.DequantizeLinear(g.QuantizeLinear("x", ONE, output_dtype=onnx.TensorProto.INT8, precision=1), ONE)
    g.Squeeze(g.Dropout(g.Dropout(x, np.float32(0.5), np.False_), np.float32(0), np.True_))
    images = values((2, 3, 1, 1), I8).astype(np.float32)
    np.testing.assert_array_equal(
        checked(g.save(tmp_path / "m.onnx", 23), images), images[..., 0, 0], strict=True
    )


def test_an_input_over_the_limit_is_refused_for_its_size(tmp_path):
    g = Graph((3, 100_000, 100_000))
    g.qdq("x", 1, U8(0))
    with pytest.raises(ValueError, match="over the limit"):
        conv.load(g.save(tmp_path / "m.onnx"))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_open_sizes_and_bad_input(tmp_path, backend):
    g = Graph((2, "height", "width"))
    g.qdq("x", 2, U8(0))
    with pytest.raises(ValueError, match="shape="):
        conv.load(g.save(tmp_path / "m.onnx"))
    model = conv.load(tmp_path / "m.onnx", shape=(2, 1, 2), backend=backend)
    assert model([[[[3, 5]], [[-np.inf, np.inf]]]]).ravel().tolist() == [4, 4, 0, 510]
    with pytest.raises(ValueError, match="NaN"):
        model([[[[3, 5]], [[0, np.nan]]]])
    with pytest.raises(ValueError, match=r"takes \(batch, 2, 1, 2\)"):
        model(np.zeros((2, 1, 2)))
    for data in (b"", b"not a model", (tmp_path / "m.onnx").read_bytes()[:60]):
        (tmp_path / "bad.onnx").write_bytes(data)
        with pytest.raises(ValueError, match="cannot read"):
            conv.load(tmp_path / "bad.onnx")


def test_a_kind_of_layer_or_step_that_is_not_handled_is_an_error(tmp_path, monkeypatch):
    from senseline.conv.cpu import steps
    from senseline.conv.network import ops

    source, result = (ops.Tensor((4,), np.dtype(U8)) for _ in range(2))
    unknown = conv.Model([ops.Layer("new", (source,) * 3, result)], source, result)
    for backend in ("cpu", "reference"):
        with pytest.raises(NotImplementedError, match="has no layer Layer"):
            unknown(np.zeros((1, 4), U8), backend=backend)
    lookup = [ops.Lookup("table", (source,), result, np.arange(256, dtype=U8)[::-1])]
    conv.Model(lookup, source, result)(np.zeros((1, 4), U8))  # The kernel is compiled with the true numbers.
    monkeypatch.setattr(steps, "LOOKUP", 99)
    with pytest.raises(NotImplementedError, match="kind of step"):
        conv.Model(lookup, source, result)(np.zeros((1, 4), U8))
