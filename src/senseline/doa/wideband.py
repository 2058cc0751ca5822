"""MUSIC for real wideband signals, such as sound."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from senseline import arguments
from senseline.doa import plan, rules, samples
from senseline.doa.array import Array
from senseline.doa.bearings import Analysis, Bearings
from senseline.doa.interface import NARROWBAND, WIDEBAND, Directions, Fused
from senseline.doa.music import Estimator
from senseline.doa.samples import Samples

SPEED_OF_SOUND = 343.0
#: The frequencies that are used by default, in hertz. Speech has most of its energy there.
BAND = (500, 3500)
_PIECE = 1 << 21  # values transformed at a time, which bounds the memory in use
_UNREPORTED = 2
_ENERGIES = 1e-24, 1e30  # of a block, for float32 to hold its bins'
_ROUNDING = 1e-12  # a bin with less than this of the energy at all frequencies holds only rounding


class WidebandMusic(Estimator):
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
    azimuths, elevations, gains, backend, threads
        As for `Music`.

    Steps
    -----
    1. Transform: overlapping frames, under a Hann window.
    2. Run MUSIC on each bin: its frames are its samples.
    3. Average the spectra: of the bins that hold a source, each scaled to a peak of 1.
    4. Do the bins agree? If not, stop.
    5. Report the highest peaks: each refined by a parabola.

    Notes
    -----
    Every bin has the same vote, so a loud band cannot drown the rest. The bins' ambiguities differ, and
    average out.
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
        backend: str = "cpu",
        threads: int | None = None,
    ) -> None:
        WIDEBAND.on(backend)
        rate = self.sample_rate = arguments.real("sample_rate", sample_rate, 0, 1e12)
        usual = 2 ** min(max(round(math.log2(0.032 * rate)), 5), 13)
        frame = arguments.integer("frame", usual if frame is None else frame, 32, 2**16)
        if frame & (frame - 1):
            raise ValueError(f"frame must be a power of two, not {frame}")
        if np.shape(band) != (2,) or not 0 <= band[0] < band[1] <= rate / 2:
            raise ValueError(
                f"give a band (--band) that ascends to at most {rate / 2:g} Hz, half the rate, not {band}"
            )
        # Bins 0 and 1 hold any constant offset, and the last one has no phase.
        self._bins = range(
            max(math.ceil(band[0] * frame / rate), 2), min(int(band[1] * frame / rate) + 1, frame // 2)
        )
        if not self._bins:
            raise ValueError(
                f"the band {band} holds no bin of a frame of {frame}; widen it, or lengthen the frame"
            )
        self._window = (np.sin(np.pi * np.arange(frame) / frame) ** 2).astype(np.float32)  # Hann
        self._counts_sources = sources is None
        #: The fewest samples that a block may have.
        self.least_samples = frame

        wavelengths = arguments.real("speed", speed, 0, 1e9) * frame / (rate * np.array(self._bins))
        made = plan.make(array, wavelengths, azimuths, elevations, sources, gains, counting=True)
        crossing = array.aperture / speed * rate / frame  # in frames
        if crossing > 0.5:
            raise ValueError(
                f"the array is {array.aperture:g} m across, more than a wave travels in half a frame; "
                "check its units, or lengthen the frame"
            )
        # Bins may count more sources than are reported, or two talkers would merge into one between them.
        self._reported = made[0].max_sources
        most = min(self._reported + _UNREPORTED, len(array) - 1)
        # A bin has width, so one source's phases spread a little, which must not count as a second source.
        floor = min(max((math.tau * crossing) ** 2 / 10, rules.RANK_FLOOR), 0.05)
        roomy = replace(made[0], max_sources=most, floor=floor)
        super().__init__((roomy, made[1]), elevations is not None, backend, threads)

    def _checked(self, audio: Samples) -> np.ndarray:
        array = samples.batch("audio", audio, len(self.array))
        if array.dtype.kind not in "uif":
            raise TypeError(f"audio must be real numbers, not {array.dtype}; for complex samples use Music")
        return array

    def _transforms(
        self,
        pieces: Iterable[np.ndarray],
        energy: np.ndarray,
        varies: np.ndarray,
        backend: str | None,
        threads: int,
    ) -> Iterator[np.ndarray]:
        """(blocks x bins, sensors, frames) for each piece. Notes `energy` and what `varies`."""
        stft, hop = WIDEBAND.on(self._backend(backend)).stft, len(self._window) // 2
        rest, frames = None, 0
        for piece in pieces:
            audio = np.ascontiguousarray(piece if rest is None else np.dstack([rest, piece]), np.float32)
            energy += np.vecdot(audio, audio)
            if not math.isfinite(energy.sum()):
                samples.require_finite(audio, "block")
            # Comparing three samples shows most channels to be alive.
            varies |= (audio[..., :1] != audio[..., :: max(audio.shape[2] // 2 - 1, 1)]).any(axis=2)
            if not varies.all():
                varies |= (audio[..., :1] != audio).any(axis=2)
            if whole := max(audio.shape[2] // hop - 1, 0):
                bins = stft(audio, self._window, self._bins, threads)
                yield bins.reshape(-1, *bins.shape[2:])
            rest, frames = audio[..., whole * hop :].copy(), frames + whole
        if not frames:
            raise samples.BadSamples(f"a block of audio needs at least one frame, which is {2 * hop} samples")

    def _fused(self, pieces: Iterable[np.ndarray], blocks: int, backend: str | None, threads: int) -> Fused:
        """The counts, azimuths, elevations and spectra of blocks that come in consecutive `pieces`."""
        energy = np.zeros((blocks, len(self.array)))
        varies = np.zeros(energy.shape, bool)
        transforms = self._transforms(pieces, energy, varies, backend, threads)
        if isinstance(pieces, list) and len(pieces) == 1:
            [bins] = transforms
            frames = bins.shape[2]
        else:
            bins, frames = samples.pooled(transforms)
        if not varies.all():
            samples.require_live(varies[..., None], "block")
        if energy.max() > _ENERGIES[1] or energy.min(where=varies, initial=1) < _ENERGIES[0]:
            raise samples.BadSamples("the samples are too large or too small for float32; scale them")
        bins = np.ascontiguousarray(bins, np.complex64)
        backend = self._backend(backend)
        counts, spectra = samples.analyse(NARROWBAND.on(backend).spectra, self._plan, bins, frames, threads)
        floors = energy.sum(axis=1) * (_ROUNDING * len(self._window))
        return WIDEBAND.on(backend).fuse(
            self._plan, bins, counts, spectra, floors, self._reported, self._counts_sources
        )

    def _groups(
        self, audio: Samples, block: int | None, backend: str | None, threads: int | None
    ) -> Iterator[Fused]:
        """`_fused` for every block of `audio`, a bounded amount at a time."""
        count = self._threads(threads)
        if isinstance(audio, Iterator):
            if block is not None:
                raise ValueError("an iterator's pieces make one block; call once for each block instead")
            yield self._fused(map(self._checked, audio), 1, backend, count)
            return
        batches = [self._checked(audio)]
        if not len(batches[0]):
            raise ValueError("audio has no blocks")
        if block is not None:
            batches = samples.cut(batches[0], arguments.integer("block", block, self.least_samples, 2**62))
        spectrum_size = len(self._bins) * math.prod(self._plan.grid.shape)
        for batch in batches:
            _, sensors, length = batch.shape
            together, step = max(1, _PIECE // max(sensors * length, spectrum_size)), _PIECE // sensors
            for group in (batch[first : first + together] for first in range(0, len(batch), together)):
                pieces = [group[..., start : start + step] for start in range(0, length, step)]
                yield self._fused(pieces, len(group), backend, count)

    def __call__(
        self,
        audio: Samples,
        *,
        block: int | None = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> Bearings:
        """Return the bearings in a recording, as a whole or block by block.

        Parameters
        ----------
        audio : (sensors, samples) real
            Or (blocks, sensors, samples), or an iterator of consecutive pieces that make one block.
        block
            Samples in each block. The last takes in what is left over.
        """
        groups = (group.directions for group in self._groups(audio, block, backend, threads))
        return self._bearings(Directions._make(map(np.concatenate, zip(*groups, strict=True))))

    def spectrum(
        self,
        audio: Samples,
        *,
        block: int | None = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return each block's spectrum on the grid: up to 1 at sources, and all 0 if there are none."""
        return self._on_grid(
            np.concatenate([group.spectra for group in self._groups(audio, block, backend, threads)])
        )

    def analyse_pooled(self, pieces: Iterable[ArrayLike]) -> Analysis:
        """Return all that is known of consecutive `pieces` as one block, in one pass over them."""
        [(found, spectra)] = self._groups(iter(pieces), None, None, None)
        return Analysis(self._bearings(found), self._on_grid(spectra), found.counts)
