"""``senseline orb``."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from senseline import io, orb, parallel
from senseline.cli import options
from senseline.cli.console import count, printable, progress_bar, report
from senseline.cli.destination import Destination, Format, absolute
from senseline.cli.figures import save
from senseline.cli.jobs import Frame, Tally, each_frame
from senseline.cli.outputs import Guard, identity, is_users_image


def _find(inputs: list[Path], mask: Path | None, plot: Path | None, tally: Tally) -> list[Path]:
    """Every file to read, once each. The mask and an earlier drawing are not among a folder's frames."""
    not_frames = {identity(path) for path in (mask, None if plot and is_users_image(plot) else plot) if path}
    files: dict[Path, Path] = {}
    for given in inputs:
        found = [path for path in io.find_inputs(given) if path == given or identity(path) not in not_frames]
        if not found:
            tally.errors.add(given, f"{given} holds no images or videos")
        for path in found:
            files.setdefault(absolute(path), path)
    return list(files.values())


def _extract_all(
    extractor: orb.Extractor,
    mask: np.ndarray | None,
    files: list[Path],
    bits: int | None,
    destination: Destination,
    tally: Tally,
) -> tuple[Frame, orb.Features] | None:
    """Extract and save every frame that can be read, and return the first. Failing to save ends the run."""
    extractor(np.zeros((100, 100), np.uint8))  # any compiling happens here, where Ctrl-C can stop it

    def extract(frame: Frame) -> orb.Features:
        image, alone = frame.read(), len(files) == 1 and frame.number is None
        try:
            return extractor(image, mask, threads=None if alone else 1)
        except ValueError as error:
            raise ValueError(f"{files[frame.file]}: {error}") from error

    first = None
    lengths: dict[int, int] = {}  # of the sequences
    with progress_bar() as bar:
        task = bar.add_task("", total=len(files) if len(files) > 1 else None)
        for frame, outcome in each_frame(extract, files, bits, parallel.thread_count(extractor.threads)):
            try:
                features = outcome.result()
            except (OSError, ValueError) as error:
                tally.errors.add(files[frame.file], str(error))
                lengths.pop(frame.file, None)  # a damaged video is no reason to remove anything
                continue
            first = first or (frame, features)
            saved = destination.save(features, frame.file, frame.number)
            tally.add(files[frame.file], frame.number, len(features), saved)
            if frame.number is not None:
                lengths[frame.file] = frame.number + 1
            bar.update(
                task, completed=frame.file + (frame.number is None), description=count(tally.frames, "frame")
            )
    for file, length in lengths.items():
        destination.end_sequence(file, length)
    return first


def command(
    settings: dict[str, Any],
    inputs: Annotated[list[Path], typer.Argument(help="Images, videos and folders of them.", readable=False)],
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
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Extract ORB-SLAM3's features from images, folders and video. --plot draws the first frame."""
    started = time.perf_counter()
    extractor = orb.Extractor(**settings, backend=backend, threads=threads)
    tally = Tally(results=[] if as_json else None)
    files = _find(inputs, mask, plot, tally)
    guard = Guard([*files, mask])
    guard.check_picture(plot)
    destination = Destination(output, kind, inputs, files, guard)
    allowed = io.read_mask(mask) if mask else None
    if allowed is not None and not allowed.any():
        raise ValueError(f"the mask {mask} allows nothing: all of it is black or transparent")

    first = _extract_all(extractor, allowed, files, bits, destination, tally)
    seconds = time.perf_counter() - started
    lines = [f"{count(tally.features, 'feature')} from {count(tally.frames, 'frame')} in {seconds:.2f} s"]
    if first:
        replaced = f", in place of {count(destination.replaced, 'earlier result')}" * bool(
            destination.replaced
        )
        lines.append(f"Saved to {output}{replaced}" if output else "Nothing was saved; -o says where to")
    if first and plot:
        from senseline.pictures import orb as pictures  # importing Matplotlib takes longer than most runs

        frame, features = first
        save(pictures.features(frame.read(), features, printable(files[frame.file].name)), plot)
        lines.append(f"Picture in {plot}")
    if tally.errors:
        lines.append(f"{count(len(tally.errors), 'input')} failed")
    saved = str(output) if first and output else None
    drawn = str(plot) if first and plot else None
    report(
        as_json,
        {"parameters": asdict(extractor.parameters), **vars(tally), "output": saved, "plot": drawn},
        lines,
    )
    raise typer.Exit(1 if tally.errors else 0)
