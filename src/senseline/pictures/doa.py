"""Pictures of a null spectrum."""

import numpy as np
from matplotlib.figure import Figure

from senseline.pictures import BLUE, RED


def null_spectrum(azimuths: np.ndarray, spectrum: np.ndarray, found: np.ndarray) -> Figure:
    """The spectrum on its grid, with a line at each bearing."""
    figure = Figure((8, 3), layout="constrained")
    axes = figure.subplots()
    axes.semilogy(azimuths, spectrum.clip(1e-6), color=BLUE)
    for azimuth in found:
        axes.axvline(azimuth, color=RED, linestyle=":")
        axes.annotate(
            f"{azimuth:.2f}°", (azimuth, 0.04), (6, 0), axes.get_xaxis_transform(), "offset points", color=RED
        )
    axes.set(xlabel="azimuth, degrees", ylabel="null spectrum", xlim=azimuths[[0, -1]])
    axes.grid(alpha=0.3)
    return figure


def tags(spectrum: np.ndarray, found: np.ndarray, threshold: float) -> Figure:
    """The spectrum in its regions. Those with a tag are shaded, and labelled if that is an index."""
    figure = Figure((8, 3.2), layout="constrained")
    axes, region = figure.subplots(), len(spectrum) // len(found)
    axes.semilogy(spectrum.clip(1e-6), ".-" if len(spectrum) <= 256 else "-", color=BLUE, markersize=3, lw=1)
    axes.axhline(threshold, color="black", linestyle="--", lw=1)
    for index in np.flatnonzero(found):
        axes.axvspan(index * region - 0.5, (index + 1) * region - 0.5, color=RED, alpha=0.18, lw=0)
        if found[index] > 1:
            middle = (index + 0.5) * region - 0.5
            axes.text(
                middle, 1.02, found[index], transform=axes.get_xaxis_transform(), ha="center", color=RED
            )
    if len(found) <= 64:
        axes.set_xticks(np.arange(len(found) + 1) * region - 0.5, minor=True)
        axes.grid(which="minor", axis="x", alpha=0.3)
    axes.set(xlabel="point", ylabel="null spectrum", xlim=(-0.5, len(spectrum) - 0.5))
    return figure
