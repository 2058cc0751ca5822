"""The orb core and its driver, against the software and ORB-SLAM3's recorded output."""

import numpy as np
import pytest
import skimage.data
from support import ROOT, assert_equals_recorded, assert_same_features, needs_compiler, noise, outside, photo

from senseline import hw, io, orb
from senseline.hw.design import elaborate
from senseline.orb.common import levels
from senseline.orb.rtl import Driver, OrbCore, Simulator
from senseline.orb.rtl.extractor import commands
from senseline.orb.rtl.extractor.model import Model, packet

pytestmark = needs_compiler
CORE = OrbCore()


def level_of(image):
    return levels.Level(*image.shape[::-1], np.float32(1), 0)


def trial_of(*sent):
    model = Model()
    for command in sent:
        assert len(model.exchange(*command)) <= command.most_reply_bytes
    return model.trial()


def check(trial, **stalls):
    run = hw.simulate(CORE, trial.stimulus, **stalls)
    assert (run.output.differences(trial.expected), run.frame_errors) == (0, 0)
    return run


def test_equals_orb_slam3():
    assert_equals_recorded(skimage.data.camera(), ROOT / "tests/orb/data/camera.npz", "rtl")


@pytest.mark.parametrize("path", outside("orb/expected/*.npz"))
def test_equals_orb_slam3_on_real_frames(path):
    assert_equals_recorded(io.read_image(path.parents[1] / "images" / f"{path.stem}.png"), path, "rtl")


@pytest.mark.parametrize("path", outside("orb/frame/sincosf_case.npz"))
def test_equals_orb_slam3_where_the_sines_last_bit_counts(path):
    assert_same_features(orb.extract(io.read_image(path.with_suffix(".png")), backend="rtl"), np.load(path))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((66, 200), {}),
        ((67, 67), {}),
        ((70, 1024), {"n_features": 30, "n_levels": 2, "scale_factor": 1.004}),
        ((300, 69), {"n_features": 30, "n_levels": 2, "scale_factor": 1.004}),
        ((230, 245), {"n_features": 40, "scale_factor": 3.3, "threshold": 7, "min_threshold": 20}),
        ((120, 150), {"n_features": 60, "threshold": 60, "min_threshold": 0, "lapping_area": (50, 90)}),
    ],
)
def test_sizes_and_settings(shape, options):
    image, mask = photo(*shape), noise(*shape, values=[0, 1, 1, 1, 1, 1])
    assert orb.extract(image, backend="rtl", **options) == orb.extract(image, **options)
    assert orb.extract(image, mask, backend="rtl", **options) == orb.extract(image, mask, **options)


def test_no_corner_is_dropped_and_more_keypoints_than_a_command_holds_are_described():
    dots = np.zeros((110, 112), np.uint8)
    dots[::2, ::2] = noise(55, 56) | 64
    options = {"n_features": 10**6, "n_levels": 1, "threshold": 1, "min_threshold": 1}
    image = np.hstack([dots, noise(110, 100)])
    found = orb.extract(image, backend="rtl", **options)
    assert len(found) > commands.MOST_KEYPOINTS and found == orb.extract(image, **options)


@pytest.mark.parametrize("width", range(72, 80))
def test_every_width_of_the_last_word_under_stalls(width):
    """The keypoints lie in the corners, where samples are blurred from mirrored pixels."""
    rng, image = np.random.default_rng(width), noise(70 + width % 3, width, width)
    level, pixels = level_of(image), commands.padded(image).copy()
    pixels[:, width:] = 99
    xy = np.array([(x, y) for y in (19, len(image) - 20) for x in (19, 20, width - 21, width - 20)])
    sent = [
        commands.resize(level, pixels, level._replace(width=width - 9, height=61)),
        commands.describe(level, pixels, xy),
        commands.detect(level, pixels, 5),
    ]
    check(trial_of(*sent), offer=rng.random(37) < 0.7, accept=rng.random(401) < [0.05, 0.6][width % 2])


def test_samples_next_to_each_edge():
    """A wedge turns the keypoints through every angle, so the furthest samples reach the mirrored pixels."""
    sent = []
    for turn in np.arange(0, 360, 15):
        y, x = np.indices((68, 67)) - 33
        ramp = 128 + 0.9 * (x * np.cos(np.radians(turn)) + y * np.sin(np.radians(turn)))
        image = (ramp + noise(68, 67, turn) // 2 - 64).astype(np.uint8)
        xy = np.array([(19, 19), (47, 19), (19, 48), (47, 48)])
        sent.append(commands.describe(level_of(image), commands.padded(image), xy))
    check(trial_of(*sent))


def test_rows_are_held_back_for_keypoints_that_crowd_or_lie_far_apart():
    image = noise(400, 80)
    xy = np.array([*((x, 19) for x in range(19, 60)), (30, 200), *((40, y) for y in range(340, 381))])
    check(trial_of(commands.describe(level_of(image), image, xy)))


def test_a_blank_patch_has_the_angle_zero():
    image = np.full((67, 72), 9, np.uint8)
    check(trial_of(commands.describe(level_of(image), image, np.array([(30, 30)]))))


def damaged(command, fault):
    head, pixels = command.head.copy(), command.pixels.ravel()
    if fault == "few pixels":
        pixels = pixels[:800]
    elif fault == "many pixels":
        pixels = np.tile(pixels, 3)
    elif fault == "no table":
        head = head[:1]
    elif fault == "long table":
        head = np.vstack([head, head])
    else:
        head[0, ["operation", "width", "height", "entries"].index(fault[0])] = fault[1]
    return [packet(head), packet(pixels)]


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        *((fault, 1) for fault in ("few pixels", "many pixels", "no table", "long table")),
        *((fault, 2) for fault in [("operation", 4), ("width", 1025), ("width", 0), ("height", 66)]),
    ],
    ids=str,
)
def test_a_damaged_command_gets_its_status_and_spares_the_next(fault, status):
    image = noise(67, 72)
    level, xy = level_of(image), np.array([(20, 20), (30, 40)])
    for command in (
        commands.resize(level, image, level._replace(width=60, height=50)),
        commands.detect(level, image, 20),
        commands.describe(level, image, xy),
    ):
        stimulus, expected = trial_of(command)
        run = hw.simulate(CORE, hw.Beats.join([*damaged(command, fault), stimulus]))
        first, _ = np.flatnonzero(run.output.last)
        assert (run.output.data[first].tolist(), run.frame_errors) == ([status] + [0] * 7, 1)
        assert run.output[first + 1 :].differences(expected) == 0


def test_keypoints_out_of_order_or_outside_the_level_do_not_hang_it():
    image = noise(200, 72)
    command = commands.describe(level_of(image), image, np.array([(30, 170), (0, 0), (5000, 8000), (20, 20)]))
    assert len(Simulator(CORE).exchange(*command)) == command.most_reply_bytes


def test_every_register_has_a_name():
    assert "unnamed" not in elaborate(CORE).verilog


def test_the_driver_reports_faults():
    with pytest.raises(OSError, match="failed to detect: it refused the header"):
        Driver(Simulator(CORE))(noise(67, 1025))
    with pytest.raises(ValueError, match="4097x67, over the core's"):
        orb.extract(noise(67, 4097), backend="rtl")


def test_a_frame_takes_under_a_million_cycles():
    run = check(CORE.trial(photo(480, 752)))
    assert run.sent_at[-1] < 1_000_000
