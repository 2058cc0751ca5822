"""Rectifying fisheye pairs, against OpenCV's fisheye module and a rendered scene."""

import cv2
import numpy as np
import pytest
from PIL import Image
from support import noise
from tracking import motion

from senseline import cameras, orb

POSE = motion([0.04, -0.01, 0.005], [0.101, 0.002, 0.001])
#: Lenses like those of TUM-VI, which see over 180°, and of the RealSense T265.
LENSES = {
    "square": ((191, 190.9, 255, 257), (0.0035, 0.0007, -0.002, 0.0002), (512, 512)),
    "wide": ((285, 286, 421, 399), (-0.006, 0.044, -0.041, 0.0077), (848, 800)),
    "equidistant": ((200, 200, 256, 256), (0, 0, 0, 0), (512, 512)),
}
lenses = pytest.mark.parametrize("lens", LENSES)


def rig_of(lens, pose=POSE):
    (fx, fy, cx, cy), distortion, size = LENSES[lens]
    left, right = (
        cameras.Camera(fx, fy, cx + shift, cy - shift, distortion, "fisheye", size) for shift in (0, 2)
    )
    return cameras.Rig(left, right, pose)


def opencvs(camera):
    return camera.matrix, np.array(camera.distortion)


def render(camera, pose):
    """A textured wall, which leans so that z = 2 + x / 4, as OpenCV's model of the lens sees it."""
    pixels = np.mgrid[: camera.size[1], : camera.size[0]][::-1].reshape(2, -1).T.astype(float)
    plane = cv2.fisheye.undistortPoints(pixels[:, None], *opencvs(camera))[:, 0]
    rays, normal = np.c_[plane, np.ones(len(plane))] @ pose[:3, :3].T, np.array([-0.25, 0, 1])
    hits = pose[:3, 3] + rays * ((2 - pose[:3, 3] @ normal) / (rays @ normal))[:, None]
    texture = cv2.GaussianBlur(noise(200, 200).repeat(6, axis=0).repeat(6, axis=1), (0, 0), 1.5)
    at = (hits[:, :2].clip(-50, 50) * 70 + 600).astype(np.float32).reshape(*camera.size[::-1], 2)
    return cv2.remap(texture, at, None, cv2.INTER_LINEAR)


def errors_of(rig, found):
    """How far each depth is from the wall, as a share."""
    x, _, z = (rig.points(found.left.xy, found.depth)[found.depth > 0] @ rig.rectification.rotations[0]).T
    return abs((z - x / 4) / 2 - 1)


@lenses
def test_the_rotations_and_maps_are_opencvs(lens):
    rig, back = rig_of(lens), np.linalg.inv(POSE)
    theirs = cv2.fisheye.stereoRectify(
        *opencvs(rig.left),
        *opencvs(rig.right),
        rig.left.size,
        back[:3, :3].copy(),
        back[:3, 3].copy(),
        flags=0,
    )
    np.testing.assert_allclose(rig.rectification.rotations, theirs[:2], atol=1e-6)
    for camera, turn, ours in zip((rig.left, rig.right), theirs, rig.remappings, strict=False):
        maps = cv2.fisheye.initUndistortRectifyMap(
            *opencvs(camera), turn, rig.camera.matrix, camera.size, cv2.CV_32F
        )
        np.testing.assert_allclose([ours.map_x, ours.map_y], maps, atol=1e-3)


@lenses
def test_the_view_is_wide_and_has_no_black_border(lens):
    rig = rig_of(lens)
    assert 100 < np.degrees(2 * np.arctan(rig.left.size[0] / 2 / rig.fx)) < 110.01
    assert np.min(rig.rectify(*np.full((2, *rig.left.size[::-1]), 255, np.uint8))) == 255
    assert (rig.camera.model, any(rig.camera.distortion)) == ("pinhole", False)


@pytest.mark.parametrize(
    ("lens", "pose"), [("square", POSE), ("wide", POSE), ("equidistant", motion([0] * 3, [0.1, 0, 0]))]
)
def test_a_wall_gets_its_depth(lens, pose):
    rig = rig_of(lens, pose)
    found = orb.StereoExtractor(rig.bf, rig.fx)(
        *rig.rectify(render(rig.left, np.eye(4)), render(rig.right, pose))
    )
    errors = errors_of(rig, found)
    assert len(errors) > 400 and np.median(errors) < 0.015 and np.percentile(errors, 90) < 0.06


def test_the_command_takes_a_kalibr_chain_of_fisheyes(senseline, tmp_path):
    rig, lines = rig_of("square"), []
    for number, (camera, pose) in enumerate([(rig.left, np.eye(4)), (rig.right, POSE)]):
        Image.fromarray(render(camera, pose)).save(f"{number}.png")
        lines += [
            f"cam{number}:\n  camera_model: pinhole\n  distortion_model: equidistant",
            "  resolution: [512, 512]",
            f"  intrinsics: {[camera.fx, camera.fy, camera.cx, camera.cy]}",
            f"  distortion_coeffs: {list(camera.distortion)}",
        ]
    (tmp_path / "chain.yaml").write_text("\n".join([*lines, f"  T_cn_cnm1: {np.linalg.inv(POSE).tolist()}"]))
    assert senseline("stereo", "0.png", "1.png", "--calibration", "chain.yaml", "-o", "pair.npz").status == 0
    found = orb.StereoFeatures.load("pair.npz")
    assert np.median(errors_of(rig, found)) < 0.015
