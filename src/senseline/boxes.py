"""Cleaning up character detections along one line of text, such as a number plate."""

import numpy as np
from numpy.typing import ArrayLike

from senseline import arguments, backends, parallel


def drop_straddlers(
    xywh: ArrayLike,
    pitch: float | None = None,
    *,
    tolerance: float = 2,
    ratio: float = 0.7,
    backend: str = "cpu",
    threads: int | None = None,
) -> np.ndarray:
    """Return the indices of the boxes to keep, from left to right. `xywh` is (N, 4), in any order.

    A box between two others is a false detection that straddles them when its right edge comes
    within `tolerance` of the next box, its left edge is at least `tolerance` inside the last box
    kept, and the gap between those two is under `ratio` times the `pitch`. By default, that is
    the mean width plus the mean gap. The rule is sequential, so every back end runs this code.
    """
    if backend not in backends.SOFTWARE:
        raise ValueError(
            f"the box rule has no back end {backend!r}; choose from {', '.join(backends.SOFTWARE)}"
        )
    parallel.thread_count(threads)
    boxes = np.asarray(xywh)
    if boxes.shape != (0,) and (boxes.ndim != 2 or boxes.shape[1] != 4 or boxes.dtype.kind not in "uif"):
        raise ValueError(f"xywh must be numbers of shape (N, 4), not {boxes.dtype} of shape {boxes.shape}")
    x, y, width, height = boxes.astype(float).reshape(-1, 4).T
    if not (np.isfinite(boxes).all() and (width >= 0).all() and (height >= 0).all()):
        raise ValueError("boxes must be finite, with no negative width or height")
    tolerance, ratio = (
        arguments.real("tolerance", tolerance, -1e9, 1e9),
        arguments.real("ratio", ratio, 0, 1e9),
    )
    pitch = None if pitch is None else arguments.real("pitch", pitch, 0, 1e12)

    order = np.lexsort((height, y, width, x))  # ties in x must not depend on the order given
    if len(order) < 3:
        return order
    left, right = x[order], (x + width)[order]
    widest_gap = ratio * (pitch or width.mean() + (left[1:] - right[:-1]).mean())
    kept = [0]
    for box in range(1, len(order) - 1):
        reaches_next = right[box] + tolerance >= left[box + 1]
        starts_inside = left[box] + tolerance <= right[kept[-1]]
        if not (reaches_next and starts_inside and left[box + 1] - right[kept[-1]] < widest_gap):
            kept.append(box)
    return order[[*kept, -1]]
