"""A core's sections on timing, from simulation, and on resources, from synthesis."""

from typing import Any

from senseline import hw
from senseline._base import wording
from senseline.datasheet.document import Block, Label, Section, Table, Text, code
from senseline.datasheet.sheet import Workload

_TIMING = "Latency, throughput and timing"

Facts = list[tuple[str, str]]


def _cycles(count: int) -> str:
    return wording.count(count, "cycle")


def _duration(run: hw.Measurement) -> str:
    micros = run.cycles_per_frame / run.clock_mhz
    time = f"{micros:.3g} µs" if micros < 999 else f"{micros / 1000:,.2f} ms"
    return f"{time} if clocked at {run.clock_mhz:g} MHz"


def unmeasured() -> tuple[Section, Facts]:
    """Return the section that stands in for `timing` when the core is not simulated."""
    return Section(_TIMING, [Text("The core was not simulated for this document.")]), []


def timing(workload: Workload) -> tuple[Section, Facts]:
    """Simulate the core, and return the section on timing with its headline figures."""
    from senseline.datasheet.draw.waveforms import diagrams

    core, run = workload.core, hw.measure(workload.core, workload.trial)
    if run.wrong_words:
        raise ValueError(f"{core.name} differs from the reference in {run.wrong_words:,} words")
    starts = (
        workload.trial.stimulus.first
    )  # Words before the first frame, such as a table, are no part of one.
    words_in_frame = (run.words_in - int(starts.argmax())) // int(starts.sum())
    headline = [
        ("Latency, first word in to first word out", _cycles(run.first_latency_cycles)),
        ("Latency, last word in to last word out", _cycles(run.latency_cycles)),
        ("Throughput, in input words per clock", f"{words_in_frame / run.cycles_per_frame:.3g}"),
    ]
    rates = [
        (f"Frame period{workload.frame}", f"{_cycles(run.cycles_per_frame)}, or {_duration(run)}"),
        (
            f"Frame rate{workload.frame}, if clocked at {run.clock_mhz:g} MHz",
            f"{run.frames_per_second:,.1f} a second",
        ),
    ]
    for name, value in core.figures(run.cycles_per_frame).items():
        rates.append(
            (
                name.replace("_", " ").capitalize(),
                f"{value:.1%}" if isinstance(value, float) else f"{value:,}",
            )
        )
    method = (
        f"The Verilog was simulated clock by clock on {workload.phrase}. That was repeated back to back, "
        "with the output always ready. Every word that came out equals the reference's. "
        f"{workload.remark}"
    )
    blocks: list[Block] = [
        Text(method.strip()),
        Table(("Measure", "Value"), headline + rates),
        Label("Timing diagrams"),
    ]
    return Section(_TIMING, [*blocks, *diagrams(core)]), [
        ("Simulated on", workload.phrase),
        *rates[:2],
        *headline[1:2],
    ]


def costs(reports: list[hw.Report], others: dict[str, Any]) -> Facts:
    """Return the first page's rows on resources. `others` has any parameters of theirs that are not ours."""
    build = "".join(f", with {code(f'{name}={value}')}" for name, value in others.items())
    rows = [
        (
            f"The core's resources on {each.part}{build}",
            f"{each.lut:,} LUTs, {each.ff:,} flip-flops, {each.bram:,} block RAMs of 18 kbit and "
            f"{each.dsp:,} DSPs, as open tools estimate"
            + (f"; {each.fmax_mhz:g} MHz after routing" if each.fmax_mhz else ""),
        )
        for each in reports
    ]
    if others or not reports:
        rows.append(
            ("Resources of this build", "Not estimated: `senseline datasheet` adds them with `--target`")
        )
    return rows


def resources(reports: list[hw.Report]) -> Section:
    """Return the section on resources."""
    rows = [
        (
            each.part,
            *(f"{count:,}" for count in (each.lut, each.ff, each.bram, each.dsp)),
            f"{each.fmax_mhz:g} MHz, routed with a register on every port"
            if each.fmax_mhz
            else "not measured",
        )
        for each in reports
    ]
    tools = dict.fromkeys(f"{name} {version}" for each in reports for name, version in each.tools.items())
    note = (
        f"These are estimates from open tools ({', '.join(tools)}), and a vendor's will differ. Shift "
        "registers and memories made of LUTs count as LUTs."
    )
    header = "Part", "LUTs", "Flip-flops", "Block RAMs, 18 kbit", "DSP blocks", "Clock rate"
    return Section("Resources and clock rate", [Text(note), Table(header, rows)])
