"""Where the data sets of EuRoC, KITTI and TUM keep each camera's images, and their calibration."""

import re
from contextlib import suppress
from pathlib import Path

from senseline._base.files import absolute

#: The folders of a left and a right camera, with the pair that is preferred first.
_PAIRS = [
    ("cam0", "cam1"),
    ("image_0", "image_1"),
    ("image_2", "image_3"),
    ("image_00", "image_01"),
    ("image_02", "image_03"),
    ("left", "right"),
]
_NUMBERED = "cam", "image_", "image_0"
_CAMERA = re.compile(r"cam\d+|image_\d+|left|right|rgb")


def _cameras(folder: Path) -> dict[str, Path]:
    """Return the folder of images of each camera in a sequence, by the camera's name."""
    base = folder / "mav0" if (folder / "mav0").is_dir() else folder
    found = []
    with suppress(OSError):  # Listing its images will say why it cannot be read.
        found = sorted(path for path in base.iterdir() if _CAMERA.fullmatch(path.name) and path.is_dir())
    return {path.name: path / "data" if (path / "data").is_dir() else path for path in found}


def first_camera(folder: Path) -> Path:
    """Return the folder of a sequence's first camera, or `folder` itself if it is no sequence."""
    return next(iter(_cameras(folder).values()), folder)


def stereo_cameras(folder: Path, numbers: tuple[int, int] | None) -> tuple[Path, Path] | None:
    """Return the folders of a sequence's left and right cameras: those of these `numbers`, if it has them."""
    found = _cameras(folder)
    chosen = [(f"{word}{numbers[0]}", f"{word}{numbers[1]}") for word in _NUMBERED] if numbers else []
    pairs = (pair for pair in chosen + _PAIRS if set(pair) <= set(found))
    return next(((found[left], found[right]) for left, right in pairs), None)


def _camera_of(path: Path) -> Path:
    """Return the folder named after the camera, given it, its folder of images, or one of them."""
    for candidate in (path, absolute(path)):
        folder = candidate if candidate.is_dir() else candidate.parent
        folder = folder.parent if folder.name == "data" else folder
        if folder.name:
            break
    return folder


def calibration_of(left: Path, right: Path) -> tuple[Path | None, tuple[int, int] | None]:
    """Return the calibration that lies with two cameras' images, and their numbers in it if known."""
    first, second = _camera_of(left), _camera_of(right)
    if first.name == second.name:
        return None, None
    together = absolute(first.parent) == absolute(second.parent)
    if found := re.fullmatch(r"image_0?([0-3]) image_0?([0-3])", f"{first.name} {second.name}"):
        # The raw recordings of one day share a calibration, which lies beside their folders.
        files = first.parent / "calib.txt", absolute(first.parent).parent / "calib_cam_to_cam.txt"
        return next(filter(Path.is_file, files), None) if together else None, (int(found[1]), int(found[2]))
    found = re.fullmatch(r"cam(\d+) cam(\d+)", f"{first.name} {second.name}")
    # Without a cam0, the folders may count from 1 where a calibration counts from 0.
    if not (found and together and (first.parent / "cam0").is_dir()):
        return None, None
    described = all((camera / "sensor.yaml").is_file() for camera in (first, second))
    return first.parent if described else None, (int(found[1]), int(found[2]))
