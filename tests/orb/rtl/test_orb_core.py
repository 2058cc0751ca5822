"""The orb core and its driver, against the software and ORB-SLAM3's recorded output."""

import numpy as np
import orb_commands as commands
import pytest
import skimage.data
from support import ROOT, assert_equals_recorded, assert_same_features, needs_compiler, noise, outside, photo

from senseline import hw, io, orb
from senseline.hw.design import elaborate
from senseline.orb.common.commands import MOST_KEYPOINTS
from senseline.orb.rtl import Driver, OrbCore, Simulator
from senseline.orb.rtl.extractor.model import Model, packet

pytestmark = needs_compiler
SMALL, FAST = OrbCore(), OrbCore(pixels_per_clock=8)


@pytest.fixture(params=[SMALL, FAST], ids=["small", "fast"])
def core(request):
    return request.param


def trial_of(*sent):
    model = Model()
    for command in sent:
        assert len(model.exchange(*command)) <= command[2]
    return model.trial()


def check(core, trial, **stalls):
    run = hw.simulate(core, trial.stimulus, **stalls)
    assert (run.output.differences(trial.expected), run.frame_errors) == (0, 0)
    return run


def scans(core, image, threshold, width, height):
    """Each command that this core has for finding corners or making the next level."""
    sent = [commands.resize(image, width, height), commands.detect(image, threshold)]
    return sent + [commands.search(image, threshold, width, height)] * (core == FAST)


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
def test_sizes_and_settings(core, shape, options):
    image, mask = photo(*shape), noise(*shape, values=[0, 1, 1, 1, 1, 1])
    driver = Driver(Simulator(core), orb.Parameters(**options))
    assert driver(image) == orb.extract(image, **options)
    assert driver(image, mask) == orb.extract(image, mask, **options)


def test_no_corner_is_dropped_and_more_keypoints_than_a_command_holds_are_described(core):
    dots = np.zeros((110, 112), np.uint8)
    dots[::2, ::2] = noise(55, 56) | 64
    options = {"n_features": 10**6, "n_levels": 2, "threshold": 1, "min_threshold": 1}
    image = np.hstack([dots, noise(110, 100)])
    found = Driver(Simulator(core), orb.Parameters(**options))(image)
    assert (found.octave == 0).sum() > MOST_KEYPOINTS and found == orb.extract(image, **options)


@pytest.mark.parametrize("width", range(72, 80))
def test_every_width_of_the_last_word_under_stalls(core, width):
    """The keypoints lie in the corners, where samples are blurred from mirrored pixels."""
    rng, image = np.random.default_rng(width), noise(70 + width % 3, width, width)
    xy = np.array([(x, y) for y in (19, len(image) - 20) for x in (19, 20, width - 21, width - 20)])
    sent = [commands.describe(image, xy), *scans(core, image, 5, width - 9, 61), commands.describe(image, xy)]
    for _, pixels, _ in sent:
        pixels[:, width:] = 99
    stalls = {"offer": rng.random(37) < 0.7, "accept": rng.random(401) < [0.05, 0.6][width % 2]}
    check(core, trial_of(*sent), **stalls)


def test_samples_next_to_each_edge(core):
    """A wedge turns the keypoints through every angle, so the furthest samples reach the mirrored pixels."""
    sent = []
    for turn in np.arange(0, 360, 15):
        y, x = np.indices((68, 67)) - 33
        ramp = 128 + 0.9 * (x * np.cos(np.radians(turn)) + y * np.sin(np.radians(turn)))
        image = (ramp + noise(68, 67, turn) // 2 - 64).astype(np.uint8)
        sent.append(commands.describe(image, [(19, 19), (47, 19), (19, 48), (47, 48)]))
    check(core, trial_of(*sent))


def test_rows_are_held_back_for_keypoints_that_crowd_or_lie_far_apart(core):
    xy = [*((x, 19) for x in range(19, 60)), (30, 200), *((40, y) for y in range(340, 381))]
    check(core, trial_of(commands.describe(noise(400, 80), xy)))


def test_a_blank_patch_has_the_angle_zero(core):
    check(core, trial_of(commands.describe(np.full((67, 72), 9, np.uint8), [(30, 30)])))


def after(core, faulty, good):
    """Return the reply to the packets `faulty`, after checking the command `good` that follows them."""
    stimulus, expected = trial_of(good)
    run = hw.simulate(core, hw.Beats.join([*map(packet, faulty), stimulus]))
    end, _ = np.flatnonzero(run.output.last)
    assert (run.output[end + 1 :].differences(expected), run.frame_errors) == (0, 1)
    return run.output.data[: end + 1].copy().view("<u8").ravel().tolist()


def damaged(command, fault):
    head, pixels = command[0].copy(), command[1].ravel()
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
    return head, pixels


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        *((fault, 1) for fault in ("few pixels", "many pixels", "no table", "long table")),
        *((fault, 2) for fault in [("operation", 5), ("width", 1025), ("width", 0), ("height", 66)]),
    ],
    ids=str,
)
def test_a_damaged_command_gets_its_status_and_spares_the_next(core, fault, status):
    image = noise(67, 72)
    for command in (*scans(core, image, 20, 60, 50), commands.describe(image, [(20, 20), (30, 40)])):
        assert after(core, damaged(command, fault), command)[-1] == status


def test_a_tables_length_does_not_wrap():
    head, pixels, _ = command = commands.describe(noise(67, 72), [(30, 30)])
    assert after(SMALL, [np.vstack([head, head[[1] * 2**16]]), pixels], command) == [1]


def test_the_small_core_refuses_to_search():
    image = noise(67, 72)
    assert after(SMALL, commands.search(image, 20, 60, 50)[:2], commands.detect(image, 20)) == [2]


def changed(command, word, field, value):
    command[0][1 + word, field] = value
    return command


def resized(command, entries):
    head = np.resize(command[0], (1 + entries, 4))
    head[0, 3] = entries
    return head, *command[1:]


WRONG_TABLES = {
    "out of order": lambda image: commands.describe(image, [(30, 40), (30, 39)]),
    **{
        f"point {xy}": lambda image, xy=xy: commands.describe(image, [xy])
        for xy in [(18, 30), (51, 30), (30, 18), (30, 61), (8192 + 30, 30)]
    },
    "no cell": lambda image: changed(commands.detect(image, 20), 0, 1, 0),
    "no cell height": lambda image: changed(commands.detect(image, 20), 0, 2, 0),
    "threshold": lambda image: commands.detect(image, 256),
    "two settings": lambda image: resized(commands.detect(image, 20), 2),
    "one tap": lambda image: resized(commands.resize(image, 60, 50), 1),
    "a row's tap missing": lambda image: resized(commands.resize(image, 60, 50), 72 + 79),
    "weight": lambda image: changed(commands.resize(image, 60, 50), 1, 0, 2049),
    "lane": lambda image: changed(commands.resize(image, 60, 50), 1, 1, 3),
    "a tap in the padding": lambda image: changed(
        changed(commands.resize(image, 60, 50), 71, 2, 1), 71, 1, 4
    ),
}


@pytest.mark.parametrize("fault", WRONG_TABLES)
def test_a_wrong_table_is_refused_and_spares_the_next_command(core, fault):
    image = noise(80, 70)
    assert after(core, WRONG_TABLES[fault](image)[:2], commands.describe(image, [(19, 19), (50, 60)])) == [3]


@pytest.mark.parametrize("fault", ["pieces", "lost head", "lost pixels"])
def test_after_packets_are_split_or_lost_a_later_command_is_answered(core, fault):
    image = noise(80, 120)
    head, pixels, _ = command = commands.detect(image, 20)
    faulty = {
        "pieces": [head, *np.split(pixels.ravel(), [8184])],
        "lost head": [pixels],
        "lost pixels": [head],
    }
    stimulus, expected = trial_of(command)
    # A lone head takes the next one for its pixels, so that costs a second command.
    repeats = [stimulus] * (1 + (fault == "lost pixels"))
    run = hw.simulate(core, hw.Beats.join([*map(packet, faulty[fault]), *repeats]))
    assert run.frame_errors and run.output[-len(expected) :].differences(expected) == 0


def test_every_register_has_a_name(core):
    assert "unnamed" not in elaborate(core).verilog


def test_the_driver_reports_faults():
    with pytest.raises(OSError, match="failed to resize: it refused the header"):
        Driver(Simulator(SMALL))(noise(90, 1025))
    with pytest.raises(ValueError, match="4097x67, over the core's"):
        orb.extract(noise(67, 4097), backend="rtl")
    with pytest.raises(ValueError, match="must be 4 or 8, not 2"):
        OrbCore(pixels_per_clock=2)


def test_the_clocks_for_a_frame(core):
    run = check(core, core.trial(photo(480, 752)))
    assert run.sent_at[-1] < (410_000 if core == FAST else 910_000)
