"""``senseline match``."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from senseline import io, orb
from senseline.cli import options
from senseline.cli.console import count, printable, report
from senseline.cli.figures import save
from senseline.cli.outputs import Guard
from senseline.files import atomic_write
from senseline.io import video

_COLUMNS = ("index_a", "index_b", "x_a", "y_a", "x_b", "y_b", "distance")
_Side = Annotated[Path, typer.Argument(help="An image, or an .npz file from 'senseline orb'.")]


def _is_saved(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _write_csv(rows: list[dict[str, float]], path: Path) -> None:
    lines = [",".join(_COLUMNS), *(",".join(map(str, row.values())) for row in rows)]
    with atomic_write(path) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def command(
    settings: dict[str, Any],
    a: _Side,
    b: _Side,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the matches to a .csv file.", metavar="FILE")
    ] = None,
    plot: options.Plot = None,
    ratio: Annotated[
        float, typer.Option(help="Keep a match only if nearer than this times the second best.")
    ] = 0.8,
    ratio_test: Annotated[bool, typer.Option(help="Apply --ratio.")] = True,
    cross_check: Annotated[bool, typer.Option(help="Keep a match only if it is the best both ways.")] = True,
    bits: options.Bits = None,
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Match the features of two images."""
    extractor = orb.Extractor(**settings, backend=backend, threads=threads)
    guard = Guard([a, b])
    guard.check_picture(plot)
    guard.check(output)
    if output and output.suffix.lower() != ".csv":
        raise ValueError(f"matches are written as CSV, so {output} must end in .csv; --plot draws them")
    for path in (a, b):
        if path.suffix.lower() in {".csv", *video.SUFFIXES}:
            raise ValueError(f"match takes images and .npz files of features, not {path}")
    if plot and (_is_saved(a) or _is_saved(b)):
        raise ValueError("--plot needs both images, and an .npz file holds only features")

    images = {path: io.read_image(path, bits=bits) for path in (a, b) if not _is_saved(path)}
    first, second = (
        extractor(images[path]) if path in images else orb.Features.load(path) for path in (a, b)
    )
    matches = orb.match(
        first.descriptors,
        second.descriptors,
        ratio if ratio_test else None,
        cross_check,
        backend=backend,
        threads=threads,
    )
    ends = np.hstack([first.xy[matches.pairs[:, 0]], second.xy[matches.pairs[:, 1]]])
    rows = [
        dict(zip(_COLUMNS, (*pair, *map(float, points), distance), strict=True))
        # By way of text, so that a float32 prints in its own shortest digits.
        for pair, points, distance in zip(
            matches.pairs.tolist(), ends.astype(str), matches.distance.tolist(), strict=True
        )
    ]

    lines = [f"{count(len(matches), 'match', 'matches')} between {len(first):,} and {len(second):,} features"]
    if output:
        _write_csv(rows, output)
        lines.append(f"Saved to {output}")
    if plot:
        from senseline.pictures import orb as pictures

        save(pictures.matches(images[a], images[b], ends, printable(f"{a.name} and {b.name}")), plot)
        lines.append(f"Picture in {plot}")
    report(
        as_json,
        {
            "features": [len(first), len(second)],
            "matches": rows,
            "output": output and str(output),
            "plot": plot and str(plot),
        },
        lines,
    )
