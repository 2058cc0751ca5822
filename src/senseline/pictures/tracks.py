"""The picture of a direction-finding run."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from senseline import doa
from senseline.doa.blocks import AnyMusic, Block
from senseline.doa.history import History
from senseline.pictures import BLUE, RED

_LABEL = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}


def _draw_spectrum(axes: Axes, block: Block, estimator: AnyMusic, spectrum: np.ndarray) -> None:
    """In decibels, with sources as peaks."""
    # Narrowband spectra have nulls where wideband ones have peaks.
    ratio = spectrum.max() / spectrum.clip(1e-5) if isinstance(estimator, doa.Music) else spectrum
    decibels, name = 10 * np.log10(ratio.clip(1e-6)), "MUSIC spectrum, dB"
    if estimator.elevations is not None and len(estimator.elevations) > 1:
        mesh = axes.pcolormesh(
            estimator.azimuths, estimator.elevations, decibels, cmap="Blues", rasterized=True
        )
        axes.figure.colorbar(mesh, ax=axes, label=name)
        heights, name = np.array(block.elevation), "elevation, degrees"
    else:
        axes.plot(estimator.azimuths, decibels.ravel(), color=BLUE)
        axes.margins(x=0, y=0.12)
        axes.grid(alpha=0.3)
        heights = decibels.ravel()[abs(np.subtract.outer(block.azimuth, estimator.azimuths)).argmin(axis=1)]
    axes.plot(block.azimuth, heights, "o", color=RED, clip_on=False, in_layout=False, zorder=4)
    for around, height in zip(block.azimuth, heights, strict=True):
        axes.annotate(
            f"{around:.1f}°", (around, height), (9, 3), textcoords="offset points", color=RED, bbox=_LABEL
        )
    when = f"sample {block.sample:,}" if block.time is None else f"{block.time:g} s"
    title = f"{block.length:,} samples from {when}" + ("" if block.azimuth else ": no source")
    axes.set(title=title, xlabel="azimuth, degrees", ylabel=name)


def _draw_track(axes: Axes, track: list[Block], azimuths: np.ndarray) -> None:
    times = [block.sample if block.time is None else block.time for block in track]
    timed = list(zip(times, track, strict=True))
    points = np.array([(time, around) for time, block in timed for around in block.azimuth]).reshape(-1, 2)
    axes.update_datalim([(times[0], 0), (times[-1], 0)])
    size = 4 if len(track) > 100 else 9
    axes.plot(points[:, 0], points[:, 1], ".", color=BLUE, markersize=size, clip_on=False, in_layout=False)
    if gaps := [time for time, block in timed if block.gap]:
        axes.vlines(gaps, 0, 1, transform=axes.get_xaxis_transform(), color=RED, alpha=0.5, label="gap")
        axes.legend(loc="upper right")
    axes.grid(alpha=0.3)
    axes.set(title="Bearings over time", xlabel="sample" if track[0].time is None else "time, s")
    axes.set(ylabel="azimuth, degrees", ylim=azimuths[[0, -1]])


def bearings(history: History, title: str) -> Figure:
    """Draw the spectrum of the block with the most sources, and under it the bearings over time."""
    if not (block := history.richest) or not block.spectrum:
        raise ValueError("there is no block with a spectrum to draw")
    estimator, spectrum = block.spectrum()
    panels = min(len(history.kept), 2)
    figure = Figure((9, 1 + 3 * panels), dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    _draw_spectrum(figure.add_subplot(panels, 1, 1), block, estimator, spectrum)
    if panels > 1:
        _draw_track(figure.add_subplot(panels, 1, 2), history.kept, estimator.azimuths)
    return figure
