"""Live recordings, which are read as they arrive from a pipe and cannot be gone back over."""

from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from itertools import chain
from typing import BinaryIO

import numpy as np

from senseline._base import arguments
from senseline.io.errors import reading
from senseline.io.signals import audio, audio_lengths, kraken, pipes
from senseline.io.signals.datatypes import Datatype
from senseline.io.signals.recording import Recording, Segment

_NAME = "the stream"
_WAV_STARTS = {b"RIFF", b"RIFX", b"RF64", b"BW64", b"riff"}
_CALIBRATING_SECONDS = 10  # A receiver that has not said by then that it is calibrated may never say so.


def _held(samples: np.ndarray) -> Callable[[int, int], np.ndarray]:
    return lambda start, stop: samples[:, start:stop]


def _interleaved(
    take: Callable[[int], memoryview], width: int, decode: Callable[[memoryview], np.ndarray], size: int
) -> Iterator[Segment]:
    """Yield segments of `size` samples, each of `width` bytes."""
    with reading(_NAME):
        done = 0
        while data := take(size * width):
            if length := len(data) // width:  # A recorder that is stopped may break off within a sample.
                yield Segment(done // width, length, _held(decode(data[: length * width])))
            done += len(data)


class _WavSamples:
    """The bytes of a WAV stream's samples. As in a file, they may go on past the length in the header."""

    def __init__(self, file: BinaryIO, stated: audio_lengths.Stated, notes: list[str]) -> None:
        self._file, self._stated, self._notes, self._done = file, stated, notes, 0
        self._surplus: BytesIO | None = None
        self._goes_on = audio_lengths.is_unknown(stated.size)

    def take(self, count: int) -> memoryview:
        """Return the next `count` bytes, or fewer at the end."""
        if self._goes_on:
            early = self._surplus.read(count) if self._surplus else b""
            return memoryview(early + pipes.take(self._file, count - len(early)))
        if self._surplus:
            return memoryview(b"")
        data = pipes.take(self._file, min(count, self._stated.size - self._done))
        self._done += len(data)
        if self._done < self._stated.size and not data:
            raise audio_lengths.cut_off(self._done, self._stated.size)
        if self._done < self._stated.size or len(data) == count:
            return data
        more = audio_lengths.surplus(self._stated, self._file)
        self._surplus, self._goes_on = BytesIO(more), bool(more)
        if more and self._done:
            self._notes.append("its header counts too few samples, but all were read")
        return memoryview(bytes(data) + self.take(count - len(data)))


def _open_wav(file: BinaryIO, start: bytes) -> Recording:
    # BW64 is RF64 by another name, which libsndfile does not know.
    header, notes = pipes.Kept(start.replace(b"BW64", b"RF64"), file), list[str]()
    stated = audio_lengths.stated_in(header)
    facts = audio.facts_of(BytesIO(header.getvalue()))
    if not (width := audio.sample_width(facts)):
        raise ValueError("a WAV stream must not be compressed")
    take = _WavSamples(file, stated, notes).take
    stream = partial(_interleaved, take, width, lambda data: audio.decode_plain(facts, data).T)
    return Recording([], facts.channels, False, [], facts.samplerate, notes=notes, stream=stream)


def _kraken_frames(
    file: BinaryIO, start: bytes, frames: kraken.Frames
) -> Iterator[tuple[kraken.Header, Segment]]:
    """Yield the data frames."""
    with reading(_NAME):
        while start:
            header = kraken.parse(start + pipes.exactly(file, kraken.HEADER_BYTES - len(start)), "it")
            data = pipes.exactly(file, kraken.payload_bytes(header))
            if frames.is_data(header, "it"):
                samples = np.frombuffer(data, "<c8").reshape(header["channels"], -1)
                yield header, frames.segment(header, _held(samples))
            # The recorder pads with zeros.
            while (start := file.read(4)) and not (start := start.lstrip(b"\0")):
                pass


def _kraken_segments(
    file: BinaryIO, start: bytes, frames: kraken.Frames, notes: list[str]
) -> Iterator[Segment]:
    """Yield the frames that are calibrated, as a file gives them, or all if the receiver marks none so.

    The first frames wait until it is clear which of those holds.
    """
    waiting, waited_bytes = list[Segment](), 0

    def passed_on() -> Iterator[Segment]:
        frames.used_anyway += 0 if frames.calibrated else len(waiting)
        outdated = len(frames.last_notes)
        notes[:outdated] = frames.notes()
        while waiting:
            yield waiting.pop(0)

    try:
        for header, segment in _kraken_frames(file, start, frames):
            waited_bytes += kraken.payload_bytes(header)
            if frames.calibrated or kraken.is_calibrating(header):
                waiting[:] = [segment] if kraken.is_calibrated(header) else []
                yield from passed_on()
                continue
            waiting.append(segment)
            if waited_bytes > pipes.MOST_BYTES or (segment.time or 0) > _CALIBRATING_SECONDS:
                yield from passed_on()
    except ValueError:
        yield from passed_on()
        raise
    yield from passed_on()


def _open_kraken(file: BinaryIO, start: bytes) -> Recording:
    frames, notes = kraken.Frames(), list[str]()
    segments = _kraken_segments(file, start, frames, notes)
    if not (first := next(segments, None)):
        raise ValueError(
            f"{_NAME} holds no KrakenSDR data frames{' that are calibrated' if frames.count else ''}"
        )
    return Recording(
        [],
        frames.channels,
        True,
        [first],
        frames.rate,
        notes=notes,
        stream=lambda _: chain([first], segments),
    )


def open_stream(file: BinaryIO, raw: str | None = None, channels: int | None = None) -> Recording:
    """Open WAV, KrakenSDR frames or raw samples as they arrive, for `doa.track`. It can be gone through once.

    Parameters
    ----------
    file
        A pipe or any other binary file, such as ``sys.stdin.buffer``.
    raw, channels
        For samples with no header: their type as SigMF names it, and how many channels take turns.

    Raises
    ------
    ValueError
        If the stream is of another format, or is cut off in its header.

    Examples
    --------
    >>> from senseline import doa, io
    >>> with open("meeting.wav", "rb") as pipe:
    ...     [round(block.azimuth[0]) for block in doa.track(io.open_stream(pipe), "circle:4:32mm")]
    [130, 130]
    """
    pipes.widen(file)
    if raw is not None:
        kind = Datatype(raw.lower(), arguments.integer("channels", channels, 1, 1024))
        stream = partial(_interleaved, partial(pipes.take, file), kind.size, kind.decode)
        return Recording([], kind.channels, kind.is_complex, [], stream=stream)
    if (start := bytes(pipes.take(file, 4))) == kraken.SYNC:
        return _open_kraken(file, start)
    with reading(_NAME):
        if start not in _WAV_STARTS:
            raise ValueError(
                "it is neither WAV nor KrakenSDR frames; for raw samples give `raw=`, as in `raw='ci16'`"
                if start
                else "it is empty"
            )
        return _open_wav(file, start)
