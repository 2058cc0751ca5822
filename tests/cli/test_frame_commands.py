"""``senseline stereo`` and ``senseline places``."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from recordings import START, write_euroc
from support import kitti_sequence, noise, photo, write_video

from senseline import io, orb

pytestmark = pytest.mark.usefixtures("senseline")
PAIR = "run/image_0/000000.png run/image_1/000000.png"
SETTINGS = "Camera.type: Rectified\nCamera1.fx: 400\nCamera1.fy: 400\nCamera1.cx: 160\nCamera1.cy: 100\n"


def write_images(folder, images):
    Path(folder).mkdir()
    for number, image in enumerate(images):
        Image.fromarray(image).save(f"{folder}/{number}.png")


def test_a_sequence_with_a_missing_frame(senseline):
    kitti_sequence("run", 4)
    Path("run/image_1/000001.png").unlink()
    for _ in range(2):
        done = senseline("stereo", "run", "-o", "out", "--plot", "p.png", "--json")
        assert [each["time_ns"] for each in done.json["results"]] == [0, 200_000_000, 300_000_000]
    assert [(each["side"], each["time_ns"]) for each in done.json["unpaired"]] == [("left", 100_000_000)]
    assert (done.status, "000001.png has no partner" in done.err, Path("p.png").exists()) == (0, True, True)
    saved = orb.StereoFeatures.load("out/000002.npz")
    direct = orb.StereoExtractor(40, 400)(*(io.read_image(f"run/image_{side}/000002.png") for side in (0, 1)))
    assert (saved.right, saved.depth.tolist(), saved.left.time_ns) == (
        direct.right,
        direct.depth.tolist(),
        200_000_000,
    )
    near = saved.left.xy[:, 1] > 100
    assert [np.median(saved.depth[part & (saved.depth > 0)]) for part in (near, ~near)] == pytest.approx(
        [2, 4], rel=0.02
    )


def test_options_replace_the_calibrations_settings(senseline):
    kitti_sequence("run", 1)
    Path("a.yaml").write_text(f"{SETTINGS}Stereo.b: 0.1\nORBextractor.nFeatures: 99\nORBextractor.nLevels: 2")
    line = ["stereo", *PAIR.split(), "--calibration", "a.yaml", "-o", "pair.npz", "-n", 1000]
    assert senseline(*line).status == 0
    assert orb.Features.load("pair.npz").parameters == orb.Parameters(n_features=1000, n_levels=2)


def test_a_damaged_frame_is_an_error_and_the_rest_are_done(senseline):
    kitti_sequence("run", 3)
    Path("run/image_1/000000.png").write_bytes(Path("run/image_1/000000.png").read_bytes()[:900])
    done = senseline("stereo", "run", "--json")
    assert (done.status, done.json["pairs"], len(done.json["errors"])) == (1, 2, 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"stereo {PAIR} --calibration one.yaml", "of one camera"),
        (
            f"stereo {PAIR} --calibration wide.yaml -o out",
            "image is 320x200, and the calibration is for 640x200",
        ),
        ("stereo own/a.png own/a.jpg", "give --calibration"),
        ("stereo run -o own", "not written by senseline"),
        ("stereo run -o all.npz", "can hold one pair"),
        ("stereo run -o x.svg --plot x.svg", "different names"),
        ("stereo run -o x.svg/out --plot ./x.svg", "different names"),
        (f"stereo run --plot {PAIR.split()[1]} --force", "one of the inputs"),
        ("places run --vocabulary one.yaml", "does not begin as a DBoW2"),
        ("places own/a.png", "no features"),
        ("places run -o one.yaml", "must end in .csv"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(senseline, line, message):
    kitti_sequence("run", 2)
    Path("one.yaml").write_text(SETTINGS)
    Path("wide.yaml").write_text(f"{SETTINGS}Stereo.b: 0.1\nCamera.width: 640\nCamera.height: 200")
    Path("own").mkdir()
    np.savez("own/000001.npz", mine=1)
    for name in ("own/a.png", "own/a.jpg"):
        Image.new("L", (99, 99)).save(name)
    before = set(Path().rglob("*"))
    done = senseline(*line.split())
    assert (done.status, message in done.err, set(Path().rglob("*"))) == (1, True, before), done.err


def test_places_lists_and_draws_the_revisits(senseline):
    others = [
        noise(25, 40, seed).repeat(8, axis=0).repeat(8, axis=1) // 2 + noise(200, 320, seed) // 8
        for seed in range(6)
    ]
    write_video("loop.mkv", [photo(200, 320), *others, photo(200, 330)[:, 10:].copy()])
    orb.Vocabulary.train([orb.extract(photo())], levels=3).save("words.bin")
    for more in ([], ["--vocabulary", "words.bin"]):
        done = senseline("places", "loop.mkv", "-o", "r.csv", "--plot", "p.svg", "--json", *more)
        assert [(each["frame"], each["earlier"], each["time_ns"]) for each in done.json["revisits"]] == [
            (7, 0, 700_000_000)
        ]
        assert Path("r.csv").read_text().splitlines()[1].startswith("7,0,0.")
    assert senseline("places", "loop.mkv", "--gap", 8).out == "0 revisits in 8 frames\n"


@pytest.mark.parametrize("line", ["places run", f"orb run/mav0/cam0/data/{START}.png"])
def test_force_does_not_replace_the_index_of_times(senseline, line):
    index = write_euroc("run", [START]) / "mav0/cam0/data.csv"
    before = index.read_bytes()
    done = senseline(*line.split(), "-o", index, "--force")
    assert (done.status, "one of the inputs" in done.err, index.read_bytes()) == (1, True, before)


def test_places_goes_on_past_a_damaged_frame(senseline):
    Path("loop").mkdir()
    others = [noise(200, 320, seed) for seed in range(6)]
    for number, image in enumerate([photo(200, 320), *others, photo(200, 320)]):
        Image.fromarray(image).save(f"loop/{number}.png")
    Path("loop/2.png").write_bytes(Path("loop/2.png").read_bytes()[:900])
    done = senseline("places", "loop", "--json")
    assert (done.status, [each["input"] for each in done.json["errors"]]) == (1, [str(Path("loop/2.png"))])
    assert [(each["frame"], each["earlier"]) for each in done.json["revisits"]] == [(7, 0)]


def test_places_takes_the_frames_before_the_cut_in_a_video(senseline):
    write_video("cut.mkv", [noise(200, 320, seed) for seed in range(8)])
    Path("cut.mkv").write_bytes(Path("cut.mkv").read_bytes()[:-100_000])
    done = senseline("places", "cut.mkv", "--json")
    assert (done.status, len(done.json["errors"]), 0 < done.json["frames"] < 8) == (1, 1, True)


def test_the_right_image_is_named_when_its_size_is_wrong(senseline):
    kitti_sequence("run", 2)
    Image.new("L", (99, 99)).save(right := Path("run/image_1/000001.png"))
    assert str(right) in senseline("stereo", "run").err


def test_a_bonnet_needs_no_mask_but_takes_one(senseline):
    write_images("car", [np.vstack([noise(100, 320, seed), noise(100, 320, 99)]) for seed in [*range(7), 0]])
    Image.fromarray(np.indices((200, 320))[0] < 60).save("car/mask.png")
    done = senseline("places", "car", "--mask", "car/mask.png", "--json").json
    assert ([each["frame"] for each in done["revisits"]], done["frames"], done["warnings"]) == ([7], 8, [])
    Path("car/mask.png").unlink()
    assert [each["frame"] for each in senseline("places", "car", "--json").json["revisits"]] == [7]


@pytest.mark.parametrize("command", ["stereo", "places"])
def test_help_offers_only_the_back_ends_that_work(senseline, command):
    text = senseline(command, "--help").out
    assert ("reference" in text, "cuda" in text) == (True, False)
