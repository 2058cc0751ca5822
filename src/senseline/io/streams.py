"""Live recordings, which are read as they arrive from a pipe and cannot be gone back over."""

import io
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np

from senseline import arguments
from senseline.io import kraken
from senseline.io.audio_lengths import is_unknown
from senseline.io.datatypes import Datatype
from senseline.io.errors import reading
from senseline.io.segments import Recording, Segment

_NAME = "the stream"
_MOST_BYTES = 1 << 28  # A block of a stream is held whole, so it may be no larger.
_WAV_SUBTYPES = {
    (1, 8): "PCM_U8",
    (1, 16): "PCM_16",
    (1, 24): "PCM_24",
    (1, 32): "PCM_32",
    (3, 32): "FLOAT",
    (3, 64): "DOUBLE",
}
_EXTENSIBLE = 0xFFFE


def _widen_pipe(file: BinaryIO) -> None:
    """Ask for a pipe of a megabyte. At the usual 64 kB, the two ends mostly wake each other."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError, AttributeError):  # It may be no pipe, or the system may allow less.
            fcntl.fcntl(file.fileno(), fcntl.F_SETPIPE_SZ, 1 << 20)


def _take(file: BinaryIO, count: int) -> memoryview:
    """Wait for `count` bytes, and return fewer only if the stream ends."""
    if count > _MOST_BYTES:
        raise ValueError(f"a block of {count:,} bytes is over a stream's limit of {_MOST_BYTES:,}")
    data, filled = np.empty(count, np.uint8).data, 0  # NumPy asks for large pages, which spares page faults.
    while filled < count and (more := file.readinto(data[filled:])):  # type: ignore[attr-defined]
        filled += more
    return data[:filled]


def _exactly(file: BinaryIO, count: int) -> memoryview:
    if len(data := _take(file, count)) < count:
        raise ValueError("it is cut off")
    return data


def _held(samples: np.ndarray) -> Callable[[int, int], np.ndarray]:
    return lambda start, stop: samples[:, start:stop]


def _interleaved(
    file: BinaryIO, width: int, decode: Callable[[memoryview], np.ndarray], stated: int | None, size: int
) -> Iterator[Segment]:
    """Yield segments of `size` samples, each of `width` bytes, up to any `stated` number of bytes."""
    with reading(_NAME):
        done = 0
        while data := _take(file, size * width if stated is None else min(size * width, stated - done)):
            if length := len(data) // width:  # A recorder that is stopped may break off within a sample.
                yield Segment(done // width, length, _held(decode(data[: length * width])))
            done += len(data)
        if stated is not None and done < stated:
            raise ValueError(f"it is cut off, with {done:,} of {stated:,} bytes of samples")


def _open_wav(file: BinaryIO) -> Recording:
    import soundfile

    _exactly(file, 8)
    layout = b""
    while (head := struct.unpack("<4sI", _exactly(file, 8)))[0] != b"data":
        content = _exactly(file, head[1] + head[1] % 2)
        layout = bytes(content) if head[0] == b"fmt " else layout
    kind, channels, rate, _, width, _ = struct.unpack("<HHIIHH", layout[:16].ljust(16, b"\0"))
    kind = int.from_bytes(layout[24:26], "little") if kind == _EXTENSIBLE else kind
    if not (channels and (subtype := _WAV_SUBTYPES.get((kind, 8 * width // channels)))):
        raise ValueError("a WAV stream must hold plain integers or floats")

    def decode(data: memoryview) -> np.ndarray:
        how = {
            "samplerate": rate,
            "channels": channels,
            "subtype": subtype,
            "format": "RAW",
            "endian": "LITTLE",
        }
        return soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True, **how)[0].T

    stated = None if is_unknown(head[1]) or not head[1] else head[1]
    return Recording([], channels, False, [], rate, stream=partial(_interleaved, file, width, decode, stated))


def _kraken_segments(
    file: BinaryIO, start: bytes, frames: kraken.Frames, notes: list[str]
) -> Iterator[Segment]:
    """Yield the data frames. Once one has been marked as calibrated, those that are not are left out."""
    with reading(_NAME):
        while start:
            header = kraken.parse(start + _exactly(file, kraken.HEADER_BYTES - len(start)), "it")
            data = _exactly(file, kraken.payload_bytes(header))
            if frames.is_data(header, "it"):
                segment = frames.segment(
                    header, _held(np.frombuffer(data, "<c8").reshape(header["channels"], -1))
                )
                outdated = len(frames.last_notes)
                notes[:outdated] = frames.notes()
                if kraken.is_calibrated(header) or not frames.calibrated:
                    yield segment
            # The recorder pads with zeros.
            while (start := file.read(4)) and not (start := start.lstrip(b"\0")):
                pass


def _open_kraken(file: BinaryIO, start: bytes) -> Recording:
    frames, notes = kraken.Frames(), list[str]()
    segments = _kraken_segments(file, start, frames, notes)
    if not (first := next(segments, None)):
        raise ValueError(f"{_NAME} holds no KrakenSDR data frames")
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
    _widen_pipe(file)
    if raw is not None:
        kind = Datatype(raw.lower(), arguments.integer("channels", channels, 1, 1024))
        stream = partial(_interleaved, file, kind.size, kind.decode, None)
        return Recording([], kind.channels, kind.is_complex, [], stream=stream)
    if (start := bytes(_take(file, 4))) == kraken.SYNC:
        return _open_kraken(file, start)
    with reading(_NAME):
        if start not in {b"RIFF", b"RF64", b"BW64"}:
            raise ValueError(
                "it is neither WAV nor KrakenSDR frames; for raw samples give --raw, as in --raw ci16"
                if start
                else "it is empty"
            )
        return _open_wav(file)
