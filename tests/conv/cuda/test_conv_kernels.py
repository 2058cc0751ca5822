"""The cuda back end against the reference: on a GPU, the emulator or, at small sizes, Numba's simulator."""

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
    checked(conv.Conv2d(narrow[:, :1], groups=3, **options), x)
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
