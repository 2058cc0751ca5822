import numpy as np
import pytest
from hardware import check, stalls
from networks import values
from support import needs_compiler, outside

from senseline import conv, hw
from senseline.conv.rtl import ConvCore

pytestmark = needs_compiler

STRIDED = conv.Conv2d(
    values((6, 2, 3, 2), np.int8), values(6, np.int16), (2, 3), (1, 0, 2, 1), (1, 2), 2, -5,
    conv.Requantize([0.004, 0.5, 1e-12, 1e9, 0.001, 0.0123], -3, np.int8, limits=(-3, 120)),
)  # fmt: skip
CORES = [
    ConvCore(),
    ConvCore(layer=STRIDED, height=8, width=9, signed=True, multipliers=15),
    ConvCore(layer=conv.Conv2d(values((2, 1, 2, 1), np.uint8), [7, -9]), height=3, width=1, multipliers=4),
]


def frames(core, count, seed=0):
    return values((count, core.layer.inputs, *core.size), core.dtype, seed)


@pytest.mark.parametrize("core", CORES, ids=["reference", "strided", "raw"])
def test_equals_the_reference_under_stalls_and_after_damaged_frames(core):
    trials = [core.trial(frames(core, 2)), *core.examples()]
    check(core, trials)
    for seed in range(3):
        check(core, trials, **stalls(seed))
    good, other = core.trial(frames(core, 1, 1)), core.trial(frames(core, 1, 2)).stimulus
    for damaged in (other[:1], other[:-1], hw.Beats.join([other, other[1:]])):
        run = hw.simulate(core, hw.Beats.join([damaged, good.stimulus]), **stalls(4))
        assert (run.output[len(good.expected) :].differences(good.expected), run.frame_errors > 0) == (
            0,
            True,
        )


def test_the_multipliers_are_busy_on_the_reference_layer():
    run = check(CORES[0], [CORES[0].trial(frames(CORES[0], 1))])
    assert 64 * 75 * 32 * 32 / 50 / (run.sent_at[-1] - run.taken_at[0]) > 0.99
    assert [np.prod(ConvCore(multipliers=most).folding) for most in (1, 75, 300, 8000)] == [1, 75, 300, 4800]


def grouped(outputs, each, groups, kernel=(3, 3), bias=None, **settings):
    result = conv.Requantize(np.linspace(0.001, 0.003, outputs), 3, np.int8)
    weights = values((outputs, each, *kernel), np.int8)
    return conv.Conv2d(weights, bias, padding=1, groups=groups, requantize=result, **settings)


@pytest.mark.parametrize(
    ("layer", "multipliers", "folding"),
    [
        (grouped(12, 1, 12), 30, (3, 9)),
        (grouped(12, 2, 6, (2, 3)), 16, (4, 4)),
        (grouped(8, 3, 2, (1, 2)), 12, (2, 6)),
        (grouped(16, 1, 16, stride=2), 50, (4, 9)),
    ],
    ids=["depthwise", "whole groups in slices", "part of a group", "strided"],
)
def test_only_a_groups_own_products_are_computed(layer, multipliers, folding):
    core = ConvCore(layer=layer, height=24, width=48, multipliers=multipliers)
    assert core.folding == folding
    check(core, [core.trial(frames(core, 2))], **stalls(0))
    result = hw.measure(core, core.examples()[0])
    assert (result.wrong_words, core.figures(result.cycles_per_frame)["multipliers_busy"] >= 0.8) == (0, True)


def test_a_wide_depthwise_layer_and_a_bias_at_the_end_of_int32_are_taken():
    assert ConvCore(layer=grouped(256, 1, 256), height=3, width=3).folding == (4, 9)
    result = conv.Requantize([20.5 / 2**31, 99.5 / 2**31], 120)
    layer = conv.Conv2d(values((2, 2, 1, 1), np.int8), [2**31 - 1, -(2**31)], 1, 0, 1, 1, 128, result)
    core = ConvCore(layer=layer, height=4, width=4)
    check(core, core.examples())


@pytest.mark.parametrize("path", outside("conv/tiny/kws*.tflite"))
def test_the_keyword_models_depthwise_layer(senseline, path):
    np.save("x.npy", values((1, 64, 25, 5), np.int8))
    done = senseline("hw", "simulate", "conv", "x.npy", "--model", path, "--layer", 1, "--json").json
    assert (done["equals_reference"], done["multipliers_busy"] >= 0.8) == (True, True)


def test_requantising_has_float32s_roundings_near_ties():
    """Sums of up to 31 bits sweep across products that exact arithmetic would round the other way."""
    rng = np.random.default_rng(0)
    scales = (rng.uniform(1, 2, 48) * 2.0 ** -rng.integers(14, 24, 48)).astype(np.float32)
    bias = np.rint((rng.integers(-127, 127, 48) + 0.5) / scales.astype(float)).astype(int)
    layer = conv.Conv2d(
        np.ones((48, 1, 1, 1), int),
        bias,
        input_zero_point=128,
        requantize=conv.Requantize(scales, 1, np.int8),
    )
    x = np.arange(256, dtype=np.uint8).reshape(1, 1, 16, 16)
    exact = np.rint((x.astype(int) - 128 + bias[:, None, None]) * scales.astype(float)[:, None, None]) + 1
    assert (layer(x) != exact).sum() > 100
    core = ConvCore(layer=layer, height=16, width=16, multipliers=1)
    check(core, [core.trial(x)])


def test_the_back_end():
    x, layer = frames(CORES[2], 3), CORES[2].layer
    np.testing.assert_array_equal(layer(x, backend="rtl"), layer(x), strict=True)
    with pytest.raises(ValueError, match="8-bit input"):
        layer(x.astype(np.int16), backend="rtl")


def test_a_batch_with_its_channels_last_is_told_to_turn():
    core = ConvCore(layer=conv.Conv2d(values((2, 3, 1, 1), np.int8)), height=4, width=5)
    with pytest.raises(ValueError, match=r"uint8 \(batch, 3, 4, 5\), not .* put the channels first"):
        core.trial(values((2, 4, 5, 3), np.uint8))
