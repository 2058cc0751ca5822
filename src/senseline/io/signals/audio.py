"""Audio files, decoded by libsndfile."""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import ownership
from senseline._base.files import PathLike, atomic_write
from senseline.io.errors import reading
from senseline.io.signals import audio_lengths
from senseline.io.signals.recording import Recording, Segment

SIMULATION = ownership.Checksum("a simulation")
_SAMPLE_BYTES = {
    **dict.fromkeys(["PCM_S8", "PCM_U8", "ULAW", "ALAW"], 1),
    **{"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8},
}
_FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_FLAC_COUNT_AT, _FLAC_COUNT_BITS = 21, 36


def _decode(source: Any, count: int, **where: Any) -> np.ndarray:
    """Decode up to `count` samples as (samples, channels). If the decoder fails, the result is empty."""
    import soundfile

    with suppress(soundfile.LibsndfileError):
        return soundfile.read(source, count, dtype="float32", always_2d=True, **where)[0]
    return np.empty((0, 0))


class _OneLonger(io.FileIO):
    """A FLAC file, as it would be if its header counted one sample more."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        tag = self.read(10)  # An ID3 tag may come first, with its size in four bytes of seven bits.
        skipped = (
            10 + sum(byte << 7 * place for place, byte in enumerate(tag[:5:-1])) if tag[:3] == b"ID3" else 0
        )
        self._at = self.seek(skipped + _FLAC_COUNT_AT)
        self._count = (int.from_bytes(self.read(5)) + 1).to_bytes(5)
        self.seek(0)

    def readinto(self, buffer: Any) -> int:
        start, size = self.tell(), super().readinto(buffer) or 0
        for at in range(max(start, self._at), min(start + size, self._at + 5)):
            memoryview(buffer).cast("B")[at - start] = self._count[at - self._at]
        return size


def _check_flac(path: Path, stated: int) -> None:
    if not 0 < stated < 2**_FLAC_COUNT_BITS:
        raise ValueError("its header does not give its length; encode it again to a file, not to a pipe")
    if not len(_decode(path, 1, start=stated - 1)):
        raise ValueError(f"it is cut off before the {stated:,} samples that its header counts")
    with path.open("rb") as whole:
        if sum(len(_FLAC_START.findall(piece)) for piece in iter(partial(whole.read, 1 << 22), b"")) > 1:
            raise ValueError(audio_lengths.JOINED)
    import soundfile

    with _OneLonger(path) as file, soundfile.SoundFile(file) as longer, suppress(soundfile.LibsndfileError):
        longer.seek(stated)
        raise ValueError(f"it goes on past the {stated:,} samples that its header counts; encode it again")


def sample_width(facts: Any) -> int:
    """Return the bytes in one sample of every channel, or 0 if the samples are not plain WAV's."""
    is_wav = facts.format in {"WAV", "WAVEX", "RF64", "W64"}
    return _SAMPLE_BYTES.get(facts.subtype, 0) * facts.channels * is_wav


def decode_plain(facts: Any, data: bytes | memoryview) -> np.ndarray:
    """Return (samples, channels) from some of a WAV file's bytes, whatever its header counts."""
    layout = {name: getattr(facts, name) for name in ("samplerate", "channels", "subtype")}
    order = "BIG" if facts.endian == "BIG" else "LITTLE"
    return _decode(io.BytesIO(data), len(data) // sample_width(facts), format="RAW", endian=order, **layout)


def _raw(path: Path, facts: Any, first_byte: int, count: int, start: int) -> np.ndarray:
    with path.open("rb") as file:
        file.seek(first_byte + start * sample_width(facts))
        return decode_plain(facts, file.read(count * sample_width(facts)))


def _whole(path: Path, facts: Any) -> tuple[int, Callable[..., np.ndarray]]:
    """Return how many samples a file really has, and a function that decodes them."""
    usual = facts.frames, partial(_decode, path)
    if facts.format == "FLAC":
        _check_flac(path, facts.frames)
        return usual
    with path.open("rb") as file:
        extent = audio_lengths.measure(file)
    if extent is None:
        return usual
    if facts.subtype in _SAMPLE_BYTES:
        length = extent.size // (_SAMPLE_BYTES[facts.subtype] * facts.channels)
        if length == facts.frames or (extent.as_stated and length < facts.frames):
            return length, usual[1]
        if sample_width(facts):
            return length, partial(_raw, path, facts, extent.start)
    elif extent.as_stated:
        return usual
    raise ValueError(f"its header counts {facts.frames:,} samples, but its size disagrees; it needs repair")


def facts_of(source: Path | BinaryIO) -> Any:
    """Return what libsndfile makes of a file's header."""
    import soundfile

    try:
        return soundfile.info(source)
    except (soundfile.LibsndfileError, TypeError) as error:  # A name that ends in .raw gives the TypeError.
        reason = getattr(error, "error_string", "it has no header")
        raise ValueError(f"it is not whole WAV, FLAC, SigMF, KrakenSDR or .npy data: {reason}") from error


def open_audio(path: Path) -> Recording:
    """Return an audio file's samples, all of them even if its header counts fewer."""
    facts = facts_of(path)
    length, decode = _whole(path, facts)

    def read(start: int, stop: int) -> np.ndarray:
        with reading(path):
            if len(samples := decode(stop - start, start=start)) < stop - start:
                raise ValueError(f"it is cut off or damaged before sample {stop:,}")
            return samples.T

    notes = (
        [f"its header counts {facts.frames:,} samples, but all {length:,} were read"]
        if length > facts.frames
        else []
    )
    return Recording([path], facts.channels, False, [Segment(0, length, read)], facts.samplerate, notes=notes)


def write_wav(
    path: PathLike, audio: ArrayLike, sample_rate: float, *, simulated: bool = False, force: bool = False
) -> None:
    """Write real (channels, samples) from -1 to 1 as a 16-bit WAV file.

    `simulated` and `force` are as for `write_sigmf`.

    Raises
    ------
    OSError
        If the file cannot be written, or would replace anything other than a simulation.
    ValueError
        If the shape, the values or the rate do not fit a WAV file.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import io
    >>> io.write_wav("silence.wav", np.zeros((2, 8000)), 16_000)
    >>> len(io.open_recording("silence.wav"))
    8000
    """
    import soundfile

    samples, content = np.asarray(audio), io.BytesIO()
    if samples.ndim != 2 or samples.dtype.kind != "f" or len(samples) > 1024 or not (abs(samples) <= 1).all():
        raise ValueError("audio must be (channels, samples) floats from -1 to 1, of at most 1,024 channels")
    if not 1 <= sample_rate < 2**31 or sample_rate % 1:
        raise ValueError(
            f"a WAV file's sample rate is a whole number of hertz under 2**31, not {sample_rate:g}"
        )
    ownership.Guard(force=force).check(SIMULATION, Path(path))
    # libsndfile cannot pass on an error from a Python file, so it writes to memory.
    with soundfile.SoundFile(content, "w", round(sample_rate), len(samples), format="WAV") as wav:
        if simulated:
            wav.comment = f"{ownership.SIMULATED} {ownership.CHECKSUM}"
        wav.write(samples.T)
    with atomic_write(path) as file:
        file.write(SIMULATION.filled(content.getvalue()) if simulated else content.getbuffer())
