"""A core's rate and latency, from simulation."""

from dataclasses import dataclass

from senseline._base.files import PathLike
from senseline.hw.core import Beats, Core, Trial
from senseline.hw.sim.run import simulate


@dataclass(frozen=True)
class Measurement:
    """A core's rate and latency on one trial, with its output always ready.

    Attributes
    ----------
    wrong_words
        The number of output words that differ from the reference's.
    cycles
        The clocks from the first word in to the last word out.
    cycles_per_frame
        The clocks between frames that come back to back.
    first_latency_cycles, latency_cycles
        The clocks from the first word in to the first word out, and from the last to the last.
    """

    wrong_words: int
    words_in: int
    words_out: int
    cycles: int
    cycles_per_frame: int
    first_latency_cycles: int
    latency_cycles: int
    clock_mhz: float
    frames_per_second: float


def measure(
    core: Core, trial: Trial, *, clock_mhz: float | None = None, vcd: PathLike | None = None
) -> Measurement:
    """Simulate `core` on `trial`, and return its rate, its latency and the number of wrong words.

    The trial is sent at least twice, since only that shows the rate at which frames can follow each other.
    Words before its first frame, such as a table, are sent once. `clock_mhz`
    converts clocks to frames per second, and is by default the core's `goal_mhz`. `vcd` is a file for the
    ports' waveforms.

    Raises
    ------
    OSError, RuntimeError, ValueError
        As `simulate` does.

    Examples
    --------
    >>> from senseline import hw, io
    >>> from senseline.orb.rtl import FastCore
    >>> core = FastCore()
    >>> result = hw.measure(core, core.trial(io.read_image("left.png")))
    >>> result.wrong_words, result.cycles_per_frame
    (0, 64000)
    """
    stimulus, expected = trial
    clock_mhz = core.checked_mhz(clock_mhz)
    again, frames = stimulus[int(stimulus.first.argmax()) :], int(stimulus.first.sum())
    # Some copies fill the core, as many are timed, and with several under way as many more keep it full.
    lead = -(-core.frames_under_way // frames)
    copies = lead * (2 if core.frames_under_way == 1 else 3)
    run = simulate(core, Beats.join([stimulus, *[again] * (copies - 1)]), vcd=vcd, clock_mhz=clock_mhz)
    taken = run.taken_at[len(stimulus) - 1 :: len(again)]
    sent = [int(run.sent_at[: len(expected) * copy].max(initial=0)) for copy in (1, lead, 2 * lead)]
    began, ended, finished = int(run.taken_at[0]), int(taken[0]), sent[0]
    # Queues can swallow a small frame at once, and then only the output shows the pace.
    slower = max(taken[2 * lead - 1] - taken[lead - 1], sent[2] - sent[1])
    period = round(slower / (lead * frames))
    return Measurement(
        wrong_words=run.output.differences(Beats.join([expected] * copies)),
        words_in=len(stimulus),
        words_out=len(expected),
        cycles=finished - began + 1,
        cycles_per_frame=period,
        first_latency_cycles=int(run.sent_at.min(initial=finished)) - began,
        latency_cycles=finished - ended,
        clock_mhz=clock_mhz,
        frames_per_second=clock_mhz * 1e6 / period,
    )
