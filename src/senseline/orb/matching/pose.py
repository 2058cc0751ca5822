"""Pose optimisation: the camera's pose from matched points, by motion-only bundle adjustment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments, parallel
from senseline._base.objects import Result
from senseline.backends import Backend
from senseline.cameras import Camera
from senseline.orb.common.pose_rules import MAX_OBSERVATIONS, is_camera, is_rigid
from senseline.orb.interface import POSES, Observations, Pinhole


@dataclass(frozen=True, eq=False, repr=False)
class RefinedPose(Result):
    """A camera's pose, with the observations that agree with it.

    Attributes
    ----------
    pose : (4, 4) float64
        The motion from the world to the camera.
    inliers : (N,) bool
        Whether each observation's reprojection error is within its limit.
    """

    pose: np.ndarray
    inliers: np.ndarray

    def __repr__(self) -> str:
        return f"<RefinedPose: {self.inliers.sum():,} inliers of {len(self.inliers):,}>"


def _array(name: str, given: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(given)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if array.shape != shape and (array.size or math.prod(shape)):
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")
    return np.ascontiguousarray(array, np.float64).reshape(shape)


def _pinhole(camera: Camera | Sequence[float] | np.ndarray, bf: float) -> Pinhole:
    if not isinstance(bf, float | Real):
        raise TypeError(f"bf must be a number, not {bf!r}")
    if isinstance(camera, Camera):
        found = Pinhole(camera.fx, camera.fy, camera.cx, camera.cy, float(bf))
    else:
        fx, fy, cx, cy = _array("camera, if it is no Camera,", camera, (4,)).tolist()
        found = Pinhole(fx, fy, cx, cy, float(bf))
    if not is_camera(*found):
        raise ValueError(
            f"the camera needs finite numbers, with fx and fy above 0 and bf not below, not {found}"
        )
    return found


def refine_pose(
    points: ArrayLike,
    xy: ArrayLike,
    guess: ArrayLike,
    camera: Camera | Sequence[float] | np.ndarray,
    u_right: ArrayLike | None = None,
    bf: float = 0.0,
    weight: ArrayLike | None = None,
    *,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> RefinedPose:
    """Refine a camera's pose so that known points project where they are seen, as ORB-SLAM3's tracker does.

    An observation is left out, as an outlier, if it has NaN or a weight of zero, or lies at depth zero in
    the guess. With fewer than three others, the pose is the guess and none is an inlier. Where the points do
    not fix the pose, as on one line, it is some pose near the guess that fits them.

    Parameters
    ----------
    points : (N, 3)
        Positions in the world.
    xy : (N, 2)
        Where they are seen, without distortion: in a rectified image, or from `Camera.undistort`.
    guess : (4, 4)
        The motion from the world to the camera to start from.
    camera
        A `Camera`, whose distortion is not applied again, or ``(fx, fy, cx, cy)``.
    u_right : (N,)
        Each point's x in the right image of a rectified pair. It is negative or NaN where there is none.
    bf
        That pair's focal length times its baseline.
    weight : (N,)
        One over the variance of each position, which by default is 1. ORB-SLAM3's is
        ``scale_factor ** (-2.0 * octave)``.
    backend, threads
        ``"cpu"`` and ``"reference"`` agree to rounding. One thread does the work, which is brief.

    Raises
    ------
    TypeError, ValueError
        If an array has the wrong type or shape, the guess is not a rotation and a translation, the camera is
        impossible, a weight is negative, or `u_right` comes without `bf`.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import cameras, orb
    >>> camera = cameras.Camera(400, 400, 320, 240)
    >>> points = np.random.default_rng(0).uniform([-2, -2, 3], [2, 2, 8], (50, 3))
    >>> found = orb.refine_pose(points, camera.project(points + [0.1, 0.2, 0.3]), np.eye(4), camera)
    >>> found.pose[:3, 3].round(6).tolist(), found
    ([0.1, 0.2, 0.3], <RefinedPose: 50 inliers of 50>)
    """
    kernels, pinhole, points = POSES.on(backend), _pinhole(camera, bf), np.asarray(points)
    parallel.thread_count(1 if threads is None else threads)
    count = arguments.integer("the number of points", len(points) if points.ndim else 1, 0, MAX_OBSERVATIONS)
    observations = Observations(
        _array("points", points, (count, 3)),
        _array("xy", xy, (count, 2)),
        None if u_right is None else _array("u_right", u_right, (count,)),
        None if weight is None else _array("weight", weight, (count,)),
    )
    if observations.u_right is not None and not pinhole.bf and (observations.u_right >= 0).any():
        raise ValueError("u_right needs `bf=`, the focal length times the baseline")
    if observations.weight is not None and np.count_nonzero(observations.weight < 0):
        raise ValueError("a weight must not be negative")
    start = _array("guess", guess, (4, 4))
    if not is_rigid(start.ravel().tolist()):
        raise ValueError("guess must be a rotation and a translation, with 0, 0, 0 and 1 as its last row")
    return RefinedPose(*kernels.refine_pose(observations, start, pinhole))
