import struct
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from support import noise, photo, python, write_video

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
    with pytest.raises(ValueError, match="bits=12"):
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
    with pytest.raises(ImportError, match="'video' extra"):
        next(io.read_frames("clip.mp4"))


@pytest.mark.parametrize(
    "names",
    [
        ["9.95", "10", "10.05", "10.1", "10.15", "10.2"],
        ["t_1.5_left", "t_1.55_left", "t_1.6_left"],
        ["cam0.10.05", "cam0.10.1", "cam0.10.15", "cam0.10.2"],
        ["page 1.9", "page 1.10", "page 1.11"],
        ["2024.1.9", "2024.1.10", "2024.2.1"],
    ],
)
def test_decimals_sort_as_numbers_and_counts_as_counts(tmp_path, names):
    for name in names:
        (tmp_path / f"{name}.png").touch()
    assert [path.stem for path in io.find_inputs(tmp_path)] == names


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_every_display_matrix(tmp_path, turns, mirrored):
    """The matrix takes the point (x, y), as a row, to where it is shown."""
    write_video(tmp_path / "a.mov", FRAMES[:2], "png")
    (a, b), (c, d) = matrix = np.diag([1 - 2 * mirrored, 1]) @ np.linalg.matrix_power(
        [[0, 1], [-1, 0]], turns
    )
    data = bytearray((tmp_path / "a.mov").read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    (tmp_path / "a.mov").write_bytes(data)
    shown = np.moveaxis(np.indices(FRAMES[0].shape)[::-1], 0, -1) @ matrix
    x, y = np.moveaxis(shown - shown.min(axis=(0, 1)), -1, 0)
    np.testing.assert_array_equal([frame[y, x] for frame in io.read_frames(tmp_path / "a.mov")], FRAMES[:2])


def test_a_videos_tags_may_be_in_any_encoding(tmp_path):
    write_video(tmp_path / "a.avi", FRAMES)
    whole = (tmp_path / "a.avi").read_bytes()
    assert b"Lavf" in whole
    (tmp_path / "a.avi").write_bytes(whole.replace(b"Lavf", "Café".encode("latin-1")))
    np.testing.assert_array_equal(list(io.read_frames(tmp_path / "a.avi")), FRAMES)


def test_damaged_h264_is_an_error_on_any_number_of_threads(tmp_path):
    write_video(
        tmp_path / "a.mp4", [frame // 2 + noise(96, 128) // 16 for frame in FRAMES], "libx264", "yuv420p"
    )
    whole, flagged = (tmp_path / "a.mp4").read_bytes(), 0
    for at in range(len(whole) // 10, len(whole) * 7 // 10, len(whole) // 20):
        (tmp_path / "b.mp4").write_bytes(whole[:at] + bytes(512) + whole[at + 512 :])
        try:
            with av.open(tmp_path / "b.mp4") as file:
                file.streams.video[0].codec_context.thread_count = 1
                if not any(frame.is_corrupt for frame in file.decode(video=0)):
                    continue
        except av.FFmpegError:
            continue
        flagged += 1
        with pytest.raises(ValueError, match="damaged"):
            list(io.read_frames(tmp_path / "b.mp4", threads=4))
    assert flagged


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("flv", "flv"),
        ("wmv", "wmv2"),
        ("mkv", "mpeg4"),
        ("mp4", "libx264"),
        ("ts", "libx264"),
        ("avi", "mpeg4"),
    ],
)
@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("rate", [1, Fraction(1, 5)], ids=str)
def test_a_slow_video_is_whole(tmp_path, suffix, codec, count, rate):
    write_video(tmp_path / f"a.{suffix}", FRAMES[:count], codec, "yuv420p", rate=rate)
    assert len(list(io.read_frames(tmp_path / f"a.{suffix}"))) == count


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.parametrize("codec", ["libx264", "ffv1"])
def test_one_thread_means_one_for_decoding_too(tmp_path, codec):
    write_video(tmp_path / "a.mkv", FRAMES, codec, "yuv420p")
    probe = (
        "import os; from senseline import orb\n"
        "print({len(os.listdir('/proc/self/task')) for _ in orb.extract_files('a.mkv', threads=1)})"
    )
    assert python("-c", probe, cwd=tmp_path, OPENBLAS_NUM_THREADS="1").stdout == "{1}\n"


def test_a_missing_video_is_a_missing_file():
    with pytest.raises(FileNotFoundError, match=r"cannot read absent\.mp4: No such file"):
        next(io.read_frames("absent.mp4"))


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("mkv", "ffv1"),
        ("avi", "mjpeg"),
        ("ts", "mpeg2video"),
        ("wmv", "wmv2"),
        ("flv", "flv"),
        ("y4m", "rawvideo"),
    ],
)
def test_a_video_that_lacks_only_its_last_moment_is_cut_off(tmp_path, suffix, codec):
    path = tmp_path / f"a.{suffix}"
    write_video(
        path,
        [noise(96, 128, seed) for seed in range(10)],
        codec,
        "yuvj420p" if codec == "mjpeg" else "yuv420p",
        rate=25,
    )
    assert len(list(io.read_frames(path))) == 10
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10 + 1])
    with pytest.raises(ValueError, match=r"cut off|damaged"):
        list(io.read_frames(path))


def test_frames_lost_inside_a_matroska_file_do_not_renumber_the_rest(tmp_path):
    write_video(tmp_path / "a.mkv", FRAMES)
    data, frames = (tmp_path / "a.mkv").read_bytes(), []
    (tmp_path / "a.mkv").write_bytes(
        data[: len(data) // 3].ljust(len(data) // 2, b"\0") + data[len(data) // 2 :]
    )
    with pytest.raises(ValueError, match="damaged"):
        frames.extend(io.read_frames(tmp_path / "a.mkv"))
    np.testing.assert_array_equal(frames[:-1], FRAMES[: len(frames) - 1])
    assert 5 < len(frames) < 12


def test_a_range_is_in_the_values_of_a_10_bit_colour_video(tmp_path):
    write_video(tmp_path / "a.mkv", [np.dstack([FRAMES[0]] * 3).astype(np.uint16) << 8], pixels="gbrp10le")
    for how in ({}, {"range": (0, 1020)}):
        np.testing.assert_allclose(next(io.read_frames(tmp_path / "a.mkv", **how)), FRAMES[0], atol=1)
