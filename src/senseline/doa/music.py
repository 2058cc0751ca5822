"""MUSIC for narrowband signals."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from senseline import arguments, devices
from senseline.doa import grid, paths, plan, retuning, samples
from senseline.doa.array import Array
from senseline.doa.bearings import Analysis, Bearings
from senseline.doa.estimator import Estimator
from senseline.doa.geometry import SPEED_OF_LIGHT
from senseline.doa.interface import NARROWBAND, Directions, Spectra
from senseline.doa.offsets import offsets
from senseline.doa.pooling import Pool, as_snapshots
from senseline.doa.rules import LEAST_TO_COUNT
from senseline.doa.samples import Samples

_NARROW_BAND = 1e-3  # In a band under this share of the carrier, no bearing moves by a tenth of a degree.


class _Batch(NamedTuple):
    """Snapshots for a back end with their `plan`, and how many `samples` each stands for.

    Snapshots that stand for sums come with the `lags` or the frequency `ratios` that they no longer show.
    """

    plan: plan.Plan
    snapshots: np.ndarray
    samples: int
    lags: retuning.Lags | None = None
    ratios: np.ndarray | None = None


def _located(found: Directions) -> np.ndarray:
    """Return whether each snapshot has a bearing. Once paths are resolved, only the values tell."""
    return np.isfinite(found.values[:, 0, 0])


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
    5. Look again at lone sources: one that fits badly may be two coherent paths.
    6. Return the bearings: corrected for frequency, cropped to the grid and the squelch, and padded with NaN.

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
        backend: str = "cpu",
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
        self._relative_band = rate * self.wavelength / SPEED_OF_LIGHT
        searched, self._shown = made.grid, slice(None)
        if sources is None and azimuths is not None:
            searched, self._shown = grid.field_of_view(made.grid, array, self.wavelength)
        self._plan_for_sums = replace(made, grid=searched, fitting=sources is None)
        removes_offset = remove_dc is None or bool(remove_dc)
        self._plan = replace(self._plan_for_sums, removes_offset=removes_offset, keeps_beacons=not remove_dc)

    def _checked(self, snapshots: Samples, backend: str) -> np.ndarray:
        array = samples.batch("snapshots", snapshots, len(self._plan.gains), backend)
        if array.dtype.kind != "c":
            raise TypeError(
                f"snapshots must be complex, not {array.dtype}; join I and Q as i + 1j * q, or for real "
                "signals such as sound use WidebandMusic"
            )
        return array

    def _batch(self, snapshots: Samples, pool: bool, backend: str | None) -> _Batch:
        backend = self._backend(backend)
        if pool:
            return self._pooled(snapshots if isinstance(snapshots, Iterator) else [snapshots], backend)
        array = self._checked(snapshots, backend)
        return _Batch(self._plan, array, self._enough(array.shape[2]))

    def _enough(self, length: int) -> int:
        if length < self.least_samples:
            raise samples.BadSamples(
                f"counting sources needs at least {self.least_samples} samples, not {length}; "
                "use longer snapshots, or give the number of sources"
            )
        return length

    def _pooled(self, pieces: Iterable[ArrayLike], backend: str) -> _Batch:
        """Sum all the pieces on the host. The one snapshot that results goes to where the last piece was."""
        pool, last = Pool(len(self.array)), np.empty(0)
        for last in (self._checked(piece, backend) for piece in pieces):
            samples.require_finite(array := devices.to_host(last))
            if len(array):
                pool.add(array.transpose(1, 0, 2).reshape(array.shape[1], -1))
        lags = pool.centred(self._plan)
        snapshot = devices.on_device_of(last, as_snapshots(lags.same))
        return _Batch(self._plan_for_sums, snapshot, self._enough(pool.samples), lags)

    def _spectra(self, batch: _Batch, backend: str | None, threads: int | None) -> Spectra:
        kernel = NARROWBAND.on(self._backend(backend)).spectra
        found = samples.analyse(kernel, *batch[:3], self._threads(threads))
        return Spectra(found.counts, self._on_grid(found.values[..., self._shown]))

    def _locate(self, batch: _Batch, backend: str | None, threads: int | None) -> Bearings:
        kernel = NARROWBAND.on(self._backend(backend)).bearings
        found = samples.analyse(kernel, *batch[:3], self._threads(threads))
        changed = self._retuned(batch, self._resolved(batch, found))
        if (unexplained := changed.unexplained) is None:
            unexplained = np.logical_and(changed.signals, ~_located(changed))
        if changed is not found or self.squelch is not None or self._shown != slice(None):
            changed = self._cropped(changed)
            devices.finish(changed.counts)
        return self._bearings(changed, unexplained)

    def _resolved(self, batch: _Batch, found: Directions) -> Directions:
        """Resolve coherent paths, or mostly return `found`. Only the doubtful snapshots leave a GPU."""
        resolvable = len(self.array) >= paths.LEAST_SENSORS and batch.samples >= LEAST_TO_COUNT
        if not (resolvable and len(rows := paths.doubtful(found, len(self.array), batch.samples))):
            return found
        chosen, lone, counts = (
            devices.to_host(each[rows]) for each in (batch.snapshots, found.values, found.counts)
        )
        chosen, values = samples.normalised(chosen), found.values.copy()
        chosen = chosen - offsets(batch.plan, chosen)[..., None]
        resolved = paths.resolve(batch.plan, chosen @ chosen.conj().mT, lone, counts)
        values[rows] = devices.on_device_of(values, resolved)
        return Directions(found.counts, found.signals, values)

    def _retuned(self, batch: _Batch, found: Directions) -> Directions:
        """Steer each signal at its own wavelength, or in a narrow band return `found`."""
        ratios = batch.ratios
        if ratios is None and not (self._relative_band > _NARROW_BAND and _located(found).any()):
            return found
        values = devices.to_host(found.values)
        if ratios is None:
            snapshots = devices.to_host(batch.snapshots)
            lags = batch.lags or retuning.Lags.of(snapshots, offsets(batch.plan, snapshots))
            ratios = 1 + self._relative_band * retuning.cycles_per_sample(batch.plan, values, lags)
        values = retuning.retuned(batch.plan, values, ratios)
        return Directions(found.counts, found.signals, devices.on_device_of(found.values, values))

    def _of_covariances(
        self, covariance: ArrayLike, length: int, ratios: ArrayLike, backend: str | None
    ) -> _Batch:
        given = devices.asarray(covariance, self._backend(backend))
        matrices, n = devices.to_host(given), len(self.array)
        if matrices.ndim not in (2, 3) or matrices.shape[-2:] != (n, n) or matrices.dtype.kind not in "uifc":
            raise ValueError(f"covariances must be ({n}, {n}) or (batch, {n}, {n}), not {matrices.shape}")
        matrices = matrices.astype(complex).reshape(-1, n, n)
        samples.require_finite(matrices, "covariance")
        matrices = samples.normalised(matrices)
        if (abs(matrices - matrices.conj().mT) > 1e-3).any() or (
            matrices.diagonal(axis1=1, axis2=2).real < 0
        ).any():
            raise ValueError("a covariance must be Hermitian, as x @ x.conj().T is, with no negative power")
        length = self._enough(arguments.integer("samples", length, 1, 2**63))
        ratios = np.asarray(ratios, float)
        if ratios.shape not in {(), (1,), (len(matrices),)} or not ((ratios > 0) & (ratios < np.inf)).all():
            raise ValueError("frequency_ratio must be one positive number, or one for each covariance")
        by_matrix = np.broadcast_to(ratios, len(matrices))[:, None]
        return _Batch(
            self._plan_for_sums, devices.on_device_of(given, as_snapshots(matrices)), length, None, by_matrix
        )

    def __call__(
        self,
        snapshots: Samples,
        *,
        pool: bool = False,
        backend: str | None = None,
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
        return self._locate(self._batch(snapshots, pool, backend), backend, threads)

    def from_covariance(
        self,
        covariance: ArrayLike,
        samples: int = 512,
        *,
        frequency_ratio: ArrayLike = 1,
        backend: str | None = None,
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
        return self._locate(
            self._of_covariances(covariance, samples, frequency_ratio, backend), backend, threads
        )

    def spectrum(
        self,
        snapshots: Samples,
        *,
        pool: bool = False,
        backend: str | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return the null spectrum, (batch, azimuths) or (batch, elevations, azimuths), as float32.

        It is each direction's energy in the noise subspace: 0 at a source, and at most the number
        of sensors, which it equals everywhere if there is no source.
        """
        return self._spectra(self._batch(snapshots, pool, backend), backend, threads).values

    def count_signals(
        self,
        snapshots: Samples,
        *,
        pool: bool = False,
        backend: str | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return how many signals stand apart from the noise in each snapshot, with a direction or not."""
        return self(snapshots, pool=pool, backend=backend, threads=threads).signals

    def analyse_pooled(self, pieces: Iterable[ArrayLike]) -> Analysis:
        """Return the bearings and the spectrum of `pieces` as one snapshot, in one pass over them."""
        batch = self._batch(iter(pieces), True, None)
        return Analysis(self._locate(batch, None, None), self._spectra(batch, None, None).values)

    def spectrum_of_covariance(self, covariance: ArrayLike, samples: int = 512) -> np.ndarray:
        """Return the null spectra of covariances, which are as for `from_covariance`."""
        return self._spectra(self._of_covariances(covariance, samples, 1, None), None, None).values

    def offsets(self, snapshots: np.ndarray) -> np.ndarray:
        """Return the (batch, sensors) constant offsets that are subtracted from a batch of snapshots."""
        return offsets(self._plan, snapshots)
