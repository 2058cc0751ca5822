"""Running a function over every frame of many files, with decoding overlapped and memory flat."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from senseline.cli.console import Failures
from senseline.io import inputs, read_frames, read_image

Result = TypeVar("Result")


class Frame(NamedTuple):
    """One picture of the input."""

    file: int  # its place in the list of files
    number: int | None  # None for a file that is a single image
    read: Callable[[], np.ndarray]


@dataclass
class Tally:
    """What a run has done. `results`, unless None, gains an entry for each frame."""

    results: list[dict[str, Any]] | None
    frames: int = 0
    features: int = 0
    errors: Failures = field(default_factory=Failures)

    def add(self, path: Path, number: int | None, features: int, saved: Path | None) -> None:
        self.frames += 1
        self.features += features
        if self.results is not None:
            output = saved and str(saved)
            self.results.append({"input": str(path), "frame": number, "features": features, "output": output})


def _fail(error: Exception) -> np.ndarray:
    raise error


def _frames(files: list[Path], bits: int | None) -> Iterator[Frame]:
    """Images are left for the workers to decode. A sequence can only be decoded in order, so here."""
    for file, path in enumerate(files):
        try:
            if inputs.is_sequence(path):
                for number, pixels in enumerate(read_frames(path, bits=bits)):
                    yield Frame(file, number, partial(np.asarray, pixels))
            else:
                yield Frame(file, None, partial(read_image, path, bits=bits))
        except (OSError, ValueError) as error:
            yield Frame(file, None, partial(_fail, error))


def each_frame(
    function: Callable[[Frame], Result], files: list[Path], bits: int | None, workers: int
) -> Iterator[tuple[Frame, Future[Result]]]:
    """Yield every frame, in order, with the outcome of `function`. Only a few are in hand at a time."""
    pending: deque[tuple[Frame, Future[Result]]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for frame in _frames(files, bits):
            pending.append((frame, pool.submit(function, frame)))
            if len(pending) > 2 * workers:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        pool.shutdown(cancel_futures=True)
