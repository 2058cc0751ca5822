"""``senseline match``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from senseline import io, orb
from senseline._base.ownership import Guard
from senseline._base.wording import count
from senseline.cli import options
from senseline.cli.console import printable, report
from senseline.cli.extractor import extractor_options
from senseline.cli.signatures import with_groups
from senseline.io.sequences.frames import is_sequence
from senseline.orb.matching.brute_force import MATCHES
from senseline.pictures import saving

_Side = Annotated[Path, Argument(help="An image, or an .npz file from 'senseline orb'.")]


@with_groups(settings=extractor_options, depth=options.depth)
def command(
    settings: dict[str, Any],
    a: _Side,
    b: _Side,
    depth: dict[str, Any],
    output: Annotated[Path | None, options.output("Write the matches to a .csv file.")] = None,
    plot: options.Plot = None,
    ratio: Annotated[
        float, Option(help="Keep a match only if nearer than this times the second best.")
    ] = 0.8,
    ratio_test: Annotated[bool, Option(help="Whether to apply --ratio.")] = True,
    cross_check: Annotated[bool, Option(help="Keep a match only if it is the best both ways.")] = True,
    max_distance: Annotated[int | None, Option(help="The most bits in which a match may differ.")] = None,
    force: options.Force = False,
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Match the features of two images."""
    extractor, guard = orb.Extractor(**settings, backend=backend, threads=threads), Guard([a, b], force)
    saving.check(plot, guard)
    guard.check(MATCHES, output, suffix=".csv")
    pictured = [path for path in (a, b) if path.suffix.lower() != ".npz"]
    if unfit := [path for path in pictured if path.suffix.lower() == ".csv" or is_sequence(path)]:
        raise ValueError(f"match takes single images and .npz files of features, not {unfit[0]}")
    if plot and len(pictured) < 2:
        raise ValueError("--plot needs both images, and an .npz file holds only features")

    images = {path: io.read_image(path, **depth) for path in pictured}
    sides = [extractor(images[path]) if path in images else orb.Features.load(path) for path in (a, b)]
    descriptors = sides[0].descriptors, sides[1].descriptors
    matches = orb.match(
        *descriptors,
        ratio if ratio_test else None,
        cross_check,
        max_distance=max_distance,
        backend=backend,
        threads=threads,
    )
    counts = [len(side) for side in sides]
    lines = [f"{count(len(matches), 'match', 'matches')} between {counts[0]:,} and {counts[1]:,} features"]
    if output:
        matches.save(output, *sides)
        lines.append(f"Saved to {output}")
    if plot:
        from senseline.pictures import orb as pictures

        title = printable(f"{a.name} and {b.name}")
        saving.save(pictures.matches(images[a], images[b], matches.ends(*sides), title), plot)
        lines.append(f"Picture in {plot}")
    report(
        as_json, {"features": counts, "matches": matches.rows(*sides), "output": output, "plot": plot}, lines
    )
