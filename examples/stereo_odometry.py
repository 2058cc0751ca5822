"""Print a stereo camera's path in TUM's format: ``python stereo_odometry.py SEQUENCE [CALIBRATION]``.

Each frame's motion is that which best projects the points of the frame before. It needs OpenCV.
"""

import argparse
import sys

import cv2
import numpy as np

from senseline import io, orb

LEAST_INLIERS = 15


def motion_between(points: np.ndarray, before: orb.Features, now: orb.Features, camera, guess: np.ndarray):
    """Return the 4x4 motion that takes `points` into the new frame, or None if tracking is lost."""
    expected = camera.project(points @ guess[:3, :3].T + guess[:3, 3])  # A point without depth gives NaN.
    for radius in (15, 100):
        old, new = orb.match_nearby(before, now, expected, radius * before.size / 31).pairs.T
        if len(old) >= LEAST_INLIERS:
            found, turn, shift, inliers = cv2.solvePnPRansac(
                points[old], now.xy[new], camera.matrix, None, reprojectionError=2
            )
            if found and len(inliers) >= max(LEAST_INLIERS, len(old) / 2 if radius == 15 else 0):
                return np.block([[cv2.Rodrigues(turn)[0], shift], [np.eye(4)[3]]])
    return None


def main(sequence: str, calibration: list[str]) -> None:
    recording = io.open_stereo([sequence])
    rig = io.calibration_of(recording, *calibration)
    pose, motion, last = np.eye(4), np.eye(4), None
    for number, pair in enumerate(orb.extract_pairs(recording, rig)):
        if not pair.stereo:
            print(f"frame {number} is skipped: {pair.error or 'it has no partner'}", file=sys.stderr)
            continue
        if last:
            found = motion_between(
                rig.points(last.left.xy, last.depth), last.left, pair.stereo.left, rig.camera, motion
            )
            if found is None:
                print(f"frame {number} is lost: the camera is taken to go on as before", file=sys.stderr)
            motion = motion if found is None else found
            pose = pose @ np.linalg.inv(motion)
        last, turn = pair.stereo, cv2.Rodrigues(pose[:3, :3])[0].ravel()
        angle, time_ns = np.linalg.norm(turn), pair.stereo.left.time_ns
        quaternion = *turn * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2)
        time = number if time_ns is None else f"{time_ns // 10**9}.{time_ns % 10**9:09}"
        print(time, *(f"{value:.6f}" for value in (*pose[:3, 3], *quaternion)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", help="A EuRoC or KITTI sequence, or a bag.")
    parser.add_argument("calibration", nargs="*", help="Its file or files, unless it lies with the sequence.")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
