"""Extracting the features of many files as a stream, in constant memory, while other threads decode ahead."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from senseline import io
from senseline._base import parallel
from senseline._base.files import PathLike
from senseline.backends import Backend
from senseline.io.images.bit_depth import Depth
from senseline.io.sequences.frames import check_topic, is_sequence, sequence, still
from senseline.io.sequences.times import Times, index_of
from senseline.orb.features.extractor import Extractor
from senseline.orb.features.result import Features
from senseline.orb.features.streaming import outcomes


class Frame(NamedTuple):
    """One picture with its features.

    `number` is its index in a video, a stack or a bag's topic, and None for a lone image.

    Examples
    --------
    >>> from senseline import orb
    >>> frame = next(orb.extract_files("clip.mkv"))
    >>> frame.number, frame.time_ns, frame.image.shape
    (0, 0, (200, 320))
    """

    path: Path
    number: int | None
    image: np.ndarray
    features: Features

    @property
    def time_ns(self) -> int | None:
        """When it was taken, in nanoseconds, if its recording says so."""
        return self.features.time_ns


def _failing(path: Path, error: Exception) -> io.Shot:
    """Return a shot that raises `error` in its turn."""
    return io.Shot(path, None, None, partial(_raise, path, error))


def _shots(files: list[Path], topic: str | None, depth: Depth, threads: int) -> Iterator[io.Shot]:
    times = Times()
    for path in files:
        try:
            if is_sequence(path):
                yield from sequence(path, topic, depth, threads)
                continue
        except (ImportError, OSError, ValueError) as error:
            yield _failing(path, error)
            continue
        try:
            times.of(path)
        except (OSError, ValueError) as error:  # The index is reported once, and its images are still read.
            yield _failing(index_of(path.parent) or path, error)
        yield still(path, times.of(path), depth)


def _raise(path: Path, error: Exception) -> NoReturn:
    raise error


def extract_files(
    inputs: PathLike | Iterable[PathLike],
    extractor: Extractor | None = None,
    mask: ArrayLike | None = None,
    *,
    topic: str | None = None,
    bits: int | None = None,
    range: tuple[float, float] | None = None,
    on_error: Callable[[Path, Exception], None] = _raise,
    backend: Backend | None = None,
    threads: int | None = None,
) -> Iterator[Frame]:
    """Yield a `Frame` for each picture in images, videos, bags and folders of them, in order.

    Parameters
    ----------
    inputs
        A file or a folder, or several.
    extractor, mask
        The `Extractor` to use, by default one with ORB-SLAM3's usual settings, and one mask for all frames.
    topic
        The topic to read from bags, which may be left out if only one has images.
    bits, range
        As for `io.read_image`.
    on_error
        A function that is called with a file and its error, after which the stream goes on. By default the
        error is raised.
    backend, threads
        They replace the extractor's own. The threads are shared between decoding and extraction.

    Raises
    ------
    OSError, ValueError
        If a folder is empty, or a file cannot be read or does not fit the mask, and `on_error` is not given.
    ValueError
        If `topic` is given, and no input is a bag.

    Examples
    --------
    >>> from senseline import orb
    >>> [(frame.path.name, frame.number) for frame in orb.extract_files(["left.png", "clip.mkv"])]
    [('left.png', None), ('clip.mkv', 0), ('clip.mkv', 1)]
    """
    listing = io.list_inputs(inputs)
    files = listing.files
    check_topic(topic, files)
    chosen, depth = extractor or Extractor(), Depth(bits, range)
    threads = parallel.thread_count(chosen.threads if threads is None else threads)
    chosen(np.zeros((100, 100), np.uint8), backend=backend)  # A back end that cannot run is refused at once.
    each = 1  # Threads take a frame each, unless there is only one.
    with suppress(OSError, ValueError):
        each = threads if len(files) == 1 and not is_sequence(files[0]) else 1

    def extract(image: np.ndarray) -> tuple[np.ndarray, Features]:
        return image, chosen(image, mask, backend=backend, threads=each)

    def frames() -> Iterator[Frame]:
        """Do the work as it is asked for. The arguments were checked at the call."""
        for folder in listing.empty:
            on_error(folder, ValueError(f"{folder} has no images or videos"))
        shots = _shots(files, topic, depth, max(1, threads // 2))
        for (shot,), result, error in outcomes(zip(shots), extract, threads):
            if error:
                on_error(shot.path, error)
            elif result:
                image, features = result
                yield Frame(shot.path, shot.number, image, replace(features, time_ns=shot.time_ns))

    return frames()
