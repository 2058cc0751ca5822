"""The frames of one camera, from any image, video, folder or bag."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from senseline._base import parallel
from senseline._base.files import PathLike
from senseline.io.images import reading as images
from senseline.io.images.bit_depth import Depth
from senseline.io.sequences import bags, data_sets, video
from senseline.io.sequences.folders import list_inputs
from senseline.io.sequences.frame import Shot
from senseline.io.sequences.times import Times


def _is_image(path: Path) -> bool:
    return path.suffix.lower() not in video.SUFFIXES and not bags.is_bag(path)


def is_sequence(path: Path) -> bool:
    """Return whether a file is a video or a bag, or has several pages."""
    return not _is_image(path) or images.has_pages(path)


def sequence(path: Path, topic: str | None, depth: Depth, threads: int) -> Iterator[Shot]:
    """Yield the frames of a file that `is_sequence`. A video or a stack has to be decoded here, in order."""
    depth = depth.afresh()
    if bags.is_bag(path):
        yield from bags.shots(path, topic, depth)
    elif _is_image(path):
        for number, pixels in enumerate(images.read_pages(path, depth, threads)):
            yield Shot(path, number, None, partial(np.asarray, pixels))
    else:
        for number, (time_ns, pixels) in enumerate(video.read_video(path, depth, threads)):
            yield Shot(path, number, time_ns, partial(np.asarray, pixels))


def still(path: Path, time_ns: int | None, depth: Depth, threads: int = 1) -> Shot:
    """Return the shot of a lone image, without opening its file."""
    return Shot(path, None, time_ns, partial(images.read_lone, path, depth, threads))


def _timed_files(path: Path, leave_out: Iterable[PathLike | None] = ()) -> list[tuple[Path, int | None]]:
    """Return the files at or under `path` with their times, and in order of those if all have one."""
    if not (files := list_inputs(path, leave_out).files):
        raise ValueError(f"{path} has no images or videos")
    times = Times()
    found = [(file, times.of(file) if _is_image(file) else None) for file in files]
    # The times of several folders would interleave their cameras.
    if len({file.parent for file in files}) == 1 and all(time_ns is not None for _, time_ns in found):
        found.sort(key=lambda each: each[1] or 0)
    return found


def stills(path: Path, depth: Depth, leave_out: Iterable[PathLike]) -> list[Shot]:
    """Return the shots of an image, or of a folder that holds only lone images."""
    found = _timed_files(path, leave_out)
    if other := next((file for file, _ in found if not _is_image(file)), None):
        raise ValueError(f"{path} should hold only images, but has {other.name}; give such a file by name")
    return [still(file, time_ns, depth) for file, time_ns in found]


def check_topic(topic: str | None, files: list[Path]) -> None:
    """Refuse a topic that would have no effect."""
    if topic is not None and all(file.exists() and not bags.is_bag(file) for file in files):
        raise ValueError("`topic=` is for bags, and no input is one")


def shots(
    path: PathLike,
    *,
    topic: str | None = None,
    bits: int | None = None,
    range: tuple[float, float] | None = None,
    threads: int | None = 1,
    leave_out: Iterable[PathLike | None] = (),
) -> Iterator[Shot]:
    """Yield a `Shot` for each frame of one camera, in order and with its time.

    Parameters
    ----------
    path
        An image, a stack, a video, a bag, or a folder of them. Of a sequence with several cameras, such as
        EuRoC's and KITTI's, the first camera is taken.
    topic
        A bag's topic, which may be left out if only one has images.
    bits, range, threads
        As for `read_image`.
    leave_out
        Files in a folder that are no frames, such as a mask.

    Raises
    ------
    OSError
        If a file cannot be opened.
    ValueError
        If a folder is empty, its index of times is damaged, or the choice of topic is open. A video or a bag
        that is damaged or cut off raises after the frames before that.

    Examples
    --------
    >>> from senseline import io
    >>> [(shot.number, shot.time_ns, shot.read().shape) for shot in io.shots("clip.mkv")]
    [(0, 0, (200, 320)), (1, 100000000, (200, 320))]
    """
    path, depth, count = Path(path), Depth(bits, range), parallel.thread_count(threads)
    if not path.is_dir():
        is_sequence(path)  # An image that cannot be opened is reported at the call.
    found = _timed_files(data_sets.first_camera(path), leave_out)
    check_topic(topic, [file for file, _ in found])

    def each() -> Iterator[Shot]:
        for file, time_ns in found:
            several = False
            with suppress(OSError, ValueError):  # Its shot raises when it is read, and the others go on.
                several = is_sequence(file)
            yield from (
                sequence(file, topic, depth, count) if several else [still(file, time_ns, depth, count)]
            )

    return each()


def read_frames(
    path: PathLike,
    *,
    topic: str | None = None,
    bits: int | None = None,
    range: tuple[float, float] | None = None,
    threads: int | None = 1,
) -> Iterator[np.ndarray]:
    """Yield each frame of an image, a video, a folder or a bag as a 2-D uint8 array.

    The options are those of `shots`, which gives the frames' times too.

    Raises
    ------
    OSError
        If a file cannot be opened.
    ValueError
        As `read_image` and `shots` do. A sequence that is damaged or cut off raises after the frames before
        that.

    Examples
    --------
    >>> from senseline import io
    >>> [frame.shape for frame in io.read_frames("clip.mkv")]
    [(200, 320), (200, 320)]
    """
    if topic is None and not Path(path).is_dir() and not is_sequence(Path(path)):
        return iter([images.read_image(path, bits=bits, range=range, threads=threads)])
    return (shot.read() for shot in shots(path, topic=topic, bits=bits, range=range, threads=threads))
