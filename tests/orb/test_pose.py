"""Pose refinement, against ORB-SLAM3's recorded results, a general optimiser and known poses."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from support import guarded, outside
from tracking import TRUE_POSE, motion, pose_problem

from senseline import cameras, orb

backends = pytest.mark.parametrize("backend", ["cpu", "reference"])
ARRAYS = "points", "xy", "u_right", "weight"


def only(problem, rows):
    return problem | {name: problem[name][rows] for name in ARRAYS}


def residuals(problem, pose):
    (fx, fy, cx, cy), (x, y, z) = problem["camera"], (problem["points"] @ pose[:3, :3].T + pose[:3, 3]).T
    u, v, u_right = *problem["xy"].T, problem["u_right"]
    right = (u_right - (fx * x - problem["bf"]) / z - cx) * (u_right >= 0)
    return np.c_[u - fx * x / z - cx, v - fy * y / z - cy, right] * np.sqrt(problem["weight"])[:, None]


def assert_is_rigid(pose):
    np.testing.assert_allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-9)
    assert pose[3].tolist() == [0, 0, 0, 1] and np.isfinite(pose).all()


@backends
@pytest.mark.parametrize("path", outside("orb/frame/poses.npz"))
def test_equals_orb_slam3(path, backend):
    recorded = dict(np.load(path))
    cut = {name: np.split(recorded[name], recorded["counts"].cumsum()[:-1]) for name in (*ARRAYS, "outlier")}
    for index, (*camera, bf) in enumerate(recorded["camera"]):
        given = {name: cut[name][index] for name in ARRAYS}
        found = orb.refine_pose(
            **given, guess=recorded["guess"][index], camera=camera, bf=bf, backend=backend
        )
        np.testing.assert_array_equal(~found.inliers, cut["outlier"][index])
        np.testing.assert_allclose(found.pose, recorded["pose"][index], atol=1e-5, rtol=0)


@backends
@pytest.mark.parametrize("seed", range(4))
def test_the_pose_is_the_inliers_least_squares_and_the_flags_follow_the_limits(seed, backend):
    problem = pose_problem(300, seed, noise=0.5)
    found = orb.refine_pose(**problem, backend=backend)
    costs, limits = (
        (residuals(problem, found.pose) ** 2).sum(axis=1),
        np.where(problem["u_right"] < 0, 5.991, 7.815),
    )
    np.testing.assert_array_equal(found.inliers, costs <= limits, strict=True)
    kept = only(problem, found.inliers)
    best = least_squares(lambda d: residuals(kept, motion(d[:3], d[3:]) @ found.pose).ravel(), np.zeros(6))
    assert abs(best.x).max() < 1e-6 and 230 < found.inliers.sum() < 280
    np.testing.assert_allclose(found.pose, TRUE_POSE, atol=0.01)


@backends
def test_each_limit_holds_for_its_own_kind(backend):
    problem = pose_problem(4000, 0, noise=0, outliers=0)
    problem["u_right"][:2], problem["weight"][:] = -1, 1
    stereo = np.flatnonzero(problem["u_right"] > 20)[:2]
    problem["xy"][:2, 0] += np.sqrt([5.9, 6.1])
    problem["u_right"][stereo] += np.sqrt([7.7, 7.95])
    assert np.flatnonzero(~orb.refine_pose(**problem, backend=backend).inliers).tolist() == [1, stereo[1]]


@pytest.mark.parametrize("count", [3, 4, 7, 8, 9, 10, 11, 15, 16, 17, 64, 1000])
def test_the_back_ends_agree(count):
    for seed in range(6):
        problem = pose_problem(count, seed)
        if seed == 5:  # A step then turns by over a radian, or fails.
            problem["guess"] = motion([0, 0.1, 2], [0.3, 0, 1]) @ problem["guess"]
        fenced = problem | {name: guarded(problem[name], seed % 2) for name in ARRAYS}
        ours, theirs = orb.refine_pose(**fenced), orb.refine_pose(**problem, backend="reference")
        np.testing.assert_array_equal(ours.inliers, theirs.inliers)
        np.testing.assert_allclose(ours.pose, theirs.pose, atol=1e-5)
        assert_is_rigid(ours.pose)


@backends
@pytest.mark.parametrize("count", [0, 1, 2])
def test_under_three_observations_change_nothing(count, backend):
    problem = pose_problem(count, 0)
    found = orb.refine_pose(**problem, backend=backend)
    assert found == orb.RefinedPose(problem["guess"], np.zeros(count, bool))
    assert not np.shares_memory(found.pose, problem["guess"])


@backends
def test_nan_infinity_and_depth_zero_leave_an_observation_out(backend):
    problem = pose_problem(60, 1) | {"guess": np.eye(4)}
    problem["points"] = problem["points"] @ TRUE_POSE[:3, :3].T + TRUE_POSE[:3, 3] + 0.05
    clean = orb.refine_pose(**only(problem, slice(7, None)), backend=backend)
    problem["points"][:3] = [np.nan, 0, 1], [1, 1, 0], [0, 0, 0]
    problem["xy"][3, 1], problem["weight"][4:6], problem["u_right"][6] = np.inf, (np.nan, np.inf), np.inf
    problem["u_right"][problem["u_right"] < 0] = np.nan
    found = orb.refine_pose(**problem, backend=backend)
    assert found.inliers.tolist() == [False] * 7 + clean.inliers.tolist() and clean.inliers.sum() > 35
    np.testing.assert_allclose(found.pose, clean.pose, atol=1e-7)
    assert not orb.refine_pose(**only(problem, slice(9)), backend=backend).inliers.any()


@backends
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_missing_depth_taken_into_the_world_is_left_out_despite_rounding(dtype, backend):
    camera, rng = cameras.Camera(400, 400, 320, 240), np.random.default_rng(0)
    points = rng.uniform([-2, -2, 3], [2, 2, 8], (50, 3))
    xy, points[0] = camera.project(points + 0.2), 0
    for _ in range(10):
        guess = motion(rng.normal(size=3), rng.normal(size=3) * 5)
        world = ((points - guess[:3, 3]) @ guess[:3, :3]).astype(dtype)
        found = orb.refine_pose(world, xy, guess.astype(dtype), camera, backend=backend)
        assert found.inliers.tolist() == [False] + [True] * 49


@backends
def test_a_weight_of_zero_masks_an_observation(backend):
    problem = pose_problem(40, 3)
    clean = orb.refine_pose(**only(problem, slice(9, None)), backend=backend)
    problem["weight"][:9] = 0
    found = orb.refine_pose(**problem, backend=backend)
    assert found.inliers.tolist() == [False] * 9 + clean.inliers.tolist()


@backends
@pytest.mark.parametrize("spread", [[0, 0, 0], [1, 0.5, 0.2], [0, 0, 1]], ids=["coincident", "line", "ray"])
def test_points_that_do_not_fix_the_pose_get_a_near_one_that_fits(spread, backend):
    camera, points = cameras.Camera(400, 400, 320, 240), np.linspace(-1, 1, 20)[:, None] * spread + [0, 0, 5]
    found = orb.refine_pose(
        points, camera.project(points), motion([0.01] * 3, [0.02] * 3), camera, backend=backend
    )
    assert found.inliers.all() and abs(found.pose - np.eye(4)).max() < 0.1
    assert_is_rigid(found.pose)


@backends
@pytest.mark.parametrize(
    "change", [{"weight": np.zeros(30)}, {"xy": np.full((30, 2), 1e150)}, {"points": np.full((30, 3), 1e150)}]
)
def test_senseless_numbers_still_give_a_rigid_pose(change, backend):
    assert_is_rigid(orb.refine_pose(**pose_problem(30, 0) | change, backend=backend).pose)


def test_lists_float32_views_and_a_rounded_guess_are_taken():
    problem = pose_problem(50, 2) | {"u_right": None, "weight": None}
    expected = orb.refine_pose(**problem)
    other = {
        "points": problem["points"].tolist(),
        "xy": np.asfortranarray(problem["xy"], np.float32),
        "guess": problem["guess"].round(3),
        "camera": cameras.Camera(*problem["camera"]),
    }
    found = orb.refine_pose(**other)
    np.testing.assert_allclose(found.pose, expected.pose, atol=1e-5)
    assert_is_rigid(found.pose)
    assert orb.refine_pose([], [], np.eye(4), (1, 1, 0, 0)).inliers.shape == (0,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": np.zeros((20, 2))}, r"points must have the shape \(20, 3\)"),
        ({"points": None}, "points must hold real numbers"),
        ({"xy": np.zeros((19, 2))}, r"xy must have the shape \(20, 2\)"),
        ({"weight": -np.ones(20)}, "negative"),
        ({"bf": 0}, "bf="),
        ({"bf": -1}, "bf not below"),
        ({"bf": "wide"}, "bf must be a number"),
        ({"camera": (0, 1, 2, 3)}, "above 0"),
        ({"camera": (1, 1, np.nan, 3)}, "finite"),
        ({"camera": np.eye(3)}, r"shape \(4,\)"),
        ({"guess": np.eye(3)}, r"shape \(4, 4\)"),
        ({"guess": TRUE_POSE.T}, "rotation and a translation"),
        ({"guess": np.diag([1, 1, -1, 1])}, "rotation and a translation"),
        ({"guess": np.full((4, 4), np.nan)}, "rotation and a translation"),
        ({"backend": "rtl"}, "no orb.refine_pose"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        orb.refine_pose(**pose_problem(20, 0) | change)
