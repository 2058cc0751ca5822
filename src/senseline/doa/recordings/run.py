"""Walking through a recording block by block, reading it once and in flat memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from senseline._base import wording
from senseline.doa.estimation.base import Estimator
from senseline.doa.estimation.samples import BadSamples, cut
from senseline.doa.recordings.array_spec import Geometry
from senseline.doa.recordings.association import Tracks
from senseline.doa.recordings.blocks import Block, Spectrum, lists_of
from senseline.io import Recording, Segment

_VALUES_AT_A_TIME = 1 << 20
_LARGEST_BLOCK_IN_MEMORY = 1 << 21  # A block of more values is pooled piece by piece.
_FREQUENCY_GATE = 0.004  # In a survey, a track's frequency wanders by at most this share of the band.
_NO_DIRECTION = (
    "most blocks hold a signal that fits no direction; check the array, the order of its channels and their "
    "calibration, or give `sources=`"
)
_NO_DIRECTION_OF_SOUND = (
    "most blocks hold a sound that fits no direction; check the array and the order of its channels, and "
    "look for a microphone that is wired in reverse, or electrical noise that is common to all channels"
)


class Unusable(ValueError):
    """No estimator suits a segment's carrier."""


def _spectrum(estimator: Estimator, samples: np.ndarray) -> Spectrum:
    return Spectrum(estimator, estimator.spectrum(samples)[0])


@dataclass(frozen=True, eq=False)
class Walk:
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
    estimator
        A function from a segment's carrier to its estimator, which raises `Unusable` if there is none.
    own_notes
        The doubts that do not come from the recording itself.
    """

    recording: Recording
    channels: list[int]
    geometry: Geometry
    sample_rate: float | None
    block: int | None
    estimator: Callable[[float | None], Estimator]
    own_notes: list[str]

    @property
    def notes(self) -> list[str]:
        """The doubts that the user should hear. More are added as the blocks go by."""
        return list(dict.fromkeys([*self.recording.notes, *self.own_notes]))

    def __iter__(self) -> Iterator[Block]:
        """Yield each block. If none of them could be used, that raises ValueError at the end."""
        tracks, seen, reason = Tracks(_FREQUENCY_GATE * (self.sample_rate or 0)), Counter[str](), None
        for block in self._blocks(self.block, seen) if self.block else self._whole(seen):
            block.track.extend(tracks.join(block.azimuth, block.frequency))
            seen.update(blocks=1, gaps=bool(block.gap))
            reason = reason or block.gap
            yield block
        if (gaps := seen["gaps"]) == seen["blocks"]:
            raise ValueError(reason or "the recording is too short for one block")
        if gaps:
            self.own_notes.append(
                f"{wording.count(gaps, 'block')} of {seen['blocks']:,} could not be used; see the gaps"
            )
        if seen["unexplained"] > seen["blocks"] / 2:
            self.own_notes.append(_NO_DIRECTION if self.recording.is_complex else _NO_DIRECTION_OF_SOUND)

    def segments(self, size: int) -> Iterable[Segment]:
        """Return the recording's segments. A live one without frames is cut every `size` samples."""
        return self.recording.stream(size) if self.recording.stream else self.recording.segments

    def pieces(self, segment: Segment, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """Yield the sensors' samples in a stretch of a segment, a bounded number at a time."""
        step, stop = _VALUES_AT_A_TIME // len(self.channels), segment.length if stop is None else stop
        return (self._read(segment, first, min(first + step, stop)) for first in range(start, stop, step))

    def _read(self, segment: Segment, start: int, stop: int) -> np.ndarray:
        samples = segment.read(start, stop)
        return samples if self.channels == list(range(len(samples))) else samples[self.channels]

    def _block(self, segment: Segment, start: int, length: int, **found: Any) -> Block:
        time = round(segment.time_of(start, self.sample_rate), 9) if self.sample_rate else None
        return Block(segment.first + start, length, time, **found)

    def _batch(
        self,
        estimator: Estimator,
        segment: Segment,
        start: int,
        batch: np.ndarray,
        seen: Counter[str],
    ) -> Iterator[Block]:
        """Yield the blocks of a (blocks, sensors, samples) batch, which begins at `start` in its segment."""
        length = batch.shape[2]
        try:
            found = estimator(batch)
        except BadSamples as error:
            if len(batch) == 1:
                yield self._block(segment, start, length, gap=str(error))
            else:  # The batch is halved until the bad block stands alone.
                half = len(batch) // 2
                yield from self._batch(estimator, segment, start, batch[:half], seen)
                yield from self._batch(estimator, segment, start + half * length, batch[half:], seen)
            return
        seen["unexplained"] += int(found.unexplained.sum())
        for index, lists in enumerate(lists_of(found)):
            spectrum = partial(_spectrum, estimator, batch[index])
            yield self._block(segment, start + index * length, length, **lists, spectrum=spectrum)

    def _pooled(
        self, estimator: Estimator, pieces: Iterable[np.ndarray], seen: Counter[str]
    ) -> dict[str, Any]:
        """Return the fields of one block of all the samples in `pieces`."""
        try:
            found, spectra = estimator.analyse_pooled(pieces)
        except BadSamples as error:
            return {"gap": str(error)}
        seen["unexplained"] += int(found.unexplained.sum())
        return lists_of(found)[0] | {"spectrum": partial(Spectrum, estimator, spectra[0])}

    def _blocks(self, size: int, seen: Counter[str]) -> Iterator[Block]:
        """Yield blocks of `size` samples. The last of each segment takes in what is left over."""
        for segment in self.segments(size):
            try:
                estimator = self.estimator(segment.carrier)
            except Unusable as error:
                yield self._block(segment, 0, segment.length, gap=str(error))
                continue
            if self.recording.stream and segment.length < estimator.least_samples:
                continue  # A stream's last few samples come too late to join the block before.
            is_large = min(size, segment.length) * len(self.channels) > _LARGEST_BLOCK_IN_MEMORY
            together = (
                max(1, _VALUES_AT_A_TIME // (size * len(self.channels))) if estimator.takes_batches else 1
            )
            starts = range(0, max(segment.length - size + 1, 1), together * size)
            for start, stop in pairwise([*starts, segment.length]):
                if is_large or not estimator.takes_batches:
                    found = self._pooled(estimator, self.pieces(segment, start, stop), seen)
                    yield self._block(segment, start, stop - start, **found)
                    continue
                for batch in cut(self._read(segment, start, stop)[None], size):
                    yield from self._batch(estimator, segment, start, batch, seen)
                    start += len(batch) * batch.shape[2]

    def _usable(self, seen: Counter[str]) -> Iterator[tuple[Segment, Estimator]]:
        for segment in self.segments(_VALUES_AT_A_TIME // len(self.channels)):
            try:
                yield segment, self.estimator(segment.carrier)
            except Unusable as error:
                self.own_notes.append(f"some samples were left out: {error}")
            else:
                seen["samples"] += segment.length

    def _whole(self, seen: Counter[str]) -> Iterator[Block]:
        usable = self._usable(seen)
        if not (first := next(usable, None)):
            return

        def pieces() -> Iterator[np.ndarray]:
            for segment, estimator in chain([first], usable):
                if estimator is not first[1]:
                    raise ValueError(
                        "the carrier changes during the recording, so it cannot be taken with `whole=True`"
                    )
                yield from self.pieces(segment)

        found = self._pooled(first[1], pieces(), seen)
        yield self._block(first[0], 0, seen["samples"], **found)
