"""A short run of each subject on a photograph or a simulation, with pictures of the results."""

import statistics
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from senseline import conv, doa, orb, specimens
from senseline._base.ownership import Guard
from senseline.backends import Backend
from senseline.doa.recordings.blocks import Block, Spectrum, lists_of
from senseline.doa.recordings.history import History
from senseline.pictures.saving import PICTURE, save

_TURN = 25  # degrees
_TOLERANCE = 5  # pixels


def _lands_true(ends: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which matches lead to where the turn took their first point."""
    centre = complex(shape[1] - 1, shape[0] - 1) / 2
    start, end = (ends[:, i] + 1j * ends[:, i + 1] - centre for i in (0, 2))
    return abs(start * np.exp(-1j * np.radians(_TURN)) - end) < _TOLERANCE


def _orb(output: Path, backend: Backend, threads: int | None) -> tuple[dict[str, Any], list[str]]:
    from senseline.pictures import orb as plots

    extractor = orb.Extractor(backend=backend, threads=threads)
    photograph = specimens.photograph()
    turned = specimens.turned(photograph, _TURN)
    features, others = extractor(photograph), extractor(turned)
    milliseconds = 1000 * statistics.median(timeit.repeat(lambda: extractor(photograph), number=1, repeat=15))
    exact = features == extractor(photograph, backend="reference")
    pairs = orb.match(features.descriptors, others.descriptors, backend=backend, threads=threads).pairs
    ends = np.hstack([features.xy[pairs[:, 0]], others.xy[pairs[:, 1]]])
    correct = int(_lands_true(ends, photograph.shape).sum())

    pictures = [output / "orb-features.png", output / "orb-matches.png"]
    save(plots.features(photograph, features, "Grace Hopper"), pictures[0])
    save(plots.matches(photograph, turned, ends, f"Turned by {_TURN}°"), pictures[1])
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
    return document, lines


def _doa(output: Path, backend: Backend, threads: int | None) -> tuple[dict[str, Any], list[str]]:
    from senseline.pictures import tracks

    array, blocks = doa.Array.linear(8, 0.5), 256
    truth = np.column_stack([np.full(blocks, -20), 35 + 20 * np.sin(np.linspace(0, 7, blocks))])
    snapshots = doa.simulate(array, truth, [15, 0], batch=blocks, seed=0)
    music = doa.Music(array, backend=backend, threads=threads)
    found = music(snapshots)
    microseconds = (
        1e6 / blocks * statistics.median(timeit.repeat(lambda: music(snapshots), number=1, repeat=5))
    )
    right = int((found.count == 2).sum())
    error = float(np.nanmean((found.azimuth[:, :2] - truth) ** 2) ** 0.5)

    picture = output / "doa.png"
    history, joined, spectra = History(), doa.Tracks(), music.spectrum(snapshots)
    for index, lists in enumerate(lists_of(found)):
        spectrum = partial(Spectrum, music, spectra[index])
        history.add(
            Block(128 * index, 128, None, **lists, track=joined.join(lists["azimuth"]), spectrum=spectrum)
        )
    save(tracks.bearings(history, "A still source and a weaker, moving one (simulated)"), picture)
    document = {
        "microseconds": microseconds,
        "right_counts": right,
        "rms_error": error,
        "pictures": [str(picture)],
    }
    return document, [
        f"MUSIC on {blocks} simulated snapshots from 8 antennas",
        f"  {microseconds:.2f} microseconds each on the {backend} back end",
        f"  both sources counted in {right}, with an r.m.s. error of {error:.2f} degrees",
        f"Picture in {picture}",
    ]


def _conv(output: Path, backend: Backend, threads: int | None) -> tuple[dict[str, Any], list[str]]:
    from senseline.pictures.conv import feature_maps

    small = specimens.photograph((32, 32), colour=True)
    x, weights = np.ascontiguousarray(small.transpose(2, 0, 1))[None], specimens.edge_kernels()
    make = partial(conv.Conv2d, weights, padding=2, input_zero_point=128, backend=backend, threads=threads)
    layer = make(requantize=conv.Requantize(127 / abs(make()(x)).max(axis=(0, 2, 3)), zero_point=128))
    maps = layer(x)
    microseconds = 1e6 * statistics.median(timeit.repeat(lambda: layer(x), number=1, repeat=15))
    exact = np.array_equal(maps, layer(x, backend="reference"))
    picture = output / "conv.png"
    save(feature_maps(x[0], weights, maps[0].astype(int) - 128), picture)
    return {"microseconds": microseconds, "equals_reference": exact, "pictures": [str(picture)]}, [
        "Integer convolution in the shape of CIFAR-10's first layer, on the same photograph",
        f"  64 maps in {microseconds:.0f} microseconds on the {backend} back end",
        f"  {'equal to' if exact else 'DIFFERENT FROM'} the NumPy reference, compared bit for bit",
        f"Picture in {picture}",
    ]


def run(
    output: Path, *, force: bool = False, backend: Backend = "cpu", threads: int | None = None
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """Draw into the folder `output`, and return each subject's figures, with lines that describe them.

    Raises
    ------
    OSError
        If a picture cannot be written, or without `force` would replace one that senseline did not draw.
    """
    Guard(force=force).check(
        PICTURE, *(output / f"{name}.png" for name in ("orb-features", "orb-matches", "doa", "conv"))
    )
    parts = {
        name: part(output, backend, threads) for name, part in (("orb", _orb), ("doa", _doa), ("conv", _conv))
    }
    return {name: part[0] for name, part in parts.items()}, [
        line for part in parts.values() for line in part[1]
    ]
