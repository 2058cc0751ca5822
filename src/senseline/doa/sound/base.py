"""What the estimators for sound share: checking audio, and splitting it into blocks, frames and bins."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments
from senseline.backends import Backend
from senseline.doa.common.array import Array
from senseline.doa.common.bearings import Analysis, Bearings
from senseline.doa.estimation import samples
from senseline.doa.estimation.base import Estimator
from senseline.doa.estimation.cropping import cropped
from senseline.doa.estimation.frames import PIECE, out_of_range, stretches
from senseline.doa.estimation.samples import Samples
from senseline.doa.interface import WIDEBAND, Directions

_LEAST_FRAMES = 64  # Shorter pieces of a stream are joined, so that few frames lack the ones before them.
_ENERGIES = 1e-24, 1e30  # A block's energy must lie between these, for float32 to hold that of its bins.
_ROUNDING = 1e-12  # A bin with less than this of the energy at all frequencies holds only rounding.


class Framing:
    """The short-time Fourier transform's settings: frames under a Hann window, which overlap by half."""

    def __init__(self, array: Array, sample_rate: float, frame: int | None, speed: float) -> None:
        if not isinstance(array, Array):
            raise TypeError(
                f"array must be a doa.Array, not {type(array).__name__}; use doa.Array(positions)"
            )
        self.rate = arguments.real("sample_rate", sample_rate, 0, 1e12)
        self.speed = arguments.real("speed", speed, 0, 1e9)
        usual = 2 ** min(max(round(math.log2(0.032 * self.rate)), 5), 13)
        self.frame = frame = arguments.integer("frame", usual if frame is None else frame, 32, 2**16)
        if frame & (frame - 1):
            raise ValueError(f"frame must be a power of two, not {frame}")
        self.window = (np.sin(np.pi * np.arange(frame) / frame) ** 2).astype(np.float32)
        #: The frames that a wave takes to cross the array.
        self.crossing = array.aperture / self.speed * self.rate / frame
        if self.crossing > 0.5:
            raise ValueError(
                f"the array is {array.aperture:g} m across, more than a wave travels in half a frame; "
                "check its units, or lengthen the frame"
            )

    def bins(self, band: tuple[float, float]) -> range:
        """Return the bins in a band of hertz, but not the first two, which hold any offset, or the last."""
        if np.shape(band) != (2,) or not 0 <= band[0] < band[1] <= self.rate / 2:
            raise ValueError(
                f"give a `band=` that ascends to at most {self.rate / 2:g} Hz, half the rate, not {band}"
            )
        low, high = (edge * self.frame / self.rate for edge in band)
        if not (bins := range(max(math.ceil(low), 2), min(int(high) + 1, self.frame // 2))):
            raise ValueError(
                f"the band {band} holds no bin of a frame of {self.frame}; widen it, or lengthen the frame"
            )
        return bins

    def wavelengths(self, bins: range) -> np.ndarray:
        """Return the wavelength of each bin in metres."""
        return self.speed * self.frame / (self.rate * np.array(bins))


class Transforms:
    """The (blocks, bins, sensors, frames) transform of each piece of some blocks. It lasts until the next.

    Once they have all been taken, `frames` counts the frames of a block, and `floors` has the energy under
    which each block's bins hold only rounding.
    """

    def __init__(
        self, framing: Framing, bins: range, pieces: Iterable[np.ndarray], backend: Backend, threads: int
    ) -> None:
        self._framing, self._bins, self._pieces = framing, bins, pieces
        self.backend, self.threads, self.frames, self.floors = backend, threads, 0, np.empty(0)

    def __iter__(self) -> Iterator[np.ndarray]:
        frame, energy, varies = self._framing.frame, np.zeros(()), np.zeros((), bool)
        least = 0 if isinstance(self._pieces, list) else _LEAST_FRAMES * frame // 2
        for audio in stretches(self._pieces, frame, np.float32, least):
            with np.errstate(over="ignore", invalid="ignore"):
                energy = energy + np.vecdot(audio, audio)
            if not math.isfinite(energy.sum()):
                samples.require_finite(audio, "block")
            if energy.max() > _ENERGIES[1]:
                raise out_of_range("large")
            # Comparing three samples shows most channels to be alive.
            varies = varies | (audio[..., :1] != audio[..., :: max(audio.shape[2] // 2 - 1, 1)]).any(axis=2)
            if not varies.all():
                varies |= (audio[..., :1] != audio).any(axis=2)
            if audio.shape[2] >= frame:
                yield (
                    bins := WIDEBAND.on(self.backend).stft(
                        audio, self._framing.window, self._bins, self.threads
                    )
                )
                self.frames += bins.shape[3]
        if not self.frames:
            raise samples.BadSamples(f"a block of audio needs at least one frame, which is {frame} samples")
        if not varies.all():
            samples.require_live(varies[..., None], "block")
        if energy.min(where=varies, initial=1) < _ENERGIES[0]:
            raise out_of_range("small")
        self.floors = energy.sum(axis=1) * (_ROUNDING * frame)


class Heard(NamedTuple):
    """The bearings in some blocks of sound, and their (blocks, elevations, azimuths) spectra."""

    directions: Directions
    spectra: np.ndarray


class SoundEstimator(Estimator):
    """An estimator that works on the `_bins` of real signals, block by block."""

    _framing: Framing
    _bins: range

    @abstractmethod
    def _hear(self, transforms: Transforms, blocks: int) -> Heard: ...

    def _checked(self, audio: Samples) -> np.ndarray:
        array = samples.batch("audio", audio, len(self.array))
        if array.dtype.kind not in "uif":
            raise TypeError(f"audio must be real numbers, not {array.dtype}; for complex samples use Music")
        return array

    def _groups(self, audio: Samples, block: int | None) -> Iterator[tuple[Iterable[np.ndarray], int]]:
        """Yield the consecutive pieces of a bounded number of blocks at a time, with that number."""
        if isinstance(audio, Iterator):
            if block is not None:
                raise ValueError("an iterator's pieces make one block; call once for each block instead")
            yield map(self._checked, audio), 1
            return
        batches = [self._checked(audio)]
        if not len(batches[0]):
            raise ValueError("audio has no blocks")
        if block is not None:
            batches = samples.cut(batches[0], arguments.integer("block", block, self.least_samples, 2**62))
        spectrum_size = len(self._bins) * math.prod(self._grid.shape)
        for batch in batches:
            _, sensors, length = batch.shape
            together, step = max(1, PIECE // max(sensors * length, spectrum_size)), PIECE // sensors
            for group in (batch[first : first + together] for first in range(0, len(batch), together)):
                yield [group[..., start : start + step] for start in range(0, length, step)], len(group)

    def _analyse(
        self, audio: Samples, block: int | None, backend: Backend | None, threads: int | None
    ) -> Analysis:
        how = self._backend(backend), self._threads(threads)
        heard = [
            self._hear(Transforms(self._framing, self._bins, pieces, *how), blocks)
            for pieces, blocks in self._groups(audio, block)
        ]
        fields = zip(*(each.directions[:4] for each in heard), strict=True)
        counts, signals, values, unexplained = map(np.concatenate, fields)
        found = cropped(Directions(counts, signals, values, unexplained), self._grid, self.squelch)
        spectra = np.concatenate([each.spectra for each in heard])
        return Analysis(self._bearings(found), self._on_grid(spectra))

    def __call__(
        self,
        audio: Samples,
        *,
        block: int | None = None,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> Bearings:
        """Return the bearings in a recording, as a whole or block by block.

        Parameters
        ----------
        audio : (sensors, samples) real
            Or (blocks, sensors, samples), or an iterator of consecutive pieces that make one block.
        block
            The samples in each block. The last takes in what is left over.

        Raises
        ------
        TypeError, ValueError
            If the samples are not real and finite, have the wrong shape or are too few, or if one channel is
            silent.
        """
        return self._analyse(audio, block, backend, threads).bearings

    def spectrum(
        self,
        audio: Samples,
        *,
        block: int | None = None,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return each block's spectrum on the grid: up to 1 at sources, and all 0 if there are none."""
        return self._analyse(audio, block, backend, threads).spectrum

    def analyse_pooled(self, pieces: Iterable[ArrayLike]) -> Analysis:
        """Return the bearings and the spectrum of consecutive `pieces` as one block, in one pass."""
        return self._analyse(iter(pieces), None, None, None)
