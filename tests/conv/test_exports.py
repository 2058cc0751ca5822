"""What exporters write in ONNX files, against the graph as written, which onnxruntime runs unoptimised."""

import numpy as np
import onnx
import pytest
from networks import Graph, checked, run_onnxruntime, values, weights
from onnx import helper, numpy_helper
from support import outside

from senseline import conv

I8, U8, F = np.int8, np.uint8, np.float32
SHAPE, ZERO = (4, 6, 7), I8(0)
X = values((3, *SHAPE), I8) / F(32)


def compare(tmp_path, g, within=0, x=X, **saving):
    expected = run_onnxruntime(path := g.save(tmp_path / "m.onnx", **saving), x)
    found = checked(path, x)
    assert (found.shape, found.dtype, len(np.unique(expected)) > 2) == (expected.shape, expected.dtype, True)
    np.testing.assert_allclose(found.astype(float), expected, rtol=0, atol=within)
    return conv.load(path)


def start(shape=SHAPE):
    g = Graph(shape)
    return g, g.qdq("x", 1 / 32, ZERO)


def kernel(g, scales, kept=1):
    integers = values((4, 4, 3, 3), I8) * np.reshape(I8(kept), (-1, 1, 1, 1))
    return g.DequantizeLinear(integers, F(scales), np.zeros(4, I8), axis=0)


@pytest.mark.parametrize("place", ["bias", "quantised bias", "added"])
@pytest.mark.parametrize(("scale", "kept"), [(1e-16, 1), (0, 1), (1, 0), (1e-16, 0)])
@pytest.mark.parametrize("quantised", [False, True])
def test_a_dead_or_pruned_channel_keeps_its_bias(tmp_path, place, scale, kept, quantised):
    (g, x), bias = start(), F([0.453125, 1, -0.25, 0.5])
    w = kernel(g, [scale, *[2**-12] * 3], [kept, 1, 1, 1])
    if place == "added":
        y = g.Add(g.Conv(x, w), bias.reshape(4, 1, 1))
    else:
        y = g.Conv(x, w, bias if place == "bias" else g.DequantizeLinear(I8(bias * 64), F(1 / 64)))
    if quantised:
        g.QuantizeLinear(y, F(0.005), ZERO)
    compare(tmp_path, g, 1 if quantised else 1e-5)


def test_a_bias_finer_than_the_accumulator_reaches_a_finer_result(tmp_path):
    g, x = start()
    y = g.Conv(x, g.DequantizeLinear(np.eye(4, dtype=I8)[..., None, None], F(1)), F([0.015, -0.01, 0, 0.5]))
    g.QuantizeLinear(y, F(0.002), ZERO)
    compare(tmp_path, g, 1, X / 16)


def test_casts_to_a_tensors_own_type_and_prepared_constants(tmp_path):
    g, zero = Graph(SHAPE), U8(128)
    x = g.DequantizeLinear(g.Cast(g.QuantizeLinear("x", F(1 / 32), zero), to=2), F(1 / 32), zero)
    clipped = g.Clip(values((4, 36), I8), I8(-100), I8(100))
    flat = g.DequantizeLinear(clipped, F(2.0 ** -np.arange(9, 13)), np.zeros(4, I8), axis=0)
    y = g.qdq(g.Conv(x, g.Cast(g.Reshape(flat, np.array([4, 4, 3, 3])), to=1)), 1 / 16, zero)
    bias = g.Unsqueeze(g.Neg(g.DequantizeLinear(values(4, I8), F(1 / 128))), np.array([1, 2]))
    g.Cast(g.QuantizeLinear(g.Add(y, bias), F(1 / 16), zero), to=2)
    [scaling] = compare(tmp_path, g).output_scalings.values()
    assert (scaling.scale, scaling.zero_point) == (1 / 16, 128)


@pytest.mark.parametrize("flat", [True, False])
def test_sparse_weights(tmp_path, flat):
    g, x = start()
    g.QuantizeLinear(g.Conv(x, kernel(g, [2**-10] * 4, [1, 0, 1, 1])), F(1 / 16), ZERO)
    expected, model = run_onnxruntime(path := g.save(tmp_path / "m.onnx"), X), onnx.load(path)
    whole = max(model.graph.initializer, key=lambda each: len(each.raw_data))
    dense = numpy_helper.to_array(whole)
    places = numpy_helper.from_array(np.flatnonzero(dense) if flat else np.argwhere(dense))
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(dense[dense != 0], whole.name), places, dense.shape
    )
    model.graph.sparse_initializer.append(sparse)
    model.graph.initializer.remove(whole)
    onnx.save(model, path)
    np.testing.assert_array_equal(checked(path, X), expected)


def test_a_convolution_is_computed_once_for_all_who_take_it_alike(tmp_path):
    g, x = start()
    y = g.Conv(x, weights(g, (4, 4, 3, 3)))
    z = g.Conv(g.qdq(g.Mul(y, g.Sigmoid(y)), 1 / 8, ZERO), weights(g, (4, 4, 1, 1)))
    g.Concat(g.QuantizeLinear(z, F(1 / 4), ZERO), g.QuantizeLinear(z, F(1 / 4), ZERO), axis=1)
    model = compare(tmp_path, g, 1)
    assert (len(model.convolutions), [each.scale for each in model.output_scalings.values()]) == (2, [1 / 4])


@pytest.mark.parametrize("seed", range(24))
def test_transposed_convolutions(tmp_path, seed):
    rng, axes, groups = np.random.default_rng(seed), 1 if seed % 6 == 5 else 2, [1, 1, 2, 4][seed % 4]
    (g, x), each = start(SHAPE[: 1 + axes]), int(rng.choice([1, 3, 16]))
    sides, strides, dilations = rng.integers(1, [[5], [4], [3]], (3, axes))
    settings = {
        "pads": rng.integers(0, 3, 2 * axes).tolist(),
        "output_padding": rng.integers(strides).tolist(),
    }
    if seed % 3 == 1:
        sides, size = sides + strides, SHAPE[1 : 1 + axes] * strides
        settings = [{"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"output_shape": size.tolist()}][
            seed // 3 % 3
        ]
    inputs = x, weights(g, (4, each, *sides), axis=1), values(groups * each, I8) / F(64)
    y = g.ConvTranspose(
        *inputs, strides=strides.tolist(), dilations=dilations.tolist(), group=groups, **settings
    )
    if seed % 2:
        g.QuantizeLinear(g.Relu(y), F(1 / 16), I8(-9))
    compare(tmp_path, g, x=X if axes == 2 else X[..., 0])


MOVES = [
    lambda g, x: g.DepthToSpace(g.Concat(x, g.Neg(x), x, axis=1), blocksize=2),
    lambda g, x: g.DepthToSpace(g.Concat(x, g.Neg(x), x, axis=1), blocksize=2, mode="CRD"),
    lambda g, x: g.ReduceMax(x, np.array([2, 3]), keepdims=0),
    lambda g, x: g.ReduceMax(g.Abs(x), np.array([1])),
    lambda g, x: g.QuantizeLinear(g.ReduceMax(g.Conv(x, weights(g, (5, 4, 1, 1))), np.array([1])), F(1 / 8)),
    lambda g, x: g.ReduceMax("x", np.array([-1, 1])),
    lambda g, x: g.ReduceMax(x, noop_with_empty_axes=1),
    lambda g, x: g.ArgMax(x, axis=1),
    lambda g, x: g.ArgMax(g.Relu(x), axis=-1, keepdims=0),
    lambda g, x: g.ArgMax(g.Flatten("x"), axis=1, keepdims=0),
    lambda g, x: g.Transpose(
        g.ArgMax(g.Conv(x, weights(g, (21, 4, 1, 1))), axis=1, keepdims=0), perm=[0, 2, 1]
    ),
]


@pytest.mark.parametrize("operator", MOVES)
def test_blocks_and_maxima(tmp_path, operator):
    g, x = start()
    operator(g, x)
    compare(tmp_path, g, x=values((20, *SHAPE), I8) / F(32))


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (lambda g, x: g.ArgMax(x), "along the batch"),
        (lambda g, x: g.ArgMax(x, axis=1, select_last_index=1), "select_last_index"),
        (lambda g, x: g.Cast(g.ArgMax(x, axis=1), to=1), r"Cast.*outputs=\['ArgMax_2'\]"),
        (lambda g, x: g.ReduceMax(x), "give it the axes"),
        (lambda g, x: g.DepthToSpace(x, blocksize=3), "do not divide"),
        (lambda g, x: g.ConvTranspose(x, weights(g, (4, 3, 2, 2))), "another axis"),
        (lambda g, x: g.ConvTranspose(x, weights(g, (4, 3, 2, 2), 1), strides=[60_000] * 2), "over"),
        (lambda g, x: g.Conv(x, weights(g, (1, 4, 1, 1)), F([np.nan])), "bias"),
    ],
)
def test_refusals(tmp_path, operator, message):
    g, x = start()
    operator(g, x)
    with pytest.raises(ValueError, match=message):
        conv.load(g.save(tmp_path / "m.onnx"))


def test_an_opset_from_the_future_is_refused(tmp_path):
    g, _ = start()
    with pytest.raises(ValueError, match="opset 99"):
        conv.load(g.save(tmp_path / "m.onnx", opset=99))


def test_a_refusal_names_the_tensors_before_a_custom_decoder(tmp_path):
    g, x = start()
    heads = [g.Conv(x, weights(g, (outputs, 4, 1, 1))) for outputs in (4, 2)]
    cut = g.save(tmp_path / "cut.onnx", outputs=heads)
    g.Relu(g.Decode(*heads, g.Shape(x), domain="custom"))
    with pytest.raises(ValueError, match="Decode") as refusal:
        conv.load(path := g.save(tmp_path / "m.onnx"))
    assert str(refusal.value).endswith(f"outputs={heads}")
    found = conv.load(path, outputs=heads).run(X)
    np.testing.assert_equal(found, {name: run_onnxruntime(cut, X, index) for index, name in enumerate(heads)})


@pytest.mark.parametrize("path", outside("conv/published/*.onnx"))
def test_published_models(path, tmp_path):
    """The peer sums floats, so somewhere a near tie falls the other way. Random weights amplify that."""
    x, model = (
        np.random.default_rng(0).normal(size=(1, *conv.load(path).input.shape)).astype(F),
        onnx.load(path),
    )
    expected = run_onnxruntime(path, x)
    np.testing.assert_allclose(checked(path, x), expected, rtol=0, atol=np.ptp(expected) / 40)
    constants = {each.name for each in model.graph.initializer}
    names = [
        n.output[0] for n in model.graph.node if n.op_type == "QuantizeLinear" and n.input[0] not in constants
    ]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(model, tmp_path / "m.onnx")
    found, theirs = (
        conv.load(path, outputs=names).run(x),
        run_onnxruntime(tmp_path / "m.onnx", x, slice(1, None)),
    )
    errors = (abs(found[name].astype(int) - each) for name, each in zip(names, theirs, strict=True))
    assert next((each.sum() for each in errors if each.any()), 0) <= 2
