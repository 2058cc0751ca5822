"""Walking through a recording block by block, in flat memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from senseline import doa
from senseline.doa.samples import BadSamples, cut
from senseline.io.segments import Recording, Segment

AnyMusic = doa.Music | doa.WidebandMusic
#: For each of some blocks: its time or first sample, its azimuths, and whether it is a gap.
Track = list[tuple[float, list[float], bool]]

_VALUES_AT_A_TIME = 1 << 20


@dataclass(frozen=True)
class Block:
    """The bearings in a stretch of samples, or why there is a `gap`. `spectrum` computes on demand."""

    sample: int
    length: int
    time: float | None
    azimuth: list[float] = field(default_factory=list)
    elevation: list[float] | None = None
    gap: str | None = None
    spectrum: Callable[[], tuple[AnyMusic, np.ndarray]] | None = None


@dataclass(frozen=True)
class Tracker:
    """The chosen `channels` of a recording, and the estimator for each carrier."""

    recording: Recording
    channels: list[int]
    sample_rate: float | None
    estimator: Callable[[float | None], AnyMusic]
    removes_offset: bool
    notes: list[str]

    def _read(self, segment: Segment, start: int, stop: int) -> np.ndarray:
        samples = segment.read(start, stop)
        return samples if self.channels == list(range(len(samples))) else samples[self.channels]

    def _centred(self, samples: np.ndarray) -> np.ndarray:
        """A converter's offset is alike in all channels, and would be a source."""
        if not (self.removes_offset and self.recording.is_complex):
            return samples
        return samples - samples.mean(axis=-1, keepdims=True, dtype=complex).astype(samples.dtype)

    def _time(self, segment: Segment, offset: int) -> float | None:
        if not self.sample_rate:
            return None
        start = segment.first / self.sample_rate if segment.time is None else segment.time
        return round(start + offset / self.sample_rate, 9)

    def _check_count(self, estimator: AnyMusic, snapshots: Any, found: doa.Bearings, **pool: Any) -> None:
        """Note it if MDL sees signals that have no direction, since the bearings are then in doubt."""
        if not (isinstance(estimator, doa.Music) and estimator.sources is None):
            return
        counted = estimator.count_signals(snapshots, **pool)
        saturated = (counted == found.azimuth.shape[1]) & (counted > 1)
        if np.mean(saturated | (counted > found.count + 1)) > 0.5:
            self.notes.append(
                f"about {np.median(counted):.0f} signals were counted, perhaps reflections, uneven "
                "noise or a faint channel; if the bearings are scattered or missing, give --sources"
            )

    def _batch(self, segment: Segment, offset: int, batch: np.ndarray) -> Iterator[Block]:
        estimator, length = self.estimator(segment.carrier), batch.shape[2]
        try:
            found = estimator(batch)
        except BadSamples as error:
            if len(batch) == 1:
                yield Block(segment.first + offset, length, self._time(segment, offset), gap=str(error))
            else:  # halve it until the bad block stands alone
                half = len(batch) // 2
                yield from self._batch(segment, offset, batch[:half])
                yield from self._batch(segment, offset + half * length, batch[half:])
            return
        if segment is self.recording.segments[0] and not offset:
            self._check_count(estimator, batch, found)
        for index, start in enumerate(range(offset, offset + len(batch) * length, length)):
            spectrum = _spectrum(estimator, batch[index])
            yield Block(
                segment.first + start,
                length,
                self._time(segment, start),
                *angles(found, index),
                None,
                spectrum,
            )

    def blocks(self, size: int) -> Iterator[Block]:
        """Blocks of `size` samples. The last of each segment takes in what is left over."""
        step = max(1, _VALUES_AT_A_TIME // (size * len(self.channels))) * size
        for segment in self.recording.segments:
            for start in range(0, max(segment.length - size + 1, 1), step):
                stop = segment.length if start + step + size > segment.length else start + step
                for batch in cut(self._read(segment, start, stop)[None], size):
                    yield from self._batch(segment, start, self._centred(batch))
                    start += len(batch) * batch.shape[2]

    def whole(self) -> Iterator[Block]:
        """One block of all the samples."""
        segments, step = self.recording.segments, _VALUES_AT_A_TIME // len(self.channels)
        estimator = self.estimator(segments[0].carrier)
        if any(self.estimator(segment.carrier) is not estimator for segment in segments):
            raise ValueError("the carrier changes during the recording, so it cannot be taken --whole")
        pool: dict[str, Any] = {"pool": True} if self.recording.is_complex else {}

        def pieces() -> Iterator[np.ndarray]:
            for segment in segments:
                for start in range(0, segment.length, step):
                    yield self._centred(self._read(segment, start, min(start + step, segment.length)))

        def spectrum() -> tuple[AnyMusic, np.ndarray]:
            return estimator, estimator.spectrum(pieces(), **pool)[0]

        found = estimator(pieces(), **pool)
        self._check_count(estimator, pieces(), found, **pool)
        yield Block(
            segments[0].first,
            len(self.recording),
            self._time(segments[0], 0),
            *angles(found, 0),
            None,
            spectrum,
        )


def _spectrum(estimator: AnyMusic, samples: np.ndarray) -> Callable[[], tuple[AnyMusic, np.ndarray]]:
    return lambda: (estimator, estimator.spectrum(samples)[0])


def angles(found: doa.Bearings, index: int) -> tuple[list[float], list[float] | None]:
    """One block's azimuths and elevations, to a ten-thousandth of a degree."""

    def listed(values: np.ndarray) -> list[float]:
        return [round(value, 4) for value in values[index, : found.count[index]].tolist()]

    return listed(found.azimuth), None if found.elevation is None else listed(found.elevation)
