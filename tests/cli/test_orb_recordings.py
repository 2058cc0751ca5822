"""`senseline orb` and `orb.extract_files` on recordings that have times."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from recordings import PERIOD, START, image, write_bag, write_euroc
from support import photo, write_video

from senseline import io, orb

FRAMES = [photo(100, 140)[:, shift : shift + 120] for shift in (0, 10)]
TIMES = [START, START + PERIOD]
MESSAGES = [("/cam0", time, image(frame)) for time, frame in zip(TIMES, FRAMES, strict=True)]


@pytest.mark.parametrize("name", ["run.bag", "run"])
def test_a_bag(senseline, name):
    write_bag(name, [*MESSAGES, ("/cam1", TIMES[1], image(FRAMES[0]))])
    refused = senseline("orb", name, "-o", "out")
    assert refused.status == 1 and "/cam0 (2 frames), /cam1 (1 frame)" in refused.err
    results = senseline("orb", name, "--topic", "/cam0", "-o", "out", "--json").json["results"]
    assert [(each["input"], each["frame"], each["time_ns"], each["output"]) for each in results] == [
        (name, number, TIMES[number], f"out/run/00000{number}.npz") for number in range(2)
    ]
    saved = orb.Features.load("out/run/000001.npz")
    assert (saved, saved.time_ns) == (orb.extract(FRAMES[1]), TIMES[1])
    assert senseline("orb", name, "--topic", "/cam1", "-o", "out").status == 0
    assert [path.name for path in Path("out/run").iterdir()] == ["000000.npz"]
    assert "give -o a folder" in senseline("orb", name, "-o", "one.npz").err


def test_a_bags_files_are_never_replaced(senseline):
    write_bag("run", MESSAGES)
    Path("plot.png").symlink_to("run/run.db3")
    assert "one of the inputs" in senseline("orb", "run", "--plot", "plot.png", "--force").err
    Path("out/run").mkdir(parents=True)
    Path("out/run/000000.npz").hardlink_to("run/metadata.yaml")
    with pytest.raises(FileExistsError, match="one of the inputs"):
        orb.Destination("out", io.list_inputs("run"))


def test_times_from_an_index_and_a_video(senseline):
    folder = write_euroc("MH", [5, 7]) / "mav0/cam0/data"
    write_video("clip.mkv", FRAMES)
    for given, expected in [
        ("MH", [5, 7]),
        (folder, [5, 7]),
        (folder / "7.png", [7]),
        ("clip.mkv", [0, 10**8]),
    ]:
        assert [each["time_ns"] for each in senseline("orb", given, "--json").json["results"]] == expected
        assert [frame.time_ns for frame in orb.extract_files(given)] == expected
    assert "--topic is for bags" in senseline("orb", "MH", "--topic", "/cam0").err


def test_a_damaged_index_is_reported_once_and_its_images_are_read(senseline):
    (write_euroc("MH", [5, 7]) / "mav0/cam0/data.csv").write_text("5,5.png\n7")
    done = senseline("orb", "MH", "--json")
    assert (done.status, done.json["frames"], done.err.count("data.csv: line 2")) == (1, 2, 1)


def test_a_result_is_an_ordinary_npz_file(tmp_path):
    features = orb.extract(FRAMES[0])[::2]
    features.save(tmp_path / "ours.npz")
    np.savez(tmp_path / "theirs.npz", **features.stored(), format_version=1)
    with zipfile.ZipFile(tmp_path / "ours.npz") as ours, zipfile.ZipFile(tmp_path / "theirs.npz") as theirs:
        assert ours.namelist() == theirs.namelist()
        assert list(map(ours.read, ours.namelist())) == list(map(theirs.read, theirs.namelist()))
