"""The ``music`` core's parameters, its words, and the output that the model expects of it."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments
from senseline.doa import simulation, tags
from senseline.doa.common.array import Array
from senseline.doa.rtl.music import model
from senseline.doa.rtl.music.rates import DEFAULT_LANES, Form, Job, form_for
from senseline.hw.core import Beats, Core, Grouping, Pace, Trial, parameter
from senseline.hw.handover import Constant, Handover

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
    5. Refine the deepest minima: by a parabola, if the core gives bearings.
    """

    name = "music"
    sensors: int = parameter(8, "Channels in each word: 2 to 16.")
    samples: int = parameter(128, "Samples of each channel in a snapshot, up to 65,536.")
    points: int = parameter(256, "Points of the grid, up to 16,384.")
    region: int = parameter(8, "Points in a region, which has one tag: 2 to 64.")
    lanes: int | None = parameter(
        None,
        "Complex multipliers for the covariance, at most one a sum. By default 3, or as the rate needs.",
    )
    clocks: int | None = parameter(
        None, "The most clocks between snapshots. The core is sized for that rate."
    )
    spectrum: bool = parameter(
        True, "Whether the spectrum is sent, or only the eigenvalues and what is found in it."
    )
    bearings: bool = parameter(
        False, "Whether the bearings follow the tags, as refined positions on the grid."
    )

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
            ("clocks", 1, 2**31),
        ):
            if getattr(self, name) is not None or name not in {"lanes", "clocks"}:
                object.__setattr__(self, name, arguments.integer(name, getattr(self, name), low, high))
        for name in ("spectrum", "bearings"):
            object.__setattr__(self, name, bool(getattr(self, name)))
        if self.points % self.region:
            raise ValueError(f"points ({self.points}) must be a multiple of region ({self.region})")
        if self.lanes and self.lanes > (entries := self.job.entries):
            raise ValueError(
                f"{self.sensors} sensors have only {entries} sums, too few for {self.lanes} lanes"
            )
        form = self.form  # This refuses a rate that cannot be met.
        if not form.is_paced:
            object.__setattr__(self, "lanes", form.lanes)

    @property
    def job(self) -> Job:
        """The work for each snapshot."""
        parts = self.sensors + self.points * self.spectrum, self.points // self.region, self.sensors - 1
        return Job(self.sensors, self.samples, self.points, parts[: 2 + self.bearings])

    @property
    def form(self) -> Form:
        """The size of each stage."""
        return (
            form_for(self.job, self.clocks, self.lanes) if self.clocks else Form(self.lanes or DEFAULT_LANES)
        )

    @property
    def frames_under_way(self) -> int:
        """How many snapshots it takes to fill its stages and its queues, and for their jitter to even out."""
        if not self.clocks:
            return 1
        places = self.form.units * self.form.slots
        return places * max(3, min(48, 10**6 // self.clocks) // places)

    @property
    def pace(self) -> Pace | None:
        """The clocks that were asked for, and the bytes of a snapshot or of its results."""
        size = 4 * max(self.sensors * self.samples, self._starts()[-1])
        return Pace(self.clocks, size) if self.clocks else None

    @property
    def handover(self) -> Handover:
        """What its host must do, and where each result lies."""
        starts, regions = self._starts(), self.points // self.region
        duties = (
            "After every reset, load a steering table: a word for each point, sent while `load` is high.",
            "Set `sources` and `threshold`, which start as 0. The eigenvalues show the number of sources.",
            "Send whole snapshots, and turn a position on the grid into an angle by the table's own order.",
        )
        bearings = (
            f"The result at which the {self.sensors - 1} bearings begin. Each is a float32 position on the "
            "grid: up to `sources` minima under `threshold`, deepest first, and then NaN."
        )
        constants = [
            Constant("RESULTS", starts[-1], "The 32-bit results of a snapshot. The eigenvalues come first."),
        ]
        if self.spectrum:
            points = f"The result at which the {self.points:,} float32 points begin."
            constants.append(Constant("FIRST_POINT", self.sensors, points))
        constants.append(Constant("FIRST_TAG", starts[1], f"The result at which the {regions:,} tags begin."))
        if self.bearings:
            constants.append(Constant("FIRST_BEARING", starts[2], bearings))
        return Handover(duties, tuple(constants))

    def _starts(self) -> list[int]:
        """Return where each part of a snapshot's results begins, and their end. Each part begins a word."""
        return list(accumulate((part + -part % self.form.results for part in self.job.parts), initial=0))

    @property
    def max_idle_cycles(self) -> int:
        """The most clocks without a word moving: the samples in its queue, and one decomposition."""
        summing = 20 * (self.sensors**2 // self.form.lanes + 3) + 4 * (self.sensors + 1) ** 2
        return (
            super().max_idle_cycles
            + summing
            + model.sweeps(self.sensors) * self.sensors * (4 * self.sensors + 55) * self.form.slots
            + self.points * self.sensors * (not self.spectrum)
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

    def _parts(self, output: Beats) -> list[np.ndarray]:
        *starts, end = self._starts()
        words = output.data.copy().view("<u4").reshape(-1, end)
        return [
            words[:, start : start + length] for start, length in zip(starts, self.job.parts, strict=True)
        ]

    def read(self, output: Beats) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each snapshot's eigenvalues, spectrum and tags. A spectrum that is not sent is empty."""
        figures, found, *_ = self._parts(output)
        values, spectrum = np.split(figures.view("<f4"), [self.sensors], axis=1)
        return values, spectrum, found.astype(np.int32)

    def read_bearings(self, output: Beats) -> np.ndarray:
        """Return each snapshot's bearings: float32 positions on the grid, deepest first, and then NaN.

        Raises
        ------
        ValueError
            If the core was built without them.
        """
        if not self.bearings:
            raise ValueError("this core gives no bearings; build it with `bearings=True`")
        return self._parts(output)[2].view("<f4")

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
        values, spectrum, positions = model.run(samples, table, sources, threshold)
        scanned = tags.scan(spectrum, threshold, self.region, backend="reference")
        found = tags.find(spectrum, scanned, threshold, self.region, backend="reference")
        parts = np.hstack([values, spectrum]).view("<u4"), found.astype("<u4"), positions.view("<u4")
        words = np.zeros((len(samples), self._starts()[-1]), "<u4")
        for start, length, part in zip(self._starts(), self.job.parts, parts, strict=False):
            words[:, start : start + length] = part[:, :length]
        expected = Beats.frames(words.view(np.uint8).reshape(len(words), 1, -1, 4 * self.form.results))
        return Trial(self.stimulus(samples, table, sources, threshold), expected)

    def examples(self) -> list[Trial]:
        """Return a snapshot of two sources before a line array for each Jacobi slot, and one of silence."""
        array, slots = Array.linear(self.sensors, 0.5), self.form.units * self.form.slots
        snapshots = simulation.simulate(array, [-20, 35], 20, samples=self.samples, batch=slots, seed=0)
        snapshots = np.concatenate([snapshots, 0 * snapshots[:1]])
        return [
            self.trial(snapshots, array.steering(np.linspace(-90, 90, self.points)), min(2, self.sensors - 1))
        ]
