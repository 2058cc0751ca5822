"""What every reader of array recordings gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Segment(NamedTuple):
    """Samples that were taken without a break, at one carrier.

    Attributes
    ----------
    first, length
        Its place among the file's samples.
    read
        ``read(start, stop)`` counts from the segment's own start, and gives (channels, samples).
    carrier
        The tuned frequency in hertz, if the file gives it.
    time
        The seconds from the recording's start to its own, if the file gives a time stamp.
    elapsed
        The samples from the recording's start to its own with any that were dropped, if the file says.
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
    """A recording on disk, of which only what is asked for is read. None marks what the file does not say.

    Attributes
    ----------
    files
        All that belong to it.
    snapshot
        The length of the snapshots that it was saved as.
    has_offset
        Whether these are a converter's raw counts, whose constant offset is no signal.
    notes
        Doubts for the user to hear.
    """

    files: list[Path]
    channels: int
    is_complex: bool
    segments: list[Segment]
    sample_rate: float | None = None
    positions: np.ndarray | None = None
    snapshot: int | None = None
    has_offset: bool = False
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(segment.length for segment in self.segments)
