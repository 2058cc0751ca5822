"""Opening array recordings: the choice of reader, and the one for NumPy's files."""

from pathlib import Path

import numpy as np

from senseline._base.files import PathLike
from senseline.io.errors import reading
from senseline.io.signals import audio, kraken, sigmf
from senseline.io.signals.recording import Recording, Segment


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
        # A fresh mapping lets go of the pages that were already read.
        mapped = np.lib.format.open_memmap(path, "r")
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
    """Open WAV, FLAC, .npy, a SigMF recording, archive or collection, or KrakenSDR frames or their folder.

    Raises
    ------
    OSError
        If a file cannot be opened.
    ValueError
        If it is of another format, is cut off or damaged, or holds no samples.

    Examples
    --------
    >>> from senseline import io
    >>> recording = io.open_recording("meeting.wav")
    >>> recording.channels, recording.sample_rate
    (4, 16000)
    """
    file = Path(path)
    with reading(path):
        if sigmf.is_sigmf(file):
            recording = sigmf.open_sigmf(file)
        elif file.is_dir() or kraken.is_frame(file):
            recording = kraken.open_frames(file)
        else:
            recording = _open_npy(file) if file.suffix.lower() == ".npy" else audio.open_audio(file)
        if not len(recording):
            raise ValueError("it holds no samples")
        return recording
