"""A camera in a bag: its frames, and its calibration."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from senseline.io.bags import encodings, topics
from senseline.io.bags.reader import Bag, opened
from senseline.io.depth import Depth
from senseline.io.errors import reading
from senseline.io.shot import Shot


def _read(path: Path, number: int, message: Any, depth: Depth) -> np.ndarray:
    with reading(f"frame {number} of {path}"):
        return encodings.to_grey(message, depth)


def shots(path: Path, topic: str | None, depth: Depth) -> Iterator[Shot]:
    """Yield the frames of a topic, with their headers' times, or where those are zero the bag's own."""
    depth, judged = depth.afresh(), False
    with opened(path) as bag:
        for number, (received, message) in enumerate(bag.messages(topics.choose(bag.images, topic))):
            read = partial(_read, path, number, message, depth)
            if not judged:
                # The first picture that is not blank is decoded here. So a topic that cannot be read is
                # refused once, and the frame that settles `depth` does not depend on the order of threads.
                pixels = encodings.to_grey(message, depth)
                read, judged = partial(np.asarray, pixels), bool(pixels.min() < pixels.max())
            stamp = message.header.stamp
            yield Shot(path, number, stamp.sec * 10**9 + stamp.nanosec or received, read)


def _matrix(values: np.ndarray, rows: int) -> dict[str, Any]:
    return {"rows": rows, "cols": values.size // rows, "data": values.ravel().tolist()}


def camera_info(bag: Bag, topic: str) -> dict[str, Any] | None:
    """Return the calibration of the images on `topic`, as ROS's YAML files have it, if the bag has one."""
    if not (source := topics.beside(topic, bag.infos)):
        return None
    _, message = next(bag.messages(source))
    # ROS 1 names the matrices in capitals.
    k, d, r, p = (getattr(message, name if hasattr(message, name) else name.upper()) for name in "kdrp")
    model = message.distortion_model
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
    }
