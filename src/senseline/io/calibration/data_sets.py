"""The calibrations of EuRoC, Kalibr, KITTI and ROS."""

from itertools import count, takewhile

import numpy as np

from senseline.cameras import Camera, Rig
from senseline.cameras.rectification import Rectification
from senseline.io.calibration.fields import Fields

_DISTORTIONS = {
    **dict.fromkeys(
        ["radial-tangential", "radtan", "plumb_bob", "rational_polynomial", "none", ""], "pinhole"
    ),
    **dict.fromkeys(["equidistant", "equi", "fisheye", "kannala_brandt"], "fisheye"),
}


def _lens(fields: Fields, *keys: str) -> tuple[tuple[float, ...], str]:
    if (name := fields.word("distortion_model")) not in _DISTORTIONS:
        raise ValueError(
            f"the distortion model {name} is not supported, but only radial-tangential and equidistant"
        )
    coefficients = () if name == "none" else tuple(fields.numbers(fields.first_of(*keys), 0, 4, 5, 8, 12, 14))
    if any(coefficients[5:]):
        raise ValueError(f"the distortion model {name} with over five coefficients is not supported")
    return coefficients, _DISTORTIONS[name]


def sensor(fields: Fields) -> Camera:
    """Return the camera in EuRoC's ``sensor.yaml``, or in one entry of a Kalibr chain."""
    if (model := fields.word("camera_model")) != "pinhole":
        raise ValueError(f"the camera model {model} is not supported, but only pinhole")
    (fx, fy, cx, cy), (width, height) = fields.numbers("intrinsics", 4), fields.whole("resolution", 2)
    return Camera(
        fx, fy, cx, cy, *_lens(fields, "distortion_coefficients", "distortion_coeffs"), (width, height)
    )


def euroc(left: Fields, right: Fields) -> Rig:
    """Return the pair of two ``sensor.yaml`` files, each of which has its pose in the body's frame."""
    return Rig(sensor(left), sensor(right), np.linalg.solve(left.pose("T_BS"), right.pose("T_BS")))


def cameras_on(fields: Fields, topics: tuple[str, str]) -> tuple[int, int] | None:
    """Return the numbers of the cameras that have `topics` in a Kalibr chain, if it names both."""
    numbers = {
        Fields(fields[f"cam{number}"]).word("rostopic", "").lstrip("/").removesuffix("/compressed"): number
        for number in takewhile(lambda number: f"cam{number}" in fields, count())
    }
    left, right = (numbers.get(topic.lower().lstrip("/").removesuffix("/compressed")) for topic in topics)
    return None if left is None or right is None else (left, right)


def kalibr(fields: Fields, cameras: tuple[int, int]) -> Camera | Rig:
    """Return two cameras of a chain, or its only one."""
    if "cam1" not in fields:
        return sensor(Fields(fields["cam0"]))
    chain, to_camera = [Fields(fields[f"cam{number}"]) for number in range(max(cameras) + 1)], [np.eye(4)]
    for entry in chain[1:]:
        if "T_cn_cnm1" in entry or "T_cam_imu" not in entry:
            to_camera.append(entry.pose("T_cn_cnm1") @ to_camera[-1])
        else:
            to_camera.append(entry.pose("T_cam_imu") @ np.linalg.inv(chain[0].pose("T_cam_imu")))
    left, right = cameras
    return Rig(sensor(chain[left]), sensor(chain[right]), to_camera[left] @ np.linalg.inv(to_camera[right]))


def kitti(fields: Fields, cameras: tuple[int, int]) -> Rig:
    """Return two of the rectified cameras in ``calib.txt``, or in the raw data's ``calib_cam_to_cam.txt``."""
    left, right = (
        fields.numbers(fields.first_of(f"P{n}", f"P_rect_0{n}"), 12).reshape(3, 4) for n in cameras
    )
    if not np.allclose(left[:, :3], right[:, :3]):
        raise ValueError("its two projections are not those of a rectified pair")
    size = fields.whole(key, 2) if (key := f"S_rect_0{cameras[0]}") in fields else None
    camera = Camera(left[0, 0], left[1, 1], left[0, 2], left[1, 2], size=(size[0], size[1]) if size else None)
    return Rig.rectified(camera, left[0, 3] - right[0, 3])


def camera_info(fields: Fields) -> Camera:
    """Return the camera in a ROS ``camera_info`` file, or in a message that was printed as YAML."""
    fx, skew, cx, _, fy, cy, *_ = fields.numbers(fields.first_of("camera_matrix", "K"), 9)
    if not fx or skew:
        raise ValueError("a camera with skew is not supported" if skew else "the camera is not calibrated")
    [width], [height] = (fields.whole(fields.first_of(f"image_{side}", side)) for side in ("width", "height"))
    return Camera(fx, fy, cx, cy, *_lens(fields, "distortion_coefficients", "D"), (width, height))


def ros_pair(left: Fields, right: Fields) -> Rig:
    """Return the pair of two ``camera_info`` files, with the rectification that they state."""
    r1, r2 = (
        each.numbers(each.first_of("rectification_matrix", "R"), 9).reshape(3, 3) for each in (left, right)
    )
    p1, p2 = (
        each.numbers(each.first_of("projection_matrix", "P"), 12).reshape(3, 4) for each in (left, right)
    )
    return Rig.stated(camera_info(left), camera_info(right), Rectification((r1, r2), (p1, p2)))
