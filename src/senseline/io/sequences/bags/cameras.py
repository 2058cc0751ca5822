"""A camera in a bag: its frames, and its calibration."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from senseline.io.errors import reading
from senseline.io.images.bit_depth import Depth
from senseline.io.sequences.bags import encodings, topics
from senseline.io.sequences.bags.reader import Bag, opened
from senseline.io.sequences.frame import Shot

_SOON = 100  # This many frames may come before a simulation's clock starts.


def _read(path: Path, number: int, message: Any, depth: Depth) -> np.ndarray:
    with reading(f"frame {number} of {path}"):
        return encodings.to_grey(message, depth)


def _stamp(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def _first_stamp(bag: Bag, topic: str) -> int | None:
    """Return the first stamp on a topic that is not zero, if one comes soon."""
    with suppress(ValueError):  # Any damage is reported in its turn.
        return next(filter(None, (_stamp(each) for _, each in islice(bag.messages(topic), _SOON))), None)
    return None


def shots(path: Path, topic: str | None, depth: Depth) -> Iterator[Shot]:
    """Yield the frames of a topic, with their headers' times.

    A stamp of zero is a time where the others count from there, as a simulation's do. Otherwise it was
    never set, and the time of receipt is taken.
    """
    depth, judged = depth.afresh(), False
    with opened(path) as bag:
        first = _first_stamp(bag, name := topics.choose(bag.images, topic))
        for number, (received, message) in enumerate(bag.messages(name)):
            read = partial(_read, path, number, message, depth)
            if not judged:
                # The first picture that is not blank is decoded here. So a topic that cannot be read is
                # refused once, and the frame that settles `depth` does not depend on the order of threads.
                pixels = encodings.to_grey(message, depth)
                read, judged = partial(np.asarray, pixels), bool(pixels.min() < pixels.max())
            counts_from_zero = first is not None and first <= abs(received - first)
            yield Shot(path, number, _stamp(message) or (0 if counts_from_zero else received), read)


def _matrix(values: np.ndarray, rows: int) -> dict[str, Any]:
    return {"rows": rows, "cols": values.size // rows, "data": values.ravel().tolist()}


def _position(bag: Bag, topic: str) -> np.ndarray | None:
    """Return the translation that RealSense's recorder gives a stream, from one that all share."""
    stream = topic.removesuffix("image/data")
    if not (source := next((name for name in bag.transforms if name.startswith(f"{stream}tf/")), None)):
        return None
    translation = next(bag.messages(source))[1].translation
    return np.array([translation.x, translation.y, translation.z])


def _realsense_baseline(bag: Bag, topic: str) -> float | None:
    """Return how far an infrared camera lies to the right of the first, which it is rectified with."""
    first, own = (_position(bag, name) for name in (topic.replace("Infrared_2", "Infrared_1"), topic))
    return (
        None
        if first is None or own is None or "Infrared_" not in topic
        else float(np.linalg.norm(own - first))
    )


def _window(bag: Bag, topic: str, info: Any) -> dict[str, Any]:
    """Return the binning and the region of interest, unless the driver has applied them already."""
    roi = {name: getattr(info.roi, name) for name in ("x_offset", "y_offset", "width", "height")}
    if max(info.binning_x, info.binning_y) <= 1 and not any(roi.values()):
        return {}
    if encodings.size(next(bag.messages(topic))[1]) == (info.width, info.height):
        return {}
    return {"binning_x": info.binning_x, "binning_y": info.binning_y, "roi": roi}


def camera_info(bag: Bag, topic: str) -> dict[str, Any] | None:
    """Return the calibration of the images on `topic`, as ROS's YAML files have it, if the bag has one."""
    if not (source := topics.beside(topic, bag.infos)):
        return None
    _, message = next(bag.messages(source))
    # ROS 1 names the matrices in capitals.
    k, d, r, p = (getattr(message, name if hasattr(message, name) else name.upper()) for name in "kdrp")
    model = message.distortion_model
    if not p.any() and not d.any() and (baseline := _realsense_baseline(bag, topic)) is not None:
        r, p, model = np.eye(3), np.column_stack([k.reshape(3, 3), [-k[0] * baseline, 0, 0]]), "plumb_bob"
    if topics.is_rectified(topic):  # The message describes the raw images, which these no longer are.
        k, d, r, model = p.reshape(3, 4)[:, :3], np.zeros(5), np.eye(3), "plumb_bob"
    if not k.flat[0]:  # That is how a driver says that its camera is not calibrated.
        return None
    return {
        "image_width": message.width,
        "image_height": message.height,
        "camera_matrix": _matrix(k, 3),
        "distortion_model": model,
        "distortion_coefficients": _matrix(d, 1),
        "rectification_matrix": _matrix(r, 3),
        "projection_matrix": _matrix(p, 3),
    } | _window(bag, topic, message)
