"""What every reader of array recordings gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Segment(NamedTuple):
    """A run of samples that were taken without a break, at one carrier frequency.

    Attributes
    ----------
    first, length
        The index of its first sample among the file's, and its number of samples.
    read
        ``read(start, stop)`` counts from the segment's own start, and gives (channels, samples).
    carrier
        The tuned frequency in hertz, if the file gives it.
    time
        The seconds from the recording's start to its own, if the file gives a time stamp.
    elapsed
        The samples from the recording's start to its own, counting any that were dropped, if the file says.

    Examples
    --------
    >>> from senseline import io
    >>> [segment] = io.open_recording("meeting.wav").segments
    >>> segment.read(0, 100).shape
    (4, 100)
    """

    first: int
    length: int
    read: Callable[[int, int], np.ndarray]
    carrier: float | None = None
    time: float | None = None
    elapsed: int | None = None

    def time_of(self, sample: int, sample_rate: float) -> float:
        """Return the seconds from the recording's start to one of this segment's samples."""
        if self.time is not None:
            return self.time + sample / sample_rate
        return ((self.first if self.elapsed is None else self.elapsed) + sample) / sample_rate


@dataclass(frozen=True, eq=False)
class Recording:
    """An array recording on disk, whose samples are read on demand. What the file does not state is None.

    Attributes
    ----------
    files
        All the files that belong to the recording.
    snapshot
        The length of the snapshots that it was saved as.
    notes
        Warnings about the recording, to be shown to the user.
    stream
        For a live recording, a function that yields its segments as they arrive, given the samples to wait
        for each time. Then `segments` has at most the first.

    Examples
    --------
    >>> from senseline import io
    >>> recording = io.open_recording("meeting.wav")
    >>> len(recording.segments), recording.is_complex, recording.positions
    (1, False, None)
    """

    files: list[Path]
    channels: int
    is_complex: bool
    segments: list[Segment]
    sample_rate: float | None = None
    positions: np.ndarray | None = None
    snapshot: int | None = None
    notes: list[str] = field(default_factory=list)
    stream: Callable[[int], Iterator[Segment]] | None = None

    def __len__(self) -> int:
        return sum(segment.length for segment in self.segments)
