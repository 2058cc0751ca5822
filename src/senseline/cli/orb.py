"""``senseline orb``."""

import time
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from senseline import io, orb, parallel
from senseline.cli import options
from senseline.cli.console import count, progress_bar, report, warn
from senseline.cli.jobs import Frame, each_frame
from senseline.cli.outputs import PICTURE_SUFFIXES, Guard, result_names
from senseline.io.inputs import is_sequence


class Format(StrEnum):
    """The kinds of result file."""

    npz = "npz"
    csv = "csv"


class _Destination:
    """Where each frame's features go: nowhere, one named file, or a folder."""

    def __init__(
        self, output: Path | None, kind: Format | None, given: list[Path], files: list[Path]
    ) -> None:
        self._output, self._suffix = output, kind or Format.npz
        self._names = result_names(given, files)
        named = output.suffix.lower()[1:] if output and not output.is_dir() else ""
        self._is_file = named in set(Format)
        if self._is_file and (len(files) > 1 or is_sequence(files[0])):
            raise ValueError(f"{output} can hold one image, and there are more; give -o a folder")
        if self._is_file and kind not in {None, named}:
            raise ValueError(f"--format {kind} disagrees with the name {output}")
        if output and not self._is_file and (output.is_file() or f".{named}" in PICTURE_SUFFIXES):
            raise ValueError(
                f"-o takes a folder, or a name ending in .npz or .csv, not {output}; --plot draws"
            )

    def of(self, frame: Frame) -> Path | None:
        if self._output is None or self._is_file:
            return self._output
        name = self._names[frame.file]
        return (
            self._output / f"{name if frame.number is None else name / f'{frame.number:06}'}.{self._suffix}"
        )


@dataclass
class _Tally:
    """What a run has done."""

    frames: int = 0
    features: int = 0
    results: list[dict[str, Any]] = field(default_factory=list)
    errors: list[dict[str, str]] = field(default_factory=list)

    def fail(self, path: Path, message: str) -> None:
        error = {"input": str(path), "error": message}
        if self.errors[-1:] != [error]:  # a fault that every frame of a video shares is said once
            self.errors.append(error)
            warn(f"error: {message}")


def _find(inputs: list[Path], tally: _Tally) -> list[Path]:
    """Every file to read, once each."""
    files: list[Path] = []
    for path in inputs:
        if not (found := io.find_inputs(path)):
            tally.fail(path, f"{path} holds no images or videos")
        files += found
    return list(dict.fromkeys(files))


def command(
    inputs: Annotated[
        list[Path],
        typer.Argument(help="Images, videos and folders of them.", readable=False),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A folder, or for one image an .npz or .csv file.", metavar="OUT"
        ),
    ] = None,
    kind: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="What to write into a folder.", show_default="npz"
        ),
    ] = None,
    plot: options.Plot = None,
    mask: Annotated[
        Path | None, typer.Option(help="An image that is black where no feature may lie.", metavar="FILE")
    ] = None,
    bits: options.Bits = None,
    n_features: options.NFeatures = 1000,
    scale_factor: options.ScaleFactor = 1.2,
    n_levels: options.NLevels = 8,
    threshold: options.Threshold = 20,
    min_threshold: options.MinThreshold = 7,
    lapping_area: Annotated[
        tuple[int, int],
        typer.Option(help="Features with x in this interval go last, reversed.", rich_help_panel="Extractor"),
    ] = (0, 0),
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Extract ORB-SLAM3's features from images, folders and video. --plot draws the first frame."""
    started = time.perf_counter()
    settings = n_features, scale_factor, n_levels, threshold, min_threshold
    extractor = orb.Extractor(*settings, lapping_area=lapping_area, backend=backend, threads=1)
    tally = _Tally()
    files = _find(inputs, tally)
    if not files:
        raise typer.Exit(1)
    guard = Guard([*files, mask])
    guard.check_picture(plot)
    destination = _Destination(output, kind, inputs, files)
    allowed = io.read_mask(mask) if mask else None

    def process(frame: Frame) -> orb.Features:
        image = frame.read()
        try:
            features = extractor(image, allowed)
        except ValueError as error:
            raise ValueError(f"{files[frame.file]}: {error}") from error
        if target := destination.of(frame):
            guard.check(target)
            features.save(target)
        return features

    first = None
    with progress_bar() as bar:
        task = bar.add_task("", total=len(files) if len(files) > 1 else None)
        # Even with one thread for the extractor, a second worker lets decoding overlap with it.
        for frame, outcome in each_frame(process, files, bits, max(2, parallel.thread_count(threads))):
            try:
                features = outcome.result()
            except (OSError, ValueError) as error:
                tally.fail(files[frame.file], str(error))
                continue
            first = first or (frame, features)
            tally.frames += 1
            tally.features += len(features)
            if as_json:
                target = destination.of(frame)
                tally.results.append(
                    {
                        "input": str(files[frame.file]),
                        "frame": frame.number,
                        "features": len(features),
                        "output": target and str(target),
                    }
                )
            bar.update(
                task, completed=frame.file + (frame.number is None), description=count(tally.frames, "frame")
            )

    seconds = time.perf_counter() - started
    lines = [f"{count(tally.features, 'feature')} from {count(tally.frames, 'frame')} in {seconds:.2f} s"]
    if first:
        lines.append(f"Saved to {output}" if output else "Nothing was saved; -o says where to")
    if first and plot:
        from senseline.cli import plots  # Matplotlib takes longer to import than most runs take

        frame, features = first
        plots.draw_features(frame.read(), features, files[frame.file].name, plot)
        lines.append(f"Picture in {plot}")
    if tally.errors:
        lines.append(f"{count(len(tally.errors), 'input')} failed")
    document = {
        "parameters": asdict(extractor.parameters),
        **vars(tally),
        "plot": str(plot) if first and plot else None,
    }
    report(as_json, document, lines)
    raise typer.Exit(1 if tally.errors else 0)
