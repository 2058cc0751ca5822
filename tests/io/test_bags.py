"""Bags: their containers, topics, encodings and times."""

import sqlite3
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest
from recordings import DELAY, PERIOD, START, compressed, image, write_bag, write_images
from support import noise, photo

from senseline import io

FRAMES = [noise(40, 60, seed) for seed in range(3)]
TIMES = [START + number * PERIOD for number in range(3)]
MESSAGES = [("/cam/image_raw", time, image(frame)) for time, frame in zip(TIMES, FRAMES, strict=True)]
RANDOM = np.random.default_rng(0).integers(0, 1 << 16, (21, 30, 4), np.uint16)
BYTES = (RANDOM >> 8).astype(np.uint8)


@pytest.fixture
def read(tmp_path):
    """A function that puts messages through a bag."""

    def through(*messages, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.bag"
        write_bag(path, [("/a", START + place, each) for place, each in enumerate(messages)])
        return np.squeeze(list(io.read_frames(path, **options)))

    return through


@pytest.mark.parametrize(
    ("name", "storage", "compression", "inner"),
    [
        *(("a.bag", None, each, "") for each in (None, "BZ2", "LZ4")),
        *(("a", "sqlite3", each, "") for each in (None, "FILE", "MESSAGE")),
        *(("a", "mcap", each, "") for each in (None, "STORAGE")),
        ("a", "sqlite3", None, "a.db3"),
        ("a", "mcap", None, "a.mcap"),
    ],
)
def test_containers(tmp_path, name, storage, compression, inner):
    path = write_bag(tmp_path / name, MESSAGES, storage, compression) / inner
    shots = list(io.shots(path))  # They are read after the bag has been closed.
    assert [shot[:3] for shot in shots] == [(path, *each) for each in enumerate(TIMES)]
    np.testing.assert_array_equal([shot.read() for shot in shots], FRAMES, strict=True)
    assert all(shot.read().flags.writeable and shot.read().flags.c_contiguous for shot in shots)


def test_a_bag_with_no_definitions_of_its_types(tmp_path):
    path = write_bag(tmp_path / "a", MESSAGES) / "a.db3"
    with closing(sqlite3.connect(path)) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    np.testing.assert_array_equal(list(io.read_frames(path)), FRAMES)


def test_a_zero_stamp_gives_way_to_the_time_of_receipt(tmp_path):
    path = write_bag(tmp_path / "a.bag", [("/a", 0, image(FRAMES[0]))])
    assert next(io.shots(path)).time_ns == START + DELAY


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "channels", "code"),
    [
        *[("rgb8", 3, "RGB2GRAY"), ("bgr8", 3, "BGR2GRAY"), ("8UC3", 3, "BGR2GRAY")],
        *[("rgba8", 4, "RGBA2GRAY"), ("bgra8", 4, "BGRA2GRAY")],
        *[("yuv422", 2, "YUV2GRAY_UYVY"), ("uyvy", 2, "YUV2GRAY_UYVY")],
        *[("yuyv", 2, "YUV2GRAY_YUYV"), ("yuv422_yuy2", 2, "YUV2GRAY_YUYV")],
    ],
)
def test_colour_as_opencv_converts_it(read, encoding, channels, code, padding):
    pixels = BYTES[..., :channels].copy()
    expected = cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{code}"))
    np.testing.assert_array_equal(read(image(pixels, encoding, padding)), expected, strict=True)


@pytest.mark.parametrize("order", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize("size", [(21, 30), (20, 29), (3, 3)])
def test_bayer_as_opencv_converts_it(read, order, size):
    code, deep = getattr(cv2, f"COLOR_Bayer{order.upper()}2GRAY"), RANDOM[: size[0], : size[1], 0].copy()
    actual = read(image(deep, f"bayer_{order}16", 1, big=True), bits=16)
    np.testing.assert_array_equal(actual, cv2.cvtColor(deep, code) >> 8)
    mosaic = (deep >> 8).astype(np.uint8)
    png = compressed(cv2.imencode(".png", mosaic)[1], f"bayer_{order}8; png compressed ")
    for actual in (read(image(mosaic, f"bayer_{order}8", 2)), read(png)):
        # OpenCV's vector code for 8 bits rounds more coarsely than its plain code, which 16 bits use.
        np.testing.assert_array_equal(actual, cv2.cvtColor(mosaic.astype(np.uint16), code))
        np.testing.assert_allclose(actual, cv2.cvtColor(mosaic, code).astype(int), atol=1)


@pytest.mark.parametrize("encoding", ["mono16", "16UC1"])
@pytest.mark.parametrize("big", [False, True])
def test_deep_values_follow_the_rule_for_files(read, encoding, big):
    message = image(FRAMES[0].astype(np.uint16) << 4, encoding, 3, big)
    np.testing.assert_array_equal(read(message, bits=12), FRAMES[0])
    np.testing.assert_array_equal(read(message, range=(0, 255 << 4)), FRAMES[0])
    with pytest.raises(ValueError, match=r"\.bag: .*bits=12"):
        read(message)


def test_the_first_frame_that_is_not_blank_settles_the_depth(tmp_path):
    frames = [0 * RANDOM[..., 0], RANDOM[..., 0], RANDOM[..., 0] >> 4]
    path = write_bag(tmp_path / "a.bag", [("/a", TIMES[n], image(frames[n], "mono16")) for n in range(3)])
    np.testing.assert_array_equal(list(io.shots(path))[2].read(), frames[2] >> 8)


def test_other_layouts(read):
    grey = BYTES[:20, :, 0]
    np.testing.assert_array_equal(read(image(grey, "8UC1")), grey)
    np.testing.assert_array_equal(read(image(np.vstack([grey, grey[:10]]), "nv12", height=20)), grey)
    np.testing.assert_array_equal(read(image(grey.astype("f4"), "32FC1"), range=(0, 255)), grey)
    expected = cv2.cvtColor(BYTES[..., :3], cv2.COLOR_BGR2GRAY)
    np.testing.assert_array_equal(read(image(RANDOM[..., :3], "bgr16")), expected)


@pytest.mark.parametrize(
    ("suffix", "kind"), [(".png", "png"), (".jpg", "jpeg"), (".jpg", "rgb8; jpeg compressed bgr8")]
)
def test_compressed_images(read, suffix, kind):
    data = cv2.imencode(suffix, np.dstack([photo(40, 60), photo(60, 40).T, FRAMES[0] // 9]))[1]
    expected = cv2.cvtColor(cv2.imdecode(data, cv2.IMREAD_COLOR), cv2.COLOR_BGR2GRAY)
    np.testing.assert_allclose(read(compressed(data, kind)), expected.astype(int), atol=suffix == ".jpg")


def test_a_damaged_message_fails_only_when_it_is_read(tmp_path):
    data = cv2.imencode(".png", FRAMES[0])[1]
    messages = [("/a", TIMES[n], compressed(each, "png")) for n, each in enumerate([data, data[:99], data])]
    _, damaged, last = io.shots(write_bag(tmp_path / "a.bag", messages))
    np.testing.assert_array_equal(last.read(), FRAMES[0])
    with pytest.raises(ValueError, match=r"cannot read frame 1 of .*a\.bag"):
        damaged.read()


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (image(FRAMES[0], "yuv411"), "'yuv411' is not supported"),
        (image(FRAMES[0], "rgb8"), "60x40 rgb8 image with a step of 60"),
        (image(FRAMES[0], height=41), "cannot have 2,400 bytes"),
        (image(FRAMES[0], width=0), "0x40"),
        (image(FRAMES[0], width=70_000), "over the limit"),
        (image(FRAMES[0][:2], "bayer_rggb8"), "3 pixels on a side"),
        (compressed(b"\0" * 20, "16UC1; compressedDepth png"), "compressedDepth png' is not supported"),
        (compressed(b"", "jpeg"), "not an image"),
    ],
)
def test_messages_that_are_refused(read, message, reason):
    with pytest.raises(ValueError, match=rf"cannot read .*\.bag: .*{reason}"):
        read(message)


def test_choosing_a_topic(tmp_path):
    path = write_bag(tmp_path / "a.bag", [*MESSAGES, ("/other", START, image(FRAMES[2]))])
    listed = r"/cam/image_raw \(3 frames\), /other \(1 frame\)"
    with pytest.raises(ValueError, match=f"topic=.*{listed}"):
        list(io.shots(path))
    with pytest.raises(ValueError, match=f"no images on the topic /absent, only on {listed}"):
        list(io.shots(path, topic="/absent"))
    np.testing.assert_array_equal(list(io.read_frames(path, topic="other")), FRAMES[2:])
    with pytest.raises(ValueError, match="no messages of the types"):
        list(io.shots(write_bag(tmp_path / "empty.bag", [])))
    with pytest.raises(ValueError, match="topic=` is for bags"):
        io.read_frames(write_images(tmp_path / "images", [0]), topic="/other")


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
@pytest.mark.parametrize(("name", "inner"), [("a.bag", ""), ("a", "a.db3"), ("a", "a.mcap")])
def test_a_cut_off_bag_is_an_error_that_names_it(tmp_path, name, inner, kept):
    path = write_bag(tmp_path / name, MESSAGES, "mcap" if inner == "a.mcap" else "sqlite3")
    data = (path / inner).read_bytes()
    (path / inner).write_bytes(data[: int(kept * len(data))])
    for given in {path, path / inner}:
        with pytest.raises(ValueError, match=f"cannot read {given}: it is damaged"):
            list(io.read_frames(given))


def test_lost_messages_are_an_error_after_the_others(tmp_path):
    path, frames = write_bag(tmp_path / "a", MESSAGES), []
    with closing(sqlite3.connect(path / "a.db3")) as database:
        database.executescript("DELETE FROM messages WHERE id = 3")
    with pytest.raises(ValueError, match="cut off after 2 of the 3 messages"):
        frames.extend(io.read_frames(path))
    assert len(frames) == 2


def test_a_missing_file_or_library(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"cannot read absent\.bag"):
        list(io.shots("absent.bag"))
    path = write_bag(tmp_path / "a.bag", MESSAGES)
    monkeypatch.setitem(sys.modules, "rosbags", None)
    with pytest.raises(ImportError, match="'bags' extra"):
        list(io.shots(path))


def test_bags_in_folders(tmp_path):
    bags = [write_bag(tmp_path / name, MESSAGES) for name in ("a.bag", "b")]
    assert io.find_inputs(tmp_path) == bags
    assert io.list_inputs(bags[1]).parts() == [bags[1] / "metadata.yaml", bags[1] / "b.db3"]
    assert len(list(io.read_frames(tmp_path))) == 6
    (write_images(tmp_path / "c", [0]) / "metadata.yaml").write_text("camera: mine")
    listing = io.list_inputs(tmp_path)
    assert listing.files == [tmp_path / "c/0.png"]
    assert listing.summary(doubtful=True) == "bags, which are read beside images only if named (2)"


def test_stamps_that_count_from_zero_keep_their_zero(tmp_path):
    stamps = [0, 0, 50_000_000]
    bag = write_bag(tmp_path / "a.bag", [("/camera", stamp, image(noise(4, 6))) for stamp in stamps])
    assert sorted(shot.time_ns for shot in io.shots(bag)) == stamps
