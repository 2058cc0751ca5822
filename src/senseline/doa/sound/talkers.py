"""Counting and locating people who speak at once."""

import math

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments
from senseline.backends import Backend
from senseline.doa.common import grid, onsets, plan
from senseline.doa.common.array import SPEED_OF_SOUND, Array
from senseline.doa.interface import AZIMUTH, COVARIANCES, ELEVATION, FIT, SNR_DB, WIDEBAND, Directions
from senseline.doa.sound import direct_sound
from senseline.doa.sound.base import Framing, Heard, SoundEstimator, Transforms
from senseline.doa.sound.direct_sound import DirectSound
from senseline.doa.sound.voting import Tally
from senseline.doa.sound.wideband import BAND, SteadySounds

_SPEECH_BAND = (1000, 7000)
_LOWEST_TONE = 150  # Tones are sought from this many hertz up.
_MOST_TALKERS = 6
_LEAST_VOTES = 8  # A talker needs this many in a block of two seconds or more, and fewer in a shorter one.
#: Votes that a reversed microphone sends astray fit by about 0. Loud noise lowers a true fit.
_LEAST_TALKER_FIT = 0.15
_SUBBANDS = 4
_MEASURED = 3  # One bin in this many is enough to measure a talker's SNR and fit.
# The logarithm of a subband's energy varies by less than this from frame to frame in a steady sound.
_STEADY = 0.45


class Talkers(SoundEstimator):
    """Counts and locates several people speaking at once, in a room with echoes.

    An *onset* is a point in time and frequency at which the sound has just grown louder. It holds the direct
    sound of one talker, before any echo, so its phases vote for that talker's direction. A steady sound such
    as a tone or a machine has no true onsets, and goes to `WidebandMusic` instead.

    Parameters
    ----------
    array
        The microphones' positions.
    sample_rate
        In hertz.
    band
        The lowest and the highest frequency to use, in hertz. By default onsets vote from 1 to 7 kHz, or
        lower for microphones over 12 cm apart, and steady sounds are sought from 500 to 3,500 Hz, or if they
        are tones from 150 Hz up.
    sources
        How many to look for. By default they are counted, up to six.
    azimuths
        Only talkers from the first to the last of these, in degrees, are reported.
    frame, speed, gains, squelch, backend, threads
        As for `WidebandMusic`.

    Raises
    ------
    TypeError, ValueError
        If an option is of the wrong kind, or does not suit the array.

    Examples
    --------
    >>> from senseline import doa
    >>> microphones = doa.Array.circular(4, radius=0.032)
    >>> found = doa.Talkers(microphones)(doa.simulate_audio(microphones, azimuths=[130], seed=0))
    >>> found.azimuth[0, : found.count[0]].round().tolist()
    [130.0]

    Steps
    -----
    1. Transform: overlapping frames, under a Hann window.
    2. Let the onsets vote: each for the directions that fit its phases best.
    3. Is the sound steady? Then `WidebandMusic` gives the bearings. If so, stop.
    4. Take the direction with most votes: at least 20° from those already taken, and not on their flanks.
    5. Enough votes? If not, stop.
    6. Remove its voters: all that it explains.
    7. Room for another? If so, go to step 4.

    Notes
    -----
    Talkers less than 20° apart count as one. Where no direction has enough votes, `WidebandMusic` is tried
    too.
    """

    def __init__(
        self,
        array: Array,
        sample_rate: float = 16000,
        band: tuple[float, float] | None = None,
        sources: int | None = None,
        *,
        frame: int | None = None,
        speed: float = SPEED_OF_SOUND,
        azimuths: ArrayLike | None = None,
        gains: ArrayLike | None = None,
        squelch: float | None = None,
        backend: Backend = "cpu",
        threads: int | None = None,
    ) -> None:
        self._framing = framing = Framing(array, sample_rate, frame, speed)
        self.array, self.sample_rate, self.least_samples = array, framing.rate, framing.frame
        self.sources = None if sources is None else arguments.integer("sources", sources, 1, 360 // 20)
        pairs, lowered = onsets.near_pairs(array)
        top = min(_SPEECH_BAND[1] * lowered * speed / SPEED_OF_SOUND, 0.45 * framing.rate)
        broad = band or (BAND[0], min(BAND[1], 0.45 * framing.rate))
        self._steady = steady = SteadySounds(
            broad,
            array,
            sample_rate,
            band or (_LOWEST_TONE, max(top, broad[1])),
            sources and min(sources, len(array) - 1),
            frame=frame,
            speed=speed,
            azimuths=azimuths,
            gains=gains,
            backend=backend,
        )
        super().__init__(
            grid.Grid(steady.azimuths, np.zeros(1), steady.grid.closed),
            False,
            steady.ambiguity,
            squelch,
            backend,
            threads,
        )
        inner = framing.bins(band or (top * _SPEECH_BAND[0] / _SPEECH_BAND[1], top))
        voting = range(
            max(inner.start - onsets.SPREAD, 2), min(inner.stop + onsets.SPREAD, framing.frame // 2)
        )
        if len(voting) <= 2 * onsets.SPREAD:
            raise ValueError("the band is too narrow for speech; widen it, or lengthen the frame")
        self._bins = range(min(voting.start, steady.bins.start), max(voting.stop, steady.bins.stop))
        self._voting, self._steady_bins = (
            slice(part.start - self._bins.start, part.stop - self._bins.start)
            for part in (voting, steady.bins)
        )
        self._directions, corrections = onsets.directions(array), plan.checked_gains(gains, len(array))
        voted = self._directions.azimuths
        self._onto_grid = np.transpose(
            [np.interp(self.azimuths, voted, row, period=360) for row in np.eye(len(voted))]
        )
        wavelengths = framing.wavelengths(voting[onsets.SPREAD : -onsets.SPREAD])
        self._ballot = onsets.ballot(array, corrections, pairs, self._directions, wavelengths)
        self._direct = DirectSound(array, corrections, framing.wavelengths(self._bins[::_MEASURED]))

    def _loudness(self, bins: np.ndarray) -> np.ndarray:
        """Return the (blocks, subbands, frames) logarithm of the first microphone's energy."""
        floats = bins[:, self._voting, 0].view(np.float32)
        width = (self._voting.stop - self._voting.start) // _SUBBANDS
        bands = floats[:, : width * _SUBBANDS].reshape(len(bins), _SUBBANDS, width, -1)
        squares = np.einsum("bsif,bsif->bsf", bands, bands)
        energy = squares[..., ::2] + squares[..., 1::2]
        # A subband that holds only a tone's leakage says nothing, so all are raised by a share of the
        # loudest.
        return np.log(energy + 1e-4 * energy.max(axis=(1, 2), keepdims=True) + 1e-37, dtype=float)

    def _talkers(
        self, tallies: list[Tally], is_speech: np.ndarray, frames: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the directions of each block's talkers as values, and its votes as a spectrum."""
        most, seconds = self.sources or _MOST_TALKERS, frames * self._framing.frame / 2 / self.sample_rate
        least_votes = max(_LEAST_VOTES * min(math.sqrt(seconds / 2), 1), 3)
        values = np.full((len(tallies), 4, most), np.nan, np.float32)
        spectra = np.zeros((len(tallies), *self._grid.shape), np.float32)
        for block in np.flatnonzero(is_speech):
            winners, votes = tallies[block].winners(most, least_votes, counting=self.sources is None)
            if winners:
                values[block, :2, : len(winners)] = np.transpose([winner[:2] for winner in winners])
                spectra[block] = self._onto_grid @ votes / votes.max()
        return values, spectra

    def _hear(self, transforms: Transforms, blocks: int) -> Heard:
        kernels, correlate = WIDEBAND.on(transforms.backend), COVARIANCES.on(transforms.backend).correlate
        tallies = [Tally(self._directions, kernels) for _ in range(blocks)]
        sums: np.ndarray = np.zeros((), np.complex64)
        moments: np.ndarray = np.zeros(())
        for bins in transforms:
            for tally, block in zip(tallies, bins, strict=True):
                tally.add(kernels.vote(self._ballot, block[self._voting]))
            sums = sums + correlate(bins.reshape(-1, *bins.shape[2:]), transforms.threads)
            loudness = self._loudness(bins)
            moments = moments + np.array([loudness.sum(axis=2), np.vecdot(loudness, loudness)])
        sums = sums.astype(np.complex64, copy=False).reshape(blocks, -1, *sums.shape[1:])
        mean, square = moments / transforms.frames
        values, spectra = self._talkers(
            tallies, (square - mean**2).max(axis=1) > _STEADY**2, transforms.frames
        )
        used = values[..., : np.isfinite(values[:, AZIMUTH]).sum(axis=1).max()]
        terms = self._direct.fitted(sums[:, ::_MEASURED], used[:, AZIMUTH], used[:, ELEVATION])
        used[:, SNR_DB], used[:, FIT] = direct_sound.measured(terms)
        believed = self._direct.believed(sums[:, ::_MEASURED], terms, transforms.frames, _LEAST_TALKER_FIT)
        order = np.argsort(~believed, axis=1, kind="stable")[:, None]
        used[:] = np.take_along_axis(np.where(believed[:, None], used, np.nan), order, axis=2)
        unexplained = np.zeros(blocks, bool)
        if (rest := np.isnan(values[:, AZIMUTH, 0])).any():
            steady = self._steady.hear_sums(sums[rest][:, self._steady_bins], transforms, rest)
            found = steady.directions.values[..., : values.shape[2]]
            values[rest, :, : found.shape[2]], spectra[rest] = found, steady.spectra
            unexplained[rest] = steady.directions.unexplained
        counts = np.isfinite(values[:, AZIMUTH]).sum(axis=1, dtype=np.int32)
        return Heard(Directions(counts, counts + unexplained, values, unexplained), spectra)
