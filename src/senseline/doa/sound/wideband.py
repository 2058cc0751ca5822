"""MUSIC for real wideband signals, such as sound."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline.backends import Backend
from senseline.doa.common import plan, thresholds
from senseline.doa.common.array import SPEED_OF_SOUND, Array
from senseline.doa.estimation import samples
from senseline.doa.interface import AZIMUTH, COVARIANCES, NARROWBAND, WIDEBAND, Batch, Directions
from senseline.doa.sound import direct_sound
from senseline.doa.sound.base import Framing, Heard, SoundEstimator, Transforms
from senseline.doa.sound.direct_sound import DirectSound

#: The frequencies that are used by default, in hertz. Speech has most of its energy there.
BAND = (500, 3500)
_UNREPORTED = 2  # A bin may count this many more sources than are reported.
_TONE, _BESIDE = 8, 4  # A tone's bin has this many times the energy of those this far to either side.
_DOMINANT = 0.9  # A tone fills a block if it has this share of the energy, within two bins of its peak.
_MAIN_LOBE = 0.1  # A bin with this share of the peak's energy is near enough to the tone's own frequency.


def _skirts(energy: np.ndarray) -> np.ndarray:
    """Return the (blocks, bins) mask of the bins that hold only the leakage of a tone that fills its block.

    They have the tone's phases but their own wavelengths, so their votes would go astray. The Hann window's
    leakage falls with the sixth power of the distance.
    """
    away = abs(np.arange(energy.shape[1]) - energy.argmax(axis=1, keepdims=True))
    fills = energy.sum(axis=1, where=away <= 2) > _DOMINANT * energy.sum(axis=1)
    leakage = np.minimum((away - 0.5) ** -6, _MAIN_LOBE)
    return fills[:, None] & (energy < leakage * energy.max(axis=1, keepdims=True))


def _tones(energy: np.ndarray) -> np.ndarray:
    """Return the (blocks, bins) mask of the bins that hold a tone."""
    beside = np.pad(energy, ((0, 0), (_BESIDE, _BESIDE)))
    return energy > _TONE * np.maximum(beside[:, : -2 * _BESIDE], beside[:, 2 * _BESIDE :])


class WidebandMusic(SoundEstimator):
    """Finds the directions of sources in the signals of a microphone array.

    A short-time Fourier transform splits them into bins, each bin gets a MUSIC spectrum of its own,
    and those are normalised and averaged.

    Parameters
    ----------
    array
        The microphones' positions.
    sample_rate
        In hertz.
    band
        The lowest and the highest frequency to use, in hertz.
    sources
        The most to report. None takes the number that the bins' own counts centre on.
    frame
        Samples in each transform, a power of two; by default the nearest to 32 ms. Frames overlap by half.
    speed
        Of the waves, in metres a second.
    azimuths, elevations, gains, squelch, backend, threads
        As for `Music`.

    Raises
    ------
    TypeError, ValueError
        If an option is of the wrong kind, or does not suit the array.

    Examples
    --------
    >>> from senseline import doa
    >>> microphones = doa.Array.circular(4, radius=0.032)
    >>> audio = doa.simulate_audio(microphones, [130], seed=0)
    >>> doa.WidebandMusic(microphones)(audio).azimuth.round().tolist()
    [[130.0]]

    Steps
    -----
    1. Transform: overlapping frames, under a Hann window.
    2. Run MUSIC on each bin: its frames are its samples.
    3. Average the spectra: of the bins that hold a source, each scaled to a peak of 1.
    4. Do the bins agree? If not, stop.
    5. Find the highest peaks: each refined by a parabola.
    6. Report those that diffuse noise cannot explain: unless none has the phases of what is heard.

    Notes
    -----
    Every bin has the same vote, so a loud band cannot drown the rest. The bins' ambiguities differ, and
    average out. For several people speaking at once, use `Talkers`.
    """

    def __init__(
        self,
        array: Array,
        sample_rate: float = 16000,
        band: tuple[float, float] = BAND,
        sources: int | None = 1,
        *,
        frame: int | None = None,
        speed: float = SPEED_OF_SOUND,
        azimuths: ArrayLike | None = None,
        elevations: ArrayLike | None = None,
        gains: ArrayLike | None = None,
        squelch: float | None = None,
        backend: Backend = "cpu",
        threads: int | None = None,
    ) -> None:
        WIDEBAND.on(backend)
        self._framing = framing = Framing(array, sample_rate, frame, speed)
        self.array, self.sample_rate, self.least_samples = array, framing.rate, framing.frame
        self._bins, self._counts_sources = framing.bins(band), sources is None
        self._is_voting = np.ones(len(self._bins), bool)
        wavelengths = framing.wavelengths(self._bins)
        made, ambiguity = plan.make(array, wavelengths, azimuths, elevations, sources, gains, counting=True)
        super().__init__(made.grid, elevations is not None, ambiguity, squelch, backend, threads)
        self._reported, self._direct = made.max_sources, DirectSound(array, made.gains, wavelengths)
        # A bin may count more sources than are reported, or two would merge into one between them. But a
        # count that leaves only one dimension for the noise shows echoes, not sources, and is not believed.
        most = max(min(self._reported + _UNREPORTED, len(array) - 2), sources or 1)
        # A bin has width, so one source's phases spread a little, which must not count as a second source.
        floor = min(max((math.tau * framing.crossing) ** 2 / 10, thresholds.RANK_FLOOR), 0.05)
        self._plan = replace(made, max_sources=most, overflow=sources or 1, floor=floor)

    def _hear(self, transforms: Transforms, blocks: int) -> Heard:
        sums: np.ndarray = np.zeros((), np.complex64)
        for bins in transforms:
            snapshots = bins.reshape(-1, *bins.shape[2:])
            sums = sums + COVARIANCES.on(transforms.backend).correlate(snapshots, transforms.threads)
        return self.hear_sums(sums.reshape(blocks, -1, *sums.shape[1:]), transforms, slice(None))

    def hear_sums(self, sums: np.ndarray, transforms: Transforms, chosen: np.ndarray | slice) -> Heard:
        """Return the bearings in the `chosen` blocks, from their (blocks, bins, sensors, sensors) `sums`."""
        batch = Batch(sums.reshape(-1, *sums.shape[2:]), transforms.frames, is_summed=True)
        kernel = NARROWBAND.on(transforms.backend).spectra
        counts, nulls, _ = samples.analyse(kernel, self._plan, batch, transforms.threads)
        energy = np.trace(sums, axis1=2, axis2=3).real
        floors = np.maximum(transforms.floors[chosen], thresholds.LEAKAGE * energy.max(axis=1))
        counts = counts.reshape(energy.shape) * ((energy > floors[:, None]) & ~_skirts(energy))

        misfits = np.zeros(len(sums), bool)

        def fused(votes: np.ndarray, agreement: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Return the bearings' values and spectra, and the blocks whose source fills the band."""
            azimuth, elevation, spectra = WIDEBAND.on(transforms.backend).fuse(
                self._plan, votes, nulls, self._reported, self._counts_sources, agreement
            )
            terms = self._direct.fitted(sums, azimuth, elevation)
            over_the_band, in_one_bin = direct_sound.heard(terms, transforms.frames)
            heard = over_the_band | in_one_bin
            terms = terms._replace(azimuth=np.where(heard, azimuth, np.nan))
            believed = self._direct.believed(sums, terms, transforms.frames)
            misfits[heard.any(axis=1) & ~believed.any(axis=1)] = True
            heard &= believed
            if not self._counts_sources:  # Where there is any direct sound, the user's count is trusted.
                heard = np.isfinite(azimuth) & heard.any(axis=1, keepdims=True)
            values = np.stack([azimuth, elevation, *direct_sound.measured(terms)], axis=1, dtype=np.float32)
            values = np.where(heard[:, None], values, np.float32(np.nan))
            return values, spectra * heard.any(axis=1)[:, None, None], (over_the_band & heard).any(axis=1)

        values, spectra, is_broad = fused(counts * self._is_voting, thresholds.LEAST_AGREEMENT)
        # A tone's few bins are outvoted by those of a room's noise, so they get a vote of their own.
        if not is_broad.all() and (tones := _tones(energy) & ~is_broad[:, None]).any():
            of_tones, their_spectra, _ = fused(counts * tones, 0)
            better = np.isfinite(of_tones[:, AZIMUTH]).any(axis=1)
            values[better], spectra[better] = of_tones[better], their_spectra[better]
        found = np.isfinite(values[:, AZIMUTH]).sum(axis=1, dtype=np.int32)
        if (unexplained := found == 0).any():
            unexplained &= misfits | self._direct.is_coherent(sums, transforms.frames)
            unexplained[unexplained] = ~self._direct.has_direction(sums[unexplained], transforms.frames)
        return Heard(Directions(found, found + unexplained, values, unexplained), spectra)


class SteadySounds(WidebandMusic):
    """The fallback of `Talkers`. Broad sounds vote only within `broad`, and tones anywhere in the band.

    Its `grid` and `bins` are those of the sums that `hear_sums` takes.
    """

    def __init__(self, broad: tuple[float, float], *settings: Any, **options: Any) -> None:
        super().__init__(*settings, **options)
        self._is_voting = np.isin(self._bins, self._framing.bins(broad))
        self.grid, self.bins = self._grid, self._bins
