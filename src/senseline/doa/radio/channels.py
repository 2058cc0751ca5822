"""Bearings of the channels in a wide band: of one that is tuned to, or of all that are occupied."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments
from senseline.backends import Backend
from senseline.doa.common.array import unit_vectors
from senseline.doa.common.bearings import Analysis, Bearings
from senseline.doa.common.frequency_offset import nulling_weights
from senseline.doa.common.grid import Grid
from senseline.doa.common.thresholds import LEAST_ENERGY, MOST_ENERGY
from senseline.doa.estimation import samples
from senseline.doa.estimation.base import Estimator
from senseline.doa.estimation.frames import PIECE, out_of_range, stretches
from senseline.doa.interface import AZIMUTH, COVARIANCES, ELEVATION, SNR_DB, WIDEBAND, on_host
from senseline.doa.radio import occupancy
from senseline.doa.radio.music import Music

_BLACKMAN_HARRIS = (0.35875, -0.48829, 0.14128, -0.01168)  # Its sidelobes are 92 dB down.
_BINS_PER_SAMPLE = 2  # Under that window, two neighbouring bins are worth one independent sample.
# A block is this many frames long, so that noise averages out.
_SURVEY_FRAMES, _LONGEST_SURVEY_FRAME = 32, 2048
_TUNED_BINS, _LONGEST_FRAME, _SHORTEST_FRAME = 32, 2**16, 32


class _Spans:
    """Channels as runs of bins, from the (channels, 2) first bin of each and the one after its last."""

    def __init__(self, edges: np.ndarray) -> None:
        self.edges, self.widths = edges, edges[:, 1] - edges[:, 0]
        self._firsts = self.widths.cumsum() - self.widths
        #: These list every channel's bins in turn, and the channel that each belongs to.
        self.owners = np.arange(len(edges)).repeat(self.widths)
        self.bins = np.arange(len(self.owners)) + (edges[:, 0] - self._firsts)[self.owners]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Return each channel's sum of the `values`, which go with `bins`, in double precision."""
        return np.add.reduceat(values, self._firsts, dtype=np.result_type(values, float))


class _Located(NamedTuple):
    """The (channels, most, 4) bearings, padded with NaN, with the rest of what MUSIC says of each channel."""

    values: np.ndarray
    signals: np.ndarray
    unexplained: np.ndarray


class _Signals(NamedTuple):
    """A row for each bearing: its angles, SNR and fit, its signal's frequency and power, and its channel."""

    values: np.ndarray
    frequency: np.ndarray
    power_db: np.ndarray
    edges: np.ndarray

    def only(self, rows: np.ndarray) -> "_Signals":
        return _Signals._make(each[rows] for each in self)


def _powers(sums: np.ndarray) -> np.ndarray:
    return np.einsum("bii->b", sums.real).astype(float) / sums.shape[1]


def _checked(piece: ArrayLike, sensors: int) -> np.ndarray:
    """Return a piece of one block as complex (sensors, samples)."""
    batch = samples.batch("samples", piece, sensors)
    if batch.dtype.kind != "c":
        raise TypeError(f"samples must be complex, not {batch.dtype}; join I and Q as i + 1j * q")
    if len(batch) != 1:
        raise ValueError(f"samples must be one block of (sensors, samples), not {batch.shape}")
    return batch[0]


def _require_range(part: np.ndarray, sums: np.ndarray) -> None:
    """Raise unless float32 could hold the `sums` of a stretch of samples."""
    peak = sums.diagonal(axis1=1, axis2=2).real.max()
    if not peak < MOST_ENERGY:
        samples.require_finite(part[None])
        raise out_of_range("large")
    if peak < LEAST_ENERGY and 0 < abs(part).max() < LEAST_ENERGY**0.5:
        raise out_of_range("small")


def usual_block(sample_rate: float, bandwidth: float | None) -> int:
    """Return a block that gives a survey its full resolution, or a tuned channel some hundreds of samples."""
    if bandwidth is None:
        return 2 * _SURVEY_FRAMES * _LONGEST_SURVEY_FRAME
    return 2 ** min(max(math.ceil(math.log2(512 * sample_rate / bandwidth)), 10), 22)


class Channels(Estimator):
    """Splits a band by frequency, and runs MUSIC on each channel at its own wavelength.

    Each channel has all the array's sensors to itself, so a survey finds more transmitters than there are
    sensors.

    Parameters
    ----------
    music
        The estimator for the carrier's wavelength. Its options apply to every channel.
    sample_rate
        In hertz.
    carrier
        The frequency in hertz that the receiver was tuned to. If it is not known, frequencies count from 0,
        and all are steered at the one wavelength.
    tune, bandwidth
        The middle and the width of the one channel to take, in hertz. By default all that are occupied are
        found.
    block
        About how many samples each call will have, which sets the resolution in frequency.
    backend, threads
        By default those of `music`. The transform runs on the host, even if MUSIC is on a GPU.

    Raises
    ------
    ValueError
        If the channel does not lie within the band, or the block is too short for it.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import doa
    >>> array = doa.Array.linear(4, spacing=0.5)
    >>> tone = array.steering([20]).T * np.exp(2j * np.pi * 0.1 * np.arange(16384))
    >>> samples = tone + doa.simulate(array, [], samples=16384, seed=0)[0]
    >>> found = doa.Channels(doa.Music(array), sample_rate=1000, block=16384)(samples)
    >>> found.azimuth.round().tolist(), found.frequency.round().tolist()
    ([[20.0]], [[100.0]])
    """

    takes_batches = False

    def __init__(
        self,
        music: Music,
        sample_rate: float,
        carrier: float | None = None,
        *,
        tune: float | None = None,
        bandwidth: float | None = None,
        block: int | None = None,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> None:
        has_elevations = music.elevations is not None
        grid = Grid(
            music.azimuths, np.zeros(1) if music.elevations is None else music.elevations, closed=False
        )
        how = backend or music.backend, music.threads if threads is None else threads
        super().__init__(grid, has_elevations, music.ambiguity, music.squelch, *how)
        self.music, self.array = music, music.array
        self.sample_rate = rate = arguments.real("sample_rate", sample_rate, 0, 1e15)
        self._carrier = 0.0 if carrier is None else arguments.real("carrier", carrier, 0, 1e18)
        if (tune is None) != (bandwidth is None):
            raise ValueError("`tune=` and `bandwidth=` go together")
        bandwidth = None if bandwidth is None else arguments.real("bandwidth", bandwidth, 0, rate)
        block = (
            usual_block(rate, bandwidth) if block is None else arguments.integer("block", block, 1, 2**200)
        )
        longest = min(block / _SURVEY_FRAMES, _LONGEST_SURVEY_FRAME)
        if bandwidth:
            longest = min(2 * _TUNED_BINS * rate / bandwidth, block / 2, _LONGEST_FRAME)
        frame = max(2 ** int(math.log2(max(longest, 1))), _SHORTEST_FRAME)
        turns = 2 * np.pi * np.arange(frame) / frame
        self._window = np.sum([c * np.cos(k * turns) for k, c in enumerate(_BLACKMAN_HARRIS)], axis=0).astype(
            np.float32
        )
        self._bins, self.is_survey = range(-frame // 2, frame // 2), tune is None
        self.least_samples = 8 * frame
        if tune is not None and bandwidth:
            low, high = self._carrier - rate / 2, self._carrier + rate / 2
            if not low <= tune <= high:
                raise ValueError(
                    f"`tune=` takes the signal's own frequency, from {low:,.0f} to {high:,.0f} Hz"
                )
            edges = ((tune - self._carrier + side * bandwidth / 2) * frame / rate for side in (-1, 1))
            self._bins = range(
                max(math.ceil(next(edges)), -frame // 2), min(math.floor(next(edges)) + 1, frame // 2)
            )
            self.least_samples = max(
                math.ceil(4 * music.least_samples * rate / bandwidth), math.ceil(8 * rate / bandwidth), frame
            )
            if not self._bins:
                raise ValueError(
                    f"blocks of {block:,} samples are too short for that bandwidth; "
                    f"give `block={self.least_samples}` or more"
                )
        #: The frequency of each point of a survey's spectrum, in hertz.
        self.frequencies = self._carrier + np.array(self._bins) * (rate / frame)

    def _parts(self, pieces: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
        """Yield the checked samples, a bounded number at a time."""
        step = PIECE // len(self.array)
        for array in (_checked(piece, len(self.array)) for piece in pieces):
            yield from (array[:, start : start + step] for start in range(0, array.shape[1], step))

    def _offsets(self, part: np.ndarray) -> np.ndarray:
        """Return what to subtract from each channel.

        A strong tone elsewhere in the band leaks into the plain mean, and subtracting that would put a copy
        of the tone on the carrier. So the samples fade in and out of the mean as they do under the window.
        """
        [plain] = self.music.offsets(part[None])
        frame = len(self._window)
        fade = 1 - np.cumsum(self._window, dtype=float) / self._window.sum(dtype=float)
        ends = (part[:, :frame] + part[:, : -frame - 1 : -1]) @ fade
        faded = (plain * part.shape[1] - ends) / (part.shape[1] - 2 * fade.sum())
        # A single frame is all ends, and a beacon has no offset to correct.
        return (faded if plain.any() and part.shape[1] >= 2 * frame else plain).astype(np.complex64)

    def _sums(self, pieces: Iterable[ArrayLike]) -> tuple[np.ndarray, int]:
        """Return each bin's covariance, in units of power at a sensor, and the number of frames."""
        backend, threads = on_host(self.backend), self._threads(None)
        sums, frames = np.zeros((), np.complex64), 0
        for part in (
            part
            for part in stretches(self._parts(pieces), len(self._window), np.complex64)
            if part.shape[1] >= len(self._window)
        ):
            with np.errstate(over="ignore", invalid="ignore"):
                offsets = self._offsets(part)
                bins = WIDEBAND.on(backend).spectrogram(part, offsets, self._window, self._bins, threads)
                sums = sums + COVARIANCES.on(backend).correlate(bins, threads)
            _require_range(part, sums)
            frames += bins.shape[2]
        if not frames:
            raise samples.BadSamples(
                f"a block needs at least one frame, which is {len(self._window)} samples"
            )
        samples.require_live(sums.diagonal(axis1=1, axis2=2).real.T[None])
        return sums / np.float32(frames * len(self._window) * (self._window**2).sum()), frames

    def _ratios(self, powers: np.ndarray, spans: _Spans) -> np.ndarray:
        """Return the middle of each channel's spectrum over the carrier."""
        if not self._carrier:
            return np.ones(len(spans.edges))
        powers = powers[spans.bins] + 1e-300
        ratios = spans.totals(self.frequencies[spans.bins] * powers) / spans.totals(powers) / self._carrier
        # A band that is wider than twice its carrier reaches below 0 Hz.
        return np.where(ratios > 0, ratios, 1)

    def _lengths(self, frames: int, spans: _Spans) -> np.ndarray:
        """Return each channel's independent samples, as a power of two so that channels share a batch."""
        independent = frames * np.maximum(spans.widths // _BINS_PER_SAMPLE, 1)
        return np.maximum(2 ** np.log2(independent).astype(int), self.music.least_samples)

    def _locate(self, covariances: np.ndarray, lengths: np.ndarray, ratios: np.ndarray) -> _Located:
        """Run MUSIC on the channels, in a batch for each of the `lengths`."""
        count = len(covariances)
        values = np.full((count, len(self.music.array) - 1, 4), np.nan, np.float32)
        signals, unexplained = np.zeros(count, np.int32), np.zeros(count, bool)
        for length in set(lengths.tolist()):
            rows = lengths == length
            found = self.music.from_covariance(
                covariances[rows],
                length,
                frequency_ratio=ratios[rows],
                backend=self.backend,
                threads=self.threads,
            )
            elevation = 0 * found.azimuth if found.elevation is None else found.elevation
            columns = np.stack([found.azimuth, elevation, found.snr_db, found.fit], axis=2)
            values[rows, : columns.shape[1]] = columns
            signals[rows], unexplained[rows] = found.signals, found.unexplained
        return _Located(values, signals, unexplained)

    def _measured(self, sums: np.ndarray, spans: _Spans, values: np.ndarray, ratios: np.ndarray) -> _Signals:
        """Return each bearing with the frequency and the power of its signal."""
        is_found, music = np.isfinite(values[..., AZIMUTH]), self.music
        most = is_found.sum(axis=1).max(initial=0)
        values, is_found = np.nan_to_num(values[:, :most]), is_found[:, :most]
        directions = unit_vectors(values[..., AZIMUTH], values[..., ELEVATION]) * ratios[:, None, None]
        steering = np.exp(2j * np.pi / music.wavelength * directions @ music.array.positions.T) * music.gains
        weights = nulling_weights(steering * is_found[..., None])
        by_bin = weights[spans.owners]
        beams = np.vecdot(by_bin, np.einsum("bki,bij->bkj", by_bin, sums[spans.bins])).real + 1e-300
        power, moment = (
            spans.totals(each)[is_found] for each in (beams, beams * self.frequencies[spans.bins, None])
        )
        snr, noise = 10 ** (values[is_found, SNR_DB] / 10), np.vecdot(weights, weights).real[is_found]
        power_db = 10 * np.log10(abs(power) * snr / (snr + noise))
        return _Signals(values[is_found], moment / power, power_db, spans.edges[is_found.nonzero()[0]])

    def analyse_pooled(self, pieces: Iterable[ArrayLike]) -> Analysis:
        """Return the bearings in consecutive `pieces`, and a null spectrum, or in a survey the power."""
        sums, frames = self._sums(pieces)
        spans = _Spans(occupancy.occupied(sums, frames) if self.is_survey else np.array([[0, len(sums)]]))
        powers, covariances = _powers(sums), spans.totals(sums[spans.bins])
        lengths, ratios = self._lengths(frames, spans), self._ratios(powers, spans)
        found = self._locate(covariances, lengths, ratios)
        table = self._measured(sums, spans, found.values, ratios)
        if self.is_survey:
            table = table.only(occupancy.is_own(table.values[:, AZIMUTH], table.power_db, table.edges))
            table = table.only(np.argsort(table.frequency, kind="stable"))
        azimuth, elevation, snr_db, fit = table.values.T[:, None]
        bearings = Bearings(
            count=np.array([len(table.values)], np.int32),
            azimuth=azimuth,
            elevation=None if self.music.elevations is None else elevation,
            snr_db=snr_db,
            fit=fit,
            signals=found.signals.sum(keepdims=True, dtype=np.int32),
            unexplained=np.array([len(covariances) > 0 and found.unexplained.all()]),
            frequency=table.frequency[None],
            power_db=table.power_db[None],
        )
        if self.is_survey:
            return Analysis(bearings, powers[None])
        return Analysis(bearings, self.music.spectrum_of_covariance(covariances, int(lengths[0])))

    def __call__(self, block: ArrayLike) -> Bearings:
        """Return the bearings in complex (sensors, samples), as a batch of one, in order of frequency.

        Raises
        ------
        TypeError, ValueError
            If the samples are not complex and finite, have the wrong shape, are too few or are beyond the
            range of float32, or if one channel is silent.
        """
        return self.analyse_pooled([block]).bearings

    def spectrum(self, block: ArrayLike) -> np.ndarray:
        """Return the tuned channel's null spectrum, or in a survey the power at each of `frequencies`."""
        return self.analyse_pooled([block]).spectrum
