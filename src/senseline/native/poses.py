"""The compiled entries behind ``senseline_refine_pose``. The C side checks its arguments and owns memory."""

from senseline.orb.common import pose_rules
from senseline.orb.cpu.pose import Given, refine, work_size
from senseline.orb.interface import Pinhole
from senseline.simd import Bytes, Doubles, inline, routine

_is_camera, _is_rigid = inline(pose_rules.is_camera), inline(pose_rules.is_rigid)


@routine
def pose_bytes(count: int) -> int:
    """Return the scratch memory that so many observations need."""
    return 8 * work_size(count)


@routine
def is_camera(fx: float, fy: float, cx: float, cy: float, bf: float) -> int:
    """Return whether a camera's numbers are possible."""
    return int(_is_camera(fx, fy, cx, cy, bf))


@routine
def is_rigid(guess: Doubles) -> int:
    """Return whether a 4x4 matrix is a rotation and a translation."""
    return int(_is_rigid(guess))


@routine
def refine_pose(
    count: int,
    points: Doubles,
    xy: Doubles,
    u_right: Doubles,
    has_u_right: int,
    weight: Doubles,
    has_weight: int,
    guess: Doubles,
    camera: Doubles,
    groups: Doubles,
    pose: Doubles,
    inliers: Bytes,
) -> int:
    """Write the pose and the flags of `orb.refine_pose`, and count the inliers."""
    given, total = Given(count, points, xy, u_right, has_u_right != 0, weight, has_weight != 0), 0
    refine(
        given, guess, Pinhole(camera[0], camera[1], camera[2], camera[3], camera[4]), groups, pose, inliers
    )
    for index in range(count):
        total += inliers[index]
    return total


ENTRIES = (pose_bytes, is_camera, is_rigid, refine_pose)
