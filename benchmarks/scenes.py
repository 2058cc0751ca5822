"""Seeded scenes for direction finding: signals as real receivers spoil them, and people talking in rooms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from senseline import doa

RATE = 16000


def turn(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """Return the degrees between two azimuths, the short way round."""
    return abs((np.subtract(a, b) + 180) % 360 - 180)


def is_right(found: ArrayLike, truth: ArrayLike, within: float, optional: ArrayLike = ()) -> bool:
    """Return whether each source has exactly one bearing, and any other bearing is near an `optional` one."""
    found = np.asarray(found)[np.isfinite(found)][:, None]
    on_source, on_optional = turn(found, truth) <= within, turn(found, optional) <= within
    nearest = np.unique(turn(found, truth).argmin(axis=0)) if found.size else []
    others = np.delete(on_optional.any(axis=1), nearest)
    return bool(on_source.any(axis=0).all() and len(nearest) == len(truth) and others.all())


def white(rng: Generator, *shape: int) -> np.ndarray:
    """Return complex Gaussian noise of unit power."""
    return rng.normal(0, 0.5**0.5, (*shape, 2)).view(complex)[..., 0]


def _azimuths(rng: Generator, array: doa.Array, count: int, gap: float) -> np.ndarray:
    limits = (0, 360) if array.broadside() is None else (-55, 55)
    while True:
        drawn = rng.uniform(*limits, count)
        if (turn(drawn, drawn[:, None]) < gap).sum() == count:
            return drawn


@dataclass(frozen=True)
class Radio:
    """Sources with the given signal-to-noise ratios, and what the receiver and the place do to them."""

    snr_db: Sequence[float] = ()
    close: bool = False  # The second source is a third of a beam from the first.
    tones: bool = False
    duty: float = 1  # The sources are on air for this share of the time.
    echo: float = 0  # A path 8 dB down has this correlation with the source.
    scatter: float = 0  # These are the r.m.s. degrees over which the source is spread.
    elevations: tuple[float, float] = (0, 0)  # The sources lie between these degrees above the array.
    errors: tuple[float, float] = (0, 0)  # These are each antenna's r.m.s. errors in decibels and degrees.
    coupling_db: float = -np.inf
    couples_noise: bool = False
    uneven_db: float = 0  # The channels' noise powers differ by up to this from their middle.
    band: float = 1  # A filter passes this share of the sample rate.
    skew: float = 0  # This is the r.m.s. error of each channel's timing, in samples.
    offset: bool = False  # Each channel has a constant offset about as strong as its noise.

    def draw(self, array: doa.Array, beam: float, samples: int, rng: Generator) -> tuple[np.ndarray, ...]:
        """Return the samples, the azimuths of the sources, and that of any echo."""
        n, count = len(array), len(self.snr_db)
        azimuths = _azimuths(rng, array, count + bool(self.echo), max(beam, 20))
        if self.close:
            azimuths = azimuths[0] / 2 + np.array([0, beam / 3])
        paths, signals = azimuths, white(rng, count, samples)
        if self.tones:
            signals = np.exp(2j * np.pi * rng.uniform(-0.4, 0.4, (count, 1)) * np.arange(samples))
        signals *= np.roll(np.arange(samples) < self.duty * samples, rng.integers(samples))
        if self.echo:
            own = (1 - self.echo**2) ** 0.5 * white(rng, samples)
            signals = np.stack([signals[0], 0.4 * (self.echo * 1j ** rng.uniform(0, 4) * signals[0] + own)])
        if self.scatter:
            paths, signals = (
                azimuths + self.scatter * np.linspace(-1.5, 1.5, 7),
                white(rng, 7, samples) / 7**0.5,
            )
        elevation = rng.uniform(*self.elevations) if any(self.elevations) else 0
        arriving = array.steering(paths, elevation).T @ (
            10 ** (np.reshape(self.snr_db, (-1, 1)) / 20) * signals
        )
        return (
            self._received(array, arriving, white(rng, n, samples), rng),
            azimuths[:count],
            azimuths[count:],
        )

    def _received(
        self, array: doa.Array, signal: np.ndarray, noise: np.ndarray, rng: Generator
    ) -> np.ndarray:
        n, frequencies = len(array), np.fft.fftfreq(signal.shape[1])
        distances = np.linalg.norm(array.positions - array.positions[:, None], axis=2) + 1e9 * np.eye(n)
        leaks = 10 ** (self.coupling_db / 20) * distances.min() / distances * np.exp(-2j * np.pi * distances)
        gains = 10 ** rng.normal(0, self.errors[0] / 20, (n, 1))
        gains = gains * np.exp(1j * np.radians(rng.normal(0, self.errors[1], (n, 1))))
        noise = (noise + self.couples_noise * leaks @ noise) * 10 ** (
            rng.uniform(-1, 1, (n, 1)) * self.uneven_db / 20
        )
        spectra = np.fft.fft(gains * (signal + leaks @ signal) + noise) * (abs(frequencies) <= self.band / 2)
        spectra *= np.exp(2j * np.pi * frequencies * rng.normal(0, self.skew, (n, 1))) / self.band**0.5
        return (np.fft.ifft(spectra) + self.offset * white(rng, n, 1)).astype(np.complex64)


def syllables(rng: Generator, samples: int) -> np.ndarray:
    """Return a stand-in for speech: bursts of a tenth of a second, each with a spectrum of its own."""
    bursts = np.fft.rfft(rng.standard_normal((samples // 1600 + 1, 1600)))
    bins = np.arange(bursts.shape[1])
    bursts /= 1 + ((bins - rng.uniform(30, 400, (len(bursts), 1))) / 60) ** 2
    return (np.fft.irfft(bursts) * np.hanning(1600) ** 0.5 * (rng.random((len(bursts), 1)) < 0.5)).ravel()[
        :samples
    ]


def diffuse(array: doa.Array, samples: int, rng: Generator) -> np.ndarray:
    """Return pink noise of unit power that comes equally from all over the sphere."""
    frequencies = np.fft.rfftfreq(samples, 1 / RATE)
    delays = np.linalg.norm(array.positions - array.positions[:, None], axis=2) / 343
    coherence = np.sinc(2 * np.multiply.outer(frequencies, delays)) + 1e-6 * np.eye(len(array))
    spectra = (np.linalg.cholesky(coherence) @ white(rng, len(frequencies), len(array), 1))[..., 0].T
    audio = np.fft.irfft(spectra / frequencies.clip(100) ** 0.5, samples)
    return audio / audio.std()


def spoken(
    responses: Sequence[Sequence[np.ndarray]], voices: Sequence[np.ndarray], samples: int, rng: Generator
) -> np.ndarray:
    """Return the sum of a talker for each set of impulse responses, at levels within 3 dB of one."""
    from scipy.signal import fftconvolve

    total = np.zeros(())
    for index, to_microphones in enumerate(responses):
        voice = voices[index % len(voices)] if voices else syllables(rng, samples)
        dry = np.resize(np.roll(voice, rng.integers(len(voice))), samples)
        wet = np.stack([fftconvolve(dry, response)[:samples] for response in to_microphones])
        total = total + wet / wet.std() * 10 ** rng.uniform(-0.15, 0.15)
    return total


def room(
    array: doa.Array,
    talkers: int,
    rt60: float,
    rng: Generator,
    voices: Sequence[np.ndarray] = (),
    seconds: int = 4,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sound and the azimuths of people 1 to 2 m away and 40° or more apart, in faint noise."""
    import pyroomacoustics

    size, azimuths = rng.uniform([5.5, 5.2, 2.7], [8, 6.5, 3.2]), _azimuths(rng, array, talkers, 40)
    absorption, order = pyroomacoustics.inverse_sabine(rt60, size)
    box = pyroomacoustics.ShoeBox(
        size, RATE, materials=pyroomacoustics.Material(absorption), max_order=min(order, 40)
    )
    table = np.append(size[:2] / 2 + rng.uniform(-0.4, 0.4, 2), 0.9)
    box.add_microphone_array((table + array.positions).T)
    for direction in doa.common.array.unit_vectors(azimuths, rng.uniform(5, 30, talkers)):
        box.add_source(table + rng.uniform(1, 2) * direction)
    box.compute_rir()
    audio = spoken(list(zip(*box.rir, strict=True)), voices, seconds * RATE, rng)
    return (audio + 0.1 * diffuse(array, seconds * RATE, rng)).astype(np.float32), azimuths
