"""What every reader of array recordings gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Segment(NamedTuple):
    """Samples that were taken without a break, at one carrier.

    ``read(start, stop)`` counts from the segment's own start, and gives (channels, samples).
    `time` is that of the first sample in seconds, if the file says more than the rate does.
    """

    first: int
    length: int
    read: Callable[[int, int], np.ndarray]
    carrier: float | None = None
    time: float | None = None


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
