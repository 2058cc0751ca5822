"""The kernels that a back end of direction finding offers, and their results.

The public functions check all arguments first, so a kernel trusts them. Snapshots are complex64 of the shape
(batch, sensors, samples), in which each channel's samples are contiguous.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from senseline.backends import Backend, Capability
from senseline.doa.common.onsets import Ballot
from senseline.doa.common.plan import Plan

AZIMUTH, ELEVATION, SNR_DB, FIT = range(4)  # The rows of `Directions.values`.


class Batch(NamedTuple):
    """What MUSIC is run on.

    Attributes
    ----------
    values
        The snapshots, or if `is_summed` their (batch, sensors, sensors) covariances at any scale.
    samples
        How many each has, or sums.
    ratios : (batch,) float32, optional
        Each one's frequency over the carrier, if that is known.
    pairs : (batch, sensors, 2, pairs) complex64, optional
        Successive samples of those that were summed, less their offsets, to measure frequencies from.
    """

    values: np.ndarray
    samples: int
    is_summed: bool = False
    ratios: np.ndarray | None = None
    pairs: np.ndarray | None = None

    def is_retuned(self, plan: Plan) -> bool:
        """Return whether the bearings are corrected for their signals' frequencies."""
        if self.is_summed:
            return self.ratios is not None or self.pairs is not None
        return plan.relative_band > 0


class Moments(NamedTuple):
    """A number of samples, each channel's mean, and the sums of the products about those, as complex128."""

    samples: int
    mean: np.ndarray
    sums: np.ndarray

    @property
    def energy(self) -> float:
        """The sum of the samples' squared magnitudes."""
        return float(self.sums.trace().real) + self.samples * float(np.vdot(self.mean, self.mean).real)

    def about(self, centre: np.ndarray | float) -> np.ndarray:
        """Return the sums of the products of the samples less `centre`."""
        shift = self.mean - centre
        return self.sums + self.samples * np.outer(shift, shift.conj())


class Spectra(NamedTuple):
    """The size of each snapshot's signal subspace, and its (elevations, azimuths) null spectrum.

    The count of a snapshot that cannot be used is `rules.UNUSABLE`. `all_usable` is as in `Directions`.
    """

    counts: np.ndarray
    values: np.ndarray
    all_usable: bool = False


class Directions(NamedTuple):
    """The bearings in each snapshot.

    Attributes
    ----------
    counts : (batch,) int32
        How many there are, or `rules.UNUSABLE`.
    signals : (batch,) int32
        How many eigenvalues stand apart from the noise, whether or not they have directions.
    values : (batch, 4, most sources) float32
        Their azimuths in ascending order, elevations, signal-to-noise ratios and fits, padded with NaN.
    unexplained : (batch,) bool
        Whether there is a signal that fits no direction, be that inside the reported sector or not.
    all_usable
        Whether the back end has seen that no snapshot is unusable, which spares the caller a look.
    """

    counts: np.ndarray
    signals: np.ndarray
    values: np.ndarray
    unexplained: np.ndarray
    all_usable: bool = False


class Measured(NamedTuple):
    """What hardware tells of a usable snapshot.

    Attributes
    ----------
    place
        Its place in the batch.
    powers
        Its eigenvalues in descending order, as shares of their sum.
    rounding
        The share under which eigenvalues differ by rounding alone.
    spectrum
        The function that gives its (elevations, azimuths) null spectrum for a number of sources.
    """

    place: int
    powers: np.ndarray
    rounding: float
    spectrum: Callable[[int], np.ndarray]


class Fused(NamedTuple):
    """The (blocks, most sources) bearings of wideband blocks, and the spectra that they are the peaks of."""

    azimuth: np.ndarray
    elevation: np.ndarray
    spectra: np.ndarray


class Covariances(Protocol):
    """A back end that correlates every sensor with every other: for each snapshot, or for all together."""

    def correlate(self, snapshots: np.ndarray, threads: int) -> np.ndarray: ...
    def moments(self, snapshots: np.ndarray, threads: int) -> Moments: ...


class Narrowband(Protocol):
    """A back end that runs MUSIC on a batch, as far as the spectrum or all the way."""

    def spectra(self, plan: Plan, batch: Batch, threads: int) -> Spectra: ...
    def bearings(self, plan: Plan, batch: Batch, threads: int) -> Directions: ...


class Reading(Protocol):
    """A back end that does the host's share for a device: preparing samples, and the last stages."""

    def conditioned(self, plan: Plan, snapshot: np.ndarray) -> np.ndarray | None: ...
    def read_spectra(self, plan: Plan, measured: Iterable[Measured], batch: int, samples: int) -> Spectra: ...
    def read_bearings(
        self, plan: Plan, measured: Iterable[Measured], batch: int, samples: int
    ) -> Directions: ...
    def reviewed(self, plan: Plan, batch: Batch, found: Directions) -> Directions: ...


class Wideband(Protocol):
    """A back end that splits signals into frequency bins, and draws bearings from those of sound."""

    def stft(self, audio: np.ndarray, window: np.ndarray, bins: range, threads: int) -> np.ndarray: ...
    def spectrogram(
        self, samples: np.ndarray, offsets: np.ndarray, window: np.ndarray, bins: range, threads: int
    ) -> np.ndarray: ...
    def vote(self, ballot: Ballot, bins: np.ndarray) -> np.ndarray: ...
    def count_votes(self, votes: np.ndarray, removed: np.ndarray) -> np.ndarray: ...
    def fuse(
        self,
        plan: Plan,
        counts: np.ndarray,
        spectra: np.ndarray,
        most: int,
        by_median: bool,
        agreement: float,
    ) -> Fused: ...


class Tagging(Protocol):
    """A back end that tags the regions of (batch, points) float32 spectra, in AMD's format."""

    def scan(self, spectra: np.ndarray, threshold: np.float32, region: int, threads: int) -> np.ndarray: ...
    def find(
        self, spectra: np.ndarray, tags: np.ndarray, threshold: np.float32, threads: int
    ) -> np.ndarray: ...


class AllKernels(Covariances, Narrowband, Wideband, Tagging, Protocol):
    """A back end that has every kernel, as the two in software do."""


COVARIANCES = Capability[Covariances](Covariances, "doa.covariance")
NARROWBAND = Capability[Narrowband](Narrowband, "doa.Music")
READING = Capability[Reading](Reading, "reading of spectra")
WIDEBAND = Capability[Wideband](Wideband, "doa.WidebandMusic or doa.Talkers")
TAGGING = Capability[Tagging](Tagging, "doa.scan and doa.find")


def on_host(backend: Backend) -> Backend:
    """Return the back end that does what `backend` leaves to the host, such as transforms and pooling."""
    return "reference" if backend == "reference" else "cpu"
