"""The ways in which the cpu back end may run a layer or a network. Each must give the reference's bits."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from networks import Graph, values, weights
from scipy.signal import correlate
from support import guarded

from senseline import conv
from senseline._base import parallel
from senseline.conv.cpu import parts, plans, sharing, ways, wide
from senseline.conv.cpu.setup import WORDS_METHOD
from senseline.conv.cpu.transforms import PLAIN, WAYS, winograd
from senseline.simd import scratch

I8, U8, F = np.int8, np.uint8, np.float32
every_way = pytest.mark.parametrize("way", WAYS, ids=["plain", "2x2", "4x4", "3 down", "5 down"])


def assert_right(layer, x, **options):
    np.testing.assert_array_equal(layer(x, **options), layer(x, backend="reference"), strict=True)


def last(x):
    return np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)


@pytest.fixture
def taken(way, monkeypatch):
    """Makes `way` the only one that costs little, and lists whether each plan took it."""
    found, plan = [], plans.plan
    monkeypatch.setattr(ways, "_cost", lambda layer, each, *size: 0 if each is way else np.inf)

    def watched(*arguments):
        made = plan(*arguments)
        found.append(bool(made.tables.setup["method"] == WORDS_METHOD))
        return made

    monkeypatch.setattr(plans, "plan", watched)
    return found


@pytest.mark.parametrize(("tile", "taps"), [(2, 3), (4, 3), (4, 5)])
def test_the_transforms_give_a_multiple_of_the_correlation(tile, taps):
    pixels, kernel, outputs, factor = transform = winograd(tile, taps)
    x, w = values(tile + taps - 1, I8).astype(int), values(taps, I8, 1).astype(int)
    assert (outputs @ ((kernel @ w) * (pixels @ x))).tolist() == (factor * np.correlate(x, w)).tolist()
    for (first, second), whole in zip(transform.in_halves(), (pixels, outputs), strict=True):
        np.testing.assert_array_equal(second @ first, whole)


def test_transformed_pixels_fit_16_bits():
    assert max(128 * abs(np.kron(*(each.pixels for each in way))).sum(axis=1).max() for way in WAYS) < 2**15


@every_way
@pytest.mark.parametrize("seed", range(4))
def test_sizes_around_each_tile_in_guarded_memory(way, seed, taken, monkeypatch):
    rng, empty = np.random.default_rng(seed), np.empty
    monkeypatch.setattr(
        scratch,
        "aligned",
        lambda size, dtype: guarded(values(size, U8)) if dtype == U8 else empty(size, dtype),
    )
    for height, width in [(1, 1), (2, 3), (3, 4), (4, 5), (5, 7), (8, 9), (7, 24), (13, 71), (37, 35)]:
        inputs, outputs = rng.choice([1, 2, 3, 15, 16, 17, 32, 33]), rng.choice([16, 17, 24, 31, 32, 33, 49])
        kernel, stride, gaps = np.transpose(
            [(t.taps, 1, 1) if t is not PLAIN else rng.integers(1, 4, 3) for t in way]
        )
        dtype, padding = [U8, I8][seed % 2], np.tile((kernel - 1) * gaps, 2) // 2 + [0, 0, 1, 1]
        result = [None, conv.Requantize(rng.uniform(1e-4, 1e-3, outputs), 5, dtype)][seed // 2]
        w, bias = values((outputs, inputs, *kernel), I8, seed), values(outputs, np.int16)
        layer = conv.Conv2d(w, bias, stride, padding, gaps, 1, 77, result)
        x = values((2, inputs, height, width), dtype, seed)
        expected = layer(x, backend="reference")
        for images in (guarded(x), guarded(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)):
            with ThreadPoolExecutor(1) as fresh:  # a new thread has no scratch memory yet
                np.testing.assert_array_equal(fresh.submit(layer, images).result(), expected, strict=True)
        with monkeypatch.context() as patch:
            patch.setattr(np, "empty", lambda *arguments: guarded(empty(*arguments)))
            np.testing.assert_array_equal(layer(images), expected)
        assert taken[-1]


@pytest.mark.parametrize("way", WAYS[1:])
@pytest.mark.parametrize("past", [0, 1])
def test_worst_pixels_at_the_bound_and_just_past_it(way, past, taken):
    """Every pixel of one window is at the end of its range that its weight's sign favours."""
    side, total = way.down.taps, 2 ** (24 - way.shift) - 1 + past
    size = -(-total // (56 * side**2)) * side**2
    flat = np.diff(np.arange(size + 1) * total // size)
    signs = np.vstack([np.ones((1, size), int), -np.ones((1, size), int), values((14, size), I8) >> 7 | 1])
    w = (flat * signs).reshape(16, -1, side, side)
    x = last(
        np.pad(
            np.where(np.r_[w[:4], -w[:4]] > 0, 255, 0).astype(U8), [(0, 0), (0, 0), (0, 3), (0, 3)], "wrap"
        )
    )
    layer = conv.Conv2d(w, input_zero_point=128)
    assert_right(layer, x)
    assert (taken, abs(layer(x)).max()) == ([not past], 128 * total)


@pytest.mark.parametrize("way", WAYS[2:3])
@pytest.mark.parametrize(("weight", "fits"), [(-128, True), (227, True), (228, False)])
def test_transformed_weights_must_fit_16_bits(way, weight, fits, taken):
    assert_right(conv.Conv2d(np.full((16, 8, 3, 3), weight)), last(values((1, 8, 9, 9), U8)))
    assert taken == [fits]


@pytest.mark.parametrize("way", WAYS[2:3])
def test_a_network_keeps_to_its_budget_of_memory(way, taken, monkeypatch, tmp_path):
    g, x = Graph((16, 8, 8)), "x"
    for _ in range(3):
        x = g.Conv(g.qdq(x, 1 / 4, I8(0)), weights(g, (16, 16, 3, 3)), pads=[1] * 4)
    monkeypatch.setattr(ways, "MOST_BYTES", 2 * 16 * 16 * 36 * 2)
    assert_right(conv.load(g.save(tmp_path / "m.onnx")), values((1, 16, 8, 8), I8) / F(8))
    assert taken == [True, True, False]


@pytest.mark.parametrize("width", [3, 7, 8, 15, 16, 17, 33, 100])
@pytest.mark.parametrize(
    ("outputs", "inputs", "groups"), [(1, 1, 1), (2, 1, 1), (3, 3, 3), (1, 20, 1), (8, 4, 2)]
)
def test_layers_with_few_outputs(width, outputs, inputs, groups):
    x, w = values((2, inputs, 9, width), U8), values((outputs, inputs // groups, 5, 5), I8)
    for stride, result in [(1, None), ((1, 2), conv.Requantize(np.arange(1, outputs + 1) / 2000, 9, I8))]:
        assert_right(conv.Conv2d(w, values(outputs, I8), stride, 2, 1, groups, 3, result), x)
    expected = correlate(x[0, : inputs // groups].astype(int), w[0].astype(int), "same")[
        inputs // groups // 2
    ]
    np.testing.assert_array_equal(conv.Conv2d(w, padding=2, groups=groups)(x)[0, 0], expected)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.int32, np.uint32])
@pytest.mark.parametrize("result", [None, conv.Requantize(1e-4, 3)])
def test_wide_pixels_go_by_their_values(dtype, result, monkeypatch):
    monkeypatch.setattr(wide, "prepare", None)
    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    ends = [(0, 0), (0, 255), (0, 256), (-128, 127), (-129, 127), (-1, 128), (-(2**15), 2**15), (0, 2**24)]
    ends = np.clip([*ends, (info.min, info.max)], info.min, info.max)
    x = np.array([rng.choice([low, high, (low + high) // 2], (3, 40, 40)) for low, high in ends], dtype)
    for zero_point in (0, 200, 300, max(info.min, -5)):
        layer = conv.Conv2d(values((24, 3, 3, 3), I8), values(24, I8), 1, 1, 1, 1, zero_point, result)
        assert_right(layer, x, threads=2)
    assert_right(layer, x[:1])
    assert_right(layer, x[:0])


@pytest.fixture
def network(tmp_path, monkeypatch):
    """A model with each kind of step that is cut into parts, for which any number of threads is worth it."""
    monkeypatch.setattr(sharing, "_PRODUCTS_PER_THREAD", 1)
    g = Graph((3, 23, 21))

    def rounded(x):
        return g.qdq(x, 1 / 4, I8(-3))

    x = rounded(g.Conv(rounded("x"), weights(g, (64, 3, 3, 3)), pads=[1] * 4))
    x = rounded(g.Add(x, rounded(g.Conv(x, weights(g, (64, 1, 3, 3)), group=64, pads=[1] * 4))))
    x = rounded(
        g.AveragePool(g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), kernel_shape=[3, 3], strides=[2, 2])
    )
    few = g.Conv(x, weights(g, (3, 64, 3, 3)))
    x = rounded(g.Tanh(rounded(g.Conv(x, weights(g, (200, 64, 3, 3)), strides=[4, 4]))))
    scores = g.MatMul(g.Flatten(x), weights(g, (1200, 150), 1, U8, 60))
    outputs = [g.QuantizeLinear(scores, F(1 / 2)), g.Exp(g.Mul(few, F(0.01))), g.ArgMax(few, axis=1), x]
    return conv.load(g.save(tmp_path / "m.onnx", outputs=outputs))


@pytest.mark.parametrize("threads", [2, 3, 7])
@pytest.mark.parametrize("helpers", ["prompt", "late"])
def test_a_team_of_threads_gives_one_image_the_same_bits(network, threads, helpers, monkeypatch):
    late, x = [], values((threads - 1, *network.input.shape), I8) / F(16)
    if helpers == "late":
        monkeypatch.setattr(parallel._pool, "start", lambda job, copies: late.extend([job] * copies))
    expected = network.run(x, backend="reference")
    for _ in range(20 if helpers == "prompt" else 1):
        np.testing.assert_equal(found := network.run(x, threads=threads), expected)
    for job in late:
        (helper := threading.Thread(target=job)).start()
        helper.join()
    assert len(late) == (threads - 1) ** 2 * (helpers == "late")
    np.testing.assert_equal(found, expected)
    x[-1, -1, -1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        network(x, threads=threads)


@every_way
def test_threads_share_the_rows_of_one_small_image(way, taken, monkeypatch):
    monkeypatch.setattr(sharing, "_PRODUCTS_PER_THREAD", 1)
    side = 5 if way is WAYS[4] else 3
    assert_right(conv.Conv2d(values((16, 3, side, side), I8), threads=4), values((1, 3, 23, 11), U8))
    assert taken == [True]


@pytest.mark.parametrize("side", [2, 3, 7])
def test_a_band_with_fewer_pixels_than_a_tile_reads_no_further(side, monkeypatch):
    monkeypatch.setattr(sharing, "_PRODUCTS_PER_THREAD", 1)
    monkeypatch.setattr(ways, "better_ways", lambda *_: [])
    x = guarded(values((1, side, side, 512), U8)).transpose(0, 3, 1, 2)
    for threads in (2, 4):
        assert_right(conv.Conv2d(values((80, 512, 1, 1), I8)), x, threads=threads)


def test_helpers_finish_an_image_that_their_leader_abandons(network, monkeypatch):
    helpers = []

    def start_and_interrupt(job, copies):
        helpers.append(threading.Thread(target=job, daemon=True))
        helpers[0].start()
        raise KeyboardInterrupt

    monkeypatch.setattr(parallel._pool, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        network(np.zeros((1, *network.input.shape), F), threads=2)
    helpers[0].join(30)
    assert not helpers[0].is_alive()


@pytest.mark.parametrize("threads", [2, 5])
def test_no_part_writes_into_the_next(network, threads, monkeypatch):
    """With no helper, one thread takes the parts in order, which here is from the last."""
    cut = parts._parts
    monkeypatch.setattr(parts, "_parts", lambda *arguments: list(cut(*arguments))[::-1])
    monkeypatch.setattr(parallel._pool, "start", lambda job, copies: None)
    x = values((1, *network.input.shape), I8) / F(16)
    np.testing.assert_equal(network.run(x, threads=threads), network.run(x, backend="reference"))
