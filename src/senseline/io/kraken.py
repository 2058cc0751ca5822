"""KrakenSDR's frames: a header of 1,024 bytes, then complex64 samples, one whole channel after another."""

from collections.abc import Iterator
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from senseline.io.segments import Recording, Segment

_SYNC = 0x2BF7B95A
_DATA_FRAME = 0
_CLOCK_STEP = 10_000  # A computer's clock may be set back by this many milliseconds while it records.
_FIELDS = {
    "sync": ("<u4", 0),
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
    "noise_source": ("<u4", 248),
}
_HEADER = np.dtype({**_FIELDS, "last_word": ("<u4", 1020)})  # type: ignore[call-overload]


def is_frame(path: Path) -> bool:
    """Return whether a file is named or starts like a frame."""
    with path.open("rb") as file:
        return path.suffix.lower() == ".iqf" or file.read(4) == _SYNC.to_bytes(4, "little")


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


def _headers(path: Path) -> Iterator[tuple[dict[str, int], int]]:
    """Yield each frame's header, and the offset at which its samples start."""
    at, size = 0, path.stat().st_size
    while at < size or not at:
        if size - at < _HEADER.itemsize:
            raise ValueError(f"{path.name} is cut off in a frame's header")
        record = np.fromfile(path, _HEADER, 1, offset=at)[0]
        header = {name: int(record[name]) for name in _FIELDS}
        if header["sync"] != _SYNC:
            raise ValueError(f"{path.name} has no KrakenSDR sync word at byte {at:,}")
        start = at + _HEADER.itemsize
        at = start + header["channels"] * header["samples"] * header["bits"] // 4
        if at > size:
            raise ValueError(f"{path.name} is cut off: its last frame lacks {at - size:,} bytes")
        yield header, start
        at = _after_zeros(path, at)


def _read(path: Path, offset: int, channels: int, length: int, start: int, stop: int) -> np.ndarray:
    rows = (offset + 8 * (channel * length + start) for channel in range(channels))
    return np.stack([np.fromfile(path, "<c8", stop - start, offset=row) for row in rows])


def _overdrive_notes(flags: list[int], channels: int) -> list[str]:
    """Return a warning if any channel's converter reached full scale, which distorts its phase.

    `flags` has a word for each frame, with a bit for each channel.
    """
    if not any(flags):
        return []
    clipped = [str(channel) for channel in range(32) if any(each >> channel & 1 for each in flags)][:channels]
    return [
        f"the receiver reports overdrive in {np.count_nonzero(flags):,} of {len(flags):,} data frames, on "
        f"channel{'s' * (len(clipped) > 1)} {', '.join(clipped)}, so bearings may be wrong; lower the gain"
    ]


def open_frames(path: Path) -> Recording:
    """Open the data frames in a file or a folder's .iqf files, without those of the calibration source."""
    from natsort import natsorted

    files = natsorted(path.glob("[!.]*.[iI][qQ][fF]"), key=str) if path.is_dir() else [path]
    segments: list[Segment] = []
    first, total, stamp, time, calibrated, overdrive = None, 0, 0, 0.0, [], []
    for file in (file for file in files if file.stat().st_size):  # A recorder that dies leaves it empty.
        for header, offset in _headers(file):
            if header["frame_type"] != _DATA_FRAME or header["noise_source"] or not header["samples"]:
                continue
            first = first or header
            if header["bits"] != 32:
                raise ValueError(
                    f"{file.name} holds raw {header['bits']}-bit samples; record the decimated frames"
                )
            if (header["channels"], header["rate"]) != (first["channels"], first["rate"]):
                raise ValueError(f"the number of channels or the sample rate changes in {file.name}")
            # Frames need not be contiguous, so their time stamps count, where they advance.
            if header["milliseconds"] > stamp:
                stamp, time = header["milliseconds"], (header["milliseconds"] - first["milliseconds"]) / 1000
            elif header["milliseconds"] and header["milliseconds"] < stamp - _CLOCK_STEP:
                raise ValueError(
                    f"the time stamps go back in {file.name}; keep each session in its own folder"
                )
            elif segments and header["rate"]:
                time += segments[-1].length / header["rate"]
            read = partial(_read, file, offset, header["channels"], header["samples"])
            segments.append(Segment(total, header["samples"], read, header["carrier"] or None, time))
            total += header["samples"]
            calibrated.append(header["delays_match"] and header["phases_match"])
            overdrive.append(header["overdrive"])
    if not first:
        raise ValueError("it holds no KrakenSDR data frames")
    # If no frame is marked, the recorder may just not set the flags.
    notes = [] if any(calibrated) else ["no frame is marked as calibrated, so the bearings may be wrong"]
    if any(calibrated) and not all(calibrated):
        notes = [
            f"{calibrated.count(0)} of {len(segments)} data frames are not calibrated, and were left out"
        ]
        segments, overdrive = list(compress(segments, calibrated)), list(compress(overdrive, calibrated))
    notes += _overdrive_notes(overdrive, first["channels"])
    return Recording(files, first["channels"], True, segments, first["rate"] or None, notes=notes)
