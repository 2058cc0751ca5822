"""The picture of a layer's feature maps."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_MOST_SHOWN = 64


def _tiled(tiles: np.ndarray, gap: float) -> np.ndarray:
    """Arrange (height, width, channels) tiles in a square, with lines of the value `gap` between them."""
    across = math.isqrt(len(tiles) - 1) + 1
    padded = np.pad(tiles, ((0, -len(tiles) % across), (0, 1), (0, 1), (0, 0)), constant_values=gap)
    return np.vstack([np.hstack(list(row)) for row in np.split(padded, len(padded) // across)])[:-1, :-1]


def _in_colour(planes: np.ndarray) -> np.ndarray:
    """Return `planes` as RGB with the channels last. Unless there are three, the first is shown in grey."""
    return np.moveaxis(planes if planes.shape[-3] == 3 else planes[..., [0, 0, 0], :, :], -3, -1)


def _show(axes: Axes, pixels: np.ndarray, title: str) -> None:
    axes.imshow(pixels, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    axes.set_title(title)
    axes.set_axis_off()


def feature_maps(image: np.ndarray, weights: np.ndarray, maps: np.ndarray) -> Figure:
    """Draw a (channels, height, width) uint8 `image`, the kernels, and the signed map that each gives."""
    figure = Figure((11, 7.4), dpi=110, layout="constrained")
    panels = figure.subplot_mosaic("im\nkm", width_ratios=(1, 2.1))
    shown = min(len(weights), _MOST_SHOWN)
    count = f"{shown}" + (f" of {len(weights)}" if shown < len(weights) else "")
    kernels = 0.5 + _in_colour(weights[:shown]) / (2.0 * max(abs(weights).max(), 1))
    scaled = maps[:shown] / abs(maps[:shown]).max(axis=(1, 2), keepdims=True).clip(1)
    input_size, kernel_size, map_size = (
        "x".join(map(str, each.shape)) for each in (image, weights[0], maps[0])
    )
    _show(panels["i"], _in_colour(image), f"The input, {input_size}")
    _show(panels["k"], _tiled(kernels, 1), f"{count} kernels of {kernel_size}")
    title = f"{count} feature maps of {map_size}: blue is negative, and red positive"
    _show(panels["m"], _tiled(scaled[..., None], np.nan), title)
    return figure
