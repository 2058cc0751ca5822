"""A core's sections on timing, from simulation, and on resources, from synthesis."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from vcd.reader import TokenKind, tokenize

from senseline import hw
from senseline.datasheet import components, drawing
from senseline.datasheet.document import Block, Label, Picture, Section, Table, Text, code
from senseline.hw.synthesis import TARGETS

_SHOWN = 14  # clocks in a diagram
_PAUSE = slice(5, 7)  # of those, when the source has nothing to offer, or the sink is not ready
_SIGNALS = ("tvalid", "tready", "tdata", "tuser", "tlast")


class Workload(NamedTuple):
    """What is simulated, and a phrase that names it."""

    core: hw.Core
    trial: hw.Trial
    phrase: str


def _waves(core: hw.Core, stimulus: hw.Beats, **patterns: np.ndarray) -> list[dict[str, int]]:
    """The ports' values in each clock, as they stand just before its rising edge."""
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
    """One stream's signals. Words too wide to show are `numbered` instead."""
    shown, valid, ready = clocks[first : first + _SHOWN], f"{prefix}_tvalid", f"{prefix}_tready"
    signals: list[dict[str, Any]] = [{"name": "aclk", "wave": "p" + "." * (len(shown) - 1)}]
    moved = np.cumsum([0, *(clock[valid] & clock[ready] for clock in clocks[: first + _SHOWN])])[first:]
    for name in (f"{prefix}_{signal}" for signal in _SIGNALS):
        wave, labels, before = "", [], None
        for clock, count in zip(shown, moved, strict=False):
            if name in {valid, ready} or not name.endswith("tdata"):
                state = str(clock[name]) if clock[valid] or name in {valid, ready} else "x"
                wave += "." if state == before else state
            else:
                state = f"word {count}" if clock[valid] else "x"
                wave += "." if state == before else "=" if clock[valid] else "x"
                labels += [f"#{count}" if numbered else f"{clock[name]:x}"] * (wave[-1] == "=")
            before = state
        signals.append({"name": name, "wave": wave, "data": labels})
    return drawing.timing(signals, first)


def _pausing(first: int) -> np.ndarray:
    pattern = np.ones(first + 2 * _SHOWN, bool)
    pattern[first:][_PAUSE] = False
    return pattern


def _diagrams(core: hw.Core) -> list[Block]:
    """The start of a small frame, and its first telling result, each with a pause in it."""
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
    blocks: list[Block] = []
    for name, clocks, start, prefix, beats, caption in sides:
        numbered = beats.data.shape[1] > 2
        key = "Words are numbered from 0." if numbered else "Words are in hexadecimal."
        blocks.append(
            Picture(f"timing-{name}", _diagram(clocks, start, prefix, numbered), f"{caption} {key}")
        )
    return blocks


def words(workload: Workload) -> list[Block]:
    """A word that goes in, and the first telling one that comes out, field by field."""
    component, (stimulus, expected) = workload.core.create(), workload.trial
    components.blocks(component)  # or Amaranth would warn that it was never used
    rows = []
    for port, side, beats in (
        ("s_axis_tdata", component.i, stimulus),
        ("m_axis_tdata", component.o, expected),
    ):
        different = (beats.data != beats.data[0]).any(axis=1) & beats.data.any(axis=1)
        index = 0 if beats.data[0].any() else int(different.argmax())
        value = int.from_bytes(beats.data[index].tobytes(), "little")
        for field, bits, text in components.decoded("", side.payload.shape()["data"].shape, value):
            rows.append((f"{index:,}", code(f"{port}.{field}".rstrip(".")), bits, code(text)))
    caption = f"The first words that are not zero, for {workload.phrase}. Wide fields are in hexadecimal."
    return [Table(("Word", "Field", "Bits", "Value"), rows, caption)]


def timing(workload: Workload) -> tuple[Section, list[tuple[str, str]]]:
    """The section on latency, throughput and timing, and the figures that head it."""
    core = workload.core
    measured = hw.measure(core, workload.trial)
    if measured.wrong_words:
        raise ValueError(f"{core.name} differs from the reference in {measured.wrong_words:,} words")
    per_frame = measured.words_in // int(workload.trial.stimulus.first.sum())
    rows = [
        ("Latency, first word in to first word out", f"{measured.first_latency_cycles:,} cycles"),
        ("Latency, last word in to last word out", f"{measured.latency_cycles:,} cycles"),
        ("Throughput, in input words per clock", f"{per_frame / measured.cycles_per_frame:.3g}"),
        ("Frame period", f"{measured.cycles_per_frame:,} cycles"),
        (
            f"Frame rate, if clocked at {measured.clock_mhz:g} MHz",
            f"{measured.frames_per_second:,.1f} a second",
        ),
        *(
            (name.replace("_", " ").capitalize(), f"{value:.4g}")
            for name, value in core.figures(measured.cycles_per_frame).items()
        ),
    ]
    method = (
        f"The exported Verilog was simulated clock by clock on {workload.phrase}, sent twice back to back "
        "with "
        f"the output always ready. All {2 * measured.words_out:,} words that came out equal the reference's."
    )
    handshake = "A word moves at the end of a clock in which `tvalid` and `tready` are both high."
    section = Section(
        "Latency, throughput and timing",
        [
            Text(method),
            Table(("Measure", "Value"), rows),
            Label("Timing diagrams"),
            Text(handshake),
            *_diagrams(core),
        ],
    )
    return section, rows[:3]


def resources(core: hw.Core, targets: tuple[str, ...]) -> Section:
    """What synthesis gives for each of `targets`."""
    reports = [hw.report(core, target) for target in targets]
    rows = [
        (
            TARGETS[each.target].part,
            *(f"{count:,}" for count in (each.lut, each.ff, each.bram, each.dsp)),
            f"{each.fmax_mhz:g} MHz" if each.fmax_mhz else "not measured",
        )
        for each in reports
    ]
    tools = ", ".join(
        f"{name} {version}"
        for name, version in {k: v for each in reports for k, v in each.tools.items()}.items()
    )
    note = (
        f"These are estimates from open tools ({tools}), and a vendor's will differ. Shift registers and "
        "memories made of LUTs count as LUTs. The clock rate is after routing, with a register on every port."
    )
    header = "Part", "LUTs", "Flip-flops", "Block RAMs, 18 kbit", "DSP blocks", "Clock rate"
    return Section("Resources and clock rate", [Text(note), Table(header, rows)])
