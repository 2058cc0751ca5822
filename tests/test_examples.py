"""Each script in examples/ does its task."""

import re
import runpy
import subprocess
import sys

import numpy as np
import soundfile
from PIL import Image, ImageFilter
from scipy.spatial.transform import Rotation
from support import ROOT, kitti_sequence, photo, python, write_video

from senseline import doa


def example(name, *arguments):
    return python(ROOT / "examples" / f"{name}.py", *arguments, PYTHONUTF8="1").stdout.splitlines()


def test_camera_motion(tmp_path):
    scene = photo(300, 380)
    write_video(tmp_path / "clip.mkv", [scene[:280, :360], scene[4:284, 10:370], scene[:280, :360] * 0])
    moved, lost = example("camera_motion", tmp_path / "clip.mkv")
    np.testing.assert_allclose(list(map(float, re.findall(r"-?\d+\.\d+", moved))), [-10, -4, 0, 1], atol=0.5)
    assert lost == "2: too few matches"


def test_who_spoke(tmp_path):
    array = doa.Array.circular(4, 0.032)
    turns = [
        doa.simulate_audio(array, talkers, samples=n, seed=0)
        for talkers, n in (([88], 16000), ([], 8000), ([212], 16000), ([88], 8000))
    ]
    soundfile.write(tmp_path / "meeting.wav", np.hstack(turns).T / 100, 16000)
    assert example("who_spoke", tmp_path / "meeting.wav") == [
        "Talker 1, at 88°, spoke for 1.5 s: 0.0 to 1.0, 2.5 to 3.0",
        "Talker 2, at 212°, spoke for 1.0 s: 1.5 to 2.5",
    ]


def test_sharpest_photo(tmp_path):
    for name, radius in (("a", 1), ("b", 0), ("c", 3)):
        Image.fromarray(photo(90, 120)).filter(ImageFilter.GaussianBlur(radius)).save(
            tmp_path / f"{name}.png"
        )
    assert [line[-5] for line in example("sharpest_photo", tmp_path)] == ["b", "a", "c"]


def test_stereo_odometry(tmp_path):
    kitti_sequence(tmp_path, 5)
    path = np.loadtxt(example("stereo_odometry", tmp_path))
    np.testing.assert_allclose(path, [[n / 10, 0.03 * n, 0, 0, 0, 0, 0, 1] for n in range(5)], atol=0.015)


def test_stereo_odometry_gives_quaternions_of_any_rotation():
    quaternion = runpy.run_path(ROOT / "examples/stereo_odometry.py")["quaternion"]
    for rotation in [*Rotation.random(20, 0), Rotation.from_rotvec([0, 3.14159, 0])]:
        np.testing.assert_allclose(
            quaternion(rotation.as_matrix()), rotation.as_quat(canonical=True), atol=1e-9
        )


def test_stereo_odometry_says_what_went_wrong(tmp_path):
    kitti_sequence(tmp_path, 4)
    (tmp_path / "image_1/000001.png").write_bytes(b"damaged")
    Image.new("L", (320, 200)).save(tmp_path / "image_0/000003.png")
    script = ROOT / "examples/stereo_odometry.py"
    notes = python(script, tmp_path).stderr
    assert re.findall(r"frame (\d) is (\w+)", notes) == [("1", "skipped"), ("3", "lost")]
    done = subprocess.run([sys.executable, script, tmp_path / "none"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.startswith("error: cannot read")) == (1, True)
