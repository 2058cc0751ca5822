"""The kernels that a back end of direction finding offers, and their results.

The public functions check all arguments first, so a kernel trusts them. Snapshots are contiguous complex64 of
the shape (batch, sensors, samples), and `samples` says how many samples each stands for.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from senseline.backends import Capability
from senseline.doa.onsets import Ballot
from senseline.doa.plan import Plan


class Spectra(NamedTuple):
    """The size of each snapshot's signal subspace, and its (elevations, azimuths) null spectrum.

    The count of a snapshot that cannot be used is `rules.UNUSABLE`.
    """

    counts: np.ndarray
    values: np.ndarray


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
    unexplained : (batch,) bool, optional
        Whether there is a signal but no bearing.
    plain
        Whether the back end has seen that no snapshot is unusable or `paths.doubtful`.

    Notes
    -----
    A GPU's kernel gives the last two, since finding them afterwards would take as long as it does.
    """

    counts: np.ndarray
    signals: np.ndarray
    values: np.ndarray
    unexplained: np.ndarray | None = None
    plain: bool = False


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
    """A back end that correlates every sensor with every other, giving a matrix for each snapshot."""

    def correlate(self, snapshots: np.ndarray, threads: int) -> np.ndarray: ...


class Narrowband(Protocol):
    """A back end that runs MUSIC on snapshots, as far as the spectrum or all the way."""

    def spectra(self, plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Spectra: ...
    def bearings(self, plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Directions: ...


class Reading(Protocol):
    """A back end that does the host's share for hardware: preparing samples, and reading spectra."""

    def conditioned(self, plan: Plan, snapshot: np.ndarray) -> np.ndarray | None: ...
    def read_spectra(self, plan: Plan, measured: Iterable[Measured], batch: int, samples: int) -> Spectra: ...
    def read_bearings(
        self, plan: Plan, measured: Iterable[Measured], batch: int, samples: int
    ) -> Directions: ...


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
        bins: np.ndarray,
        counts: np.ndarray,
        spectra: np.ndarray,
        floors: np.ndarray,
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


class Backend(Covariances, Narrowband, Wideband, Tagging, Protocol):
    """A back end that has every kernel, as the two in software do."""


COVARIANCES = Capability[Covariances](Covariances, "doa.covariance")
NARROWBAND = Capability[Narrowband](Narrowband, "doa.Music")
READING = Capability[Reading](Reading, "reading of spectra")
WIDEBAND = Capability[Wideband](Wideband, "doa.WidebandMusic or doa.Talkers")
TAGGING = Capability[Tagging](Tagging, "doa.scan and doa.find")
