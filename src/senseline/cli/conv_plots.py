"""The picture of a layer's feature maps."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from senseline.cli.figures import save


def _tiled(tiles: np.ndarray, gap: float) -> np.ndarray:
    """64 tiles of (height, width, channels), eight to a row, with a line between."""
    padded = np.pad(tiles, ((0, 0), (0, 1), (0, 1), (0, 0)), constant_values=gap)
    return np.vstack([np.hstack(list(row)) for row in np.split(padded, 8)])[:-1, :-1]


def draw_maps(image: np.ndarray, weights: np.ndarray, maps: np.ndarray, path: Path) -> None:
    """A (3, height, width) `image`, 64 kernels, and the map that each gives."""
    figure = Figure((11, 7.4), dpi=110, layout="constrained")
    panels = figure.subplot_mosaic("im\nkm", width_ratios=(1, 2.1))
    kernels = 0.5 + weights.transpose(0, 2, 3, 1) / (2.0 * abs(weights).max())
    panels["i"].imshow(image.transpose(1, 2, 0), interpolation="nearest")
    panels["k"].imshow(_tiled(kernels, 1), interpolation="nearest")
    panels["m"].imshow(
        _tiled(maps[..., None].astype(float), np.nan),
        cmap="RdBu_r",
        vmin=0,
        vmax=255,
        interpolation="nearest",
    )
    titles = (
        "The input, 3x32x32",
        "64 kernels of 3x5x5",
        "64 feature maps of 32x32: blue is negative, and red positive",
    )
    for name, title in zip("ikm", titles, strict=True):
        panels[name].set_title(title)
        panels[name].set_axis_off()
    save(figure, path)
