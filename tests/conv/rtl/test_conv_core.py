import numpy as np
import pytest
from hardware import check, stalls
from networks import values
from support import needs_compiler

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
