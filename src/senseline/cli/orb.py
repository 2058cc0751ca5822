"""``senseline orb``."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from senseline import io, orb
from senseline._base.ownership import Guard
from senseline._base.wording import count
from senseline.cli import options
from senseline.cli.console import Inputs, printable, progress_bar, report, saved_to, starting
from senseline.cli.extractor import extractor_options
from senseline.cli.signatures import with_groups
from senseline.orb.recordings.output import Destination, Format
from senseline.pictures import saving


@with_groups(settings=extractor_options, depth=options.depth)
def command(
    settings: dict[str, Any],
    inputs: Annotated[list[Path], Argument(help="Images, videos, bags and folders.", readable=False)],
    depth: dict[str, Any],
    output: Annotated[
        Path | None, options.output("A folder, or for one image an .npz or .csv file.", "OUT")
    ] = None,
    kind: Annotated[
        Format | None, options.choice("The kind of file for a folder; npz by default.", "--format")
    ] = None,
    plot: options.Plot = None,
    mask: options.Mask = None,
    topic: options.Topic = None,
    force: options.Force = False,
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Extract ORB-SLAM3's features from images, folders, video and bags. --plot draws the first frame."""
    started = time.perf_counter()
    with starting():
        extractor = orb.Extractor(**settings, backend=backend, threads=threads)
    found = Inputs(io.list_inputs(inputs, leave_out=[mask]))
    guard = Guard([*found.listing.parts(), mask], force)
    saving.check(plot, guard)
    destination = Destination(output, found.listing, kind, guard)
    allowed = options.allowed_by(mask)

    first, frames, features, results = None, 0, 0, []
    with progress_bar() as bar:
        places = {path: place for place, path in enumerate(found.files)}
        task = bar.add_task("", total=len(places) if len(places) > 1 else None)
        stream = orb.extract_files(found.files, extractor, allowed, topic=topic, **depth, on_error=found.fail)
        for frame in stream:
            first, frames, features = first or frame, frames + 1, features + len(frame.features)
            saved = destination.save(frame)
            if as_json:
                entry = {"input": frame.path, "frame": frame.number, "time_ns": frame.time_ns}
                results.append(entry | {"features": len(frame.features), "output": saved})
            bar.update(task, completed=places[frame.path], description=count(frames, "frame"))
    destination.remove_stale(failed=[each["input"] for each in found.errors])

    lines = [
        f"{count(features, 'feature')} from {count(frames, 'frame')} in {time.perf_counter() - started:.2f} s"
    ]
    lines += found.summary()
    if first:
        lines.append(saved_to(output, destination.replaced, force))
    if first and plot:
        from senseline.pictures import orb as pictures  # Importing Matplotlib takes longer than most runs.

        saving.save(pictures.features(first.image, first.features, printable(first.path.name)), plot)
        lines.append(f"Picture in {plot}")
    document = {
        "parameters": asdict(extractor.parameters),
        "results": results,
        "frames": frames,
        "features": features,
    }
    report(as_json, document | found.document() | {"output": first and output, "plot": first and plot}, lines)
