"""ORB-SLAM3's settings files, of version 1.0 and of the form before it, which ORB-SLAM2 also has."""

from typing import Any

import numpy as np

from senseline.cameras import Camera, Rig
from senseline.cameras.rectification import Rectification
from senseline.io.calibration.fields import Fields

_WHOLE_SETTINGS = {
    "nFeatures": "n_features",
    "nLevels": "n_levels",
    "iniThFAST": "threshold",
    "minThFAST": "min_threshold",
}
_MODELS = {
    "pinhole": ("pinhole", ("k1", "k2", "p1", "p2", "k3")),
    "rectified": ("pinhole", ()),
    "kannalabrandt8": ("fisheye", ("k1", "k2", "k3", "k4")),
}


def _extractor_settings(fields: Fields) -> dict[str, Any]:
    given = {name: f"ORBextractor.{key}" for key, name in _WHOLE_SETTINGS.items()}
    settings: dict[str, Any] = {name: fields.whole(key)[0] for name, key in given.items() if key in fields}
    if "ORBextractor.scaleFactor" in fields:
        settings["scale_factor"] = fields.number("ORBextractor.scaleFactor")
    return settings


def _size(fields: Fields, name: str) -> tuple[int, int] | None:
    if f"{name}.width" not in fields and f"{name}.height" not in fields:
        return None
    return fields.whole(f"{name}.width")[0], fields.whole(f"{name}.height")[0]


def _camera(fields: Fields, name: str, kind: str) -> Camera:
    model, coefficients = _MODELS[kind]
    if model == "pinhole" and any(fields.number(f"{name}.k{order}", 0) for order in (4, 5, 6)):
        raise ValueError("a pinhole camera with k4, k5 or k6 is not supported")
    fx, fy, cx, cy = (fields.number(f"{name}.{key}") for key in ("fx", "fy", "cx", "cy"))
    distortion = tuple(fields.number(f"{name}.{key}", 0) for key in coefficients)
    return Camera(fx, fy, cx, cy, distortion, model, _size(fields, "Camera"), _extractor_settings(fields))


def _with_stated_rectification(fields: Fields) -> Rig:
    def camera(side: str) -> Camera:
        fx, _, cx, _, fy, cy, *_ = fields.numbers(f"{side}.K", 9)
        distortion = tuple(fields.numbers(f"{side}.D"))
        return Camera(fx, fy, cx, cy, distortion, "pinhole", _size(fields, side), _extractor_settings(fields))

    r1, r2 = (fields.numbers(f"{side}.R", 9).reshape(3, 3) for side in ("LEFT", "RIGHT"))
    p1, p2 = (fields.numbers(f"{side}.P", 12).reshape(3, 4) for side in ("LEFT", "RIGHT"))
    return Rig.stated(camera("LEFT"), camera("RIGHT"), Rectification((r1, r2), (p1, p2)))


def read(fields: Fields) -> Camera | Rig:
    """Return the camera or the pair. An RGB-D camera's baseline is only notional, so that is one camera."""
    if (kind := fields.word("Camera.type", "pinhole")) not in _MODELS:
        raise ValueError(f"the camera type {fields['Camera.type']} is not supported")
    if "LEFT.K" in fields:
        return _with_stated_rectification(fields)
    left = _camera(fields, "Camera1" if "Camera1.fx" in fields else "Camera", kind)
    if kind != "rectified" and "Camera2.fx" in fields:
        pose = fields.pose(fields.first_of("Stereo.T_c1_c2", "Tlr"))
        return Rig(left, _camera(fields, "Camera2", kind), pose)
    is_rgbd = "RGBD.DepthMapFactor" in fields or "DepthMapFactor" in fields
    if is_rgbd or any(left.distortion) or not ("Stereo.b" in fields or "Camera.bf" in fields):
        return left
    if "Stereo.b" in fields:
        return Rig.rectified(left, float(np.float32(fields.number("Stereo.b")) * np.float32(left.fx)))
    return Rig.rectified(left, fields.number("Camera.bf"))
