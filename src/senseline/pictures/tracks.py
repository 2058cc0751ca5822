"""The picture of a direction-finding run: one block's spectrum, and the tracks over time."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from senseline import doa
from senseline.doa.estimation.base import Estimator
from senseline.doa.recordings.blocks import Block
from senseline.doa.recordings.history import History
from senseline.pictures import BLUE, RED

_LABEL = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
_COLOURS = (BLUE, "#e08a00", "#2a9d5c", "#8e5bb5", "#8c564b", "#17a2b8", "#d66ba0", "#7f8f1a")
_LEAST_SHARE = 0.05  # A track in fewer of the blocks than this share of the commonest one's is drawn grey.
_MOST_LABELS = 12


def _mark(axes: Axes, block: Block, across: list[float], heights: np.ndarray) -> None:
    """Mark each bearing, and label the strongest with their azimuth, SNR and fit."""
    axes.plot(across, heights, "o", color=RED, clip_on=False, in_layout=False, zorder=4)
    for index in np.argsort(block.snr_db)[-_MOST_LABELS:]:
        text = f"{block.azimuth[index]:.1f}°\nSNR {block.snr_db[index]:.0f} dB\nfit {block.fit[index]:.2f}"
        places = np.interp(across, axes.get_xlim(), (0, 1))
        ahead = places - places[index]
        is_crowded = places[index] > 0.88 or (places[index] > 0.12 and ((ahead > 0) & (ahead < 0.1)).any())
        place, side = ((-8, 0), "right") if is_crowded else ((8, 0), "left")
        axes.annotate(
            text,
            (across[index], heights[index]),
            place,
            textcoords="offset points",
            ha=side,
            va="center",
            color=RED,
            bbox=_LABEL,
            fontsize=8,
        )


def _draw_curve(
    axes: Axes, block: Block, points: np.ndarray, values: np.ndarray, marked: list[float]
) -> None:
    axes.plot(points, values, color=BLUE, linewidth=1.5 if len(points) < 1000 else 0.8)
    axes.margins(x=0, y=0.16)
    axes.grid(alpha=0.3)
    _mark(axes, block, marked, values[abs(np.subtract.outer(marked, points)).argmin(axis=1)])


def _draw_spectrum(axes: Axes, block: Block, estimator: Estimator, spectrum: np.ndarray) -> None:
    """Draw a spectrum over directions, with the sources as peaks."""
    # Narrowband spectra have nulls where wideband ones have peaks.
    ratio = spectrum.max() / spectrum.clip(1e-5) if isinstance(estimator, doa.Music) else spectrum
    values, name = 10 * np.log10(ratio.clip(1e-6)), "MUSIC spectrum, dB"
    if isinstance(estimator, doa.Talkers):
        values, name = spectrum, "evidence, against the strongest"
    if estimator.elevations is not None and len(estimator.elevations) > 1:
        mesh = axes.pcolormesh(
            estimator.azimuths, estimator.elevations, values, cmap="Blues", rasterized=True
        )
        axes.figure.colorbar(mesh, ax=axes, label=name)
        _mark(axes, block, block.azimuth, np.array(block.elevation))
        name = "elevation, degrees"
    else:
        _draw_curve(axes, block, estimator.azimuths, values.ravel(), block.azimuth)
    axes.set(xlabel="azimuth, degrees", ylabel=name)


def _draw_tracks(axes: Axes, blocks: list[Block], azimuths: np.ndarray) -> None:
    times = [block.sample if block.time is None else block.time for block in blocks]
    timed = list(zip(times, blocks, strict=True))
    points = np.reshape(
        [(time, *each) for time, block in timed for each in zip(block.azimuth, block.track, strict=True)],
        (-1, 3),
    )
    commonest = Counter(points[:, 2].tolist()).most_common(len(_COLOURS))
    named = sorted(
        number for number, count in commonest if count > 1 and count >= _LEAST_SHARE * commonest[0][1]
    )
    style = {
        "linestyle": "none",
        "marker": ".",
        "markersize": 4 if len(blocks) > 100 else 9,
        "clip_on": False,
        "in_layout": False,
    }
    axes.update_datalim([(times[0], 0), (times[-1], 0)])
    if len(rest := points[~np.isin(points[:, 2], named)]):
        axes.plot(rest[:, 0], rest[:, 1], color="0.65", label="others", **style)  # type: ignore[arg-type]
    for number, colour in zip(named, _COLOURS, strict=False):
        axes.plot(*points[points[:, 2] == number, :2].T, color=colour, label=f"track {number:.0f}", **style)  # type: ignore[arg-type]
    if gaps := [time for time, block in timed if block.gap]:
        axes.vlines(gaps, 0, 1, transform=axes.get_xaxis_transform(), color=RED, alpha=0.5, label="gap")
    if len(points) or gaps:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handletextpad=0.1)
    axes.grid(alpha=0.3)
    axes.set(title="Bearings over time", xlabel="sample" if blocks[0].time is None else "time, s")
    axes.set(ylabel="azimuth, degrees", ylim=azimuths[[0, -1]])


def bearings(history: History, title: str) -> Figure:
    """Draw the spectrum of the block with the most sources, and under it the tracks over time."""
    if not (block := history.richest) or not block.spectrum:
        raise ValueError("there is no block with a spectrum to draw")
    estimator, spectrum = block.spectrum()
    searching = estimator.music if isinstance(estimator, doa.Channels) else estimator
    panels = min(len(history.kept), 2)
    figure = Figure((9, 1 + 3 * panels), dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    axes = figure.add_subplot(panels, 1, 1)
    if isinstance(estimator, doa.Channels) and estimator.is_survey:
        _draw_curve(
            axes, block, estimator.frequencies, 10 * np.log10(spectrum.clip(1e-30)), block.frequency or []
        )
        axes.xaxis.set_major_formatter(EngFormatter("Hz"))
        axes.set(xlabel="frequency", ylabel="power in each bin, dB")
    else:
        _draw_spectrum(axes, block, searching, spectrum)
    when = f"sample {block.sample:,}" if block.time is None else f"{block.time:g} s"
    axes.set_title(f"{block.length:,} samples from {when}" + ("" if block.azimuth else ": no source"))
    if panels > 1:
        _draw_tracks(figure.add_subplot(panels, 1, 2), history.kept, estimator.azimuths)
    return figure
