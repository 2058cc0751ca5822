"""Opening array recordings: the choice of reader, and the two simple ones."""

import re
from pathlib import Path

import numpy as np

from senseline.files import PathLike
from senseline.io import kraken, sigmf_files
from senseline.io.errors import reading
from senseline.io.segments import Recording, Segment

_UNKNOWN_LENGTH = 0x7FFF0000  # a WAV file that was written to a pipe claims at least this


def _open_audio(path: Path) -> Recording:
    import soundfile

    try:
        facts = soundfile.info(path)
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"it is not whole WAV, FLAC, SigMF, KrakenSDR or .npy data: {error.error_string}"
        ) from error
    # libsndfile makes do with what is there, and says so only in its log.
    short = re.search(r"^\s*data : (\d+) \(should be (\d+)\)", facts.extra_info, re.MULTILINE)
    if short and int(short[2]) < int(short[1]) < _UNKNOWN_LENGTH:
        raise ValueError(f"it is cut off, with {int(short[2]):,} of {int(short[1]):,} bytes of samples")

    def read(start: int, stop: int) -> np.ndarray:
        with reading(path):
            try:
                samples = soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)[0]
            except soundfile.LibsndfileError:
                samples = np.empty(0)
            if len(samples) < stop - start:
                raise ValueError(f"it is cut off or damaged before sample {stop:,}")
            return samples.T

    return Recording([path], facts.channels, False, [Segment(0, facts.frames, read)], facts.samplerate)


def _open_npy(path: Path) -> Recording:
    try:
        whole = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError("it is cut off" if "mmap length" in str(error) else str(error)) from error
    if whole.ndim not in (2, 3) or whole.dtype.kind not in "uifc":
        raise ValueError(
            f"it must hold numbers, (channels, samples) or (snapshots, channels, samples), "
            f"not {whole.dtype} {whole.shape}"
        )
    count, channels, length = (1, *whole.shape)[-3:]

    def read(start: int, stop: int) -> np.ndarray:
        mapped = np.lib.format.open_memmap(
            path, "r"
        )  # a fresh mapping, so that pages already read are let go
        if mapped.ndim == 2:
            return np.array(mapped[:, start:stop])
        first, last = start // length, (stop - 1) // length
        if first == last:
            return np.array(mapped[first, :, start - first * length : stop - first * length])
        between = mapped[first + 1 : last].transpose(1, 0, 2).reshape(channels, -1)
        return np.hstack(
            [mapped[first, :, start - first * length :], between, mapped[last, :, : stop - last * length]]
        )

    segments = [Segment(0, count * length, read)]
    return Recording(
        [path], channels, whole.dtype.kind == "c", segments, snapshot=length if whole.ndim == 3 else None
    )


def open_recording(path: PathLike) -> Recording:
    """Open WAV, FLAC, .npy, a SigMF recording, archive or collection, or KrakenSDR frames or folders."""
    file = Path(path)
    with reading(path):
        if file.is_dir() or kraken.is_frame(file):
            recording = kraken.open_frames(file)
        elif any(suffix.startswith(".sigmf") for suffix in file.suffixes):
            recording = sigmf_files.open_sigmf(file)
        else:
            recording = _open_npy(file) if file.suffix.lower() == ".npy" else _open_audio(file)
        if not len(recording):
            raise ValueError("it holds no samples")
        return recording
