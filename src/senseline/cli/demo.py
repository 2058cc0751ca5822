"""``senseline demo``."""

import statistics
import timeit
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from senseline import io, orb
from senseline.cli import options
from senseline.cli.console import report

_TURN = 25  # degrees
_TOLERANCE = 5  # pixels


def _lands_true(ends: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which matches lead to where the turn took their first point."""
    centre = complex(shape[1] - 1, shape[0] - 1) / 2
    start, end = (ends[:, i] + 1j * ends[:, i + 1] - centre for i in (0, 2))
    return abs(start * np.exp(-1j * np.radians(_TURN)) - end) < _TOLERANCE


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the pictures.", metavar="DIR")
    ] = Path("senseline-demo"),
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Find features in a photograph, match them to a turned copy, and draw both."""
    from matplotlib import get_data_path

    from senseline.cli import plots

    extractor = orb.Extractor(backend=backend, threads=threads)
    photograph = io.read_image(Path(get_data_path(), "sample_data", "grace_hopper.jpg"))
    turned = np.asarray(Image.fromarray(photograph).rotate(_TURN, Image.Resampling.BICUBIC))
    features, others = extractor(photograph), extractor(turned)
    milliseconds = 1000 * statistics.median(timeit.repeat(lambda: extractor(photograph), number=1, repeat=15))
    exact = features == extractor(photograph, backend="reference")
    pairs = orb.match(features.descriptors, others.descriptors, backend=backend, threads=threads).pairs
    ends = np.hstack([features.xy[pairs[:, 0]], others.xy[pairs[:, 1]]])
    correct = int(_lands_true(ends, photograph.shape).sum())

    pictures = [output / "orb-features.png", output / "orb-matches.png"]
    plots.draw_features(photograph, features, "Grace Hopper", pictures[0])
    plots.draw_matches(photograph, turned, ends, f"Turned by {_TURN}°", pictures[1])
    height, width = photograph.shape
    document = {
        "features": len(features),
        "milliseconds": milliseconds,
        "equals_reference": exact,
        "matches": len(pairs),
        "correct_matches": correct,
        "pictures": list(map(str, pictures)),
    }
    lines = [
        f"ORB on Matplotlib's photograph of Grace Hopper, {width}x{height}",
        f"  {len(features):,} features in {milliseconds:.2f} ms on the {backend} back end",
        f"  {'equal to' if exact else 'DIFFERENT FROM'} the NumPy reference, compared bit for bit",
        f"  {len(pairs)} matches to a copy turned by {_TURN} degrees, "
        f"{correct} within {_TOLERANCE} pixels of the truth",
        f"Pictures in {pictures[0]} and {pictures[1]}",
    ]
    report(as_json, {"orb": document}, lines)
    raise typer.Exit(0 if exact else 1)
