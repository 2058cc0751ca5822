"""One picture of a recording, before it is decoded."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Shot(NamedTuple):
    """One picture of a recording, with where and when it is from.

    Attributes
    ----------
    path
        Its file, which for a frame of a video or a bag is that video or bag.
    number
        Its index in a video, a stack or a bag's topic, and None for a lone image.
    time_ns
        When it was taken, in nanoseconds, if the recording says so.
    read
        A function that returns it as a 2-D uint8 array, or raises as `read_image` does. It may be called
        later and on any thread. Image files and a bag's messages are decoded only then.

    Examples
    --------
    >>> from senseline import io
    >>> shot = next(io.shots("left.png"))
    >>> shot.path.name, shot.number, shot.time_ns, shot.read().shape
    ('left.png', None, None, (200, 320))
    """

    path: Path
    number: int | None
    time_ns: int | None
    read: Callable[[], np.ndarray]
