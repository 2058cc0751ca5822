"""A plan as tables and numbers that kernels read, and the shape of the team that takes one snapshot."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from senseline import gpu
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import SPARE_CANDIDATES, search_limits

#: This many floats are kept for each candidate.
NULL_FIELDS = 8
_MOST_HELD, _HELD_PER_LANE = 1024, 192  # These bound the points of a spectrum that stays in shared memory.
_BLOCK_BYTES, _BLOCK_THREADS = 36_864, 128


class Axis(NamedTuple):
    """The `search_limits` of azimuth or of elevation, in degrees."""

    starts: np.ndarray
    low: np.float32
    high: np.float32
    step: np.float32


class Setup(NamedTuple):
    """Everything about a plan that does not need a kernel of its own."""

    # The row and column of each entry of the lower triangle, row by row. One more row follows,
    # without its diagonal, for the channel of ones.
    pairs: np.ndarray
    calibration: np.ndarray  # Each entry of the triangle is multiplied by one of these.
    opposites: np.ndarray  # This is empty without forward-backward averaging.
    # This is flat. It goes by runs of as many points as a team has lanes, then by sensor, then by lane.
    # Each complex64 is a 64-bit word.
    steering: np.ndarray
    coordinates: np.ndarray  # These have the shape (points, 3).
    positions: np.ndarray  # In wavelengths.
    gates: np.ndarray  # The levels that a minimum must be under, one for each number of sources.
    most_depths: np.ndarray  # This also has an entry for each number of sources.
    corrections: np.ndarray  # The reciprocals of the gains.
    azimuth: Axis
    elevation: Axis
    floor: np.float32
    beacon_misfit: np.float32
    max_sources: np.int32
    counting: np.int32
    fitting: np.int32
    closed: np.int32
    low_pole: np.int32
    high_pole: np.int32


class Found(NamedTuple):
    """The fields of `Directions` that are arrays."""

    counts: np.ndarray
    signals: np.ndarray
    bearings: np.ndarray
    unexplained: np.ndarray


def teams_in_block(team: int, team_bytes: int) -> int:
    """Return how many teams fit a block of whole warps, if each needs `team_bytes` of shared memory."""
    warps = min(_BLOCK_BYTES // team_bytes * team, gpu.block_size(_BLOCK_THREADS)) // gpu.WARP
    return max(warps, 1) * gpu.WARP // team


def team_for(sensors: int) -> int:
    """Return the number of lanes that take one snapshot."""
    return min(1 << (sensors - 1).bit_length(), gpu.WARP)


class Shape(NamedTuple):
    """What a kernel is compiled for."""

    sensors: int
    size: int
    held: int  # This many points of the spectrum are in shared memory, or 0 if it is in device memory.
    rises: bool  # This says whether the grid has several elevations.

    @property
    def team(self) -> int:
        return team_for(self.sensors)

    @property
    def spectrum(self) -> int:
        """The floats for a spectrum. The spare ones put those of a warp's teams in different banks."""
        return self.held + self.team

    @property
    def slots(self) -> int:
        return self.size - 1 + SPARE_CANDIDATES

    @property
    def team_bytes(self) -> int:
        """The most bytes of shared memory that a team needs."""
        matrix, nulls = self.sensors * (self.sensors + 1), (NULL_FIELDS + 1) * self.slots
        return 8 * matrix + 4 * (self.spectrum + nulls) + 8 * self.size

    @property
    def teams(self) -> int:
        return teams_in_block(self.team, self.team_bytes)


def shape(plan: Plan, keeps_spectrum: bool) -> Shape:
    """Return the shape for `plan`. Spectra are held in whole multiples, so that like grids share a kernel."""
    points, bare = (
        math.prod(plan.grid.shape),
        Shape(len(plan.array), plan.size, 0, len(plan.grid.elevations) > 1),
    )
    if keeps_spectrum or points > min(_HELD_PER_LANE * bare.team, _MOST_HELD):
        return bare
    return bare._replace(held=-(-points // 128) * 128)


def table(values: Any, dtype: type) -> np.ndarray:
    return gpu.upload(np.ascontiguousarray(values, dtype))


def _axis(angles: np.ndarray, closed: bool) -> Axis:
    starts, *limits = search_limits(angles, closed)
    return Axis._make([table(starts, np.float32), *map(np.float32, limits)])


def for_each_plan(make: Callable[[Plan], Any]) -> Callable[[Plan], gpu.Argument]:
    """Keep what `make` puts on the current GPU, as a kernel's argument, for as long as its plan lasts."""
    made: WeakKeyDictionary[Plan, dict[int, gpu.Argument]] = WeakKeyDictionary()

    def kept(plan: Plan) -> gpu.Argument:
        by_gpu, number = made.setdefault(plan, {}), gpu.current_gpu()
        if number not in by_gpu:
            argument = gpu.Argument(make(plan))
            gpu.finish()  # Calls on other streams will read it too.
            by_gpu.setdefault(number, argument)
        return by_gpu[number]

    return kept


@for_each_plan
def setup(plan: Plan) -> Setup:
    [wavelength], grid = plan.wavelengths, plan.grid
    rows, columns = np.tril_indices(len(plan.array))
    poles = (abs(grid.elevations[[0, -1]]) == 90) & (len(grid.elevations) > 1)
    steering, team = plan.steering(wavelength).reshape(-1, plan.size), team_for(len(plan.array))
    steering = np.pad(steering, ((0, -len(steering) % team), (0, 0)))
    return Setup._make(
        [
            table(np.stack(np.tril_indices(len(plan.array) + 1), axis=1)[:-1], np.uint8),
            table(1 / (plan.gains[rows] * plan.gains[columns].conj()), np.complex128),
            table([] if plan.opposites is None else plan.opposites, np.uint8),
            table(steering.reshape(-1, team, plan.size).mT.ravel(), np.complex64).view(np.uint64),
            table(plan.phase_coordinates.reshape(-1, 3), np.float32),
            table(plan.positions / wavelength, np.float32),
            table([plan.ceiling(sources) for sources in range(plan.size)], np.float32),
            table(list(map(plan.most_depth, range(plan.size))), np.float32),
            table(abs(plan.gains).min() / plan.gains, np.complex64),
            _axis(grid.azimuths, grid.closed),
            _axis(grid.elevations, False),
            np.float32(plan.floor),
            np.float32(plan.beacon_misfit),
            *map(
                np.int32,
                (plan.max_sources, plan.counting, plan.fitting, grid.closed, *poles),
            ),
        ]
    )
