"""``senseline doa``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from senseline import io
from senseline.cli import arrays, bearings, doa_setup, options
from senseline.cli.bearings import Format
from senseline.cli.console import count, printable, warn
from senseline.cli.doa_log import Log
from senseline.cli.options import in_panel
from senseline.cli.outputs import Guard
from senseline.cli.tracking import Tracker
from senseline.doa.wideband import SPEED_OF_SOUND

_BAND = (500, 3500)


def command(
    recording: Annotated[
        Path, typer.Argument(help="WAV, FLAC, SigMF, .npy, or KrakenSDR frames or their folder.")
    ],
    array: arrays.Option = None,
    sources: Annotated[
        int | None, typer.Option(help="How many to look for.", show_default="counted for radio, 1 for sound")
    ] = None,
    block: Annotated[
        int | None, typer.Option(min=1, help="Samples in each block.", show_default="to suit")
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Pool the whole recording into one block.")] = False,
    kind: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="How to print.")
    ] = Format.table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save as CSV instead.", metavar="FILE")
    ] = None,
    plot: options.Plot = None,
    sample_rate: Annotated[
        float | None, in_panel("Recording", "Replaces the file's.", parser=arrays.hertz, metavar="HZ")
    ] = None,
    channels: Annotated[
        str | None, in_panel("Recording", "Which to use, from 0, in the array's order: 1,2,3,4.")
    ] = None,
    gains: Annotated[
        str | None, in_panel("Recording", "Each channel's amplitude gain, to divide out.")
    ] = None,
    phases: Annotated[
        str | None, in_panel("Recording", "Each channel's phase in degrees, to take off.")
    ] = None,
    azimuths: Annotated[tuple[float, float] | None, in_panel("Search", "From and to, in degrees.")] = None,
    elevations: Annotated[
        tuple[float, float] | None, in_panel("Search", "From and to; by default only 0.")
    ] = None,
    carrier: Annotated[
        float | None,
        in_panel("Radio", "Such as 915MHz; replaces the file's.", parser=arrays.hertz, metavar="HZ"),
    ] = None,
    forward_backward: Annotated[bool, in_panel("Radio", "Average with the mirrored array.")] = False,
    subarrays: Annotated[int, in_panel("Radio", "Smooth over this many parts of a line.")] = 1,
    remove_dc: Annotated[
        bool | None,
        typer.Option(
            "--remove-dc/--keep-dc",
            help="Subtract each block's mean.",
            show_default="for integer SigMF",
            rich_help_panel="Radio",
        ),
    ] = None,
    band: Annotated[tuple[float, float], in_panel("Sound", "From and to, in hertz.")] = _BAND,
    speed: Annotated[float, in_panel("Sound", "Of sound, in metres a second.")] = SPEED_OF_SOUND,
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Find the directions of sources in an array recording, in degrees counter-clockwise from +x."""
    opened = io.open_recording(recording)
    geometry, used = doa_setup.geometry(array, opened, channels)
    guard = Guard([*opened.files, geometry.file])
    guard.check_picture(plot)
    guard.check(output)
    if output and output.suffix.lower() != ".csv":
        raise ValueError(f"bearings are saved as CSV, so {output} must end in .csv")
    if whole and block:
        raise ValueError("give --whole or --block, not both")
    rate, notes = sample_rate or opened.sample_rate, list(opened.notes)
    common: dict[str, Any] = {
        "azimuths": doa_setup.span(azimuths, 0.5),
        "elevations": doa_setup.span(elevations, 2.5),
        "gains": doa_setup.calibration(gains, phases, len(used)),
        "backend": backend,
        "threads": threads,
    }
    if opened.is_complex and (band, speed) != (_BAND, SPEED_OF_SOUND):
        raise ValueError("the samples are complex, as for radio; --band and --speed are for real ones")
    if opened.is_complex:
        common |= {"sources": sources, "forward_backward": forward_backward, "subarrays": subarrays}
    elif carrier or forward_backward or subarrays > 1 or geometry.in_wavelengths:
        raise ValueError(
            "the samples are real, as for sound; a carrier, wavelengths and averaging are for complex ones"
        )
    else:
        common |= {"sources": 1 if sources is None else sources, "band": band, "speed": speed}

    estimator = doa_setup.estimators(geometry, opened.is_complex, carrier, rate, common, notes)
    least = max(estimator(segment.carrier).least_samples for segment in opened.segments)
    size = block or doa_setup.usual_block(opened, rate)
    if size < least and not whole:
        raise ValueError(f"blocks of {size} samples are too short; give --block {least} or more")

    tracker, log = (
        Tracker(opened, used, rate, estimator, opened.has_offset if remove_dc is None else remove_dc, notes),
        Log(),
    )
    blocks = log.watch(
        tracker.whole() if whole else tracker.blocks(size),
        len(opened),
        quiet=not output and sys.stdout.isatty(),
    )
    facts: dict[str, Any] = {
        "sample_rate": rate,
        "positions": geometry.array.positions.tolist(),
        "output": None,
        "plot": None,
    }
    facts |= {"warnings": notes, "errors": log.errors}

    def finish() -> None:
        if log.errors:
            return
        facts["output"] = output and str(output)
        if log.gaps:
            notes.append(f"{count(log.gaps, 'block')} of {log.blocks:,} could not be used; see the gaps")
        if plot and log.shown:
            from senseline.cli import doa_plots

            with log.catching():  # the JSON is half printed, and must still be finished
                doa_plots.draw(log.shown, log.kept, recording.name, plot)
                facts["plot"] = str(plot)

    bearings.deliver(blocks, log, output, kind, facts if as_json else None, finish)
    if facts["plot"] and not as_json and (output or kind == Format.table):
        print(printable(f"Picture in {plot}"))
    for note in notes:
        warn(f"warning: {note}")
    for error in log.errors:
        warn(f"error: {error['error']}")
    raise typer.Exit(1 if log.errors else 0)
