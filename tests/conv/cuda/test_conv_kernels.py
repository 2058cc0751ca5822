"""The cuda back end against the reference: on a GPU, the emulator or, at small sizes, Numba's simulator."""

from itertools import product

import numpy as np
import pytest
from networks import values
from support import SIMULATED, full_size

from senseline import conv

pytestmark = pytest.mark.usefixtures("cupy")
RESULTS = [None, conv.Requantize(0.002, 3, np.int8), conv.Requantize(0.3, 9, np.uint16, limits=(9, 30_000))]


def checked(layer, x):
    result = layer(x, backend="cuda")
    np.testing.assert_array_equal(result, layer(x, backend="reference"), strict=True)
    return result


@pytest.mark.parametrize("requantize", [*RESULTS, conv.Requantize(np.linspace(1e-4, 3e-3, 64), 101)], ids=str)
def test_the_reference_layer(requantize):
    weights, bias = values((64, 3, 5, 5), np.int8), values(64, np.int16)
    layer = conv.Conv2d(weights, bias, padding=2, input_zero_point=9, requantize=requantize)
    checked(layer, values((1, 3, 2, 9) if SIMULATED else (5, 3, 32, 32), np.uint8))


@full_size
@pytest.mark.parametrize("outputs", [1, 7, 8, 9, 16, 65])
def test_sizes_around_a_word_and_a_tile(outputs):
    for inputs, width in [(1, 1), (3, 7), (4, 8), (5, 9), (9, 70)]:
        layer = conv.Conv2d(values((outputs, inputs, 3, 3), np.int8), padding=1, input_zero_point=-7)
        checked(layer, values((2, inputs, 3, width), np.int8))


@pytest.mark.parametrize("seed", range(4 if SIMULATED else 14))
def test_random_layers(seed):
    rng = np.random.default_rng(seed)
    dtype, groups = [np.uint8, np.int8][seed % 2], int(rng.choice([1, 2, 3]))
    weights = values(
        (groups * rng.choice([2, 5, 8]), rng.integers(1, 7), *rng.integers(1, 4, 2)), np.int8, seed
    )
    stride, padding, dilation = rng.integers(1, 4, 2), rng.integers(0, 3, 4), rng.integers(1, 3, 2)
    bias = values(len(weights), np.int16, seed)
    layer = conv.Conv2d(weights, bias, stride, padding, dilation, groups, 77, RESULTS[seed % 3])
    checked(layer, values((2, 5, 11, layer.inputs), dtype, seed).transpose(0, 3, 1, 2)[..., ::-1])


@pytest.mark.parametrize("requantize", RESULTS[:2], ids=str)
def test_layers_that_need_the_plain_form(requantize):
    options = {"padding": (1, 0, 0, 2), "stride": (2, 1), "input_zero_point": 5, "requantize": requantize}
    x, narrow = values((1, 3, 4, 4), np.uint8), values((3, 3, 2, 2), np.int8)
    checked(conv.Conv2d(narrow.astype(int) * 2, **options), x)
    checked(conv.Conv2d(narrow, [2**40, 0, -(2**31)], **options), x)
    checked(conv.Conv2d(narrow, **options), values(x.shape, np.int16))


def test_ties_round_to_even_and_extremes_saturate():
    x = np.arange(-8, 8, dtype=np.int8).reshape(1, 1, 2, 8)
    layer = conv.Conv2d(
        np.ones((8, 1, 1, 1), int), requantize=conv.Requantize([0.5] * 7 + [3e38], 1, np.int8)
    )
    result = checked(layer, x)[0].reshape(8, -1)
    assert result[0, 8:].tolist() == [1, 1, 2, 3, 3, 3, 4, 5]
    assert result[7, 7:10].tolist() == [-128, 1, 127]
    assert checked(layer, x[:0]).shape == (0, 8, 2, 8)


def on_the_gpu_too(layer, x, cupy):
    """Also from a GPU's memory with channels last, which is read in place unless it starts oddly."""
    expected, flat = checked(layer, x), x.transpose(0, 2, 3, 1).ravel()
    for skip in (0, 1) if cupy else ():
        there = cupy.asarray(np.pad(flat, (skip, 0)))[skip:].reshape(len(x), *x.shape[2:], -1)
        np.testing.assert_array_equal(layer(there.transpose(0, 3, 1, 2), backend="cuda").get(), expected)


@full_size
@pytest.mark.parametrize("kind", range(3))
@pytest.mark.parametrize("sizes", [(16, 64, 80), (1, 15, 17, 65)])
def test_tensor_cores_around_a_chunk_and_a_tile(kind, sizes, cupy, monkeypatch):
    from senseline.conv.cuda import packing

    monkeypatch.setattr(packing, "prepare", None)
    rng, dtype = np.random.default_rng(kind), [np.uint8, np.int8][kind % 2]
    for outputs, (inputs, width) in product(sizes, [(8, 1), (16, 31), (17, 32), (64, 33), (80, 9)]):
        kernel, stride, dilation = rng.integers(1, 4, (3, 2)) if width < 32 else np.ones((3, 2), int)
        padding = np.tile((kernel - 1) * dilation, 2) // 2 + np.array([0, 1, 1, 0]) * (kernel.max() > 1)
        weights, bias = values((outputs, inputs, *kernel), np.int8), values(outputs, np.int16)
        layer = conv.Conv2d(weights, bias, stride, padding, dilation, 1, 77, RESULTS[kind])
        on_the_gpu_too(layer, values((2, inputs, 2, width), dtype), cupy)


@full_size
def test_a_gpu_without_tensor_cores(monkeypatch):
    from senseline import gpu
    from senseline.conv.cuda import tensors

    monkeypatch.setattr(gpu, "has_tensor_cores", lambda: False)
    monkeypatch.setattr(tensors, "prepare", None)
    checked(conv.Conv2d(values((16, 32, 3, 3), np.int8), padding=1), values((2, 32, 3, 9), np.int8))


@pytest.mark.parametrize(
    ("kernel", "stride", "dilation", "kind"),
    [((3, 3), 1, 1, 1), ((3, 3), 2, 1, 0), ((5, 5), 1, (1, 2), 2), ((2, 4), (1, 3), 2, 1)],
)
def test_depthwise_layers(kernel, stride, dilation, kind, cupy):
    dtype = [np.uint8, np.int8][kind % 2]
    for channels, height in [(5, 3)] if SIMULATED else [(1, 1), (3, 25), (4, 26), (5, 27), (16, 57), (36, 4)]:
        weights, bias = values((channels, 1, *kernel), np.int8), values(channels, np.int16)
        layer = conv.Conv2d(weights, bias, stride, (2, 3, 2, 1), dilation, channels, 77, RESULTS[kind])
        on_the_gpu_too(layer, values((2, channels, height, 5), dtype), cupy)
