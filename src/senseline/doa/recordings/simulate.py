"""Writing a simulated scene as a recording, to try the rest on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from senseline import io
from senseline._base import arguments
from senseline._base.files import PathLike
from senseline._base.ownership import Guard
from senseline.doa.common.array import SPEED_OF_LIGHT, Array
from senseline.doa.recordings.array_spec import geometry_of
from senseline.doa.simulation import simulate, simulate_audio
from senseline.io.signals.audio import SIMULATION as SIMULATED_WAV
from senseline.io.signals.sigmf.writing import SIMULATION as SIMULATED_SIGMF

_MOST_VALUES = 2**25


def simulate_recording(
    path: PathLike,
    array: Array | PathLike,
    azimuths: Sequence[float],
    snr_db: float = 20,
    *,
    samples: int = 32_768,
    sample_rate: float | None = None,
    carrier: float = 915e6,
    seed: int = 0,
    force: bool = False,
) -> list[Path]:
    """Write distant sources in noise, as SigMF for radio or as WAV for sound, and return the files.

    The suffix of `path` chooses, and `array` is as for `track`. The rate is by default 1 MHz for radio and
    16 kHz for sound. An earlier simulation is replaced, but any other file only with `force`.

    Raises
    ------
    OSError
        If the files cannot be written, or would replace anything but a simulation.
    ValueError
        If the name has another suffix, or the scene is too large.

    Examples
    --------
    >>> from senseline import doa
    >>> files = doa.simulate_recording("scene.sigmf-meta", "line:8:0.5wl", azimuths=[-20, 35], samples=2048)
    >>> [file.name for file in files]
    ['scene.sigmf-meta', 'scene.sigmf-data']
    """
    path, geometry = Path(path), geometry_of(array)
    guard, sensors = Guard([geometry.file], force), geometry.array
    if not np.isfinite(azimuths).all() or samples * max(len(sensors), len(azimuths)) > _MOST_VALUES:
        raise ValueError(f"azimuths must be finite, and samples times channels at most {_MOST_VALUES:,}")
    if path.suffix in {".sigmf-meta", ".sigmf-data"}:
        guard.check(SIMULATED_SIGMF, path.with_suffix(".sigmf-meta"), path.with_suffix(".sigmf-data"))
        wavelength = SPEED_OF_LIGHT / arguments.real("carrier", carrier, 0, 1e18)
        sensors = Array(sensors.positions * (wavelength if geometry.in_wavelengths else 1))
        [signal] = simulate(sensors, azimuths, snr_db, wavelength=wavelength, samples=samples, seed=seed)
        rate = sample_rate or 1e6
        return io.write_sigmf(path, signal, rate, carrier, sensors.positions, simulated=True, force=force)
    if path.suffix.lower() != ".wav" or geometry.in_wavelengths:
        raise ValueError(f"{path} must end in .sigmf-meta, or in .wav with an array in metres")
    guard.check(SIMULATED_WAV, path)
    rate = sample_rate or 16_000
    audio = simulate_audio(sensors, azimuths, snr_db, sample_rate=rate, samples=samples, seed=seed)
    io.write_wav(path, 0.9 * audio / abs(audio).max(), round(rate), simulated=True, force=force)
    return [path]
