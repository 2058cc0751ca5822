"""Timing diagrams of a core's two streams, read from the trace of a simulation."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from vcd.reader import TokenKind, tokenize

from senseline import hw
from senseline.datasheet.document import Block, Picture, Text
from senseline.datasheet.draw import flowcharts

_SHOWN = 14  # A diagram shows this many clocks.
_PAUSE = slice(5, 7)  # In these clocks the source has nothing to offer, or the sink is not ready.
_SIGNALS = ("tvalid", "tready", "tdata", "tuser", "tlast")


def _waves(core: hw.Core, stimulus: hw.Beats, **patterns: np.ndarray) -> list[dict[str, int]]:
    """Simulate, and return the ports' values in each clock, as they stand just before its rising edge."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.vcd")
        hw.simulate(core, stimulus, vcd=trace, clock_mhz=500, **patterns)
        names, values, clocks = {}, {}, []
        with trace.open("rb") as file:
            for token in tokenize(file):
                if token.kind is TokenKind.VAR:
                    names[token.var.id_code] = token.var.reference
                elif token.kind in {TokenKind.CHANGE_SCALAR, TokenKind.CHANGE_VECTOR}:
                    change: Any = token.data
                    values[names[change.id_code]] = int(change.value)
                elif token.kind is TokenKind.CHANGE_TIME and token.time_change % 2000:
                    clocks.append(dict(values))
    return clocks


def _diagram(clocks: list[dict[str, int]], first: int, prefix: str, numbered: bool) -> str:
    """Draw one stream's signals.

    If `numbered`, words are shown by number, being too wide for their values.
    """
    shown, valid, ready = clocks[first : first + _SHOWN], f"{prefix}_tvalid", f"{prefix}_tready"
    signals: list[dict[str, Any]] = [{"name": "aclk", "wave": "p" + "." * (len(shown) - 1)}]
    moved = np.cumsum([0, *(clock[valid] & clock[ready] for clock in clocks[: first + _SHOWN])])[first:]
    for name in (f"{prefix}_{signal}" for signal in _SIGNALS):
        wave, labels, before = "", [], None
        for clock, count in zip(shown, moved, strict=False):
            if not name.endswith("tdata"):
                state = str(clock[name]) if clock[valid] or name in {valid, ready} else "x"
                wave += "." if state == before else state
            else:
                state = f"word {count}" if clock[valid] else "x"
                wave += "." if state == before else "=" if clock[valid] else "x"
                if wave[-1] == "=":
                    labels.append(f"#{count}" if numbered else f"{clock[name]:x}")
            before = state
        signals.append({"name": name, "wave": wave, "data": labels})
    return flowcharts.timing(signals, first)


def _pausing(first: int) -> np.ndarray:
    pattern = np.ones(first + 2 * _SHOWN, bool)
    pattern[first:][_PAUSE] = False
    return pattern


def diagrams(core: hw.Core) -> list[Block]:
    """Return diagrams of a small frame's start and of its first non-zero result, each with a pause in it."""
    stimulus, expected = core.examples()[0]
    plain, telling = hw.simulate(core, stimulus), int(expected.data.any(axis=1).argmax())
    first = max(int(plain.sent_at[telling]) - _PAUSE.start, 0)
    # Only the words taken by then are needed, and reading a trace is slow.
    entering = _waves(core, stimulus[:_SHOWN], offer=_pausing(0))
    leaving = _waves(core, stimulus[plain.taken_at < first + _SHOWN], accept=_pausing(first))
    paused = not entering[_PAUSE.start]["s_axis_tvalid"]
    hindrance = "the source pauses" if paused else "the core holds up the source"
    sides = (
        ("input", entering, 0, "s_axis", stimulus, f"A frame begins, and {hindrance}."),
        (
            "output",
            leaving,
            first,
            "m_axis",
            expected,
            "The first result that is not zero. The sink stalls it.",
        ),
    )
    method = (
        f"These are from the first of the testbench's small inputs, of {len(stimulus):,} words, and not "
        "from the one above. A word moves at the end of a clock in which `tvalid` and `tready` are both high."
    )
    blocks: list[Block] = [Text(method)]
    for name, clocks, start, prefix, beats, caption in sides:
        numbered = beats.data.shape[1] > 2
        key = "Words are numbered from 0." if numbered else "Words are in hexadecimal."
        blocks.append(
            Picture(f"timing-{name}", _diagram(clocks, start, prefix, numbered), f"{caption} {key}")
        )
    return blocks
