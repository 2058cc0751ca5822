"""Pictures of features and matches."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from senseline._base import wording
from senseline.orb import Features, Revisit, StereoFeatures


def _canvas(width: int, height: int, inches: float, title: str) -> tuple[Figure, Axes]:
    """Return a figure shaped for a picture of `width` by `height` pixels, whose longer side is `inches`."""
    scale = inches / max(width, height)
    figure = Figure(
        (max(width * scale, 6) + 0.2, max(height * scale, 1) + 0.9), dpi=110, layout="constrained"
    )
    figure.suptitle(title, parse_math=False)
    axes = figure.subplots()
    axes.set_axis_off()
    axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), aspect="equal")
    return figure, axes


def _show(axes: Axes, image: np.ndarray, left: int = 0) -> None:
    height, width = image.shape
    step = max(1, max(height, width) // 2048)  # Matplotlib would hold a huge image several times over.
    extent = (left - 0.5, left + width - 0.5, height - 0.5, -0.5)
    # The range runs past white, which dims the picture so that the marks stand out.
    axes.imshow(image[::step, ::step], cmap="gray", vmin=0, vmax=330, extent=extent)


def features(image: np.ndarray, features: Features, name: str, inches: float = 10) -> Figure:
    """Draw each feature as a circle with a line along its angle. Size and colour show its level."""
    height, width = image.shape
    figure, axes = _canvas(width, height, inches, f"{name}: {wording.count(len(features), 'feature')}")
    _show(axes, image)
    palette = colormaps["turbo"](np.linspace(0.25, 0.92, features.octave.max(initial=0) + 1))
    # Whole patches would hide the picture and each other, so the circles are drawn smaller.
    diameter = features.size / 31 * max(width, height) / 130
    radians = np.radians(features.angle)
    tips = features.xy + np.column_stack([np.cos(radians), np.sin(radians)]) * diameter[:, None] / 2
    colours = palette[features.octave]
    axes.add_collection(
        EllipseCollection(
            diameter,
            diameter,
            0,
            units="xy",
            offsets=features.xy,
            offset_transform=axes.transData,
            facecolors="none",
            edgecolors=colours,
            linewidths=0.8,
        ),
        autolim=False,
    )
    axes.add_collection(
        LineCollection(list(np.stack([features.xy, tips], axis=1)), colors=colours, linewidths=0.8),
        autolim=False,
    )
    if len(features):
        keys = [
            Line2D([], [], color=palette[n], marker="o", linestyle="", label=str(n))
            for n in np.unique(features.octave)
        ]
        figure.legend(
            handles=keys,
            title="pyramid level",
            loc="outside lower center",
            ncols=8,
            frameon=False,
            handletextpad=0,
            columnspacing=1,
        )
    return figure


def thinning(image: np.ndarray, candidates: np.ndarray, chosen: np.ndarray) -> Figure:
    """Draw candidates as dots, with a ring round those that were chosen. Their rows begin with x and y."""
    height, width = image.shape
    figure, axes = _canvas(width, height, 7, f"{len(chosen):,} chosen from {len(candidates):,} candidates")
    _show(axes, image)
    axes.plot(*candidates.T[:2], ".", color="#4cc9f0", markersize=2.5, rasterized=True)
    axes.plot(*chosen.T[:2], "o", color="#ffd60a", markerfacecolor="none", markersize=6, rasterized=True)
    return figure


def matches(a: np.ndarray, b: np.ndarray, ends: np.ndarray, name: str, inches: float = 14) -> Figure:
    """Draw two images side by side, and a line for each row of `ends`: x and y in `a`, then in `b`."""
    left = a.shape[1] + max(a.shape[1], b.shape[1]) // 50
    title = f"{name}: {wording.count(len(ends), 'match', 'matches')}"
    figure, axes = _canvas(left + b.shape[1], max(len(a), len(b)), inches, title)
    _show(axes, a)
    _show(axes, b, left)
    lines = ends.reshape(-1, 2, 2) + np.array([[0, 0], [left, 0]])
    # Colour follows the position in the first image, so a wrong match stands out in the second.
    colours = colormaps["turbo"](0.15 + 0.8 * ends[:, 0] / a.shape[1])
    axes.add_collection(
        LineCollection(list(lines), colors=colours, linewidths=0.5, alpha=0.55), autolim=False
    )
    axes.scatter(lines[..., 0].ravel(), lines[..., 1].ravel(), s=7, color=colours.repeat(2, axis=0), zorder=3)
    return figure


def depths(image: np.ndarray, stereo: StereoFeatures, name: str, inches: float = 10) -> Figure:
    """Draw the left image's features in the colours of their depths, and those that have none in white."""
    found, (height, width) = stereo.depth > 0, image.shape
    figure, axes = _canvas(
        width, height, inches, f"{name}: {found.sum():,} of {len(found):,} features have a depth"
    )
    _show(axes, image)
    axes.plot(*stereo.left.xy[~found].T, ".", color="white", markersize=2, alpha=0.7)
    if found.any():
        near, far = np.percentile(stereo.depth[found], [2, 98]) * [0.98, 1.02]
        (x, y), depth, norm = stereo.left.xy[found].T, stereo.depth[found], LogNorm(near, far)
        dots = axes.scatter(
            x, y, 20, depth, cmap="turbo_r", norm=norm, edgecolors="black", linewidths=0.3, zorder=3
        )
        key = figure.colorbar(
            dots, location="bottom", shrink=0.6, aspect=50, extend="both", pad=0.02, label="depth, m"
        )
        key.ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)) if far > 3 * near else MaxNLocator(6))
        key.ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        key.ax.xaxis.set_minor_formatter(NullFormatter())
    return figure


def revisits(found: list[Revisit], scores: np.ndarray, frames: int, name: str) -> Figure:
    """Draw every frame's score against the earlier ones, and mark the revisits.

    A stretch that is travelled again makes a line.
    """
    figure = Figure((7.8, 6.8), dpi=110, layout="constrained")
    figure.suptitle(f"{name}: {len(found):,} of {frames:,} frames revisit a place", parse_math=False)
    axes, ends = figure.subplots(), (-0.5, frames - 0.5)
    shown = np.ma.masked_array(scores.T, np.tri(len(scores), dtype=bool))
    # A frame that is seen again exactly scores 1, and would wash out the rest.
    top = max(np.percentile(shown.compressed(), 99), 0.01) if shown.count() else 1
    image = axes.imshow(
        shown, "Blues", vmin=0, vmax=top, origin="lower", extent=(*ends, *ends), interpolation="nearest"
    )
    figure.colorbar(image, label="bag-of-words score", shrink=0.8, extend="max")
    axes.set(xlabel="frame", ylabel="earlier frame", aspect="auto", facecolor="0.93")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    if found:
        frame, earlier, *_ = np.transpose(found)
        size = np.clip(2000 / frames, 6, 70)
        axes.scatter(frame, earlier, size, "tab:orange", clip_on=False, label="revisit, verified by geometry")
        axes.legend(loc="upper left")
    return figure
