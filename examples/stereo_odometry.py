"""Print a stereo camera's path in TUM's format: ``python stereo_odometry.py SEQUENCE [CALIBRATION]``.

Each frame's motion is that which best projects the points of the frame before.
"""

import argparse
import sys

import numpy as np

from senseline import cameras, io, orb

LEAST_INLIERS = 15


def motion_between(before: orb.StereoFeatures, now: orb.StereoFeatures, rig: cameras.Rig, guess: np.ndarray):
    """Return the 4x4 motion that takes one frame's points into the next, or None if tracking is lost."""
    points = rig.points(before.left.xy, before.depth)  # A feature without a depth gives NaN, and is left out.
    expected = rig.camera.project(points @ guess[:3, :3].T + guess[:3, 3])
    for radius, least_share in ((15, 0.5), (100, 0.2)):
        old, new = orb.match_nearby(before.left, now.left, expected, radius * before.left.size / 31).pairs.T
        weight = now.left.parameters.scale_factor ** (-2.0 * now.left.octave[new])
        found = orb.refine_pose(
            points[old], now.left.xy[new], guess, rig.camera, now.u_right[new], rig.bf, weight
        )
        if found.inliers.sum() >= max(LEAST_INLIERS, least_share * len(old)):
            return found.pose
    return None


def quaternion(rotation: np.ndarray) -> np.ndarray:
    """Return a rotation matrix as x, y, z and w. That is the chief eigenvector of a related matrix."""
    axis, trace = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]], np.trace(rotation)
    symmetric = np.block([[rotation + rotation.T - trace * np.eye(3), axis[:, None]], [axis, trace]])
    found = np.linalg.eigh(symmetric).eigenvectors[:, -1]
    return found if found[3] >= 0 else -found


def main(sequence: str, calibration: list[str]) -> None:
    recording = io.open_stereo([sequence])
    if not (calibration or recording.calibration):
        raise ValueError("no calibration lies with these images; name its file after them")
    rig = io.calibration_of(recording, *calibration)
    pose, motion, last = np.eye(4), np.eye(4), None
    for number, pair in enumerate(orb.extract_pairs(recording, rig)):
        if not pair.stereo:
            print(f"frame {number} is skipped: {pair.error or 'it has no partner'}", file=sys.stderr)
            continue
        if last:
            found = motion_between(last, pair.stereo, rig, motion)
            if found is None:
                print(f"frame {number} is lost: the camera is taken to go on as before", file=sys.stderr)
            motion = motion if found is None else found
            pose = pose @ np.linalg.inv(motion)
        last, time_ns = pair.stereo, pair.stereo.left.time_ns
        time = number if time_ns is None else f"{time_ns // 10**9}.{time_ns % 10**9:09}"
        print(time, *(f"{value:z.6f}" for value in (*pose[:3, 3], *quaternion(pose[:3, :3]))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", help="A EuRoC or KITTI sequence, or a bag.")
    parser.add_argument("calibration", nargs="*", help="Its file or files, unless it lies with the sequence.")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
