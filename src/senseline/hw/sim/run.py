"""Running a core clock by clock."""

import ctypes
import os
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from senseline._base.files import PathLike
from senseline._base.objects import Result
from senseline._base.ownership import Stamp
from senseline.hw import tools
from senseline.hw.core import Beats, Core
from senseline.hw.design import Design, elaborate
from senseline.hw.sim import cxxrtl

WAVEFORMS = Stamp("a file of waveforms", "$timescale")
_SLICE = 2048  # After this many clocks the simulator returns to Python, where Ctrl-C is noticed.


class _Job(ctypes.Structure):
    """The driver's view of a run: its arrays, their lengths, and its counts so far."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("words", "offer", "accept", "results", "taken_at", "sent_at")),
        *((name, ctypes.c_int64) for name in ("count", "offer_length", "accept_length")),
        *((name, ctypes.c_int64) for name in ("clock", "taken", "sent", "idle", "errors", "broken")),
    )


@dataclass(frozen=True, eq=False)
class Run(Result):
    """The result of `simulate`: what a core sent, and when.

    Attributes
    ----------
    output : Beats
        The words that the core sent.
    taken_at, sent_at : int64 arrays
        The clock in which each input word was taken, and each output word sent.
    frame_errors : int
        The number of clocks in which ``frame_error`` was high.
    """

    output: Beats
    taken_at: np.ndarray
    sent_at: np.ndarray
    frame_errors: int


def _pattern(name: str, values: ArrayLike) -> np.ndarray:
    pattern = np.array(values, bool).ravel()
    if not pattern.any():
        raise ValueError(f"{name} must be true in some clock")
    return pattern


def _clock_through(
    library: ctypes.CDLL, bench: int, design: Design, job: _Job
) -> tuple[np.ndarray, np.ndarray]:
    """Run until the core has been idle long enough to be finished. Return its words and their clocks."""
    results = np.empty((_SLICE, sum(map(design.size, design.observed))), np.uint8)
    sent_at = np.empty(_SLICE, np.int64)
    job.results, job.sent_at = results.ctypes.data, sent_at.ctypes.data
    rows, clocks = [], []
    while job.idle < design.core.max_idle_cycles + job.offer_length + job.accept_length:
        job.sent = 0
        library.run_bench(ctypes.c_void_p(bench), ctypes.byref(job), ctypes.c_int64(job.clock + _SLICE))
        rows.append(results[: job.sent].copy())
        clocks.append(sent_at[: job.sent].copy())
    if job.broken:
        raise RuntimeError(f"{design.core.name} changed or withdrew an output word while it was stalled")
    if job.taken < job.count:
        raise RuntimeError(f"{design.core.name} stopped after taking {job.taken} of {job.count} words")
    return np.concatenate(rows), np.concatenate(clocks)


def simulate(
    core: Core,
    stimulus: Beats,
    *,
    offer: ArrayLike = True,
    accept: ArrayLike = True,
    vcd: PathLike | None = None,
    clock_mhz: float | None = None,
) -> Run:
    """Feed `stimulus` to the Verilog of `core`, from reset, and collect all that comes out.

    Parameters
    ----------
    offer, accept
        Repeating patterns, by clock, of when the source may offer a word and the sink is ready.
    vcd
        A file for the waveforms of the ports, at `clock_mhz` or else the core's `goal_mhz`.

    Raises
    ------
    ImportError
        If the ``hw`` extra is missing.
    OSError
        If a C++ compiler is missing, a tool fails, or `vcd` cannot be written.
    RuntimeError
        If the core stops taking input, or changes an output word while it is stalled.
    ValueError
        If `stimulus` does not fit the core's ports, a pattern is never true, or `clock_mhz` is out of range.

    Examples
    --------
    >>> from senseline import hw, io
    >>> from senseline.orb.rtl import FastCore
    >>> core = FastCore()
    >>> stimulus, expected = core.trial(io.read_image("left.png"))
    >>> hw.simulate(core, stimulus, accept=[True, False]).output.differences(expected)
    0
    """
    # In picoseconds.
    half_period = round(5e5 / core.checked_mhz(clock_mhz))
    design = elaborate(core)
    words, taken_at = design.rows(stimulus, design.driven), np.empty(len(stimulus), np.int64)
    offers, accepts = _pattern("offer", offer), _pattern("accept", accept)
    job = _Job(words.ctypes.data, offers.ctypes.data, accepts.ctypes.data, taken_at=taken_at.ctypes.data)
    job.count, job.offer_length, job.accept_length = len(words), len(offers), len(accepts)

    library = cxxrtl.load(design)
    library.open_bench.restype, library.close_bench.restype = ctypes.c_void_p, ctypes.c_bool
    with ExitStack() as files:
        trace = None if vcd is None else os.fsencode(files.enter_context(WAVEFORMS.writing(vcd)).name)
        bench = library.open_bench(trace, ctypes.c_uint64(half_period))
        try:
            rows, sent_at = _clock_through(library, bench, design, job)
        finally:
            whole = library.close_bench(ctypes.c_void_p(bench))
        if not whole:
            raise tools.ToolError("the waveforms were cut short; is the disk full?")
    return Run(Beats(rows[:, :-2], rows[:, -2] > 0, rows[:, -1] > 0), taken_at, sent_at, job.errors)
