from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import photo, write_video

from senseline import orb

pytestmark = pytest.mark.usefixtures("senseline")


def save(name, shift=0):
    """Write a picture, and return it."""
    image = photo(150, 260)[:, shift : shift + 200].copy()
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(name)
    return image


def written(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_one_image_with_options_a_mask_and_a_picture(senseline):
    image = save("$a^$.png")
    mask = np.tri(*image.shape, dtype=bool)
    Image.fromarray(mask).save("mask.png")
    line = ["-n", 50, "--threshold", 30, "--mask", "mask.png", "--plot", "p.png", "--json"]
    done = senseline("orb", "$a^$.png", "-o", "new/f.npz", *line)
    expected = orb.extract(image, mask, n_features=50, threshold=30)
    assert done.status == 0
    assert orb.Features.load("new/f.npz") == expected
    assert done.json["results"] == [
        {
            "input": "$a^$.png",
            "frame": None,
            "time_ns": None,
            "features": len(expected),
            "output": "new/f.npz",
        }
    ]
    with Image.open("p.png") as picture:
        assert np.ptp(np.asarray(picture)[..., :3], axis=2).max() > 100  # coloured marks on a grey image


def test_csv(senseline):
    count = len(orb.extract(save("a.png")))
    assert senseline("orb", "a.png", "-o", "f.csv").status == 0
    assert senseline("orb", "a.png", "-o", "out", "--format", "CSV").status == 0
    assert Path("f.csv").read_text() == Path("out/a.csv").read_text()
    assert len(Path("f.csv").read_text().splitlines()) == count + 1


def test_many_inputs_keep_their_order_and_never_share_a_name(senseline):
    names = [
        "cam0/2.png",
        "cam0/10.png",
        "cam1/2.bmp",
        "cam1/2.png",
        "cam1/2.png.tif",
        "cam1/B.png",
        "cam1/b.tif",
    ]
    images = [save(name, shift) for shift, name in enumerate(names)]
    results = senseline("orb", "cam0", "cam1", "cam0/2.png", "-o", "out", "--json").json["results"]
    assert [result["input"] for result in results] == names
    assert len({name.lower() for name in written("out")}) == len(names)
    assert [orb.Features.load(result["output"]) for result in results] == orb.Extractor().batch(images)


def test_video(senseline):
    frames = [save("frame.png", shift) for shift in range(12)]
    write_video("clip.mkv", frames)
    assert senseline("orb", "clip.mkv", "-o", "out", "--plot", "p.svg").status == 0
    assert written("out") == [f"clip/{number:06}.npz" for number in range(12)]
    assert [orb.Features.load(f"out/{name}") for name in written("out")] == orb.Extractor().batch(frames)


def test_a_shorter_video_leaves_no_frames_of_the_one_it_replaces(senseline):
    for length in (5, 2):
        write_video("clip.mkv", [photo(90, 90)] * length)
        done = senseline("orb", "clip.mkv", "-o", "out")
    assert written("out") == ["clip/000000.npz", "clip/000001.npz"]
    assert "in place of 5 earlier results" in done.out


@pytest.mark.parametrize("plot", ["in/out/p.png", "in/out/p.jpg"])
def test_a_second_run_does_not_take_the_mask_or_the_drawing_for_frames(senseline, plot):
    save("in/a.png")
    save("in/mask.png")
    for _ in range(2):
        done = senseline("orb", "in", "-o", "in/out", "--mask", "in/mask.png", "--plot", plot, "--json")
        assert (done.status, done.json["frames"]) == (0, 1)


def test_a_mistyped_or_repeated_input_does_not_move_the_results(senseline):
    save("set/cam0/1.png")
    senseline("orb", "set/cam0", "typo", Path("set/cam0/1.png").absolute(), "-o", "out")
    assert written("out") == ["1.npz"]


def test_json_is_printed_on_failure_too(senseline):
    assert "no images" in senseline("orb", ".", "--json").json["errors"][0]["error"]
    assert "--n-levels" in senseline("orb", ".", "--n-levels", 0, "--json").json["errors"][0]["error"]


def test_unreadable_files_are_reported_and_the_rest_are_done(senseline):
    for name in ("in/1.png", "in/3.png"):
        save(name)
    Path("in/2.png").write_text("not a picture")
    Path("in/4.mp4").write_text("not a video")
    done = senseline("orb", "in", "in/missing.png", "-o", "out", "--json")
    assert done.status == 1
    assert written("out") == ["1.npz", "3.npz"]
    assert [error["input"] for error in done.json["errors"]] == ["in/2.png", "in/4.mp4", "in/missing.png"]
    assert done.err.count("cannot read") == 3


def test_a_12_bit_camera(senseline):
    image = save("a.png")
    Image.fromarray(image.astype(np.uint16) << 4).save("a.png")
    refused = senseline("orb", "a.png", "-o", "f.npz")
    assert (refused.status, "--bits 12" in refused.err, Path("f.npz").exists()) == (1, True, False)
    assert senseline("orb", "a.png", "-o", "f.npz", "--bits", 12).status == 0
    assert orb.Features.load("f.npz") == orb.extract(image)


def test_a_blank_image_is_a_result(senseline):
    Image.new("L", (40, 900)).save("blank.png")
    done = senseline("orb", "blank.png", "-o", "f.npz", "--plot", "p.pdf")
    assert (done.status, len(orb.Features.load("f.npz"))) == (0, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("orb a.png --plot a.png", "one of the inputs"),
        ("orb a.png --plot link.png", "one of the inputs"),
        ("orb a.png -o link.npz", "one of the inputs"),
        ("orb a.png --mask b.png --plot b.png", "one of the inputs"),
        ("orb --plot a.png b.png", "did not draw"),
        ("orb a.png -o f.json", "takes a folder"),
        ("match a.png f.csv", "images and .npz"),
        ("orb a.png --mask black.png", "allows nothing"),
        ("orb a.png -o b.png", "takes a folder"),
        ("orb a.png b.png -o f.npz", "give -o a folder"),
        ("orb a.png -o f.npz --format csv", "disagrees"),
        ("orb a.png -o b.png/f.npz", "cannot write"),
        ("orb a.png --plot p.xyz", "must end in"),
        ("orb a.png --scale-factor 1", "--scale-factor must"),
        ("orb a.png --backend gpu", "no back end"),
        ("orb a.png --mask small.png", "shape"),
        ("orb empty", "no images"),
        ("match a.png b.png --plot b.png", "one of the inputs"),
        ("match a.png missing.png", "cannot read missing.png"),
        ("match a.png b.png --ratio 2", "ratio"),
        ("match a.png link.npz", "cannot read link.npz"),
    ],
)
def test_a_bad_command_says_why_and_changes_nothing(senseline, line, message):
    save("a.png")
    save("b.png", 5)
    Image.new("L", (5, 5), 255).save("small.png")
    Image.new("L", (200, 150)).save("black.png")
    for link in ("link.png", "link.npz"):
        Path(link).symlink_to("a.png")
    Path("empty").mkdir()
    before = {name: Path(name).read_bytes() for name in written(".")}
    done = senseline(*line.split())
    assert done.status == 1
    assert message in done.err
    assert {name: Path(name).read_bytes() for name in written(".")} == before


def test_match_finds_a_shift_from_images_and_from_saved_features(senseline):
    orb.extract(save("a.png")).save("a.npz")
    save("b.png", 20)
    matches = senseline("match", "a.png", "b.png", "--plot", "m.jpg", "-o", "m.csv", "--json").json["matches"]
    assert len(matches) > 30
    assert np.median([match["x_a"] - match["x_b"] for match in matches]) == pytest.approx(20, abs=0.5)
    assert len(Path("m.csv").read_text().splitlines()) == len(matches) + 1
    assert Path("m.jpg").read_bytes().startswith(b"\xff\xd8")
    assert senseline("match", "a.npz", "b.png", "--json").json["matches"] == matches
