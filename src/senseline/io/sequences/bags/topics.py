"""Choosing among a bag's topics by their names. `images` counts the frames on each topic that has any."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from senseline._base import wording

#: What tells a right camera's name from the left's. The last two are RealSense's driver's and recorder's.
_SIDES = {
    **{"left": "right", "Left": "Right", "cam0": "cam1", "camera0": "camera1"},
    **{"infra1": "infra2", "Infrared_1": "Infrared_2"},
}


def _listed(images: dict[str, int]) -> str:
    if not images:
        raise ValueError("it has no messages of the types sensor_msgs/Image and sensor_msgs/CompressedImage")
    return ", ".join(f"{name} ({wording.count(count, 'frame')})" for name, count in images.items())


def choose(images: dict[str, int], topic: str | None) -> str:
    """Return the bag's name for `topic`, whose first slash is optional, or else its only topic of images."""
    found = [name for name in images if topic is None or name.lstrip("/") == topic.lstrip("/")]
    if topic in found or len(found) == 1:
        return topic if topic in found else found[0]
    if topic is None:
        raise ValueError(f"choose one of its topics with `topic=`: {_listed(images)}")
    raise ValueError(f"it has no images on the topic {topic}, only on {_listed(images)}")


def _pairs(images: dict[str, int], sides: dict[str, str]) -> list[tuple[str, str]]:
    return [
        (name, name.replace(left, right))
        for name in images
        for left, right in sides.items()
        if left in name and name.replace(left, right) in images
    ]


def numbered_pairs(images: dict[str, int], cameras: tuple[int, int]) -> list[tuple[str, str]]:
    """Return the pairs of topics that are named after the numbers of two `cameras`."""
    return _pairs(images, {f"{word}{cameras[0]}/": f"{word}{cameras[1]}/" for word in ("cam", "camera")})


def evident_pair(images: dict[str, int], cameras: tuple[int, int] | None) -> tuple[str, str]:
    """Return the left and right topics, if just two differ as the names of a stereo pair do."""
    pairs = (cameras and numbered_pairs(images, cameras)) or _pairs(images, _SIDES)
    if len(pairs) != 1:
        raise ValueError("choose its left and right topics with `topics=`: " + _listed(images))
    return pairs[0]


def _picture(topic: str) -> PurePosixPath:
    """Return a topic's name without the part that says how its images are carried."""
    return PurePosixPath(topic.removesuffix("/compressed"))


def beside(topic: str, infos: Collection[str]) -> str | None:
    """Return the topic of CameraInfo that belongs to a topic of images, if it is among `infos`."""
    # RealSense's recorder has image/data and info/camera_info side by side.
    spaces = _picture(topic), _picture(topic).parent, _picture(topic).parent.parent / "info"
    names = (str(space / "camera_info") for space in spaces)
    return next((name for name in names if name in infos), None)


def is_rectified(topic: str) -> bool:
    """Return whether a topic is named as ROS names rectified images, such as image_rect_color."""
    return bool(re.search(r"(^|_)rect(ified)?(_|$)", _picture(topic).name))


def is_rectified_later(topic: str) -> bool:
    """Return whether a topic was rectified from raw images. RealSense's image_rect_raw is born rectified."""
    return is_rectified(topic) and not _picture(topic).name.endswith("_raw")
