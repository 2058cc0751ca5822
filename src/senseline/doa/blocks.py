"""Walking through a recording block by block, reading it once and in flat memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from senseline.doa.bearings import Bearings
from senseline.doa.geometry import Geometry
from senseline.doa.music import Music
from senseline.doa.samples import BadSamples, cut
from senseline.doa.wideband import WidebandMusic
from senseline.io import Recording, Segment

AnyMusic = Music | WidebandMusic

_VALUES_AT_A_TIME = 1 << 20
_LARGEST_BLOCK_IN_MEMORY = 1 << 21  # A block of more values is pooled piece by piece.
NO_CARRIER = "the recording does not give its carrier; give --carrier, or wavelengths: line:8:0.5wl"


class Spectrum(NamedTuple):
    """A block's spectrum, with the estimator whose grid it lies on."""

    estimator: AnyMusic
    values: np.ndarray


@dataclass(frozen=True)
class Block:
    """The bearings in a stretch of samples.

    Attributes
    ----------
    sample, length
        Its place among the recording's samples.
    time
        The seconds from the recording's start, or None if the sample rate is not known.
    azimuth, elevation
        The bearings in degrees. `elevation` is None unless elevations were searched.
    gap
        Why the block could not be used, or None if it could.
    spectrum
        A function that computes its spectrum, or None for a gap.
    """

    sample: int
    length: int
    time: float | None
    azimuth: list[float] = field(default_factory=list)
    elevation: list[float] | None = None
    gap: str | None = None
    spectrum: Callable[[], Spectrum] | None = field(default=None, repr=False, compare=False)

    @property
    def count(self) -> int | None:
        """The number of bearings, or None for a gap."""
        return None if self.gap else len(self.azimuth)

    def as_dict(self) -> dict[str, Any]:
        """Return all but the spectrum, as JSON can hold it."""
        return {name: value for name, value in vars(self).items() if name != "spectrum"} | {
            "count": self.count
        }


def angles(found: Bearings, index: int) -> tuple[list[float], list[float] | None]:
    """Return one block's azimuths and elevations, to a ten-thousandth of a degree."""

    def listed(values: np.ndarray) -> list[float]:
        return [round(value, 4) for value in values[index, : found.count[index]].tolist()]

    return listed(found.azimuth), None if found.elevation is None else listed(found.elevation)


def _spectrum(estimator: AnyMusic, samples: np.ndarray) -> Spectrum:
    return Spectrum(estimator, estimator.spectrum(samples)[0])


@dataclass(frozen=True, eq=False)
class Track:
    """The blocks of a recording, which are computed as they are iterated over. `track` makes one.

    Attributes
    ----------
    recording, channels
        What is read, and which of its channels belong to the sensors.
    geometry
        Its `array` has the sensors' positions.
    sample_rate
        In hertz, if it is known.
    block
        The samples in each block, or None to pool the whole recording.
    removes_offset
        Whether each block's mean is subtracted.
    estimator
        A function from a segment's carrier to its estimator, or to None if the wavelength is not known.
    notes
        Doubts for the user to hear. More are added as the blocks go by.
    """

    recording: Recording
    channels: list[int]
    geometry: Geometry
    sample_rate: float | None
    block: int | None
    removes_offset: bool
    estimator: Callable[[float | None], AnyMusic | None]
    notes: list[str]

    def __iter__(self) -> Iterator[Block]:
        """Yield each block. If none of them could be used, that raises ValueError at the end."""
        count, gaps, reason = 0, 0, None
        for block in self._blocks(self.block) if self.block else [self._whole()]:
            count, gaps, reason = count + 1, gaps + bool(block.gap), reason or block.gap
            yield block
        if gaps == count:
            raise ValueError(reason)
        if gaps:
            self._note(f"{gaps:,} block{'s' * (gaps > 1)} of {count:,} could not be used; see the gaps")

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _read(self, segment: Segment, start: int, stop: int) -> np.ndarray:
        samples = segment.read(start, stop)
        return samples if self.channels == list(range(len(samples))) else samples[self.channels]

    def _centred(self, samples: np.ndarray) -> np.ndarray:
        """A converter's offset is alike in all channels, and would be taken for a source."""
        if not self.removes_offset:
            return samples
        return samples - samples.mean(axis=-1, keepdims=True, dtype=complex).astype(samples.dtype)

    def _block(self, segment: Segment, start: int, length: int, *found: Any, **more: Any) -> Block:
        time = round(segment.time_of(start, self.sample_rate), 9) if self.sample_rate else None
        return Block(segment.first + start, length, time, *found, **more)

    def _may_miscount(self, estimator: AnyMusic, segment: Segment, start: int) -> TypeGuard[Music]:
        """Whether to check the count, which is done at the recording's start if sources are counted."""
        at_start = segment is self.recording.segments[0] and not start
        return at_start and isinstance(estimator, Music) and estimator.sources is None

    def _check_count(self, signals: np.ndarray, found: Bearings) -> None:
        """Note it if signals are counted that have no direction, since the bearings are then in doubt."""
        saturated = (signals == found.azimuth.shape[1]) & (signals > 1)
        if np.mean(saturated | (signals > found.count + 1)) > 0.5:
            self._note(
                f"about {np.median(signals):.0f} signals were counted, perhaps reflections, uneven "
                "noise or a faint channel; if the bearings are scattered or missing, give --sources"
            )

    def _batch(self, estimator: AnyMusic, segment: Segment, start: int, batch: np.ndarray) -> Iterator[Block]:
        """The blocks of a (blocks, sensors, samples) batch, which begins at `start` in its segment."""
        length = batch.shape[2]
        try:
            found = estimator(batch)
        except BadSamples as error:
            if len(batch) == 1:
                yield self._block(segment, start, length, gap=str(error))
            else:  # The batch is halved until the bad block stands alone.
                half = len(batch) // 2
                yield from self._batch(estimator, segment, start, batch[:half])
                yield from self._batch(estimator, segment, start + half * length, batch[half:])
            return
        if self._may_miscount(estimator, segment, start):
            self._check_count(estimator.count_signals(batch), found)
        for index, samples in enumerate(batch):
            spectrum = partial(_spectrum, estimator, samples)
            yield self._block(
                segment, start + index * length, length, *angles(found, index), spectrum=spectrum
            )

    def _pieces(self, stretches: Iterable[tuple[Segment, int, int]]) -> Iterator[np.ndarray]:
        step = _VALUES_AT_A_TIME // len(self.channels)
        for segment, start, stop in stretches:
            for first in range(start, stop, step):
                yield self._centred(self._read(segment, first, min(first + step, stop)))

    def _pooled(self, estimator: AnyMusic, stretches: list[tuple[Segment, int, int]]) -> Block:
        """One block of all the samples in some stretches, each a segment with a start and a stop in it."""
        place = *stretches[0][:2], sum(stop - start for _, start, stop in stretches)
        try:
            found, spectra, signals = estimator.analyse_pooled(self._pieces(stretches))
        except BadSamples as error:
            return self._block(*place, gap=str(error))
        if self._may_miscount(estimator, *place[:2]):
            self._check_count(signals, found)
        return self._block(*place, *angles(found, 0), spectrum=lambda: Spectrum(estimator, spectra[0]))

    def _blocks(self, size: int) -> Iterator[Block]:
        """Blocks of `size` samples. The last of each segment takes in what is left over."""
        step = max(1, _VALUES_AT_A_TIME // (size * len(self.channels))) * size
        for segment in self.recording.segments:
            if not (estimator := self.estimator(segment.carrier)):
                yield self._block(segment, 0, segment.length, gap=NO_CARRIER)
                continue
            starts = range(0, max(segment.length - size + 1, 1), step)
            for start, stop in pairwise([*starts, segment.length]):
                if min(size, segment.length) * len(self.channels) > _LARGEST_BLOCK_IN_MEMORY:
                    yield self._pooled(estimator, [(segment, start, stop)])
                    continue
                for batch in cut(self._read(segment, start, stop)[None], size):
                    yield from self._batch(estimator, segment, start, self._centred(batch))
                    start += len(batch) * batch.shape[2]

    def _whole(self) -> Block:
        known = [segment for segment in self.recording.segments if self.estimator(segment.carrier)]
        estimator = self.estimator(known[0].carrier)
        if not estimator or any(self.estimator(segment.carrier) is not estimator for segment in known):
            raise ValueError("the carrier changes during the recording, so it cannot be taken --whole")
        if left_out := len(self.recording) - sum(segment.length for segment in known):
            self._note(f"{left_out:,} samples were left out, since the recording does not give their carrier")
        return self._pooled(estimator, [(segment, 0, segment.length) for segment in known])
