"""Pictures of what ORB's stages see around one point."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from senseline.orb.common import constants
from senseline.pictures import BLUE, RED

_NEITHER, _YELLOW = "#9aa4b0", "#f2b705"


def _close_up(image: np.ndarray, x: int, y: int, radius: int) -> tuple[Figure, Axes]:
    """Draw the image with a point marked, beside a close-up whose axes count from that point."""
    figure = Figure((9, 4.2), dpi=90, layout="constrained")
    whole, near = figure.subplots(1, 2, width_ratios=(1.15, 1))
    whole.imshow(image, cmap="gray", vmin=0, vmax=255)
    whole.plot(x, y, "s", markersize=14, markerfacecolor="none", markeredgecolor=_YELLOW, markeredgewidth=2)
    whole.set_title(f"The point ({x}, {y})")
    edge, patch = radius + 0.5, image[y - radius : y + radius + 1, x - radius : x + radius + 1]
    near.imshow(
        patch, cmap="gray", vmin=0, vmax=255, extent=(-edge, edge, edge, -edge), interpolation="nearest"
    )
    for axes in (whole, near):
        axes.set_axis_off()
    return figure, near


def ring(image: np.ndarray, x: int, y: int, window: int, threshold: int) -> Figure:
    """Draw FAST's ring, with each pixel's value and whether it is brighter or darker than the centre."""
    figure, axes = _close_up(image, x, y, window // 2)
    for across, down in [*constants.ring(window), (0, 0)]:
        value = int(image[y + down, x + across])
        contrast = value - int(image[y, x])
        colour = RED if contrast > threshold else BLUE if contrast < -threshold else _NEITHER
        outline = colour if across or down else _YELLOW
        axes.add_patch(
            Rectangle((across - 0.44, down - 0.44), 0.88, 0.88, fill=False, ec=outline, lw=21 / window)
        )
        ink = "black" if value > 128 else "white"
        axes.text(across, down, str(value), color=ink, ha="center", va="center", size=min(84 / window, 14))
    axes.set_title(f"Its ring, at a threshold of {threshold}")
    kinds = {"brighter": RED, "darker": BLUE, "neither": _NEITHER, "centre": _YELLOW}
    keys = [Patch(fill=False, ec=colour, lw=2, label=name) for name, colour in kinds.items()]
    figure.legend(handles=keys, loc="outside lower right", ncols=4, frameon=False)
    return figure


def disc(image: np.ndarray, x: int, y: int, degrees: float) -> Figure:
    """Draw the disc that moments are summed over, and the direction that they give."""
    radius = constants.PATCH_RADIUS
    figure, axes = _close_up(image, x, y, radius)
    outside = np.ones((constants.PATCH_SIZE, constants.PATCH_SIZE, 4))
    outside[..., 3] = 0.8 * ~constants.disc()
    axes.imshow(outside, extent=axes.images[0].get_extent(), interpolation="nearest")
    tip = (radius - 2) * np.exp(1j * np.radians(degrees))
    axes.arrow(0, 0, tip.real, tip.imag, width=0.35, color=RED, length_includes_head=True)
    axes.set_title(f"Its disc, and its angle of {degrees:.1f}°")
    return figure


def tests(blurred: np.ndarray, x: int, y: int, degrees: float, bits: np.ndarray) -> Figure:
    """Draw the descriptor's first tests, one for each of `bits`, turned by `degrees`."""
    figure, axes = _close_up(blurred, x, y, constants.PATTERN_REACH)
    pairs = constants.PATTERN[: len(bits)] @ [1, 1j] * np.exp(1j * np.radians(degrees))
    ends, colours = np.rint(np.stack([pairs.real, pairs.imag], axis=-1)), np.where(bits, RED, BLUE).tolist()
    axes.add_collection(LineCollection(list(ends), colors=colours, linewidths=1.5), autolim=False)
    axes.scatter(ends[:, 0, 0], ends[:, 0, 1], c=colours, s=18, zorder=3)
    axes.set_title(f"Its first {len(bits)} tests: red is 1, and blue 0")
    return figure
