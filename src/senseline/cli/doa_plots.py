"""The picture of a direction-finding run."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from senseline import doa
from senseline.cli.console import printable
from senseline.cli.figures import save
from senseline.cli.tracking import Block, Estimator

_LINE, _MARK = "#1f5fa8", "#d1495b"


def _draw_spectrum(axes: Axes, block: Block, estimator: Estimator, spectrum: np.ndarray) -> None:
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
        axes.plot(estimator.azimuths, decibels.ravel(), color=_LINE)
        axes.margins(x=0, y=0.12)
        axes.grid(alpha=0.3)
        heights = np.interp(block.azimuth, estimator.azimuths, decibels.ravel())
    axes.plot(block.azimuth, heights, "o", color=_MARK, clip_on=False)
    for around, height in zip(block.azimuth, heights, strict=True):
        axes.annotate(f"{around:.1f}°", (around, height), (7, 3), textcoords="offset points", color=_MARK)
    when = f"sample {block.sample:,}" if block.time is None else f"{block.time:g} s"
    title = f"The block from {when}" + ("" if block.azimuth else ": no source")
    axes.set(title=title, xlabel="azimuth, degrees", ylabel=name)


def draw(block: Block, track: list[tuple[float, list[float], bool]], name: str, path: Path) -> None:
    """One `block`'s spectrum and peaks, above a `track` of times, their azimuths and whether each is a gap."""
    assert block.spectrum
    estimator, spectrum = block.spectrum()
    figure = Figure((9, 7), dpi=110, layout="constrained")
    figure.suptitle(printable(name), parse_math=False)
    above, below = figure.subplots(2)
    _draw_spectrum(above, block, estimator, spectrum)

    points = np.array([(time, around) for time, found, _ in track for around in found]).reshape(-1, 2)
    below.update_datalim([(track[0][0], 0), (track[-1][0], 0)])
    below.plot(
        points[:, 0], points[:, 1], ".", color=_LINE, markersize=4 if len(track) > 100 else 9, clip_on=False
    )
    if gaps := [time for time, _, gap in track if gap]:
        below.vlines(gaps, 0, 1, transform=below.get_xaxis_transform(), color=_MARK, alpha=0.5, label="gap")
        below.legend(loc="upper right")
    below.grid(alpha=0.3)
    below.set(title="Bearings over time", xlabel="sample" if block.time is None else "time, s")
    below.set(ylabel="azimuth, degrees", ylim=estimator.azimuths[[0, -1]])
    save(figure, path)
