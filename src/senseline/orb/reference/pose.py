"""Motion-only bundle adjustment, by the rules of ORB-SLAM3's ``Optimizer::PoseOptimization``."""

from typing import NamedTuple

import numpy as np

from senseline.orb.common import pose_rules as rules
from senseline.orb.interface import Observations, Pinhole


class _Problem(NamedTuple):
    points: np.ndarray
    seen: np.ndarray  # Each observation's u, v and u_right.
    rows: np.ndarray  # The weights of those three. A mono observation's last is 0.
    limits: np.ndarray
    camera: Pinhole

    def only(self, kept: np.ndarray) -> "_Problem":
        return _Problem(self.points[kept], self.seen[kept], self.rows[kept], self.limits[kept], self.camera)


def _cross_matrices(vectors: np.ndarray) -> np.ndarray:
    return np.cross(np.eye(3), vectors[..., None, :])


def _exponential(step: np.ndarray) -> np.ndarray:
    """Return the 4x4 motion of a rotation vector and a translation."""
    angle, turn = np.linalg.norm(step[:3]), _cross_matrices(step[:3])
    first, second = np.sinc(angle / np.pi), np.sinc(angle / (2 * np.pi)) ** 2 / 2
    third = (1 - first) / angle**2 if angle > 1e-4 else 1 / 6
    motion = np.eye(4)
    motion[:3, :3] += first * turn + second * turn @ turn
    motion[:3, 3] = (np.eye(3) + second * turn + third * turn @ turn) @ step[3:]
    return motion


def _residuals(problem: _Problem, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the points in the camera's frame, their residuals and their costs."""
    fx, fy, cx, cy, bf = problem.camera
    x, y, z = (moved := problem.points @ pose[:3, :3].T + pose[:3, 3]).T
    residuals = problem.seen - np.column_stack([fx * x / z + cx, fy * y / z + cy, (fx * x - bf) / z + cx])
    return moved, residuals, (problem.rows * residuals**2).sum(axis=1)


def _normal_equations(
    problem: _Problem, pose: np.ndarray, robust: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the total cost, and the H and g for which the step that solves H d = g would lower it most."""
    (fx, fy, _, _, bf), (moved, residuals, costs) = problem.camera, _residuals(problem, pose)
    is_far = robust & (costs > problem.limits)
    factors = np.where(is_far, np.sqrt(problem.limits / costs), 1)
    total = np.where(is_far, 2 * np.sqrt(costs * problem.limits) - problem.limits, costs).sum()

    (x, y, z), zero = moved.T, np.zeros(len(moved))
    by_point = np.array(
        [
            [fx / z, zero, -fx * x / z**2],
            [zero, fy / z, -fy * y / z**2],
            [fx / z, zero, (bf - fx * x) / z**2],
        ]
    ).transpose(2, 0, 1)
    jacobians = np.concatenate([-by_point @ _cross_matrices(moved), by_point], axis=2).reshape(-1, 6)
    weighted = jacobians.T * (problem.rows * factors[:, None]).ravel()
    return total, weighted @ jacobians, weighted @ residuals.ravel()


def _step(hessian: np.ndarray, gradient: np.ndarray, damping: float) -> np.ndarray:
    """Return the damped step, which is NaN if there is none."""
    try:
        lower = np.linalg.cholesky(hessian + damping * np.eye(6))
        return np.linalg.solve(lower.T, np.linalg.solve(lower, gradient))
    except np.linalg.LinAlgError:
        return np.full(6, np.nan)


def _minimise(problem: _Problem, pose: np.ndarray, robust: bool) -> np.ndarray:
    """Return the pose after one round of Levenberg-Marquardt steps."""
    cost, hessian, gradient = _normal_equations(problem, pose, robust)
    damping, small_gains = rules.FIRST_DAMPING * hessian.diagonal().max(), 0
    for _ in range(rules.MOST_STEPS):
        for failures in range(rules.MOST_FAILURES):
            step = _step(hessian, gradient, damping)
            trial = _exponential(step) @ pose
            found = _normal_equations(problem, trial, robust)
            ratio = (cost - found[0]) / (step @ (damping * step + gradient) + rules.PREDICTION_FLOOR)
            if ratio > 0:
                break
            damping *= 2 << failures
        else:
            break
        damping *= np.clip(1 - (2 * ratio - 1) ** 3, 1 / 3, 2 / 3)
        small_gains = small_gains + 1 if cost - found[0] < rules.SMALL_GAIN * cost else 0
        pose, (cost, hessian, gradient) = trial, found
        if small_gains == rules.MOST_SMALL_GAINS:
            break
    return pose


@np.errstate(all="ignore")
def refine_pose(
    observations: Observations, guess: np.ndarray, camera: Pinhole
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pose that best projects the points, and which observations are its inliers.

    Steps
    -----
    1. Leave out each observation with no weight, no depth or no finite cost at the guess. With under three
       left, stop.
    2. Minimise the inliers' costs, starting from the guess. At first all observations are inliers.
    3. Judge every observation anew by its cost, and repeat from step 2, for four rounds in all.
    """
    points, xy, u_right, weight = observations
    u_right = np.full(len(xy), -1.0) if u_right is None else u_right
    weight = np.ones(len(xy)) if weight is None else weight
    is_stereo = u_right >= 0
    seen = np.column_stack([xy, np.where(is_stereo, u_right, 0)])
    rows = np.column_stack([weight, weight, weight * is_stereo])
    problem = _Problem(points, seen, rows, np.where(is_stereo, rules.STEREO_LIMIT, rules.MONO_LIMIT), camera)

    start, (left, _, right) = guess.copy(), np.linalg.svd(guess[:3, :3])
    start[:3, :3], start[3] = left @ right, (0, 0, 0, 1)  # The nearest true rotation.
    moved, _, costs = _residuals(problem, start)
    zero_depth = np.minimum(rules.ZERO_DEPTH_SHARE * abs(points).sum(axis=1), rules.MOST_ZERO_DEPTH)
    inliers = usable = np.isfinite(costs) & (abs(moved[:, 2]) > zero_depth) & (weight > 0)
    if usable.sum() < rules.LEAST_OBSERVATIONS:
        return guess.copy(), np.zeros(len(points), bool)
    for done in range(rules.ROUNDS if usable.sum() >= rules.LEAST_FOR_ROUNDS else 1):
        pose = _minimise(problem.only(inliers), start, robust=done < rules.ROUNDS - 1)
        inliers = usable & (_residuals(problem, pose)[2] <= problem.limits)
    return pose, inliers
