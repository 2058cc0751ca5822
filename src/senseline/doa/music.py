"""MUSIC for narrowband signals."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from senseline import arguments, backends, devices
from senseline.doa import plan, samples
from senseline.doa.array import Array
from senseline.doa.bearings import Analysis, Bearings
from senseline.doa.interface import NARROWBAND, Directions, Spectra
from senseline.doa.samples import Samples

_LEAST_TO_COUNT = 16  # samples; with fewer, or fewer than sensors, MDL finds sources in noise


class Estimator(backends.BackendChoice):
    """What the narrowband and wideband estimators share. They hold only settings, so they pickle.

    Attributes
    ----------
    azimuths, elevations
        The grid, in degrees. `elevations` is None unless given.
    ambiguity
        None, or the text of the `AmbiguityWarning` that was issued.
    """

    def __init__(
        self, made: tuple[plan.Plan, str | None], has_elevations: bool, backend: str, threads: int | None
    ) -> None:
        self._plan, self.ambiguity = made
        self.array, self.azimuths = self._plan.array, self._plan.grid.azimuths.copy()
        self.elevations = self._plan.grid.elevations.copy() if has_elevations else None
        super().__init__(NARROWBAND, backend, threads)

    def _bearings(self, found: Directions) -> Bearings:
        return Bearings(found.counts, found.azimuth, None if self.elevations is None else found.elevation)

    def _on_grid(self, spectra: np.ndarray) -> np.ndarray:
        return spectra[:, 0] if self.elevations is None else spectra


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
        The ascending grid to search, in degrees. By default the half plane before a line array, and
        otherwise the circle from 0°. A grid that goes all the way round wraps.
    sources
        How many to look for; by default, MDL counts them in each snapshot.
    elevations
        A grid of elevations to search as well.
    gains
        Each channel's complex gain, which is divided out.
    forward_backward
        Average with the mirrored array, which separates two coherent sources.
    subarrays
        Average over this many shifted parts of a uniform line. Each extra part separates one more coherent
        source, and costs a sensor.
    backend
        ``"cpu"``, ``"cuda"`` or ``"reference"``, which agree to float32 rounding.
    threads
        The most threads to use; by default, every core that this process may use.

    Steps
    -----
    1. Lay out the grid: once, with a warning if the array cannot tell two of its directions apart.
    2. Run the back end: from each snapshot to its bearings.
    3. All usable? If so, go to step 5.
    4. Rescale and run again: or name the channel that is silent or not finite.
    5. Return the bearings: padded with NaN.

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
        backend: str = "cpu",
        threads: int | None = None,
    ) -> None:
        self.wavelength = arguments.real("wavelength", wavelength, 0, 1e12)
        made = plan.make(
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
        super().__init__(made, elevations is not None, backend, threads)
        self.sources = sources
        #: The fewest samples that a snapshot may have.
        self.least_samples = max(self._plan.size, _LEAST_TO_COUNT) if sources is None else 1

    def _checked(self, snapshots: Samples, backend: str) -> np.ndarray:
        array = samples.batch("snapshots", snapshots, len(self._plan.gains), backend)
        if array.dtype.kind != "c":
            raise TypeError(
                f"snapshots must be complex, not {array.dtype}; join I and Q as i + 1j * q, or for real "
                "signals such as sound use WidebandMusic"
            )
        return array

    def _batch(self, snapshots: Samples, pool: bool, backend: str | None) -> tuple[np.ndarray, int]:
        """Return checked snapshots, and the number of samples that each stands for."""
        backend = self._backend(backend)
        if pool:
            array, length = self._pooled(
                snapshots if isinstance(snapshots, Iterator) else [snapshots], backend
            )
        else:
            array = self._checked(snapshots, backend)
            length = array.shape[2]
        if length < self.least_samples:
            raise samples.BadSamples(
                f"counting sources needs at least {self.least_samples} samples, not {length}; "
                "use longer snapshots, or give the number of sources"
            )
        return array, length

    def _spectra(self, batch: tuple[np.ndarray, int], backend: str | None, threads: int | None) -> Spectra:
        kernel = NARROWBAND.on(self._backend(backend)).spectra
        return samples.analyse(kernel, self._plan, *batch, self._threads(threads))

    def _locate(self, batch: tuple[np.ndarray, int], backend: str | None, threads: int | None) -> Bearings:
        kernel = NARROWBAND.on(self._backend(backend)).bearings
        return self._bearings(samples.analyse(kernel, self._plan, *batch, self._threads(threads)))

    def _pooled(self, pieces: Iterable[ArrayLike], backend: str) -> tuple[np.ndarray, int]:
        """`samples.pooled`, which runs on the host. Its snapshot goes to where the last piece was."""
        last = np.empty(0)

        def side_by_side(piece: ArrayLike) -> np.ndarray:
            nonlocal last
            last = self._checked(piece, backend)
            array = devices.to_host(last)
            samples.require_finite(array)
            return array.transpose(1, 0, 2).reshape(1, array.shape[1], -1)

        snapshot, length = samples.pooled(map(side_by_side, pieces))
        return devices.on_device_of(last, snapshot), length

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
        """
        return self._locate(self._batch(snapshots, pool, backend), backend, threads)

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
        return self._on_grid(self._spectra(self._batch(snapshots, pool, backend), backend, threads).values)

    def count_signals(
        self,
        snapshots: Samples,
        *,
        pool: bool = False,
        backend: str | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return the size of each snapshot's signal subspace, whether or not every signal has a direction."""
        return self._spectra(self._batch(snapshots, pool, backend), backend, threads).counts

    def analyse_pooled(self, pieces: Iterable[ArrayLike]) -> Analysis:
        """Return all that is known of `pieces` as one snapshot, in one pass over them."""
        batch = self._batch(iter(pieces), True, None)
        signals, spectra = self._spectra(batch, None, None)
        return Analysis(self._locate(batch, None, None), self._on_grid(spectra), signals)
