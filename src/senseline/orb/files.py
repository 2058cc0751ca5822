"""Extracting the features of many files as a stream, in constant memory, while other threads decode ahead."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from senseline import io, parallel
from senseline.files import PathLike
from senseline.io.depth import Depth
from senseline.io.frames import check_topic, is_sequence, sequence, still
from senseline.io.times import Times, index_of
from senseline.orb.extractor import Extractor
from senseline.orb.features import Features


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


class _Failure(NamedTuple):
    path: Path
    error: Exception


def _jobs(files: list[Path], topic: str | None, depth: Depth, threads: int) -> Iterator[io.Shot | _Failure]:
    """Yield a shot for each picture, or a failure for a file that cannot be read."""
    times = Times()
    for path in files:
        try:
            if is_sequence(path):
                yield from sequence(path, topic, depth, threads)
                continue
        except (OSError, ValueError) as error:
            yield _Failure(path, error)
            continue
        try:
            times.of(path)
        except (OSError, ValueError) as error:  # The index is reported once, and its images are still read.
            yield _Failure(index_of(path.parent) or path, error)
        yield still(path, times.of(path), depth)


def _raise(path: Path, error: Exception) -> None:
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
    backend: str | None = None,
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
    # Compile the kernel on this thread, where Ctrl-C can stop it.
    chosen(np.zeros((100, 100), np.uint8), backend=backend)

    def extract(job: io.Shot | _Failure) -> Frame | _Failure:
        if isinstance(job, _Failure):
            return job
        try:
            image = job.read()
        except (OSError, ValueError) as error:
            return _Failure(job.path, error)
        alone = len(files) == 1 and job.number is None
        try:
            features = chosen(image, mask, backend=backend, threads=threads if alone else 1)
        except ValueError as error:
            return _Failure(job.path, ValueError(f"{job.path}: {error}"))
        return Frame(job.path, job.number, image, replace(features, time_ns=job.time_ns))

    def frames() -> Iterator[Frame]:
        """Do the work as it is asked for. The arguments were checked at the call."""
        for folder in listing.empty:
            on_error(folder, ValueError(f"{folder} has no images or videos"))
        for outcome in parallel.stream(extract, _jobs(files, topic, depth, max(1, threads // 2)), threads):
            if isinstance(outcome, _Failure):
                on_error(*outcome)
            else:
                yield outcome

    return frames()
