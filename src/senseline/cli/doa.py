"""``senseline doa`` and ``senseline doa-simulate``."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from senseline import doa
from senseline.cli import options
from senseline.cli.console import LongList, count, printable, progress_bar, report, warn
from senseline.cli.options import frequency, in_panel, numbers
from senseline.doa import tables
from senseline.doa.geometry import FORMS, geometry_of
from senseline.doa.history import History
from senseline.doa.wideband import BAND, SPEED_OF_SOUND
from senseline.files import atomic_write
from senseline.ownership import Guard
from senseline.pictures import saving

_Range = tuple[float, float]


def tracking(
    recording: Annotated[Path, Argument(help="WAV, FLAC, SigMF, .npy, or KrakenSDR frames or their folder.")],
    array: Annotated[
        str | None, Option(help=f"{FORMS}. By default it is the file's own.", metavar="ARRAY")
    ] = None,
    sources: Annotated[
        int | None, Option(help="How many to look for.", show_default="counted for radio, 1 for sound")
    ] = None,
    block: Annotated[int | None, Option(min=1, help="Samples in each block.", show_default="to suit")] = None,
    whole: Annotated[bool, Option("--whole", help="Pool the whole recording into one block.")] = False,
    sample_rate: Annotated[
        float | None, frequency("The rate to use in place of the file's.", "Recording")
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
    azimuths: Annotated[_Range | None, in_panel("Search", "The first and last azimuth, in degrees.")] = None,
    elevations: Annotated[
        _Range | None, in_panel("Search", "The first and last elevation; else only 0.")
    ] = None,
    carrier: Annotated[
        float | None, frequency("The tuned frequency, in place of the file's.", "Radio")
    ] = None,
    forward_backward: Annotated[bool, in_panel("Radio", "Average with the mirrored array.")] = False,
    subarrays: Annotated[int, in_panel("Radio", "Smooth over this many parts of a line.")] = 1,
    remove_dc: Annotated[
        bool | None,
        in_panel(
            "Radio", "Subtract each block's mean.", "--remove-dc/--keep-dc", show_default="for integer SigMF"
        ),
    ] = None,
    band: Annotated[_Range, in_panel("Sound", "The lowest and highest frequency to use, in hertz.")] = BAND,
    speed: Annotated[float, in_panel("Sound", "The speed of sound, in metres a second.")] = SPEED_OF_SOUND,
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
) -> doa.Track:
    """The group of the options that `doa.track` takes."""
    given: dict[str, Any] = dict(locals())
    given["channels"] = numbers("channels", channels, int)
    given |= {name: numbers(name, given[name]) for name in ("gains", "phases")}
    return doa.track(**given)


def command(
    track: doa.Track,
    kind: Annotated[
        Literal["table", "csv"], options.choice("How to print the bearings.", "--format")
    ] = "table",
    output: Annotated[
        Path | None, options.output("Save the bearings as CSV, in place of printing them.")
    ] = None,
    plot: options.Plot = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find the directions of sources in an array recording, in degrees counter-clockwise from +x."""
    guard, history, listed = (
        Guard([*track.recording.files, track.geometry.file], force),
        History(),
        LongList(),
    )
    saving.check(plot, guard)
    guard.check(output, suffix=".csv")

    def blocks() -> Iterator[doa.Block]:
        for block in track:
            history.add(block)
            bar.advance(task, block.length)
            if as_json:
                listed.append(block.as_dict())
            yield block

    with progress_bar(quiet=not output and sys.stdout.isatty()) as bar:
        task = bar.add_task("", total=len(track.recording))
        lines = (tables.csv_lines if output or kind == "csv" else tables.table_lines)(blocks())
        if output:
            with atomic_write(output) as file:
                file.writelines(map(str.encode, lines))
        else:
            sys.stdout.writelines(line for line in lines if not as_json)
    summary = [
        f"{count(history.bearings, 'bearing')} from {count(history.blocks, 'block')}",
        f"Saved to {output}",
    ] * bool(output)
    if plot:
        from senseline.pictures import tracks

        saving.save(tracks.bearings(history, printable(track.recording.files[0].name)), plot)
        summary += [f"Picture in {plot}"] * bool(output or kind == "table")
    for note in track.notes:
        warn(f"warning: {note}")
    facts = {"sample_rate": track.sample_rate, "positions": track.geometry.array.positions.tolist()}
    report(
        as_json, {"blocks": listed, **facts, "output": output, "plot": plot, "warnings": track.notes}, summary
    )


def simulate(
    array: Annotated[str, Option(help=f"{FORMS}.", metavar="ARRAY")],
    name: Annotated[Path | None, Argument(help="NAME.sigmf-meta for radio, or NAME.wav for sound.")] = None,
    output: Annotated[Path | None, options.output("Another way to give that name.")] = None,
    azimuth: Annotated[
        list[float] | None, Option(help="A source's direction in degrees. Repeat it for more.")
    ] = None,
    snr: Annotated[float, Option(min=-200, max=200, help="Each source's power over the noise, in dB.")] = 20,
    samples: Annotated[int, Option(min=1, help="The length of each channel.")] = 32_768,
    sample_rate: Annotated[float | None, frequency("The rate; by default 1MHz, or 16kHz for sound.")] = None,
    carrier: Annotated[float, frequency("The tuned frequency, for radio.")] = 915e6,
    seed: Annotated[int, Option(min=0, help="The seed of the random signals and noise.")] = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Make a test recording of distant sources in noise."""
    if not (path := name or output) or (name and output):
        raise ValueError("give one name for the recording, as in -o test.sigmf-meta")
    sources, sensors = azimuth or [], len(geometry_of(array).array)
    files = doa.simulate_recording(
        path,
        array,
        sources,
        snr,
        samples=samples,
        sample_rate=sample_rate,
        carrier=carrier,
        seed=seed,
        force=force,
    )
    lines = [f"{count(len(sources), 'source')} at {sensors} sensors", f"Saved to {files[0]}"]
    report(as_json, {"azimuths": sources, "files": files}, lines)
