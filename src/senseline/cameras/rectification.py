"""The rotations and the new camera that make the rows of two images correspond, by Bouguet's method.

The roundings follow ORB-SLAM3, which inverts the pose in float32 and passes it to OpenCV's ``stereoRectify``.
"""

from typing import NamedTuple

import numpy as np

from senseline.cameras.camera import Camera

_BAND_PIXELS = 1 << 13  # Maps are built in bands, since each pixel takes some 100 bytes on the way.
#: A fisheye keeps its focal length, and so the detail in its middle, unless it would see more than this.
#: At that edge a pinhole already stretches the image threefold.
_WIDEST_VIEW = np.radians(110)


class Rectification(NamedTuple):
    """For each camera, the rotation into the common frame, and the 3x4 projection from there."""

    rotations: tuple[np.ndarray, np.ndarray]
    projections: tuple[np.ndarray, np.ndarray]


def _turn(axis: np.ndarray, angle: float) -> np.ndarray:
    """Return the rotation by `angle` about an `axis` of any length, by Rodrigues' formula."""
    cross = np.cross(np.eye(3), axis / max(float(np.linalg.norm(axis)), 1e-300))
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def _principal_point(camera: Camera, rotation: np.ndarray, focal: float, size: tuple[int, int]) -> np.ndarray:
    """Return the principal point that puts the middle of the image's four corners in the middle again."""
    last = np.subtract(size, 1)
    plane = np.array(camera.normalised(last * np.array([[0, 0], [1, 0], [0, 1], [1, 1]])), np.float32)
    x, y, z = rotation @ np.vstack([plane, np.ones(4)])
    return last / 2 - (focal * np.array([x, y]) / z).astype(np.float32).mean(axis=1, dtype=float)


def rectification(left: Camera, right: Camera, pose: np.ndarray, size: tuple[int, int]) -> Rectification:
    """Return the rectification of two cameras, given the right one's `pose`."""
    inverse = np.linalg.inv(pose.astype(np.float32)).astype(float)
    rotation, shift = inverse[:3, :3], inverse[:3, 3]
    around, _, back = np.linalg.svd(rotation)
    m = around @ back  # The nearest true rotation.
    axis = np.array([m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]])
    # Each camera turns half way towards the other, and then both turn until the baseline runs along the rows.
    half = _turn(axis, -np.arctan2(np.linalg.norm(axis), np.trace(m) - 1) / 2)
    baseline = half @ shift
    level = _turn(np.cross(baseline, [-1, 0, 0]), np.arctan2(np.hypot(*baseline[1:]), -baseline[0]))
    rotations, focal = (level @ half.T, level @ half), (left.fy + right.fy) / 2
    if "fisheye" in {left.model, right.model}:
        # The corners may look sideways or backwards, so they cannot centre the view, which has to be cut.
        cx, cy = (left.cx + right.cx) / 2, (left.cy + right.cy) / 2
        focal = max(focal, max(size) / 2 / np.tan(_WIDEST_VIEW / 2))
    else:
        ours, theirs = (
            _principal_point(*side, focal, size) for side in zip((left, right), rotations, strict=True)
        )
        cx, cy = (ours + theirs) / 2
    first, second = (
        np.array([[focal, 0, cx, offset * focal], [0, focal, cy, 0], [0, 0, 1, 0]])
        for offset in (0, (rotations[1] @ shift)[0])
    )
    return Rectification(rotations, (first, second))


def maps(camera: Camera, rotation: np.ndarray, projection: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return the (2, height, width) x and y in the camera's own image of each rectified pixel."""
    back, (width, height) = np.linalg.inv(projection[:, :3] @ rotation), size
    found, band = np.empty((2, height, width), np.float32), max(_BAND_PIXELS // width, 1)
    along_row = back[:, 0] * np.arange(width)[:, None]
    for top in range(0, height, band):
        rows = np.arange(top, min(top + band, height))
        rays = along_row + (back[:, 1] * rows[:, None, None] + back[:, 2])
        found[:, top : top + band] = np.moveaxis(camera.project(rays), -1, 0)
    return found
