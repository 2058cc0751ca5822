"""The cores' Verilog against the reference back end, word for word."""

from dataclasses import replace

import numpy as np
import pytest
from hardware import check, stalls
from support import needs_compiler, noise, outside, photo

from senseline import hw, io
from senseline.orb.rtl import FastCore, FrontendCore, MomentsCore

pytestmark = needs_compiler

FAST = [FastCore(pixels_per_clock=lanes) for lanes in (1, 2, 4, 8)]
FRAMED = [
    *FAST,
    FastCore(pixels_per_clock=2, max_width=75, window=15, arc=22, nms=False),
    FastCore(pixels_per_clock=4, max_width=70, window=3),
    FrontendCore(),
    FrontendCore(max_width=80, window=5, arc=8, nms=False),
]
ALL = [*FRAMED, MomentsCore()]


def each(cores):
    return pytest.mark.parametrize(
        "core", cores, ids=lambda core: "-".join(map(str, [core.name, *vars(core).values()]))
    )


def extremes():
    """Full contrast both ways, ties everywhere, and the half-lit discs with the largest moments."""
    halves = np.zeros((41, 41), np.uint8)
    halves[:, 21:] = 255
    halves[17:24, 17:24], halves[20, 20] = 0, 255
    dots = noise(45, 67, 3, [0] * 30 + [255])
    ties = noise(45, 67, 4, [0, 1, 2])
    return [
        dots,
        ~dots,
        ties,
        np.full((33, 33), 255, np.uint8),
        *(np.rot90(halves, turn) for turn in range(4)),
    ]


@each(ALL)
@pytest.mark.parametrize("seed", range(4))
def test_photographs_noise_and_extremes_under_stalls(core, seed):
    images = [photo(64, 70), noise(50, 69, seed), *extremes()]
    trials = [core.trial(image, threshold) for image in images for threshold in (0, 20, 254, 255)]
    assert sum(trial.expected.data.any(axis=1).sum() for trial in trials) > 20
    check(core, trials, **stalls(seed))


@each([*FAST, MomentsCore(), FrontendCore()])
@pytest.mark.parametrize("path", [None, *outside("orb/images/kitti_left.png")])
def test_whole_frames(core, path):
    check(core, [core.trial(io.read_image(path) if path else photo(480, 752))], **stalls(7))


@each(ALL)
def test_every_small_size_and_the_widest(core):
    sizes = [(height, width) for height in (1, 2, 3, 4, 7, 8, 9, 17, 31, 32) for width in range(1, 42)]
    widest = min(core.max_width, 1920)
    sizes += [(33, widest - less) for less in range(3)]
    trials = [core.trial(noise(*size, seed), seed % 30) for seed, size in enumerate(sizes)]
    check(core, trials)
    check(core, [trials[index] for index in np.random.default_rng(0).permutation(len(trials))], **stalls(1))


@each(ALL)
@pytest.mark.parametrize("size", [(40, 61), (31, 32), (9, 8), (1, 1)])
def test_a_word_on_every_clock_over_frames_back_to_back(core, size):
    run = check(core, [core.trial(noise(*size, seed), 0) for seed in range(6)])
    assert (np.diff(run.taken_at) == 1).all()


@each(FAST)
def test_a_wide_frame_of_a_few_lines_is_flushed(core):
    for height in range(1, 5):
        check(core, [core.trial(noise(height, 1920))])


def test_moments_keeps_its_rate_when_every_pixel_is_a_corner():
    rng = np.random.default_rng(0)
    words = rng.integers(0, 256, (3000, 33), np.uint8)
    words[:1500, 31], words[1500:, 31] = 255, rng.choice([255, 127, 0, 1, 126, 128, 254], 1500)
    words[:30, 31] = 0
    run = hw.simulate(MomentsCore(), hw.Beats.frame(words[None]))
    assert (np.diff(run.taken_at) == 1).all()

    # The protocol, spelt out from its specification.
    half_widths = [15, 15, 15, 15, 14, 14, 14, 13, 13, 12, 11, 10, 9, 8, 6, 3]
    x, y = np.array(
        [(x, y) for y in range(-15, 16) for x in range(-15, 16) if abs(x) <= half_widths[abs(y)]]
    ).T
    expected = []
    for index, (flag, score) in enumerate(words[:, 31:].tolist()):
        pixels = words[index - 15 + x, 15 + y].astype(int) if flag == 255 else None
        if flag == 255:
            expected.append(
                int(pixels @ x) % 2**24 | int(pixels @ y) % 2**24 << 24 | flag << 48 | score << 56
            )
        elif flag == 127:
            expected.append(0)
    assert run.output.data.copy().view("<u8").ravel().tolist() == expected


@each(ALL)
@pytest.mark.parametrize("seed", range(3))
def test_the_frame_after_a_short_or_long_one_is_right(core, seed):
    good, other = core.trial(noise(37, 45, seed)), core.trial(noise(40, 53, 9), 5).stimulus
    line = len(other) // 40
    damaged = [
        other[:length] for length in (1, 2, line, 3 * line + 1, 34 * line, 35 * line - 2, len(other) - 1)
    ]
    damaged += [hw.Beats.join([other, other[1 : 1 + extra]]) for extra in (1, line, 20 * line)]
    damaged += [other[5:], other[np.arange(len(other)) != 200]]
    for frame in damaged:
        run = hw.simulate(core, hw.Beats.join([frame, good.stimulus]), **stalls(seed))
        start = np.flatnonzero(run.output.first)[-1]
        assert run.output[start:].differences(good.expected) == 0
        assert run.frame_errors > 0 or core.name == "moments"


@each(FRAMED)
def test_a_short_frame_is_closed_with_the_corners_of_the_lines_that_came(core):
    image, good = noise(60, 48), core.trial(noise(33, 33))
    short, whole = core.trial(image[:40]), core.trial(image).stimulus
    output = hw.simulate(core, hw.Beats.join([whole[: len(short.stimulus)], good.stimulus])).output
    closed = output[: -len(good.expected)]
    assert closed[: len(short.expected)].differences(short.expected) == 0
    assert closed.last[-1]
    assert not closed.data[len(short.expected) :].any()


@each(FRAMED)
@pytest.mark.parametrize("surplus", [-3, -1, 1, 70])
def test_a_line_that_ends_early_or_late_does_not_shift_the_rest(core, surplus):
    stimulus, expected = core.trial(noise(70, 48))
    end = np.flatnonzero(stimulus.last)[2]
    line = [*range(end + min(surplus, 0)), *[end] * max(surplus + 1, 1)]
    damaged = stimulus[np.array(line)]
    damaged.last[end + min(surplus, 0) :] = np.arange(max(surplus + 1, 1)) == max(surplus, 0)
    frame = hw.Beats.join([damaged, stimulus[end + 1 :]])
    run = hw.simulate(core, frame, **stalls(surplus % 5))
    assert run.output.differences(hw.simulate(core, frame).output) == 0
    spared = len(expected) if surplus > 0 else len(expected) // 2
    assert run.frame_errors and run.output[-spared:].differences(expected[-spared:]) == 0


@each(FRAMED)
def test_a_frame_of_impossible_size_is_dropped(core):
    good = core.trial(noise(33, 40))
    for wrong in ({"width": 0}, {"height": 0}, {"width": core.max_width + 1}):
        settings = good.stimulus.settings | {
            name: np.full(len(good.stimulus), n) for name, n in wrong.items()
        }
        run = hw.simulate(core, hw.Beats.join([replace(good.stimulus, settings=settings), good.stimulus]))
        assert (run.output.differences(good.expected), run.frame_errors) == (0, len(good.stimulus))


@each(FRAMED)
def test_settings_count_only_with_the_first_word_and_spare_lanes_not_at_all(core):
    stimulus, expected = core.trial(noise(35, 41))
    rng = np.random.default_rng(0)
    settings = {
        name: np.where(stimulus.first, values, rng.integers(0, 256, len(values)))
        for name, values in stimulus.settings.items()
    }
    stimulus.data[stimulus.last, 1:] = 255
    check(core, [hw.Trial(replace(stimulus, settings=settings), expected)] * 2, **stalls(2))
