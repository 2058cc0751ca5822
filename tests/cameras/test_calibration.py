import re

import numpy as np
import pytest
from recordings import START, image, write_bag, write_images
from support import OUTSIDE_DATA, outside

from senseline import cameras, io

CAMERA = cameras.Camera(400, 401, 160, 100, (-0.2, 0.05, 1e-5, 0), size=(320, 200))
SHIFTED = "[1, 0, 0, {}, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]"
LENS = ("fx: 400", "fy: 401", "cx: 160", "cy: 100", "k1: -0.2", "k2: 0.05", "p1: 1e-05", "p2: 0")
SETTINGS = "\n".join(
    [
        '%YAML:1.0\n---\nCamera.type: "PinHole"  # a comment\nCamera.width: 320\nCamera.height: 200',
        *(f"Camera{n}.{line}" for n in (1, 2) for line in LENS),
        f"Stereo.T_c1_c2: !!opencv-matrix\n\trows: 4\n\tdata:{SHIFTED.format(0.1)}",
        "ORBextractor.nFeatures: 1200\nORBextractor.scaleFactor: 1.3\nORBextractor.minThFAST: 5",
    ]
)
SENSOR = """camera_model: pinhole
intrinsics: [400, 401, 160, 100]
resolution: [320, 200]
distortion_model: radtan
distortion_coeffs: [-0.2, 0.05, 1e-05, 0]
"""
INDENTED = SENSOR.replace("\n", "\n  ")
CHAIN = f"cam0:\n  {INDENTED}\ncam1:\n  {INDENTED}T_cn_cnm1:"
CHAIN += "\n  - [1, 0, 0, -0.1]\n  - [0, 1, 0, 0]\n  - [0, 0, 1, 0]\n  - [0, 0, 0, 1]"
ROS = """image_width: 320
image_height: 200
camera_matrix: {rows: 3, cols: 3, data: [400, 0, 160, 0, 401, 100, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {data: [-0.2, 0.05, 1e-05, 0, 0]}
rectification_matrix: {data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {data: [350, 0, 160, TX, 0, 350, 100, 0, 0, 0, 1, 0]}
"""
KITTI = "".join(f"P{n}: 7e+02 0 600 {tx} 0 700 180 0 0 0 1 0\n" for n, tx in enumerate([0, -70, 45, -35]))


def read(tmp_path, files, **options):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return io.read_calibration(tmp_path / name if len(files) == 1 else tmp_path, **options)


@pytest.mark.parametrize(
    "files",
    [
        {"a.yaml": SETTINGS},
        {"a.yaml": "\ufeff" + SETTINGS.upper().replace("\n", "\r\n")},
        {"a.yaml": SETTINGS.replace(" ", "\xa0").replace("\n", "\r")},
        {"a.yaml": CHAIN},
        {
            f"mav0/cam{n}/sensor.yaml": f"{SENSOR}T_BS:\n  data: {SHIFTED.format(x)}"
            for n, x in enumerate([0.4, 0.5])
        },
        {"left.yaml": ROS.replace("TX", "0"), "right.yaml": ROS.replace("TX", "-35")},
    ],
)
def test_each_kind_gives_the_same_pair(files, tmp_path):
    rig = read(tmp_path, files)
    assert (rig.left, rig.right) == (CAMERA, CAMERA)
    np.testing.assert_allclose(rig.pose[:3], np.c_[np.eye(3), [0.1, 0, 0]])
    assert (rig.fx, rig.bf) == pytest.approx((350, 35) if "left.yaml" in files else (401, 40.1))


@pytest.mark.parametrize(
    "text",
    [
        SENSOR,
        CHAIN.partition("cam1")[0],
        ROS,
        SETTINGS.replace("Camera2", "Other").replace("Camera1", "Camera"),
    ],
)
def test_each_kind_gives_the_same_camera(text, tmp_path):
    assert read(tmp_path, {"a.yaml": text}) == CAMERA


def test_the_extractors_settings_and_kittis_cameras(tmp_path):
    assert read(tmp_path, {"a": SETTINGS}).extractor_settings == {
        "n_features": 1200,
        "scale_factor": 1.3,
        "min_threshold": 5,
    }
    assert [read(tmp_path, {"calib.txt": KITTI}, cameras=each).bf for each in ((0, 1), (2, 3))] == [70, 80]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a calibration"),
        ("a: [", "not valid YAML"),
        (SENSOR.replace("pinhole", "omni"), "omni is not supported"),
        (SENSOR.replace("radtan", "fov"), "fov is not supported"),
        (ROS.replace("1e-05, 0, 0", "0, 0, 0, 0, 0, 0, 0.1, 0, 0, 0"), "over eight coefficients"),
        (SETTINGS.replace("PinHole", "Mei"), "Mei is not supported"),
        (SETTINGS.replace("Camera2.cx: 160", ""), "no Camera2.cx"),
        (SETTINGS.replace("0.05", "0,05"), "Camera1.k2 must hold numbers"),
        (SETTINGS.replace("fx: 400", "fx: -400"), "fx must be above 0"),
        (SETTINGS + "\nCamera1.fx: 401", "twice"),
        (SETTINGS.replace("[1, 0", "[2, 0"), "not a rotation"),
        (KITTI.replace("-70", "70"), "no baseline"),
    ],
)
def test_a_bad_file_is_named(text, message, tmp_path):
    with pytest.raises(ValueError, match=f"a.yaml: .*{message}"):
        read(tmp_path, {"a.yaml": text})


@pytest.mark.parametrize("path", outside("orb/frame/calibration/*euroc*"))
def test_rectification_equals_orb_slam3s(path):
    rig, data = io.read_calibration(path), OUTSIDE_DATA / "orb"
    raw = (io.read_image(data / f"images/euroc_v101_{side}.png") for side in ("left", "right"))
    expected = [io.read_image(data / f"frame/euroc_v101_{side}_rectified.png") for side in ("left", "right")]
    recorded = np.load(data / "frame/stereo_euroc_v101.npz")
    np.testing.assert_array_equal(rig.rectify(*raw), expected)
    assert (rig.bf, rig.fx) == (recorded["bf"], recorded["fx"])


@pytest.mark.parametrize("path", outside("orb/frame/calibration/settings-*.yaml"))
def test_real_settings(path):
    found = io.read_calibration(path)
    assert (isinstance(found, cameras.Rig), len(found.extractor_settings)) == ("rgbd" not in path.name, 5)


def test_the_recording_chooses_the_cameras_of_a_chain(tmp_path):
    third = "\ncam2" + CHAIN.partition("cam1")[2].replace("-0.1]", "-0.3]")
    chain = re.sub(r"(cam\d):\n", r"\1:\n  rostopic: /\1/image\n", CHAIN + third)
    (file := tmp_path / "chain.yaml").write_text(chain)
    folders = [write_images(tmp_path / f"cam{n}", ["a"]) for n in range(3)]
    topics = [f"/cam{n}/image" for n in range(3)]
    bag = write_bag(tmp_path / "a.bag", [(each, START, image(np.eye(4, dtype=np.uint8))) for each in topics])
    for recording in (io.open_stereo(folders[1:]), io.open_stereo(bag, topics=topics[1:])):
        assert io.calibration_of(recording, file).baseline == pytest.approx(0.3)
    for recording in (io.open_stereo(folders[1::-1]), io.open_stereo(bag, topics=topics[1::-1])):
        with pytest.raises(ValueError, match="swapped"):
            _ = io.calibration_of(recording, file).bf
    with pytest.raises(ValueError, match="two different numbers"):
        io.read_calibration(file, cameras=(1, 1))
    with pytest.raises(ValueError, match="two files must both be"):
        io.read_calibration(file, file)


def test_a_raw_kitti_drive_takes_the_calibration_of_its_day(tmp_path):
    for number in (0, 1):
        write_images(tmp_path / f"drive_0001_sync/image_0{number}/data", ["0000000000"])
    (tmp_path / "calib_cam_to_cam.txt").write_text(KITTI.replace("P", "P_rect_0"))
    assert io.calibration_of(io.open_stereo(tmp_path / "drive_0001_sync")).bf == 70
