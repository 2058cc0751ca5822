"""KrakenSDR's frames: a header of 1,024 bytes, then complex64 samples, one whole channel after another."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from senseline.io.signals.recording import Recording, Segment

SYNC = (0x2BF7B95A).to_bytes(4, "little")
HEADER_BYTES = 1024
_DATA_FRAME = 0
_CLOCK_STEP = 10_000  # A computer's clock may be set back by this many milliseconds while it records.
_FIELDS = {
    "frame_type": ("<u4", 4),
    "channels": ("<u4", 28),
    "carrier": ("<u8", 40),
    "rate": ("<u8", 56),
    "samples": ("<u4", 64),
    "milliseconds": ("<u8", 72),
    "bits": ("<u4", 100),
    "overdrive": ("<u4", 104),
    "delays_match": ("<u4", 236),
    "phases_match": ("<u4", 240),
    "sync_state": ("<u4", 244),
    "noise_source": ("<u4", 248),
}
_HEADER = np.dtype({**_FIELDS, "last_word": ("<u4", 1020)})  # type: ignore[call-overload]

Header = dict[str, int]


def is_frame(path: Path) -> bool:
    """Return whether a file is named or starts like a frame."""
    with path.open("rb") as file:
        return path.suffix.lower() == ".iqf" or file.read(4) == SYNC


def _after_zeros(path: Path, at: int) -> int:
    """Return the offset after any zero bytes at `at`.

    KrakenSDR's recorder pads each file with 2**18 zeros.
    """
    with path.open("rb") as file:
        file.seek(at)
        for piece in iter(partial(file.read, 1 << 16), b""):
            if rest := piece.lstrip(b"\0"):
                return file.tell() - len(rest)
        return file.tell()


def parse(data: bytes, name: str) -> Header:
    """Return the fields of a frame's header. `name` is what to call its source in an error."""
    if len(data) < HEADER_BYTES:
        raise ValueError(f"{name} is cut off in a frame's header")
    if not data.startswith(SYNC):
        raise ValueError(f"{name} has no KrakenSDR sync word where a frame should begin")
    record = np.frombuffer(data, _HEADER, 1)[0]
    return {field: int(record[field]) for field in _FIELDS}


def payload_bytes(header: Header) -> int:
    """Return the size of the samples that follow a header."""
    return header["channels"] * header["samples"] * header["bits"] // 4


def is_calibrated(header: Header) -> bool:
    """Return whether the receiver had matched its channels' delays and phases."""
    return bool(header["delays_match"] and header["phases_match"])


def is_calibrating(header: Header) -> bool:
    """Return whether the receiver reports how far its calibration has come, so that its flags count."""
    return bool(header["sync_state"])


def _headers(path: Path) -> Iterator[tuple[Header, int]]:
    """Yield each frame's header, and where its samples start."""
    offset, size = 0, path.stat().st_size
    while offset < size:
        header = parse(np.fromfile(path, np.uint8, HEADER_BYTES, offset=offset).tobytes(), path.name)
        if (end := offset + HEADER_BYTES + payload_bytes(header)) > size:
            raise ValueError(f"{path.name} is cut off: its last frame lacks {end - size:,} bytes")
        yield header, offset + HEADER_BYTES
        offset = _after_zeros(path, end)


def _read(path: Path, offset: int, channels: int, length: int, start: int, stop: int) -> np.ndarray:
    rows = (offset + 8 * (channel * length + start) for channel in range(channels))
    return np.stack([np.fromfile(path, "<c8", stop - start, offset=row) for row in rows])


class Frames:
    """Follows the data frames of one session, for their times and for the doubts that they raise."""

    def __init__(self) -> None:
        self.rate: int | None = None
        self.last_notes: list[str] = []
        self.channels = self.count = self.calibrated = 0
        self.used_anyway = 0  # A live run passed this many on before any frame was calibrated.
        self._overdriven = self._clipped = self._samples = self._stamp = 0
        self._first_stamp, self._next_time = 0, 0.0

    def is_data(self, header: Header, name: str) -> bool:
        """Return whether a frame holds samples from the antennas, and refuse one of another session."""
        if header["frame_type"] != _DATA_FRAME or header["noise_source"] or not header["samples"]:
            return False
        if header["bits"] != 32:
            raise ValueError(f"{name} holds raw {header['bits']}-bit samples; record the decimated frames")
        if not self.count:
            self.channels, self.rate, self._first_stamp = (
                header["channels"],
                header["rate"] or None,
                header["milliseconds"],
            )
        if (header["channels"], header["rate"] or None) != (self.channels, self.rate):
            raise ValueError(f"{name} changes the number of channels or the sample rate")
        if 0 < header["milliseconds"] < self._stamp - _CLOCK_STEP:
            raise ValueError(f"{name} has time stamps that go back; keep each session in its own folder")
        return True

    def segment(self, header: Header, read: Callable[[int, int], np.ndarray]) -> Segment:
        """Return the next data frame's segment."""
        time = self._next_time
        # Frames need not be contiguous, so stamps count if they advance.
        if header["milliseconds"] > self._stamp:
            self._stamp, time = header["milliseconds"], (header["milliseconds"] - self._first_stamp) / 1000
        segment = Segment(self._samples, header["samples"], read, header["carrier"] or None, time)
        self._samples, self._next_time = (
            self._samples + segment.length,
            time + segment.length / (self.rate or np.inf),
        )
        self.count, self.calibrated = self.count + 1, self.calibrated + is_calibrated(header)
        self._overdriven, self._clipped = (
            self._overdriven + bool(header["overdrive"]),
            self._clipped | header["overdrive"],
        )
        return segment

    def notes(self) -> list[str]:
        """Return the doubts so far, and keep them as `last_notes`."""
        notes = []
        if not self.calibrated:  # The recorder may just not set the flags.
            notes.append("no frame is marked as calibrated, so the bearings may be wrong")
        elif self.used_anyway:
            notes.append(
                f"the first {self.used_anyway:,} frames were not calibrated, so their bearings are wrong"
            )
        if self.calibrated and (left_out := self.count - self.calibrated - self.used_anyway):
            notes.append(f"{left_out} of {self.count} data frames are not calibrated, and were left out")
        if self._overdriven:  # Each channel has a bit, which is set if its converter reached full scale.
            clipped = [str(channel) for channel in range(32) if self._clipped >> channel & 1]
            notes.append(
                f"the receiver reports overdrive in {self._overdriven:,} of {self.count:,} data frames, on "
                f"channel{'s' if len(clipped) > 1 else ''} {', '.join(clipped)}, so bearings may be wrong; "
                "lower the gain"
            )
        self.last_notes = notes
        return notes


def open_frames(path: Path) -> Recording:
    """Open the data frames in a file or a folder's .iqf files, without those of the calibration source."""
    from natsort import natsorted

    files = natsorted(path.glob("[!.]*.[iI][qQ][fF]"), key=str) if path.is_dir() else [path]
    frames, segments, calibrated = Frames(), [], []
    for file in files:
        for header, offset in _headers(file):
            if frames.is_data(header, file.name):
                segments.append(
                    frames.segment(
                        header, partial(_read, file, offset, header["channels"], header["samples"])
                    )
                )
                calibrated.append(is_calibrated(header))
    if not segments:
        raise ValueError("it holds no KrakenSDR data frames")
    kept = list(compress(segments, calibrated)) or segments
    return Recording(files, frames.channels, True, kept, frames.rate, notes=frames.notes())
