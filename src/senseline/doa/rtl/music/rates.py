"""Sizing each of the ``music`` core's stages, so that snapshots follow each other at a given rate.

Every stage takes a number of clocks that the samples do not change. The formulas here are upper bounds on
those, which tests hold against the simulated Verilog.
"""

from typing import NamedTuple

from senseline._base import wording
from senseline.doa.rtl.music.model import sweeps

DEFAULT_LANES, MOST_UNITS = 3, 8


class Job(NamedTuple):
    """What the core does for each snapshot. `parts` has the numbers of 32-bit results of each kind."""

    sensors: int
    samples: int
    points: int
    parts: tuple[int, ...]

    @property
    def entries(self) -> int:
        """The number of the covariance's sums."""
        return self.sensors * (self.sensors + 1) // 2

    @property
    def size(self) -> int:
        """The order of the matrix that is decomposed."""
        return self.sensors + self.sensors % 2

    @property
    def trace_bits(self) -> int:
        """The most bits in the covariance's trace."""
        return (self.sensors * self.samples << 31).bit_length()

    def steps(self, lanes: int) -> int:
        """Return the clocks that a sample takes. Adding to a sum takes two, with any number of `lanes`."""
        return max(-(-self.entries // lanes), 2)


class Form(NamedTuple):
    """The sizes of the stages.

    Attributes
    ----------
    lanes
        The complex multipliers for the covariance.
    units, slots
        The Jacobi units, and the snapshots that each works on at once.
    vectors
        The eigenvectors on which a point is projected in one clock.
    results
        The 32-bit results in a word out.
    is_paced
        Whether it is built for a rate. It then has no pause between samples, products of 25 by 18 bits, and
        queues between its stages.
    """

    lanes: int = DEFAULT_LANES
    units: int = 1
    slots: int = 1
    vectors: int = 1
    results: int = 1
    is_paced: bool = False


def _summing(job: Job, lanes: int) -> int:
    steps = job.steps(lanes)
    return max(job.samples * steps, steps + job.trace_bits + 2 + 3 * job.size**2)


def _decomposing(job: Job, units: int, slots: int) -> int:
    size, rounds = job.size, sweeps(job.sensors) * (job.size - 1)
    # In a round, a snapshot holds the rotators for the first time. Its next can start after the second.
    busy, wait = 3 * size + 5, 2 * size + 36
    if slots == 1:
        return rounds * wait + size * (2 * size + 3) + 36
    moving = size * (size + 1) + 14  # Loading and sending hold up both snapshots.
    return -(-(rounds * max(2 * busy, wait) + 2 * moving + wait) // (2 * units))


def _projecting(job: Job, slots: int, vectors: int) -> int:
    # A unit with one slot has no queue, so each eigenvector waits for its array to come round.
    taking = (job.sensors - 1) * (job.size + 1 if slots == 1 else 2)
    return taking + job.sensors + 4 + job.points * -(-(job.sensors - 1) // vectors)


def _sending(job: Job, results: int) -> int:
    # The tags and the bearings follow the last point by the depth of their pipelines.
    return max(sum(-(-part // results) for part in job.parts) + 40, sum(job.parts[:1]))


def form_for(job: Job, clocks: int, lanes: int | None) -> Form:
    """Return the smallest form that takes a snapshot every `clocks` clocks, with these `lanes` if given.

    Raises
    ------
    ValueError
        If there is none. It names the best rate that there is.
    """
    jacobis = [(1, 1), *((units, 2) for units in range(1, MOST_UNITS + 1))]
    choices = (
        {(each,): _summing(job, each) for each in ([lanes] if lanes else range(1, job.entries + 1))},
        {
            (units, slots, vectors): max(_decomposing(job, units, slots), _projecting(job, slots, vectors))
            for units, slots in jacobis
            for vectors in range(1, job.sensors)
        },
        {(each,): _sending(job, each) for each in (1, 2)},
    )
    if (best := max(min(stage.values()) for stage in choices)) > clocks:
        given = f" with {wording.count(lanes, 'lane')}" if lanes else ""
        raise ValueError(
            f"a snapshot every {clocks:,} clocks is too fast; the best for these sizes{given} is {best:,}"
        )
    sizes = (next(size for size, needed in stage.items() if needed <= clocks) for stage in choices)
    return Form._make([*(number for size in sizes for number in size), True])
