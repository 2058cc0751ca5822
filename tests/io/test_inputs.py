import sys

import numpy as np
import pytest
from PIL import Image
from support import noise, photo, write_video

from senseline import io

FRAMES = [photo(120, 180)[:96, n : n + 128].copy() for n in range(30)]


def test_folders_in_natural_order_without_what_is_not_a_picture(tmp_path):
    wanted = ["cam0/data/9.png", "cam0/data/10.PNG", "cam1/clip.mp4", "rgb/1.033333.png", "rgb/1.100000.png"]
    for name in [
        *wanted,
        "cam0/data.csv",
        "cam0/data/._9.png",
        ".git/a.png",
        "depth/1.033333.png",
        "rgb.txt",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "cam1" / "loop").symlink_to(tmp_path)
    assert io.find_inputs(tmp_path) == [tmp_path / name for name in wanted]


@pytest.mark.parametrize("suffix", ["tif", "png", "gif"])
def test_every_page_of_a_file(tmp_path, suffix):
    first, *rest = map(Image.fromarray, FRAMES[:3])
    first.save(tmp_path / f"pages.{suffix}", save_all=True, append_images=rest)
    np.testing.assert_array_equal(list(io.read_frames(tmp_path / f"pages.{suffix}")), FRAMES[:3])


def test_lossless_video(tmp_path):
    write_video(tmp_path / "grey.mkv", FRAMES)
    np.testing.assert_array_equal(list(io.read_frames(tmp_path / "grey.mkv")), FRAMES)
    write_video(tmp_path / "deep.mkv", [frame.astype(np.uint16) << 4 for frame in FRAMES], pixels="gray16le")
    np.testing.assert_array_equal(list(io.read_frames(tmp_path / "deep.mkv", bits=12)), FRAMES)


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv", "ts"])
def test_compressed_video_comes_back_at_full_range(tmp_path, suffix):
    write_video(tmp_path / f"clip.{suffix}", FRAMES, "mpeg4", "yuv420p")
    frames = np.array(list(io.read_frames(tmp_path / f"clip.{suffix}")), float)
    assert abs(frames - FRAMES).mean() < 3


def test_a_dark_frame_does_not_stop_a_16_bit_video(tmp_path):
    frames = [FRAMES[0], FRAMES[1] >> 4, FRAMES[2]]
    write_video(tmp_path / "deep.mkv", [frame.astype(np.uint16) << 8 for frame in frames], pixels="gray16le")
    np.testing.assert_array_equal(list(io.read_frames(tmp_path / "deep.mkv")), frames)


def test_16_bit_colour_video_follows_the_rule_for_bits(tmp_path):
    write_video(tmp_path / "deep.mkv", [np.dstack([FRAMES[0]] * 3).astype(np.uint16) << 4], pixels="gbrp16le")
    np.testing.assert_array_equal(list(io.read_frames(tmp_path / "deep.mkv", bits=12)), FRAMES[:1])
    with pytest.raises(ValueError, match="--bits 12"):
        list(io.read_frames(tmp_path / "deep.mkv"))


def test_an_avi_file_cut_between_frames_is_an_error(tmp_path):
    path = tmp_path / "cut.avi"
    write_video(path, FRAMES)
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"00dc", len(data) // 2)])
    with pytest.raises(ValueError, match="cut off"):
        list(io.read_frames(path))


def test_a_phones_rotation_is_applied(tmp_path):
    write_video(tmp_path / "phone.mp4", FRAMES, "mpeg4", "yuv420p", rotation=-90)
    first = next(io.read_frames(tmp_path / "phone.mp4")).astype(float)
    assert abs(first - np.rot90(FRAMES[0], -1)).mean() < 3


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv"])
def test_a_cut_off_video_is_an_error(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    write_video(path, [noise(96, 128, seed) for seed in range(30)], "mpeg4", "yuv420p")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=f"cannot read .*cut.{suffix}"):
        list(io.read_frames(path))


def test_video_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ValueError, match="'video' extra"):
        next(io.read_frames("clip.mp4"))
