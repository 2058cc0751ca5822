"""The files that OpenCV's calibration samples save, of one camera or of a pair."""

import numpy as np

from senseline.cameras import Camera, Rig
from senseline.cameras.rectification import Rectification
from senseline.io.calibration import ros
from senseline.io.calibration.fields import Fields

#: What the samples and the functions' own documentation call a camera's matrix and its distortion.
_NAMES = {
    "M{}": "D{}",
    "K{}": "D{}",
    "cameraMatrix{}": "distCoeffs{}",
}


def is_pair(fields: Fields) -> bool:
    """Return whether a file is one of a stereo calibration's: its intrinsics, its extrinsics or both."""
    return any(name.format(2) in fields for name in _NAMES) or ("R" in fields and "T" in fields)


def _camera(fields: Fields, number: int) -> Camera:
    if not (name := next((each for each in _NAMES if each.format(number) in fields), None)):
        raise ValueError(f"it has no M{number}; give OpenCV's intrinsics and its extrinsics, both")
    return ros.camera(fields, name.format(number), _NAMES[name].format(number))


def pair(fields: Fields) -> Rig:
    """Return the pair, with the rectification that is stated, or else with one from R and T."""
    left, right = _camera(fields, 1), _camera(fields, 2)
    if "P1" in fields and "R1" in fields:
        r1, r2 = (fields.numbers(name, 9).reshape(3, 3) for name in ("R1", "R2"))
        p1, p2 = (fields.numbers(name, 12).reshape(3, 4) for name in ("P1", "P2"))
        return Rig.stated(left, right, Rectification((r1, r2), (p1, p2)))
    if "R" not in fields or "T" not in fields:
        raise ValueError("it has no R and T; give OpenCV's intrinsics and its extrinsics, both")
    to_right = np.eye(4)  # R and T take a point from the left camera's frame into the right one's.
    to_right[:3, :3], to_right[:3, 3] = fields.numbers("R", 9).reshape(3, 3), fields.numbers("T", 3)
    return Rig(left, right, np.linalg.inv(to_right))
