"""One camera's frames from folders and video, with their times."""

import numpy as np
import pytest
from PIL import Image
from recordings import PERIOD, START, write_euroc, write_images
from support import noise, photo, write_video

from senseline import io

TIMES = [START + number * PERIOD for number in range(3)]


def times(path):
    return [shot.time_ns for shot in io.shots(path)]


def data_set(root, folder, names, index, text):
    path = write_images(root / folder, names)
    (root / index).write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_euroc_gives_its_first_camera_from_any_level(tmp_path):
    root = write_euroc(tmp_path, TIMES, [time + 1 for time in TIMES])
    for path in (root, root / "mav0", root / "mav0/cam0", root / "mav0/cam0/data"):
        assert times(path) == TIMES
        assert [frame[0, 0] for frame in io.read_frames(path)] == [0, 1, 2]
    assert times(root / "mav0/cam1") == [time + 1 for time in TIMES]


@pytest.mark.parametrize(
    "text",
    [
        f"#timestamp [ns],filename\n{START},b.png\n{START + 1},a.png\n",
        f'Flight 1;\n\n"time";"file"\n"{START}";"b.png";\n;;\n"{START + 1}";"A.PNG";\n',
        f"#NOTE! Two frames\n####\n#5,c.png\n{START},b.png\n{START + 1},a.png\n",
        f"{START}\tb.png\r\n{START + 1}\tdata\\a.png".encode("utf-16"),
    ],
)
def test_eurocs_index_gives_times_and_order(tmp_path, monkeypatch, text):
    monkeypatch.chdir(data_set(tmp_path, "cam0/data", "ab", "cam0/data.csv", text))
    assert [(shot.path.name, shot.time_ns) for shot in io.shots(".")] == [
        ("b.png", START),
        ("a.png", START + 1),
    ]
    assert times("a.png") == [START + 1]


def test_names_that_are_times(tmp_path):
    names = [17, "1305031102.175304", START, 20240101120000123]
    assert times(write_images(tmp_path, names)) == [None, 1305031102175304000, None, START]


def test_kitti_odometry(tmp_path):
    write_images(tmp_path / "image_1", ["000000"])
    text = "0.000000e+00\n1.037359e-01\n2.073381e-01\n4.705816e+02\n"
    folder = data_set(tmp_path, "image_0", ["000000", "000001", "000003"], "times.txt", text)
    assert times(tmp_path) == times(folder) == [0, 103735900, 470581600000]
    assert times(folder / "000003.png") == [470581600000]


def test_kitti_raw_with_a_lost_frame(tmp_path):
    text = "2011-09-26 13:02:25.964389445\n\n2011-09-26 13:02:26.1\n"
    data_set(tmp_path, "image_00/data", ["0000000000", "0000000002"], "image_00/timestamps.txt", text)
    assert times(tmp_path) == [np.datetime64(line, "ns").astype(int) for line in text.split("\n")[::2]]


def test_tum(tmp_path):
    write_images(tmp_path / "depth", "ab")
    text = (
        "# color images\n# timestamp filename\n1305031102.175304 rgb/a.png\n1305031102.211214001 rgb/b.png\n"
    )
    folder = data_set(tmp_path, "rgb", "ab", "rgb.txt", text)
    assert times(tmp_path) == times(folder) == [1305031102175304000, 1305031102211214001]


@pytest.mark.parametrize(
    ("folder", "index", "text"),
    [("data", "data.csv", "id,file\n1,0.png\n"), ("rgb", "rgb.txt", "0.png\n"), ("a", "times.txt", "1\n")],
)
def test_other_lists_are_not_taken_for_times(tmp_path, folder, index, text):
    assert times(data_set(tmp_path, folder, [0], index, text)) == [None]


@pytest.mark.parametrize(
    ("folder", "index", "text", "reason"),
    [
        ("cam0/data", "cam0/data.csv", "1.40364E+18,0.png", "line 1 .* rounded"),
        ("cam0/data", "cam0/data.csv", "5,0.png\n6", "line 2 should be a time and then"),
        ("cam0/data", "cam0/data.csv", "5,0.png\n6,0.png", "line 2 gives 0.png a second time"),
        ("cam0/data", "cam0/data.csv", '"1,403,636",0.png', "line 1 should be"),
        ("cam0/data", "cam0/data.csv", "n/a,0.png\n6,1.png", "line 1 should be"),
        ("cam0/data", "cam0/data.csv", "", "no line"),
        ("cam0/data", "cam0/data.csv", "5,0.png\n#VALUE!,1.png", "line 2 has a spreadsheet's error"),
        ("cam0/data", "cam0/data.csv", '#time [ns]\n"#N/A";"0.png"\n6;1.png', "line 2 has a spreadsheet's"),
        ("image_0", "times.txt", "0.0\n#DIV/0!\n0.2", "line 2 has a spreadsheet's error"),
        ("rgb", "rgb.txt", "1.5 rgb/0.png\n#NAME? rgb/1.png", "line 2 has a spreadsheet's error"),
        ("image_0", "times.txt", "0.0\n", "none for frame 1"),
        ("image_0", "times.txt", "0.0\nnan\n0.2", "line 2 should be seconds"),
        ("rgb", "rgb.txt", f"{START} rgb/0.png", "a time in seconds"),
    ],
)
def test_a_damaged_index_is_refused_by_name(tmp_path, folder, index, text, reason):
    with pytest.raises(ValueError, match=f"cannot read .*{index}: .*{reason}"):
        times(data_set(tmp_path, folder, [0, 1], index, text))


@pytest.mark.parametrize(
    ("name", "expected"), [("a.mp4", [0, 33333333, 66666667]), ("a.mjpeg", [None, None, None])]
)
def test_video(tmp_path, name, expected):
    write_video(tmp_path / name, [noise(32, 48)] * 3, "mjpeg", "yuvj420p", rate=30)
    assert times(tmp_path / name) == expected


@pytest.mark.parametrize("suffix", ["avi", "mp4"])
def test_video_whose_frames_are_stored_out_of_order(tmp_path, suffix):
    frames = [photo(64, 120)[:, shift : shift + 96].copy() for shift in range(12)]
    write_video(tmp_path / f"a.{suffix}", frames, "libx264", "yuv420p", rate=25)
    assert times(tmp_path / f"a.{suffix}") == [40_000_000 * number for number in range(12)]


def test_a_folder_of_several_kinds_goes_on_past_a_damaged_image(tmp_path):
    pages = [Image.fromarray(noise(4, 6, seed)) for seed in range(2)]
    pages[0].save(write_images(tmp_path, [10]) / "2.tif", save_all=True, append_images=pages[1:])
    (tmp_path / "1.png").write_text("no picture")
    shots = list(io.shots(tmp_path))
    assert [(shot.path.stem, shot.number) for shot in shots] == [
        ("1", None),
        ("2", 0),
        ("2", 1),
        ("10", None),
    ]
    np.testing.assert_array_equal(shots[2].read(), pages[1])
    with pytest.raises(ValueError, match=r"1\.png"):
        shots[0].read()


def test_an_empty_folder_and_a_missing_file(tmp_path):
    with pytest.raises(ValueError, match="no images or videos"):
        io.read_frames(tmp_path)
    with pytest.raises(FileNotFoundError):
        io.shots(tmp_path / "absent.png")
