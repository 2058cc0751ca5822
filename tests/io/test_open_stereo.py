"""Two cameras' frames, and how they are paired."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from recordings import PERIOD, START, camera_info, image, write_bag, write_euroc, write_images
from support import noise, write_video

from senseline import io
from senseline.io.sequences import pairing

PICTURE = image(noise(40, 60))


def at(*frames):
    return [START + round(frame * PERIOD) for frame in frames]


def values(recording):
    return [tuple(shot and int(shot.read()[0, 0]) for shot in pair) for pair in recording]


def paired(left, right):
    """The places of the partners among two lists of times."""
    sides = ([io.Shot(Path(), *each, None) for each in enumerate(times)] for times in (left, right))
    return [tuple(shot and shot.number for shot in pair) for pair in pairing.by_time(*sides)]


def stereo_bag(path, left="/left/image_raw", right="/right/image_raw", more=(), **options):
    messages = [(left, time, PICTURE) for time in at(0, 1, 2)] + [(right, time, PICTURE) for time in at(0, 2)]
    return write_bag(path, sorted([*messages, *more], key=lambda each: each[1]), **options)


@pytest.mark.parametrize("seed", range(20))
def test_dropped_frames_and_jitter_never_shift_the_pairs(seed):
    rng = np.random.default_rng(seed)
    left, right = (np.flatnonzero(rng.random(60) < 0.8).tolist() for _ in range(2))
    pairs = paired(*(at(*(side + rng.uniform(-0.08, 0.08, len(side)))) for side in (left, right)))
    frames = [(None if a is None else left[a], None if b is None else right[b]) for a, b in pairs]
    assert frames == [(n if n in left else None, n if n in right else None) for n in sorted({*left, *right})]


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ([0, 1, 2], [0.4, 1.4, 2.4], []),
        ([0, 2, 4], [0, 1, 2, 3, 4], [(0, 0), (1, 2), (2, 4)]),
        ([0, 200], [1, 200], [(1, 1)]),
        ([0, 999, 2, 3], [0, 1, 2, 3], [(0, 0), (2, 2), (3, 3)]),
        ([0, 1, -999, 3], [0, 1, 2, 3], [(0, 0), (1, 1), (3, 3)]),
        ([8, 9, 0, 1], [8, 0, 1], [(0, 0), (2, 1), (3, 2)]),
        ([0, 1, 1, 2], [0, 1, 2], [(0, 0), (1, 1), (3, 2)]),
        ([0], [0.1], [(0, 0)]),
    ],
)
def test_odd_clocks(left, right, expected):
    pairs = paired(at(*left), at(*right))
    assert [pair for pair in pairs if None not in pair] == expected
    assert len(pairs) == len(left) + len(right) - len(expected)


def test_euroc(tmp_path):
    mav0 = write_euroc(tmp_path, at(0, 1, 3), at(1, 2, 3)) / "mav0"
    for inputs in (
        [tmp_path],
        mav0,
        [mav0 / "cam0", mav0 / "cam1"],
        [mav0 / "cam0/data", mav0 / "cam1/data"],
    ):
        recording = io.open_stereo(inputs)
        assert values(recording) == values(recording) == [(0, None), (1, 100), (None, 101), (2, 102)]
        assert (recording.calibration, recording.cameras, recording.length) == (mav0, (0, 1), 3)
        assert set(recording.files) == {*mav0.rglob("*.png"), *mav0.rglob("*.csv")}
    assert io.open_stereo([mav0 / "cam1", mav0 / "cam0"]).cameras == (1, 0)


@pytest.mark.parametrize("cameras", [(0, 1), (2, 3)])
def test_kitti(tmp_path, cameras):
    for number in range(cameras[0], 4):
        write_images(tmp_path / f"image_{number}", ["000000", "000001"], 10 * number)
    (tmp_path / "times.txt").write_text("0.0\n1.0e-1\n")
    (tmp_path / "calib.txt").touch()
    recording = io.open_stereo([tmp_path])
    assert values(recording) == [(10 * cameras[0] + n, 10 * cameras[1] + n) for n in range(2)]
    assert (recording.calibration, recording.cameras) == (tmp_path / "calib.txt", cameras)
    assert [left.time_ns for left, _ in recording] == [0, 10**8]


def test_without_times_by_name_and_then_by_order(tmp_path):
    left = write_images(tmp_path / "l", [1, 2, 10])
    by_name = io.open_stereo([left, write_images(tmp_path / "r", [0, 2, 11], 100)])
    assert values(by_name) == [(0, None), (None, 100), (1, 101), (2, None), (None, 102)]
    assert values(io.open_stereo([left, write_images(tmp_path / "s", "abc", 7)])) == [(0, 7), (1, 8), (2, 9)]
    with pytest.raises(ValueError, match=r"cannot pair the 3 frames of .* with the 2 of"):
        io.open_stereo([left, write_images(tmp_path / "t", "ab")])


def test_two_images_are_partners_whatever_their_times(tmp_path):
    files = sorted(write_images(tmp_path, at(0, 9)).iterdir())
    assert [(left.time_ns, right.time_ns) for left, right in io.open_stereo(files)] == [tuple(at(0, 9))]


def test_two_videos_and_damage_after_the_good_pairs(tmp_path):
    paths, frames, pairs = [tmp_path / "l.mkv", tmp_path / "r.mkv"], [noise(32, 48, n) for n in range(9)], []
    write_video(paths[0], frames)
    write_video(paths[1], frames[:8])
    assert values(io.open_stereo(paths)) == [(each[0, 0],) * 2 for each in frames[:8]] + [
        (frames[8][0, 0], None)
    ]
    paths[1].write_bytes(paths[1].read_bytes()[:9000])
    good = []
    with pytest.raises(ValueError, match="cut off"):
        good.extend(io.shots(paths[1]))
    with pytest.raises(ValueError, match=r"r\.mkv.*cut off"):
        pairs.extend(io.open_stereo(paths))
    assert len(pairs) == len(good) > 1


@pytest.mark.parametrize("name", ["a.bag", "a"])
def test_a_bag_with_its_calibration(tmp_path, name):
    infos = [
        ("/left/camera_info", START, camera_info()),
        ("/right/camera_info", START, camera_info(410, 0.1)),
    ]
    recording = io.open_stereo([stereo_bag(tmp_path / name, more=[*infos, ("/rgb", START, PICTURE)])])
    assert [tuple(shot and shot.number for shot in pair) for pair in recording] == [(0, 0), (1, None), (2, 1)]
    assert set(recording.files) == set(filter(Path.is_file, tmp_path.rglob("*")))
    assert (recording.topics, recording.length) == (("/left/image_raw", "/right/image_raw"), 3)
    for info, (_, _, (_, sent)) in zip(recording.camera_info, infos, strict=True):
        assert (info["image_width"], info["image_height"], info["distortion_model"]) == (60, 40, "plumb_bob")
        names = ["camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"]
        assert [info[name]["data"] for name in names] == [sent[key].tolist() for key in "kdrp"]


def test_rectified_topics_are_not_described_as_distorted(tmp_path):
    infos = [(f"/{side}/camera_info", START, camera_info()) for side in ("left", "right")]
    path = stereo_bag(tmp_path / "a.bag", "/left/image_rect", "/right/image_rect", infos)
    info = io.open_stereo([path]).camera_info[1]
    assert info["camera_matrix"]["data"] == [360, 0, 31, 0, 360, 21, 0, 0, 1]
    assert not any(info["distortion_coefficients"]["data"])


def test_a_camera_that_is_not_calibrated_has_no_info(tmp_path):
    infos = [(f"/{side}/camera_info", START, camera_info(0.0)) for side in ("left", "right")]
    assert io.open_stereo([stereo_bag(tmp_path / "a.bag", more=infos)]).camera_info is None


def test_choosing_topics(tmp_path):
    path = stereo_bag(tmp_path / "a.bag", more=[(f"/cam{n}/image_raw", START, PICTURE) for n in range(2)])
    with pytest.raises(ValueError, match=r"topics=.*/cam0/image_raw \(1 frame\), /cam1"):
        io.open_stereo([path])
    assert len(list(io.open_stereo([path], topics=["/cam0/image_raw", "cam1/image_raw"]))) == 1
    for topics, reason in [
        (["/a"], "`topics=`"),
        (["/a", "/b"], "topic /a"),
        (["/left/image_raw"] * 2, "both"),
    ]:
        with pytest.raises(ValueError, match=reason):
            io.open_stereo([path], topics=topics)


@pytest.mark.parametrize(("name", "storage"), [("a.bag", None), ("a", "sqlite3"), ("a", "mcap")])
def test_memory_stays_flat_when_a_topic_stops(tmp_path, name, storage):
    large = image(noise(250, 400))
    messages = [("/right", START, large), *(("/left", time, large) for time in at(*range(300)))]
    recording = io.open_stereo([write_bag(tmp_path / name, messages, storage)])
    tracemalloc.start()
    try:
        assert sum(1 for _ in recording) == 300
        assert tracemalloc.get_traced_memory()[1] < 100 * 250 * 400
    finally:
        tracemalloc.stop()


def test_inputs_that_are_refused(tmp_path):
    folder, bag = write_images(tmp_path / "a", [0]), stereo_bag(tmp_path / "a.bag")
    write_video(write_images(tmp_path / "b", [0]) / "1.mkv", [noise(32, 48)])
    for inputs, reason in [
        ([folder] * 3, "not 3 inputs"),
        ([folder], "give the left and the right"),
        ([folder / "0.png"], "give the left and the right"),
        ([folder, folder], "both"),
        ([folder, bag], "not with images"),
        ([folder, tmp_path / "b"], "only images"),
    ]:
        with pytest.raises(ValueError, match=reason):
            io.open_stereo(inputs)
    with pytest.raises(ValueError, match="topic=` is for bags"):
        io.open_stereo([folder, tmp_path / "b"], topics=["a", "b"])
    with pytest.raises(FileNotFoundError, match="absent"):
        io.open_stereo([folder, tmp_path / "absent"])
