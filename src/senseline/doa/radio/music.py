"""MUSIC for narrowband signals."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments, devices
from senseline.backends import Backend
from senseline.doa.common import grid, plan
from senseline.doa.common.array import SPEED_OF_LIGHT, Array
from senseline.doa.common.bearings import Analysis, Bearings
from senseline.doa.common.dc_offset import offsets
from senseline.doa.common.frequency_offset import NARROW_BAND
from senseline.doa.common.thresholds import LEAST_TO_COUNT
from senseline.doa.estimation import samples
from senseline.doa.estimation.accumulate import Pool
from senseline.doa.estimation.base import Estimator
from senseline.doa.estimation.samples import Samples
from senseline.doa.interface import COVARIANCES, NARROWBAND, Batch, on_host


def _ratios(given: ArrayLike, count: int) -> np.ndarray | None:
    """Check the frequency ratios of `count` covariances. None means that all are on the carrier."""
    if isinstance(given, int | float) and 0 < given < math.inf:
        return None if given == 1 else np.full(count, given, np.float32)
    ratios = np.asarray(given, float)
    if ratios.shape not in {(), (1,), (count,)} or not ((ratios > 0) & (ratios < np.inf)).all():
        raise ValueError("frequency_ratio must be one positive number, or one for each covariance")
    return np.full(count, ratios, np.float32)


class Music(Estimator):
    """Finds the directions of narrowband sources in snapshots of complex samples.

    A snapshot is a short run of samples from every sensor, in which the sources hold still. Each gets its
    own count and its own bearings, whatever else is in the batch.

    Parameters
    ----------
    array
        The sensors' positions.
    wavelength
        In metres.
    azimuths
        The ascending grid to report, in degrees. By default it is the unambiguous sector before a line array,
        and otherwise the circle from 0°. A grid that goes all the way round wraps.
    sources
        How many to look for. By default they are counted in each snapshot.
    elevations
        A grid of elevations to search as well.
    gains
        Each channel's complex gain, which is divided out.
    forward_backward
        Average with the mirrored array, which separates two coherent sources.
    subarrays
        Average over this many shifted parts of a uniform line. Each extra part separates one more coherent
        source, and costs a sensor.
    remove_dc
        Whether to subtract each channel's mean. By default that is done unless the mean fits a direction.
    squelch
        Bearings with a signal-to-noise ratio under this many decibels are dropped.
    sample_rate
        In hertz. With it, a radio signal off the tuned frequency is steered at its own wavelength.
    backend
        ``"cpu"``, ``"cuda"`` or ``"reference"``, which agree to float32 rounding; or ``"rtl"``, which
        simulates the hardware.
    threads
        The most threads to use; by default, every core that this process may use.

    Steps
    -----
    1. Lay out the grid: once, with a warning if the array cannot tell two of its directions apart.
    2. Run the back end: from each snapshot to its bearings.
    3. All usable? If so, go to step 5.
    4. Rescale and run again: or name the channel that is silent or not finite.
    5. Return the bearings: padded with NaN.

    Raises
    ------
    TypeError, ValueError
        If an option is of the wrong kind, or does not suit the array.

    Examples
    --------
    >>> from senseline import doa
    >>> array = doa.Array.linear(8, spacing=0.5)
    >>> samples = doa.simulate(array, azimuths=[-20, 35], snr_db=[30, 10], samples=4096, seed=0)
    >>> found = doa.Music(array)(samples)
    >>> found.azimuth[0, :2].round().tolist(), found.snr_db[0, :2].round().tolist()
    ([-20.0, 35.0], [30.0, 10.0])

    Notes
    -----
    Azimuth is counter-clockwise from +x. A sensor at p sees a source in the direction u with the phase
    exp(+j 2 pi p.u / wavelength).
    """

    def __init__(
        self,
        array: Array,
        wavelength: float = 1.0,
        azimuths: ArrayLike | None = None,
        sources: int | None = None,
        *,
        elevations: ArrayLike | None = None,
        gains: ArrayLike | None = None,
        forward_backward: bool = False,
        subarrays: int = 1,
        remove_dc: bool | None = None,
        squelch: float | None = None,
        sample_rate: float | None = None,
        backend: Backend = "cpu",
        threads: int | None = None,
    ) -> None:
        self.wavelength = arguments.real("wavelength", wavelength, 0, 1e12)
        made, ambiguity = plan.make(
            array,
            np.array([self.wavelength]),
            azimuths,
            elevations,
            sources,
            gains,
            counting=sources is None,
            forward_backward=forward_backward,
            subarrays=subarrays,
        )
        super().__init__(made.grid, elevations is not None, ambiguity, squelch, backend, threads)
        self.array, self.sources, self.gains = array, sources, made.gains.copy()
        self.least_samples = max(made.size, LEAST_TO_COUNT) if sources is None else 1
        rate = 0 if sample_rate is None else arguments.real("sample_rate", sample_rate, 0, 1e15)
        band = rate * self.wavelength / SPEED_OF_LIGHT
        searched, self._shown = made.grid, slice(None)
        if sources is None and azimuths is not None:
            searched, self._shown = grid.field_of_view(made.grid, array, self.wavelength)
        self._plan = replace(
            made,
            grid=searched,
            fitting=sources is None,
            removes_offset=remove_dc is None or bool(remove_dc),
            keeps_beacons=not remove_dc,
            sector=None if searched is made.grid else made.grid,
            squelch=self.squelch,
            relative_band=band if band > NARROW_BAND else 0,
        )

    def _checked(self, snapshots: Samples, backend: Backend) -> np.ndarray:
        array = samples.batch("snapshots", snapshots, len(self._plan.gains), backend)
        if array.dtype.kind != "c":
            raise TypeError(
                f"snapshots must be complex, not {array.dtype}; join I and Q as i + 1j * q, or for real "
                "signals such as sound use WidebandMusic"
            )
        return array

    def _batch(self, snapshots: Samples, pool: bool, backend: Backend, threads: int) -> Batch:
        if pool and isinstance(snapshots, Iterator):
            return self._pooled(snapshots, backend, threads)
        array = self._checked(snapshots, backend)
        if pool and len(array) != 1:
            return self._pooled([array], backend, threads)
        return Batch(array, self._enough(array.shape[2]))

    def _enough(self, length: int) -> int:
        if length < self.least_samples:
            raise samples.BadSamples(
                f"counting sources needs at least {self.least_samples} samples, not {length}; "
                "use longer snapshots, or give the number of sources"
            )
        return length

    def _pooled(self, pieces: Iterable[ArrayLike], backend: Backend, threads: int) -> Batch:
        """Sum all the pieces on the host. The sums go to where the last piece was."""
        kernels, last = COVARIANCES.on(on_host(backend)), np.empty(0)
        pool = Pool(len(self.array), kernels, threads, keeps_pairs=self._plan.relative_band > 0)
        for last in (self._checked(piece, backend) for piece in pieces):
            pool.add(devices.to_host(last))
        batch = pool.batch(self._plan)
        self._enough(batch.samples)
        return batch._replace(values=devices.on_device_of(last, batch.values))

    def _of_covariances(
        self, covariance: ArrayLike, length: int, ratios: ArrayLike, backend: Backend
    ) -> Batch:
        matrices, n = devices.asarray(covariance, backend), len(self._plan.gains)
        if matrices.ndim not in (2, 3) or matrices.shape[-2:] != (n, n) or matrices.dtype.kind not in "uifc":
            raise ValueError(f"covariances must be ({n}, {n}) or (batch, {n}, {n}), not {matrices.shape}")
        matrices = matrices if matrices.ndim == 3 else matrices[None]
        length = self._enough(arguments.integer("samples", length, 1, 2**63))
        return Batch(matrices, length, True, _ratios(ratios, len(matrices)))

    def _spectra(self, batch: Batch, backend: Backend, threads: int) -> np.ndarray:
        found = samples.analyse(NARROWBAND.on(backend).spectra, self._plan, batch, threads)
        return self._on_grid(found.values[..., self._shown])

    def _locate(self, batch: Batch, backend: Backend, threads: int) -> Bearings:
        return self._bearings(samples.analyse(NARROWBAND.on(backend).bearings, self._plan, batch, threads))

    def __call__(
        self,
        snapshots: Samples,
        *,
        pool: bool = False,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> Bearings:
        """Return the bearings in each snapshot.

        Parameters
        ----------
        snapshots : (batch, sensors, samples) complex
            Or one (sensors, samples) snapshot.
        pool
            Take all the samples as one snapshot. They may then come from an iterator of arrays.

        Raises
        ------
        TypeError, ValueError
            If the samples are not complex and finite, have the wrong shape or are too few, or if one channel
            is silent.
        """
        backend, threads = self._backend(backend), self._threads(threads)
        return self._locate(self._batch(snapshots, pool, backend, threads), backend, threads)

    def from_covariance(
        self,
        covariance: ArrayLike,
        samples: int = 512,
        *,
        frequency_ratio: ArrayLike = 1,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> Bearings:
        """Return the bearings in covariances that were formed elsewhere. No offset can be removed from those.

        Parameters
        ----------
        covariance : (batch, sensors, sensors) complex
            Or one matrix. Entry (i, j) sums sensor i times sensor j conjugated, at any scale.
        samples
            How many independent samples each matrix sums. Counting weighs its evidence by that.
        frequency_ratio
            The signal's frequency over the carrier's, for all the matrices or for each.

        Raises
        ------
        ValueError
            If a matrix has the wrong shape, or is not finite and Hermitian, or if a ratio is not positive.
        """
        backend = self._backend(backend)
        batch = self._of_covariances(covariance, samples, frequency_ratio, backend)
        return self._locate(batch, backend, self._threads(threads))

    def spectrum(
        self,
        snapshots: Samples,
        *,
        pool: bool = False,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return the null spectrum, (batch, azimuths) or (batch, elevations, azimuths), as float32.

        It is each direction's energy in the noise subspace: 0 at a source, and at most the number
        of sensors, which it equals everywhere if there is no source.
        """
        backend, threads = self._backend(backend), self._threads(threads)
        return self._spectra(self._batch(snapshots, pool, backend, threads), backend, threads)

    def count_signals(
        self,
        snapshots: Samples,
        *,
        pool: bool = False,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return how many signals stand apart from the noise in each snapshot, with a direction or not."""
        return self(snapshots, pool=pool, backend=backend, threads=threads).signals

    def analyse_pooled(self, pieces: Iterable[ArrayLike]) -> Analysis:
        """Return the bearings and the spectrum of `pieces` as one snapshot, in one pass over them."""
        how = self.backend, self._threads(None)
        batch = self._pooled(pieces, *how)
        return Analysis(self._locate(batch, *how), self._spectra(batch, *how))

    def spectrum_of_covariance(self, covariance: ArrayLike, samples: int = 512) -> np.ndarray:
        """Return the null spectra of covariances, which are as for `from_covariance`."""
        batch = self._of_covariances(covariance, samples, 1, self.backend)
        return self._spectra(batch, self.backend, self._threads(None))

    def offsets(self, snapshots: np.ndarray) -> np.ndarray:
        """Return the (batch, sensors) constant offsets that are subtracted from a batch of snapshots."""
        return offsets(self._plan, snapshots)
