"""The sheet of the ``peaks`` core."""

import numpy as np

from senseline import doa
from senseline.datasheet.document import Code, Table
from senseline.datasheet.draw.flowcharts import picture
from senseline.datasheet.extract.functions import Call
from senseline.datasheet.sheet import Sheet, Workload, worked
from senseline.datasheet.sheets.hardware import core_sheet
from senseline.doa.rtl import PeaksCore
from senseline.pictures import doa as pictures

_AZIMUTHS, _THRESHOLD = (-20, 35), 0.25
_MOST_LISTED = 64


def _spectrum(points: int) -> np.ndarray:
    array, grid = doa.Array.linear(8, 0.5), np.linspace(-90, 90, max(points, 3))
    music = doa.Music(array, azimuths=grid, backend="reference")
    return music.spectrum(doa.simulate(array, _AZIMUTHS, 10, seed=0))[0, :points]


def peaks(core: PeaksCore) -> Sheet:
    spectrum = _spectrum(core.points)
    scanned = Call(doa.scan, spectrum, _THRESHOLD, core.region, backend="reference")
    found = Call(doa.find, spectrum, scanned.result, _THRESHOLD, core.region, backend="reference")
    minima = [
        (
            str(index // core.region),
            str(index),
            *(f"{value:.4f}" for value in spectrum[index - 1 : index + 2]),
        )
        for index in found.result[found.result > 1][:_MOST_LISTED]
    ]
    first_tags = [Code(" ".join(map(str, call.result[:_MOST_LISTED]))) for call in (scanned, found)]
    interfaces = [
        worked(
            scanned,
            f"{scanned.result.sum():,} of that spectrum's {core.regions:,} regions are tagged. The tags "
            "begin:",
            first_tags[0],
        ),
        worked(
            found,
            Table(("Region", "Minimum", "Point before", "Its value", "Point after"), minima),
            "The tags now begin:",
            first_tags[1],
        ),
    ]
    caption = (
        f"The null spectrum of simulated sources at {_AZIMUTHS[0]}° and {_AZIMUTHS[1]}°, from -90° to 90°. "
        f"Shaded regions dip under the threshold of {_THRESHOLD}, and are tagged 1 unless an index stands "
        "above them."
    )
    example = [picture("tags", pictures.tags(spectrum, found.result, _THRESHOLD), caption)]
    workload = Workload(core, core.trial(spectrum, _THRESHOLD), f"a spectrum of {core.points:,} points")
    return core_sheet("MUSIC spectrum search", core, workload, example, interfaces)
