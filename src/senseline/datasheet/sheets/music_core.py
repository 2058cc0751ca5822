"""The sheet of the core ``music``."""

import numpy as np

from senseline import doa
from senseline.datasheet.document import Block, Table
from senseline.datasheet.draw.flowcharts import picture
from senseline.datasheet.extract.functions import Call
from senseline.datasheet.sheet import Sheet, Workload, logic, worked
from senseline.datasheet.sheets.hardware import core_sheet
from senseline.doa.rtl import MusicCore
from senseline.doa.rtl.music import model, rotations
from senseline.doa.rtl.music.core import sample_words, steering_words
from senseline.pictures import doa as pictures

_AZIMUTHS, _THRESHOLD, _SNAPSHOTS = (-20, 35), 0.25, 4


def _bearings(positions: np.ndarray, grid: np.ndarray) -> Table:
    azimuths = np.interp(positions, np.arange(len(grid)), grid)
    rows = [
        [str(rank), *(("NaN", "None") if np.isnan(position) else (f"{position:.3f}", f"{azimuth:.2f}°"))]
        for rank, (position, azimuth) in enumerate(zip(positions, azimuths, strict=True), 1)
    ]
    return Table(("Bearing", "As sent", "On this table"), rows, "That spectrum's bearings, deepest first.")


def music(core: MusicCore) -> Sheet:
    array, azimuths = doa.Array.linear(core.sensors, 0.5), _AZIMUTHS[: core.sensors - 1]
    samples = sample_words(doa.simulate(array, azimuths, 10, samples=core.samples, batch=_SNAPSHOTS, seed=0))
    grid = np.linspace(-90, 90, core.points)
    table = steering_words(array.steering(grid))
    trial = core.trial(samples, table, len(azimuths), _THRESHOLD)
    values, _, tags = core.read(trial.expected)
    spectra = model.run(samples, table, len(azimuths), _THRESHOLD).spectrum  # The core may not send them.

    summed = Call(model.covariance, samples)
    matrices, length = summed.result
    turned = Call(model.rotation, matrices[:, 0, 0, 0] - matrices[:, 1, 1, 0], matrices[:, 1, 0])
    split = Call(model.decompose, matrices)
    projected = Call(model.null_spectrum, split.result[1], table, len(azimuths))
    (cosine, sine), lowest = turned.result, int(projected.result[0].argmin())
    rows = [
        [str(rank), f"{scaled:,}", f"{value:.4g}"]
        for rank, (scaled, value) in enumerate(zip(split.result[0][0], values[0], strict=True), 1)
    ]
    trace, found = np.trace(matrices[0, ..., 0]), " and ".join(f"{each}°" for each in azimuths)
    turn = f"the cosine {cosine[0]:,} and the sine {sine[0, 0]:,}{sine[0, 1]:+,}j"
    specification = [
        worked(summed, f"The first snapshot's trace has {length[0]} bits, and is scaled to {trace:,}."),
        worked(turned, f"Its first rotation has {turn}, out of 65,536."),
        worked(split, Table(("Rank", "Scaled", "As sent"), rows, "The first snapshot's eigenvalues.")),
        worked(projected, f"Its lowest point is number {lowest}, at {projected.result[0, lowest]:,}."),
    ]
    caption = (
        f"The core's spectrum for simulated sources at {found}, on a table from -90° to 90°. Shaded regions "
        f"dip under the threshold of {_THRESHOLD}."
    )
    example: list[Block] = [picture("spectrum", pictures.tags(spectra[0], tags[0], _THRESHOLD), caption)]
    if core.bearings:
        example.append(_bearings(core.read_bearings(trial.expected)[0], grid))
    workload = Workload(core, trial, f"a steering table and {_SNAPSHOTS} snapshots", "A frame is a snapshot.")
    modules = [*logic(rotations.find, rotations.rotate), *specification]
    return core_sheet("MUSIC direction finder", core, workload, example, (), modules)
