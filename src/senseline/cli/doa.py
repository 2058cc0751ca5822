"""``senseline doa``, ``senseline doa-calibrate`` and ``senseline doa-simulate``."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from typer import Argument, Option

from senseline import backends, compiling, doa, io
from senseline._base.ownership import Guard
from senseline._base.wording import count
from senseline.cli import options
from senseline.cli.console import as_options, list_entry, printable, progress_bar, report, warn
from senseline.cli.options import frequency, in_panel, numbers
from senseline.cli.signatures import with_groups
from senseline.doa.common.array import SPEED_OF_SOUND
from senseline.doa.radio.gains import GAINS
from senseline.doa.recordings import text as tables
from senseline.doa.recordings.array_spec import FORMS, geometry_of
from senseline.doa.recordings.history import History
from senseline.pictures import saving

_Range = tuple[float, float]
_Array = Annotated[str | None, Option(help=f"{FORMS}. By default it is the file's own.", metavar="ARRAY")]
_Channels = Annotated[
    str | None, in_panel("Recording", "Which to use, from 0, in the array's order: 1,2,3,4.")
]
_Carrier = Annotated[float | None, frequency("The tuned frequency, in place of the file's.", "Radio")]


class _Source(NamedTuple):
    """The options that name a recording, and its array."""

    recording: Path
    array: str | None
    raw: str | None
    raw_channels: int | None

    def open(self, backend: backends.Backend) -> io.Recording:
        if str(self.recording) != "-":
            if self.raw or self.raw_channels:
                raise ValueError(f"--raw is for a pipe: give - as the recording, and < {self.recording}")
            return io.open_recording(self.recording)
        if self.raw and not self.array:
            raise ValueError("raw samples do not say where their sensors are; give --array")
        channels = self.raw_channels or (len(geometry_of(self.array).array) if self.array else None)
        if backend == "cpu":
            compiling.load("doa")  # A receiver that is kept waiting in mid-stream drops samples.
        return io.open_stream(sys.stdin.buffer, self.raw, channels)


def source(
    recording: Annotated[
        Path, Argument(help="WAV, FLAC, SigMF, .npy, KrakenSDR frames or their folder; or - for a pipe.")
    ],
    array: _Array = None,
    raw: Annotated[
        str | None,
        in_panel(
            "Recording",
            "A pipe's samples have no header, and this type: cf32, ci16, cu8, ri16.",
            metavar="TYPE",
        ),
    ] = None,
    raw_channels: Annotated[
        int | None, in_panel("Recording", "How many channels they have.", min=1, show_default="the array's")
    ] = None,
) -> _Source:
    """Return this group of options."""
    return _Source(recording, array, raw, raw_channels)


def tracking(
    sources: Annotated[int | None, Option(help="How many to look for.", show_default="counted")] = None,
    squelch: Annotated[
        float | None, Option(help="Drop bearings with a lower SNR than this.", metavar="DB")
    ] = None,
    block: Annotated[int | None, Option(min=1, help="Samples in each block.", show_default="to suit")] = None,
    whole: Annotated[bool, Option("--whole", help="Pool the whole recording into one block.")] = False,
    sample_rate: Annotated[
        float | None, frequency("The rate to use in place of the file's.", "Recording")
    ] = None,
    channels: _Channels = None,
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
    calibration: Annotated[
        Path | None, in_panel("Recording", "Both of those, from doa-calibrate.", metavar="FILE")
    ] = None,
    carrier: _Carrier = None,
    tune: Annotated[float | None, frequency("Take only the channel at this frequency.", "Radio")] = None,
    bandwidth: Annotated[float | None, frequency("The width of that channel.", "Radio")] = None,
    survey: Annotated[bool, in_panel("Radio", "Find every occupied channel.", "--survey")] = False,
    forward_backward: Annotated[bool, in_panel("Radio", "Average with the mirrored array.")] = False,
    subarrays: Annotated[int, in_panel("Radio", "Smooth over this many parts of a line.")] = 1,
    remove_dc: Annotated[
        bool | None,
        in_panel(
            "Radio",
            "Subtract each block's mean, its DC offset.",
            "--remove-dc/--keep-dc",
            show_default="unless it fits a direction",
        ),
    ] = None,
    band: Annotated[
        _Range | None, in_panel("Sound", "The lowest and highest frequency to use, in hertz.")
    ] = None,
    speed: Annotated[float, in_panel("Sound", "The speed of sound, in metres a second.")] = SPEED_OF_SOUND,
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
) -> dict[str, Any]:
    """Return this group of options as the keywords that `doa.track` takes."""
    given: dict[str, Any] = dict(locals())
    given["channels"] = numbers("channels", channels, int)
    return given | {name: numbers(name, given[name]) for name in ("gains", "phases")}


@with_groups(source=source, settings=tracking)
def command(
    source: _Source,
    settings: dict[str, Any],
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
    track = doa.track(source.open(settings["backend"]), source.array, **settings)
    history, is_live = History(), bool(track.recording.stream)
    guard = Guard([*track.recording.files, track.geometry.file, settings["calibration"]], force)
    saving.check(plot, guard)
    guard.check(tables.BEARINGS, output, suffix=".csv")

    def warn_of_notes() -> None:
        for note in track.notes:
            warn(note)

    def followed(blocks: Iterable[doa.Block]) -> Iterator[doa.Block]:
        for block in blocks:
            history.add(block)
            bar.advance(task, block.length)
            if as_json:
                list_entry("blocks", block.as_dict())
            yield block
            if is_live:
                sys.stdout.flush()
                # A live run may last for hours, so doubts about its settings are told at the start.
                if history.blocks == 1:
                    warn_of_notes()

    def draw(path: Path) -> None:
        from senseline.pictures import tracks

        name = "Live" if is_live else printable(track.recording.files[0].name)
        saving.save(tracks.bearings(history, name), path)

    with ExitStack() as stack:
        if plot and is_live:  # A stream cannot be replayed, so it is drawn however it ends.
            stack.push(lambda failure, *_: draw(plot) if failure and history.blocks else None)
        if is_live:  # Ctrl-C is how a live run ends.
            stack.enter_context(suppress(KeyboardInterrupt))
        bar = stack.enter_context(progress_bar(quiet=not output and sys.stdout.isatty()))
        task = bar.add_task("", total=None if is_live else len(track.recording))
        blocks: Iterable[doa.Block] = (
            replace(each, gap=as_options(each.gap)) if each.gap else each for each in track
        )
        if output:
            blocks = stack.enter_context(
                closing((tables.logged if is_live else tables.saved)(blocks, output))
            )
        if output or as_json:
            deque(followed(blocks), maxlen=0)
        else:
            sys.stdout.writelines(
                (tables.csv_lines if kind == "csv" else tables.table_lines)(followed(blocks))
            )
    output = output if history.blocks else None
    summary = (
        [
            f"{count(history.bearings, 'bearing')} from {count(history.blocks, 'block')}",
            f"Saved to {output}",
        ]
        if output
        else []
    )
    if plot:
        draw(plot)
        if output or kind == "table":
            summary.append(f"Picture in {plot}")
    warn_of_notes()
    facts = {"sample_rate": track.sample_rate, "positions": track.geometry.array.positions.tolist()}
    report(as_json, {**facts, "output": output, "plot": plot}, summary)


@with_groups(source=source)
def calibrate(
    source: _Source,
    azimuth: Annotated[float, Option(help="The direction of the recording's one source, in degrees.")],
    output: Annotated[Path, options.output("Where to save the gains, as .csv or .json.")],
    elevation: Annotated[float, Option(help="That source's elevation, in degrees.")] = 0,
    channels: _Channels = None,
    carrier: _Carrier = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Measure each channel's gain and phase from a source in a known direction, for doa --calibration."""
    recording, array = source.open("cpu"), source.array
    Guard([*recording.files, array and geometry_of(array).file], force).check(GAINS, output)
    used = numbers("channels", channels, int)
    gains = doa.calibrate_recording(
        recording, array, azimuth, elevation=elevation, channels=used, carrier=carrier
    )
    doa.save_calibration(output, gains)
    sizes, phases = abs(gains).tolist(), np.angle(gains, deg=True).tolist()
    rows = [f"{channel:7}  {sizes[channel]:6.3f}  {phases[channel]:z14.1f}" for channel in range(len(gains))]
    for note in recording.notes:
        warn(note)
    report(
        as_json,
        {"gains": sizes, "phases": phases, "output": output},
        ["channel    gain  phase, degrees", *rows, f"Saved to {output}"],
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
