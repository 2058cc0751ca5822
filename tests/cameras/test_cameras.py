import pickle

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import guarded, noise

from senseline import cameras, orb

LEFT = cameras.Camera(458.6, 457.3, 367.2, 248.4, (-0.283, 0.074, 2e-4, 2e-5), size=(752, 480))
RIGHT = cameras.Camera(457.6, 456.1, 380, 255.2, (-0.26, 0.05, -1e-4, -4e-5, 0.01), size=(752, 480))
FISHEYE = cameras.Camera(191, 190.9, 255, 257, (0.0035, 0.0007, -0.002, 0.0002), "fisheye")


def pose(turn=(0.01, -0.02, 0.005), shift=(0.11, 0.002, -0.004)):
    return np.block([[Rotation.from_rotvec(turn).as_matrix(), np.reshape(shift, (3, 1))], [np.eye(4)[3]]])


def test_the_rule_of_remap():
    image = np.uint8([[0, 255], [64, 10]])
    # The first two are ties, which go to even.
    x = [1 / 64, 3 / 64, 0.5, -0.5, 1.5, 2, -1, np.nan, np.inf, -1e30]
    for backend in ("cpu", "reference"):
        found = orb.remap(image, [x, x], [[0] * 10, [0.5] * 10], backend=backend)
        assert found.tolist() == [[0, 16, 128, 0, 128, 0, 0, 0, 0, 0], [32, 38, 82, 16, 66, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize("width", [1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 200])
@pytest.mark.parametrize(("turn", "scale"), [(0, 1), (0.1, 0.9), (-0.25, 1.7), (1.5, 1), (3.1, 1), (0, 0)])
def test_the_back_ends_agree_on_any_map(width, turn, scale):
    rng = np.random.default_rng(width)
    image = guarded(noise(width % 30 + 1, width), width % 2)
    points = (np.arange(width) - width / 2 + 1j * np.arange(-20, 20)[:, None]) * scale * np.exp(1j * turn)
    points += complex(*image.shape[::-1]) / 2 + rng.normal(0, 0.02 if scale else 9, (40, 2 * width)).view(
        complex
    )
    x, y = guarded(points.real.astype("f4")), guarded(points.imag.astype("f4"))
    expected = orb.remap(image, x, y, backend="reference")
    np.testing.assert_array_equal(orb.remap(image, x, y), expected, strict=True)
    np.testing.assert_array_equal(cameras.Remapping(image.shape, x, y)(image), expected, strict=True)
    assert abs(expected - cv2.remap(image, x, y, cv2.INTER_LINEAR).astype(int)).max() <= 8


@pytest.mark.parametrize("camera", [LEFT, RIGHT, FISHEYE])
def test_undistortion_equals_opencvs_and_projection_undoes_it(camera):
    xy, fisheye = np.random.default_rng(0).uniform(80, 430, (500, 2)).astype("f4"), camera.model == "fisheye"
    theirs = (cv2.fisheye if fisheye else cv2).undistortPoints(
        xy[:, None], camera.matrix, np.array(camera.distortion), P=camera.matrix
    )
    np.testing.assert_allclose(camera.undistort(xy), theirs[:, 0], atol=1e-3 * fisheye, rtol=0)
    np.testing.assert_allclose(camera.project(3 * camera.rays(xy)), xy, atol=0.2)


def test_what_cannot_be_undistorted_or_seen_is_nan():
    behind = FISHEYE.project([1, 1, -0.1])
    assert FISHEYE.rays(behind) == pytest.approx(np.array([1, 1, -0.1]) / 2.01**0.5)
    assert np.isnan([FISHEYE.undistort(behind), LEFT.project([0, 0, -1])]).all()


@pytest.mark.parametrize("seed", range(4))
def test_rectification_equals_opencvs(seed):
    rng = np.random.default_rng(seed)
    rig = cameras.Rig(LEFT, RIGHT, pose(rng.normal(0, 0.03 * seed, 3), rng.normal([0.2, 0, 0], 0.01 * seed)))
    lenses, back = (
        [each for side in (LEFT, RIGHT) for each in (side.matrix, np.array(side.distortion))],
        np.linalg.inv(rig.pose),
    )
    r1, r2, p1, p2, *_ = cv2.stereoRectify(
        *lenses, (752, 480), back[:3, :3].copy(), back[:3, 3:].copy(), alpha=-1
    )
    np.testing.assert_allclose(rig.rectification.rotations, [r1, r2], atol=1e-6)
    np.testing.assert_allclose(rig.rectification.projections, [p1, p2], atol=1e-3)
    maps = cv2.initUndistortRectifyMap(*lenses[2:], r2, p2, (752, 480), cv2.CV_32F)
    np.testing.assert_allclose([rig.remappings[1].map_x, rig.remappings[1].map_y], maps, atol=2e-3)
    assert rig.bf == pytest.approx(-p2[0, 3])


def test_a_used_rig_pickles_and_refuses_other_sizes():
    rig, image = cameras.Rig(LEFT, RIGHT, pose()), noise(480, 752)
    expected = rig.rectify(image, image)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(rig)).rectify(image, image, backend="reference"), expected
    )
    with pytest.raises(ValueError, match="image is 752x479, and the calibration is for 752x480"):
        rig.rectify(image, image[1:])
    points = rig.points([[rig.camera.cx + rig.fx, rig.camera.cy], [0, 0]], [2, -1])
    np.testing.assert_allclose(points, [[2, 0, 2], [np.nan] * 3], atol=1e-9)


@pytest.mark.parametrize(
    ("rig", "message"),
    [
        (cameras.Rig(LEFT, RIGHT, pose(shift=(-0.1, 0, 0))), "to the right"),
        (cameras.Rig(LEFT, RIGHT, pose(shift=(0.01, 0.1, 0))), "to the right"),
    ],
)
def test_a_pair_that_cannot_be_rectified_is_refused(rig, message):
    with pytest.raises(ValueError, match=message):
        rig.rectify(noise(480, 752), noise(480, 752))
