"""Made-up signals with known answers."""

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments
from senseline.doa.common.array import SPEED_OF_SOUND, Array, unit_vectors


def simulate(
    array: Array,
    azimuths: ArrayLike,
    snr_db: ArrayLike = 20,
    *,
    elevations: ArrayLike = 0,
    wavelength: float = 1.0,
    batch: int = 1,
    samples: int = 128,
    seed: int | np.random.Generator | None = None,
) -> np.ndarray:
    """Return (batch, sensors, samples) complex64 snapshots of independent Gaussian sources in unit noise.

    `azimuths`, `elevations` and `snr_db`, which is at each sensor, are (sources,) or (batch, sources).

    Raises
    ------
    TypeError, ValueError
        If `batch`, `samples` or `wavelength` is of the wrong kind or out of range, or the sources' shapes do
        not agree.

    Examples
    --------
    >>> from senseline import doa
    >>> snapshots = doa.simulate(doa.Array.linear(8, spacing=0.5), azimuths=[-20, 35], batch=10, seed=0)
    >>> snapshots.shape, snapshots.dtype.name
    ((10, 8, 128), 'complex64')
    """
    batch = arguments.integer("batch", batch, 0, 2**31)
    samples = arguments.integer("samples", samples, 1, 2**31)
    random = np.random.default_rng(seed)

    def gaussian(rows: int) -> np.ndarray:
        return random.standard_normal((batch, rows, 2 * samples)).view(complex) / 2**0.5

    steering = array.steering(
        np.atleast_1d(azimuths), elevations, arguments.real("wavelength", wavelength, 0, 1e12)
    )
    mixing = steering * 10 ** (np.asarray(snr_db, float)[..., None] / 20)
    return (mixing.mT @ gaussian(mixing.shape[-2]) + gaussian(len(array))).astype(np.complex64)


def simulate_audio(
    array: Array,
    azimuths: ArrayLike,
    snr_db: ArrayLike = 20,
    *,
    elevations: ArrayLike = 0,
    sample_rate: float = 16000,
    samples: int = 16000,
    seed: int | np.random.Generator | None = None,
) -> np.ndarray:
    """Return (sensors, samples) float32 sound from distant sources of white noise, in unit noise.

    Raises
    ------
    TypeError, ValueError
        If `samples` or `sample_rate` is of the wrong kind or out of range, or the sources' shapes do not
        agree.

    Examples
    --------
    >>> from senseline import doa
    >>> audio = doa.simulate_audio(doa.Array.circular(4, radius=0.032), azimuths=[130], seed=0)
    >>> audio.shape, audio.dtype.name
    ((4, 16000), 'float32')
    """
    sample_rate = arguments.real("sample_rate", sample_rate, 0, 1e12)
    random, directions = np.random.default_rng(seed), unit_vectors(np.atleast_1d(azimuths), elevations)
    leads = directions @ array.positions.T / SPEED_OF_SOUND
    frequencies = np.fft.rfftfreq(arguments.integer("samples", samples, 1, 2**31), 1 / sample_rate)
    audio = random.standard_normal((len(array), samples))
    for lead, level in zip(leads, np.broadcast_to(snr_db, len(leads)), strict=True):
        source = np.fft.rfft(random.standard_normal(samples)) * 10 ** (level / 20)
        audio += np.fft.irfft(source * np.exp(2j * np.pi * np.outer(lead, frequencies)), samples)
    return audio.astype(np.float32)
