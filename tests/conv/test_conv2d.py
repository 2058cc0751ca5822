import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from networks import Graph, run_onnxruntime, values
from scipy.signal import correlate
from support import guarded

from senseline import conv
from senseline._base import parallel
from senseline.conv.cpu import plans, wide
from senseline.simd import scratch

backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


def checked(layer, x):
    """The result, once both back ends agree on it."""
    result = layer(x)
    np.testing.assert_array_equal(result, layer(x, backend="reference"), strict=True)
    return result


def test_the_reference_layer_equals_scipy():
    x, weights, bias = values((2, 3, 32, 32), np.uint8), values((64, 3, 5, 5), np.int8), values(64, np.int16)
    padded = np.pad(x.astype(int) - 9, ((0, 0), (0, 0), (2, 2), (2, 2)))
    expected = [
        [correlate(image, w, "valid", "direct")[0] + b for w, b in zip(weights, bias, strict=True)]
        for image in padded
    ]
    result = checked(conv.Conv2d(weights, bias, padding=2, input_zero_point=9), x)
    np.testing.assert_array_equal(result, np.array(expected, np.int32), strict=True)


@pytest.mark.parametrize("seed", range(20))
def test_equals_onnxruntimes_quantised_convolution(seed, tmp_path):
    rng = np.random.default_rng(seed)
    groups, kernel, pads = (
        int(rng.choice([1, 1, 2, 5])),
        rng.integers(1, 5, 2),
        rng.integers(0, 3, 4).tolist(),
    )
    stride, dilation = rng.integers(1, 4, 2).tolist(), rng.integers(1, 3, 2).tolist()
    x = values((2, groups * rng.integers(1, 9), 11, 14), np.uint8, seed)
    # Seven bits, or onnxruntime's own sums would saturate on AVX2.
    weights = values((groups * rng.integers(1, 20), x.shape[1] // groups, *kernel), np.int8, seed, 63)
    bias, scales = (
        values(len(weights), np.int32, seed, 9999),
        rng.uniform(0.001, 0.01, len(weights)).astype(np.float32),
    )
    given, out = np.float32([0.3, 0.7])
    graph = Graph(x.shape[1:], np.uint8)
    inputs = given, np.uint8(77), weights, scales, np.zeros(len(weights), np.int8), out, np.uint8(101), bias
    graph.QLinearConv("x", *inputs, strides=stride, pads=pads, dilations=dilation, group=groups)
    expected = run_onnxruntime(graph.save(tmp_path / "m.onnx"), x)
    layer = conv.Conv2d(
        weights, bias, stride, pads, dilation, groups, 77, conv.Requantize(given * scales / out, 101)
    )
    np.testing.assert_array_equal(checked(layer, x), expected, strict=True)
    np.testing.assert_array_equal(conv.load(tmp_path / "m.onnx")(x), expected, strict=True)


@pytest.mark.parametrize("outputs", [1, 3, 4, 5, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 113])
def test_sizes_around_each_vector_and_tile(outputs):
    for inputs, width in [
        (1, 1),
        (2, 5),
        (3, 6),
        (3, 70),
        (4, 7),
        (5, 8),
        (8, 15),
        (8, 16),
        (12, 17),
        (64, 9),
    ]:
        result = [None, conv.Requantize(0.002, 3, np.int8)][width % 2]
        layer = conv.Conv2d(
            values((outputs, inputs, 3, 3), np.int8), padding=1, input_zero_point=-7, requantize=result
        )
        checked(layer, values((1, inputs, 3, width), np.int8))


@pytest.mark.parametrize("pixels", range(1, 18))
def test_pixels_around_each_tile_in_guarded_results(pixels, monkeypatch):
    x, empty = values((1, 8, 1, pixels), np.uint8), np.empty
    for outputs, result in product([3, 8, 16, 24, 64, 100], [None, conv.Requantize(0.004, 9)]):
        layer = conv.Conv2d(values((outputs, 8, 1, 1), np.int8), requantize=result)
        expected = checked(layer, x)
        with monkeypatch.context() as patch:
            patch.setattr(np, "empty", lambda *arguments: guarded(empty(*arguments)))
            np.testing.assert_array_equal(layer(x), expected)


@pytest.mark.parametrize("channels", [1, 3, 8, 15, 16, 17, 32, 40, 63, 64, 65, 144])
def test_depthwise_layers_in_guarded_memory(channels, monkeypatch):
    rng, empty = np.random.default_rng(channels), np.empty
    windows = [
        ((3, 3), 1, 1, 1),
        ((3, 3), 2, (0, 0, 1, 1), 1),
        ((5, 5), 1, 2, 1),
        ((3, 3), (1, 3), 2, (1, 2)),
    ]
    for seed, (kernel, *window) in enumerate([*windows, ((4, 1), 1, 0, 1), ((1, 2), (2, 5), 3, 2)]):
        dtype, limit = (np.uint8, np.int8)[seed % 2], 255 if seed == 3 else 127
        result = conv.Requantize(rng.uniform(1e-3, 6e-3, channels), 7, dtype, limits=(3, 120))
        weights, bias = values((channels, 1, *kernel), np.int16, seed, limit), values(channels, np.int8)
        layer = conv.Conv2d(weights, bias, *window, channels, 11, result)
        x = values((2, channels, rng.integers(4, 9), rng.choice([2, 3, 7, 19])), dtype, seed)
        for images in (guarded(x), guarded(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2), x[..., ::-1]):
            expected = checked(layer, images)
            with monkeypatch.context() as patch:
                patch.setattr(np, "empty", lambda *arguments: guarded(empty(*arguments)))
                np.testing.assert_array_equal(layer(images), expected)


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_channels_whose_sums_pass_32_bits_are_exact_and_keep_the_fast_kernel(groups, monkeypatch):
    """One such channel is constant, and two cross a step of the result just where int32 would wrap."""
    monkeypatch.setattr(wide, "prepare", None)
    weights, x = values((4, 4 // groups, 3, 3), np.int8), values((2, 4, 9, 9), np.uint8)
    bias, scale = [-(2**31) + 5, 77, 2**31 - 1, -(2**31)], [2.0**-28, 0.003, 20.5 / 2**31, 99.5 / 2**31]
    layer = conv.Conv2d(weights, bias, 1, 1, 1, groups, 128, conv.Requantize(scale, 120))
    assert [len(np.unique(each)) for each in checked(layer, x).swapaxes(0, 1)[[0, 2, 3]]] == [1, 2, 2]


@pytest.mark.parametrize("seed", range(40))
def test_random_layers_and_layouts_in_guarded_memory(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    dtype, groups = [np.uint8, np.int8, np.uint8, np.int16][seed % 4], int(rng.choice([1, 1, 3, 20]))
    inputs, kernel = groups * rng.choice([1, 3, 4, 9]), rng.integers(1, 5, 2)
    weights = values(
        (groups * rng.choice([1, 2, 18, 70]), inputs // groups, *kernel),
        np.int16,
        seed,
        rng.choice([127, 255, 999]),
    )
    scale = rng.uniform(1e-4, 1e-2, len(weights))
    result = [None, conv.Requantize(scale, 5), conv.Requantize(scale, -9, np.int16)][seed % 3]
    geometry = rng.integers(1, 4, 2), rng.integers(0, 4, 4), rng.integers(1, 3, 2)
    layer = conv.Conv2d(
        weights, values(len(weights), np.int16), *geometry, groups, rng.integers(0, 127), result
    )
    x = values((2, inputs, rng.integers(7, 12), rng.integers(7, 40)), dtype, seed)
    last = guarded(x.transpose(0, 2, 3, 1), seed % 2).transpose(0, 3, 1, 2)
    layouts = [
        guarded(x, True),
        guarded(x, False),
        last,
        np.asfortranarray(x),
        x[::-1, ::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1, ::-1],
    ]
    expected = layer(x, backend="reference")
    monkeypatch.setattr(
        scratch,
        "aligned",
        lambda size, dtype: guarded(values(size, np.uint8)) if dtype == np.uint8 else np.empty(size, dtype),
    )
    for layout in layouts:
        with ThreadPoolExecutor(1) as fresh:  # a new thread has no scratch memory yet
            np.testing.assert_array_equal(fresh.submit(layer, layout).result(), expected, strict=True)


@backends
@pytest.mark.parametrize(
    ("dtype", "weight", "taps", "accumulator"),
    [
        (np.uint8, np.int8(-128), 65_793, np.int32),
        (np.uint8, np.int8(-128), 65_794, np.int64),
        (np.uint8, np.int8(127), 576, np.int32),
        (np.int16, np.int16(-32768), 1, np.int32),
        (np.int16, np.int16(-32768), 2, np.int64),
        (np.int32, np.int32(-(2**31)), 1, np.int64),
        (np.uint32, np.int16(32767), 75, np.int64),
    ],
)
def test_extreme_sums_neither_saturate_nor_wrap(dtype, weight, taps, accumulator, backend):
    limits = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    x = np.broadcast_to(np.array(limits, dtype)[:, None, None, None], (2, taps, 1, 1))
    result = conv.Conv2d(np.full((1, taps, 1, 1), weight), backend=backend)(x)
    assert (result.dtype, result.ravel().tolist()) == (
        accumulator,
        [limit * int(weight) * taps for limit in limits],
    )


@backends
def test_requantising_rounds_ties_to_even_and_clips(backend):
    x = np.arange(-8, 8, dtype=np.int8).reshape(1, 1, 1, 16)
    result = conv.Requantize([0.5, 1e30], 1, np.int8, limits=(-2, 127))
    halves, huge = conv.Conv2d(np.ones((2, 1, 1, 1), int), requantize=result, backend=backend)(x)[0, :, 0]
    assert halves.tolist() == [-2, -2, -2, -1, -1, -1, 0, 1, 1, 1, 2, 3, 3, 3, 4, 5]
    assert huge.tolist() == [-2] * 8 + [1] + [127] * 7


def test_a_late_helper_finds_its_tables_after_the_layer_is_gone(monkeypatch):
    late, weights, x = [], values((64, 3, 5, 5), np.int8), values((32, 3, 32, 32), np.uint8)
    monkeypatch.setattr(parallel._pool, "start", lambda job, copies: late.append(job))
    plan, tables = plans.plan, []

    def watched(*arguments):
        made = plan(*arguments)
        tables.append(weakref.ref(made[0].setup))
        return made

    monkeypatch.setattr(plans, "plan", watched)
    conv.Conv2d(weights, padding=2, threads=2)(x)
    gc.collect()
    assert (len(late), tables[0]() is not None) == (1, True)


def test_settings_cannot_change_behind_the_packed_weights():
    layer = conv.Conv2d(np.ones((1, 1, 1, 1), int), requantize=conv.Requantize(1))
    for owner, name in ((layer, "weights"), (layer, "requantize"), (layer.requantize, "scale")):
        with pytest.raises(AttributeError, match="cannot be changed"):
            setattr(owner, name, None)


def test_bands_threads_pickling_and_empty_batches():
    layer = conv.Conv2d(values((32, 16, 3, 3), np.int8), stride=(2, 1), padding=1, threads=3)
    x = values((3, 16, 201, 150), np.uint8)
    expected = checked(layer, x)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(layer))(x, threads=1), expected)
    assert layer(x[:0]).shape == (0, 32, 101, 150)


@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({"weights": np.ones((4, 2, 3, 3))}, None, "quantise"),
        ({"weights": np.ones((4, 2, 3), int)}, None, "weights must be"),
        ({"weights": np.full((4, 2, 3, 3), 2**31 - 1)}, np.zeros((1, 2, 5, 5), np.int32), "overflow 64 bits"),
        ({"bias": [1, 2]}, None, "bias"),
        ({"stride": 0}, None, "stride"),
        ({"padding": (1, 2, 3)}, None, "padding"),
        ({"padding": 60_000}, None, "over the limit"),
        ({"groups": 3}, None, "groups"),
        ({"input_zero_point": -1}, None, "outside the range of uint8"),
        ({"requantize": conv.Requantize([1, 2])}, None, "2 scales"),
        ({}, np.zeros((1, 5, 5, 2), np.uint8), "transpose"),
        ({}, np.zeros((1, 2, 5, 5)), "must be integers"),
        ({}, np.zeros((1, 2, 2, 5), np.uint8), "smaller than the window"),
    ],
)
def test_bad_arguments_are_named(options, x, message):
    with pytest.raises((TypeError, ValueError), match=message):
        conv.Conv2d(**{"weights": np.ones((4, 2, 3, 3), int), **options})(
            np.zeros((1, 2, 5, 5), np.uint8) if x is None else x
        )
