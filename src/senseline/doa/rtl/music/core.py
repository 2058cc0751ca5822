"""The ``music`` core's parameters, its words, and the output that the model expects of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments
from senseline.doa import simulation, tags
from senseline.doa.common.array import Array
from senseline.doa.rtl.music import model
from senseline.hw.core import Beats, Core, Grouping, Trial, parameter

MAX_SENSORS, MAX_SAMPLES, MAX_POINTS = 16, 2**16, 2**14
_FULL_SCALE = 2**15 - 1


def _parts(values: np.ndarray) -> np.ndarray:
    return np.stack([values.real, values.imag], axis=-1)


def sample_words(snapshots: np.ndarray) -> np.ndarray:
    """Return complex (snapshots, sensors, samples) as int16 I and Q, with each snapshot at full scale."""
    parts = _parts(snapshots).astype(float)
    peak = abs(parts).max(axis=(1, 2, 3), keepdims=True, initial=np.finfo(np.float32).tiny)
    return np.rint(parts * (_FULL_SCALE / peak)).astype(np.int16)


def steering_words(steering: np.ndarray) -> np.ndarray:
    """Return complex (points, sensors) responses, whose parts are under 2 in size, as the core's table."""
    words = np.rint(_parts(steering) * 2**model.STEERING_UNIT)
    if not (abs(words) <= _FULL_SCALE).all():
        raise ValueError("the parts of a steering vector must be finite, and under 2 in size")
    return words.astype(np.int16)


@dataclass(frozen=True, kw_only=True)
class MusicCore(Core):
    """MUSIC: 16-bit samples of an array in, and eigenvalues, a null spectrum and its tags out.

    The sources span the strongest eigenvectors of the samples' covariance, so their steering vectors have
    no energy along the others. The core measures that energy at every point of a table that the host loads,
    so one build serves any geometry, carrier and calibration.

    Steps
    -----
    1. Sum the covariance: exactly, and scale it by its trace.
    2. Decompose it: by a fixed number of Jacobi's rotations.
    3. Project: each steering vector on the weak eigenvectors.
    4. Scan and find: tag the regions of the spectrum that hold a minimum.
    """

    name = "music"
    sensors: int = parameter(8, "Channels in each word: 2 to 16.")
    samples: int = parameter(128, "Samples of each channel in a snapshot, up to 65,536.")
    points: int = parameter(256, "Points of the grid, up to 16,384.")
    region: int = parameter(8, "Points in a region, which has one tag: 2 to 64.")
    lanes: int = parameter(3, "Complex multipliers for the covariance: at most one for each of its sums.")

    @property
    def goal_mhz(self) -> float:
        """The clock rate that its constraint and its frame rates assume by default."""
        return 100.0

    def __post_init__(self) -> None:
        for name, low, high in (
            ("sensors", 2, MAX_SENSORS),
            ("samples", 1, MAX_SAMPLES),
            ("points", 2, MAX_POINTS),
            ("region", 2, 64),
            ("lanes", 1, MAX_SENSORS * (MAX_SENSORS + 1) // 2),
        ):
            object.__setattr__(self, name, arguments.integer(name, getattr(self, name), low, high))
        if self.points % self.region:
            raise ValueError(f"points ({self.points}) must be a multiple of region ({self.region})")
        if self.lanes > (entries := self.sensors * (self.sensors + 1) // 2):
            raise ValueError(
                f"{self.sensors} sensors have only {entries} sums, too few for {self.lanes} lanes"
            )

    @property
    def max_idle_cycles(self) -> int:
        """The most clocks without a word moving: the samples in its queue, and one decomposition."""
        summing = 20 * (self.sensors**2 // self.lanes + 3) + 4 * (self.sensors + 1) ** 2
        return (
            super().max_idle_cycles
            + summing
            + model.sweeps(self.sensors) * self.sensors * (4 * self.sensors + 55)
        )

    @property
    def grouping(self) -> Grouping:
        """It counts samples into snapshots, and steering vectors into a table."""
        return Grouping(self.samples, "load", self.points)

    def create(self) -> Any:
        from senseline.doa.rtl.music.top import Music

        return Music(self)

    def stimulus(
        self, samples: np.ndarray, table: np.ndarray, sources: int, threshold: float = 0.25
    ) -> Beats:
        """Return the input for int16 (snapshots, sensors, samples, 2), after a (points, sensors, 2) table."""
        settings = {"sources": sources, "threshold": int(np.float32(threshold).view(np.uint32))}
        vectors, frames = (
            np.ascontiguousarray(each, "<i2").view(np.uint8).reshape(len(each), 1, -1, 4 * self.sensors)
            for each in (table[None], samples.swapaxes(1, 2))
        )
        loading = Beats.frames(vectors, **settings, load=1)
        loading.first[0] = False  # A table is no snapshot.
        return Beats.join([loading, Beats.frames(frames, **settings, load=0)])

    def read(self, output: Beats) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each snapshot's eigenvalues, spectrum and tags in the core's output."""
        words = (
            output.data.copy()
            .view("<u4")
            .reshape(-1, self.sensors + self.points + self.points // self.region)
        )
        values, spectrum, found = np.split(words, [self.sensors, self.sensors + self.points], axis=1)
        return values.view("<f4"), spectrum.view("<f4"), found.astype(np.int32)

    def trial(
        self, snapshots: ArrayLike, steering: ArrayLike, sources: int = 1, threshold: float = 0.25
    ) -> Trial:
        """Return the core's input for snapshots and a steering table, and the output that it must give.

        Parameters
        ----------
        snapshots : (snapshots, sensors, samples) complex
            Each is scaled to fill 16 bits. int16 with a last axis of I and Q is sent as it is.
        steering : (points, sensors) complex
            The array's response at each point, or likewise int16.
        sources
            How many there are.
        threshold
            A point below this level tags its region.
        """
        samples, table = np.asarray(snapshots), np.asarray(steering)
        if samples.dtype.kind == "c" and samples.ndim == 3 and np.isfinite(samples).all():
            samples = sample_words(samples)
        table = table if table.dtype == np.int16 else steering_words(table)
        if (
            samples.dtype != np.int16
            or samples.shape[1:] != (self.sensors, self.samples, 2)
            or not len(samples)
        ):
            raise ValueError(
                f"the core takes finite snapshots of {self.sensors} sensors by {self.samples} samples"
            )
        if table.shape != (self.points, self.sensors, 2):
            raise ValueError(
                f"the core takes a steering table of {self.points} points by {self.sensors} sensors"
            )
        sources = arguments.integer("sources", sources, 1, self.sensors - 1)
        values, spectrum = model.run(samples, table, sources)
        scanned = tags.scan(spectrum, threshold, self.region, backend="reference")
        found = tags.find(spectrum, scanned, threshold, self.region, backend="reference")
        words = np.hstack([values.view("<u4"), spectrum.view("<u4"), found.astype("<u4")])
        expected = Beats.frames(words.view(np.uint8).reshape(len(words), 1, -1, 4))
        return Trial(self.stimulus(samples, table, sources, threshold), expected)

    def examples(self) -> list[Trial]:
        """Return a snapshot of two sources before a line array, and one of silence."""
        array = Array.linear(self.sensors, 0.5)
        snapshots = simulation.simulate(array, [-20, 35], 20, samples=self.samples, seed=0) * [[[1]], [[0]]]
        return [
            self.trial(snapshots, array.steering(np.linspace(-90, 90, self.points)), min(2, self.sensors - 1))
        ]
