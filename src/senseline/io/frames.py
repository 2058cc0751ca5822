"""The frames of any image or video file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from senseline import parallel
from senseline.files import PathLike
from senseline.io import images, video
from senseline.io.depth import Depth


def is_sequence(path: Path) -> bool:
    """Return whether a file is a video or has several pages."""
    return path.suffix.lower() in video.SUFFIXES or images.has_pages(path)


def read_frames(
    path: PathLike,
    *,
    bits: int | None = None,
    range: tuple[float, float] | None = None,
    threads: int | None = 1,
) -> Iterator[np.ndarray]:
    """Yield each frame of a video or image file as a 2-D uint8 array. The options are those of `read_image`.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        As `read_image` does. A sequence that is damaged or cut off raises after the frames before that.

    Examples
    --------
    >>> from senseline import io
    >>> [frame.shape for frame in io.read_frames("clip.mkv")]
    [(200, 320), (200, 320)]
    """
    depth, threads = Depth(bits, range), parallel.thread_count(threads)
    if Path(path).suffix.lower() in video.SUFFIXES:
        return video.read_video(path, depth, threads)
    if images.has_pages(path):
        return images.read_pages(path, depth, threads)
    return iter([images.read_image(path, bits=bits, range=range, threads=threads)])
