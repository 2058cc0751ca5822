"""The calibrations of EuRoC, Kalibr and KITTI."""

from collections.abc import Iterable
from itertools import count, takewhile

import numpy as np

from senseline.cameras import Camera, Rig
from senseline.io.calibration import ros
from senseline.io.calibration.fields import Fields

_ALIKE_BASELINES = 0.02  # KITTI's own grey and colour pairs differ by 1%.


def sensor(fields: Fields) -> Camera:
    """Return the camera in EuRoC's ``sensor.yaml``, or in one entry of a Kalibr chain."""
    if (model := fields.word("camera_model")) != "pinhole":
        raise ValueError(f"the camera model {model} is not supported, but only pinhole")
    (fx, fy, cx, cy), (width, height) = fields.numbers("intrinsics", 4), fields.whole("resolution", 2)
    return Camera(
        fx, fy, cx, cy, *ros.lens(fields, "distortion_coefficients", "distortion_coeffs"), (width, height)
    )


def euroc(left: Fields, right: Fields) -> Rig:
    """Return the pair of two ``sensor.yaml`` files, each of which has its pose in the body's frame."""
    return Rig(sensor(left), sensor(right), np.linalg.solve(left.pose("T_BS"), right.pose("T_BS")))


def chain_of(fields: Fields) -> list[Fields]:
    """Return the cameras of a Kalibr chain."""
    return [Fields(fields[name]) for name in takewhile(fields.__contains__, map("cam{}".format, count()))]


def numbers_on(fields: Fields, topics: Iterable[str]) -> list[int | None]:
    """Return the number of the camera that has each of `topics` in a Kalibr chain, if one has."""

    def plain(topic: str) -> str:
        return topic.lower().lstrip("/").removesuffix("/compressed")

    numbers = {plain(entry.word("rostopic", "")): number for number, entry in enumerate(chain_of(fields))}
    return [numbers.get(plain(topic)) for topic in topics]


def _from_imu(entry: Fields) -> np.ndarray:
    """Return the transform from the IMU to a camera. Kalibr gives that, and OpenVINS gives its inverse."""
    return np.linalg.inv(entry.pose("T_imu_cam")) if "T_imu_cam" in entry else entry.pose("T_cam_imu")


def kalibr(fields: Fields, cameras: tuple[int, int]) -> Camera | Rig:
    """Return two cameras of a chain, or its only one."""
    if "cam1" not in fields:
        return sensor(Fields(fields["cam0"]))
    chain, to_camera = chain_of(fields)[: max(cameras) + 1], [np.eye(4)]
    if len(chain) <= max(cameras):
        raise ValueError(f"it has no cam{max(cameras)}, but only {len(chain)} cameras from cam0")
    for entry in chain[1:]:
        if "T_cn_cnm1" in entry or not ("T_cam_imu" in entry or "T_imu_cam" in entry):
            to_camera.append(entry.pose("T_cn_cnm1") @ to_camera[-1])
        else:
            to_camera.append(_from_imu(entry) @ np.linalg.inv(_from_imu(chain[0])))
    left, right = cameras
    return Rig(sensor(chain[left]), sensor(chain[right]), to_camera[left] @ np.linalg.inv(to_camera[right]))


def _projection(fields: Fields, number: int) -> np.ndarray:
    return fields.numbers(fields.first_of(f"P{number}", f"P_rect_0{number}"), 12).reshape(3, 4)


def kitti_pairs_differ(fields: Fields) -> bool:
    """Return whether a file has a colour pair too, which would give other depths than its grey one."""
    if "P3" not in fields and "P_rect_03" not in fields:
        return False
    grey, colour = (_projection(fields, left)[0, 3] - _projection(fields, left + 1)[0, 3] for left in (0, 2))
    return bool(abs(colour - grey) > _ALIKE_BASELINES * abs(grey))


def kitti(fields: Fields, cameras: tuple[int, int]) -> Rig:
    """Return two of the rectified cameras in ``calib.txt``, or in the raw data's ``calib_cam_to_cam.txt``."""
    left, right = (_projection(fields, number) for number in cameras)
    if not np.allclose(left[:, :3], right[:, :3]):
        raise ValueError("its two projections are not those of a rectified pair")
    size = fields.whole(key, 2) if (key := f"S_rect_0{cameras[0]}") in fields else ros.size(fields)
    camera = Camera(left[0, 0], left[1, 1], left[0, 2], left[1, 2], size=(size[0], size[1]) if size else None)
    return Rig.rectified(camera, left[0, 3] - right[0, 3])
