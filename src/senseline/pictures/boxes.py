"""The picture of the box rule."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from senseline.pictures import BLUE, RED


def kept_and_dropped(xywh: np.ndarray, kept: np.ndarray) -> Figure:
    """Draw each box with its index. Those that were dropped are red and dashed."""
    figure = Figure((8, 2.6), layout="constrained")
    axes = figure.subplots()
    for index, (x, y, width, height) in enumerate(xywh.tolist()):
        colour, style = (BLUE, "-") if index in kept else (RED, "--")
        axes.add_patch(Rectangle((x, y), width, height, fc=(colour, 0.08), ec=colour, ls=style, lw=1.5))
        axes.text(
            x + width / 2,
            y + height * (0.5 if index in kept else 0.85),
            str(index),
            color=colour,
            ha="center",
            va="center",
        )
    axes.autoscale()
    axes.set(aspect="equal", xlabel="x", yticks=[])
    return figure
