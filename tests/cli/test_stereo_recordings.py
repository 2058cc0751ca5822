"""``senseline stereo`` gives the true depth of a wall or refuses, whatever the recording and calibration."""

import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from recordings import START, image, write_bag
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore
from support import kitti_sequence, noise, write_video

from senseline import cameras, io, orb

pytestmark = pytest.mark.usefixtures("senseline")
WIDTH, HEIGHT, FX = 320, 240, 400.0
K = np.array([[FX, 0, 160], [0, FX, 120], [0, 0, 1]])
WALL = cv2.resize(noise(48, 100), (500, HEIGHT), interpolation=cv2.INTER_CUBIC)


def pair(disparity=10, at=0):
    """A wall that is 4 m from cameras `disparity` centimetres apart."""
    return [WALL[:, x : x + WIDTH] // 8 * 7 + noise(HEIGHT, WIDTH, x) // 64 for x in (at, at + disparity)]


def save(names, images):
    for name, pixels in zip(names, images, strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(name)
    return names


def projections(baseline=0.1, k=K):
    return [np.column_stack([k, [-k[0, 0] * each, 0, 0]]) for each in (0, baseline)]


def kitti(name="calib.txt", k=K):
    Path(name).write_text(
        "".join(f"P{n}: {' '.join(map(str, p.flat))}\n" for n, p in enumerate(projections(k=k)))
    )
    return ["--calibration", name]


def chain(gaps, topic="/cam{}/image_raw", k1=0, key="T_cn_cnm1"):
    text = ""
    for number, gap in enumerate([0, *gaps]):
        pose = np.eye(4)
        pose[0, 3] = -gap if key == "T_cn_cnm1" else sum(gaps[:number])
        pose = pose if key == "T_cn_cnm1" else pose[[1, 2, 0, 3]]  # The IMU has other axes.
        text += f"cam{number}:\n  camera_model: pinhole\n  intrinsics: [{FX}, {FX}, 159.5, 119.5]\n"
        text += (
            f"  distortion_model: radtan\n  distortion_coeffs: [{k1}, 0, 0, 0]\n  {key}: {pose.tolist()}\n"
        )
        text += f"  resolution: [{WIDTH}, {HEIGHT}]\n  rostopic: {topic.format(number)}\n"
    Path("chain.yaml").write_text(text)
    return ["--calibration", "chain.yaml"]


def info(p, k=K, d=(0,) * 5, model="plumb_bob", size=(WIDTH, HEIGHT), binning=0, **more):
    matrices = {"d": np.array(d, float), "k": k.ravel(), "r": np.eye(3).ravel(), "p": p.ravel()}
    plain = {"width": size[0], "height": size[1], "binning_x": binning, "binning_y": binning}
    return "CameraInfo", plain | matrices | {"distortion_model": model} | more


def bag(topics, images, infos=()):
    messages = [(topic, START, image(pixels)) for topic, pixels in zip(topics, images, strict=True)]
    messages += [(f"{topics[n].rpartition('/')[0]}/camera_info", START, each) for n, each in enumerate(infos)]
    return write_bag("run.bag", messages)


def opencv_file(name, **values):
    file = cv2.FileStorage(name, cv2.FILE_STORAGE_WRITE)
    for key, value in values.items():
        file.write(key, value if np.isscalar(value) else np.atleast_2d(np.array(value, float)))
    file.release()
    return ["--calibration", name]


def depths(folder="out"):
    found = {path.stem: orb.StereoFeatures.load(path).depth for path in sorted(Path(folder).glob("*.npz"))}
    return {name: round(float(np.median(each[each > 0])), 1) for name, each in found.items()}


@pytest.fixture
def stereo(senseline):
    """Run the command, and return the depths that it saved, or its error if it saved nothing."""

    def run(*arguments):
        done = senseline("stereo", *arguments, "-o", "out")
        assert not (done.status and depths())
        return done.err if done.status else list(depths().values())

    return run


def test_a_longer_chain_is_sure_or_refused(stereo):
    files, calibration = save(["a.png", "b.png"], pair(20)), chain([0.1, 0.3, 0.2])
    assert "--cameras" in stereo(*files, *calibration)
    run = bag(["/rig/left/image_raw", "/rig/right/image_raw"], pair(20))
    assert "--cameras" in stereo(run, *calibration)
    assert "no cam4" in stereo(run, *calibration, "--cameras", 3, 4)
    assert "nothing to choose" in stereo(*files, *opencv_pair("yml"), "--cameras", 2, 3)
    assert stereo(run, *calibration, "--cameras", 2, 3) == [4]


def test_cameras_chooses_the_topics_and_the_folders_too(stereo, senseline):
    images, calibration = [*pair(10), *pair(20)], chain([0.1, 0.3, 0.2])
    run = bag([f"/cam{n}/image_raw" for n in range(4)], images)
    topics = ["--topic", "/cam0/image_raw", "--topic", "/cam1/image_raw"]
    assert "denies" in stereo(run, *calibration, *topics, "--cameras", 2, 3)
    save([f"rig/cam{n}/000000.png" for n in range(4)], images)
    for source in (run, "rig"):
        assert stereo(source, *calibration, "--cameras", 2, 3) == [4]
        assert (
            senseline("stereo", source, *calibration, "--cameras", 2, 3, "--json").json["camera"]["bf"] == 80
        )


def test_a_chain_with_poses_in_the_imus_frame(stereo):
    assert stereo(*save(["a.png", "b.png"], pair()), *chain([0.1], key="T_imu_cam")) == [4]


def test_rectified_topics_are_not_rectified_again(stereo):
    run, files = bag(["/left/image_rect", "/right/image_rect"], pair()), []
    assert "rectified already" in stereo(run, *chain([0.1], k1=-0.2))
    for side, p in enumerate(projections()):
        raw = {"camera_matrix": K * [1.05, 1.05, 1 + side / 20], "distortion_coefficients": [-0.1, 0, 0, 0]}
        rest = {"rectification_matrix": np.eye(3), "projection_matrix": p}
        files += opencv_file(f"{side}.yaml", **raw, **rest, image_width=WIDTH, image_height=HEIGHT)
    assert stereo(run, *files) == [4]


@pytest.mark.parametrize("topic", ["/cam{}/image_rect", "/cam{}/image_rect_raw"])
def test_a_chain_that_was_calibrated_on_rectified_topics(stereo, topic):
    assert stereo(bag([topic.format(n) for n in (0, 1)], pair()), *chain([0.1], topic, k1=0.001)) == [4]


@pytest.mark.parametrize(
    ("scale", "corners", "more"),
    [
        (2, [(0, 0)] * 2, {"binning": 2, "size": (640, 480)}),
        (1, [(100, 60)] * 2, {"size": (640, 480)}),
        (2, [(100, 60), (120, 60)], {"binning": 2, "size": (1280, 960)}),
    ],
)
def test_binning_and_regions_of_interest(stereo, scale, corners, more):
    k = np.diag([scale, scale, 1]) @ K + np.array([[0, 0, corners[0][0]], [0, 0, corners[0][1]], [0, 0, 0]])
    regions = [(*each, scale * HEIGHT, scale * WIDTH) if any(each) else (0,) * 4 for each in corners]
    infos = [info(p, k, roi=roi, **more) for p, roi in zip(projections(k=k), regions, strict=True)]
    images = pair(10 + (corners[1][0] - corners[0][0]) // scale)
    assert stereo(bag(["/left/image_raw", "/right/image_raw"], images, infos)) == [4]


def test_a_driver_that_has_applied_its_binning_already(stereo):
    infos = [info(p, binning=2) for p in projections()]
    assert stereo(bag(["/left/image_raw", "/right/image_raw"], pair(), infos)) == [4]


RATIONAL = (0.6, -2.5, 1e-3, -1e-3, 1.4, 0.45, -2.3, 1.3)


def test_the_rational_lens_is_opencvs():
    camera, points = (
        cameras.Camera(FX, FX, 160, 120, RATIONAL),
        noise(50, 3) / [300, 400, 1e9] - [0.4, 0.3, -1],
    )
    expected = cv2.projectPoints(points, np.zeros(3), np.zeros(3), K, np.array(RATIONAL))[0][:, 0]
    np.testing.assert_allclose(camera.project(points), expected, atol=1e-3)
    np.testing.assert_allclose(camera.undistort(expected), FX * points[:, :2] + [160, 120], atol=1e-2)


def test_a_rational_lens_in_a_bag(stereo):
    grid = np.indices((WIDTH, HEIGHT), np.float32).T.reshape(-1, 1, 2)
    seen = cv2.undistortPoints(grid, K, np.array(RATIONAL), P=K).reshape(HEIGHT, WIDTH, 2)
    images = [cv2.remap(each, seen, None, cv2.INTER_LINEAR) for each in pair()]
    infos = [info(p, d=RATIONAL, model="rational_polynomial") for p in projections()]
    assert stereo(bag(["/left/image_raw", "/right/image_raw"], images, infos)) == [4]


def opencv_pair(suffix, stated=False):
    lenses = {"M1": K, "D1": np.zeros(14), "M2": K, "D2": np.zeros(14)}
    rectification = dict(zip(["R1", "R2", "P1", "P2"], [np.eye(3), np.eye(3), *projections()], strict=True))
    poses = {"R": np.eye(3), "T": [[-0.1], [0], [0]]} | (rectification if stated else {})
    return opencv_file(f"extrinsics.{suffix}", **poses) + opencv_file(f"intrinsics.{suffix}", **lenses)


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
@pytest.mark.parametrize("stated", [False, True])
def test_opencvs_files_of_a_pair(stereo, suffix, stated):
    files, calibration = save(["a.png", "b.png"], pair()), opencv_pair(suffix, stated)
    assert "intrinsics and its extrinsics" in stereo(*files, *calibration[:2])
    assert "intrinsics and its extrinsics" in stereo(*files, *calibration[2:])
    assert stereo(*files, *calibration) == [4]


@pytest.mark.parametrize("name", ["camera.yml", "camera.xml"])
@pytest.mark.parametrize("fisheye", [0, 1])
def test_opencvs_file_of_one_camera(name, fisheye):
    lens = {
        "camera_matrix": K,
        "distortion_coefficients": [[-0.25], [0.125], [0], [0]],
        "fisheye_model": fisheye,
    }
    opencv_file(name, calibration_time="Sat 2 Jan", image_width=WIDTH, image_height=HEIGHT, **lens)
    model = "fisheye" if fisheye else "pinhole"
    assert io.read_calibration(name) == cameras.Camera(
        FX, FX, 160, 120, (-0.25, 0.125), model, (WIDTH, HEIGHT)
    )


def test_realsenses_own_recorder(stereo):
    """It leaves R and P at zero, has each stream's place on a topic, and adds a float to each image."""
    store = get_typestore(Stores.ROS1_NOETIC)
    make = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}
    header, region = (
        make["Header"](0, store.types["builtin_interfaces/msg/Time"](9, 0), ""),
        make["RegionOfInterest"](0, 0, 0, 0, False),
    )
    with rosbag1.Writer("run.bag") as writer:
        for side, pixels in enumerate(pair()):
            lens = HEIGHT, WIDTH, "Brown Conrady", np.zeros(5), K.ravel(), np.zeros(9), np.zeros(12)
            for topic, message in {
                "image/data": make["Image"](header, HEIGHT, WIDTH, "8UC1", 0, WIDTH, pixels.ravel()),
                "info/camera_info": make["CameraInfo"](header, *lens, 0, 0, region),
                "tf/0": make["Transform"](make["Vector3"](0.1 * side, 0, 0), make["Quaternion"](0, 0, 0, 1)),
            }.items():
                kind, name = message.__msgtype__, f"/device_0/sensor_0/Infrared_{side + 1}/{topic}"
                data = bytes(store.serialize_ros1(message, kind)) + bytes(4 * (topic == "image/data"))
                writer.write(writer.add_connection(name, kind, typestore=store), 1, data)
    assert stereo("run.bag") == [4]


@pytest.mark.parametrize(
    "names", ["a/left_{:03} b/right_{:03}", "a/cam0_{}_x2 b/cam1_{:02}_x2", "a/{}L b/{}R"]
)
def test_frames_are_paired_by_their_numbers(stereo, names):
    for number in range(6):
        save([f"{name.format(number)}.png" for name in names.split()], pair(at=4 * number))
    for name, number in zip(names.split(), (4, 1), strict=True):
        Path(f"{name.format(number)}.png").unlink()
    assert stereo("a", "b", *kitti()) == [4] * 4


@pytest.mark.parametrize(
    "name", ["{number:03}_{time}", "{time}", "1700000000.{time}", "12_{second}_{rest:03}"]
)
def test_frames_are_paired_by_the_counts_or_times_in_their_names(stereo, name):
    for side, numbers in enumerate([[0, 1, 2, 3, 5], [1, 3, 4, 5, 6]]):
        for number in numbers:
            time = 1700 + 100 * number + 2 * side
            stem = name.format(number=number, time=time, second=time // 1000, rest=time % 1000)
            save([f"{side}/{'LR'[side]}{stem}.png"], [pair(at=4 * number)[side]])
    assert stereo("0", "1", *kitti()) == [4] * 3


def test_counts_from_0_and_from_1_are_ambiguous(stereo):
    for number in range(3):
        save([f"a/left_{number}.png", f"b/right_{number + 1}.png"], pair(at=4 * number))
    assert "start at 0" in stereo("a", "b", *kitti())


def test_a_calibration_of_other_cameras_is_refused(stereo):
    run = bag(["/a/left", "/a/right", "/b0", "/b1"], pair() * 2)
    assert "--cameras" in stereo(run, *chain([0.2], "/b{}"))
    save(["rig/cam0/0.png", "rig/cam1/0.png"], pair())
    assert "no folders" in stereo("rig", *chain([0.1, 0.3, 0.2]), "--cameras", 2, 3)


def test_counters_that_differ_must_keep_in_step(stereo):
    for number in range(4):
        save([f"a/{number}.png", f"b/{500 + number}.png"], pair(at=4 * number))
    Path("b/503.png").rename("b/504.png")
    assert "gaps in different places" in stereo("a", "b", *kitti())
    Path("b/504.png").rename("b/503.png")
    assert stereo("a", "b", *kitti()) == [4] * 4


@pytest.mark.parametrize("scale", [0.5, 0.9, 1.25, 2])
def test_resized_images_are_refused_where_the_calibration_has_no_size(stereo, scale):
    files, calibration = save(["a.png", "b.png"], pair()), kitti(k=np.diag([scale, scale, 1]) @ K)
    assert "image is 320x240" in stereo(*files, *calibration)
    Path("calib.txt").write_text(Path("calib.txt").read_text() + "image_width: 320\nimage_height: 240\n")
    assert stereo(*files, *calibration) == [4 * scale]


def test_swapped_cameras_and_rows_that_disagree_are_refused(stereo):
    left, right = pair()
    assert "swapped" in stereo(*save(["a.png", "b.png"], [right, left]), *kitti())
    assert "same row" in stereo(*save(["a.png", "b.png"], [left, np.roll(right, 12, axis=0)]), *kitti())


def test_a_swap_after_a_dark_start_saves_no_depth(senseline):
    for name, frames in zip(("b.mkv", "a.mkv"), pair(), strict=True):
        write_video(name, [0 * frames, frames])
    assert senseline("stereo", "a.mkv", "b.mkv", *kitti(), "-o", "out").status == 1
    assert [len(orb.StereoFeatures.load(path).depth) for path in Path("out").iterdir()] == [0]


def test_a_mask_is_rectified_with_its_image(stereo):
    files, hidden = save(["a.png", "b.png"], pair()), np.indices((HEIGHT, WIDTH))[1] < 200
    save(["mask.png", "small.png"], [~hidden, ~hidden[1:]])
    assert "mask" in stereo(*files, *kitti(), "--mask", "small.png")
    assert len(stereo(*files, *chain([0.1], k1=-0.3), "--mask", "mask.png")) == 1
    rig, found = io.read_calibration("chain.yaml"), orb.StereoFeatures.load("out/a.npz")
    for features in (found.left, found.right):
        assert 198 < rig.left.project(rig.camera.rays(features.xy))[:, 0].min() < 206


def test_orb_and_stereo_keep_each_others_results(senseline):
    files = save(["a.png", "b.png"], pair())
    lines = [["orb", "a.png"], ["stereo", *files, *kitti()]]
    for folder, (first, second) in {"x": lines, "y": lines[::-1]}.items():
        assert [senseline(*line, "-o", folder).status for line in (first, second, first)] == [0, 1, 0]


@pytest.mark.parametrize("name", ["{:06}", "frame_{}", "{}03636579763555584"])
def test_a_shorter_run_of_images_is_refused_or_clears_up(senseline, name):
    for run, frames, disparity in (("first", 3, 10), ("second", 1, 20)):
        for number in range(14, 14 + frames):
            save([f"{run}/{side}/{name.format(number)}.png" for side in ("left", "right")], pair(disparity))
    assert [senseline("stereo", run, *kitti(), "-o", "out").status for run in ("first", "second")] == [0, 1]
    assert list(depths().values()) == [4] * 3
    assert senseline("stereo", "second", *kitti(), "-o", "out", "--force").status == 0
    assert list(depths().values()) == [2]


def test_a_shorter_video_clears_up(stereo):
    for frames, disparity in ((3, 10), (2, 20)):
        for name, pixels in zip(("a.mkv", "b.mkv"), pair(disparity), strict=True):
            write_video(name, [pixels] * frames)
        assert stereo("a.mkv", "b.mkv", *kitti()) == [40 / disparity] * frames


def test_a_frame_that_has_lost_its_partner_keeps_no_earlier_depths(stereo):
    kitti_sequence("run", 2)
    assert len(stereo("run")) == 2
    Path("run/image_1/000001.png").unlink()
    assert len(stereo("run")) == 1


def test_lone_pairs_may_share_a_folder(stereo):
    for number in (1, 2):
        assert stereo(*save([f"a{number}.png", f"b{number}.png"], pair()), *kitti()) == [4] * number


def test_maps_take_a_few_bytes_a_pixel_and_none_for_a_wrong_size():
    def rig(size):
        camera, pose = cameras.Camera(FX, FX, size[0] / 2, size[1] / 2, (-0.01,), size=size), np.eye(4)
        pose[0, 3] = 0.1
        return cameras.Rig(camera, camera, pose)

    rig((WIDTH, HEIGHT)).rectify(*pair())  # The kernels compile.
    large, pixels = rig((1000, 1000)), np.zeros((1000, 1000), np.uint8)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="320x240"):
            large.rectify(*pair())
        refusing = tracemalloc.get_traced_memory()[1]
        large.rectify(pixels, pixels)
        kept, peak = (each / pixels.size for each in tracemalloc.get_traced_memory())
    finally:
        tracemalloc.stop()
    assert refusing < pixels.size and kept < 6 and peak < 28
