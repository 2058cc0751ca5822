"""The register of cores. An entry here gives a core every ``senseline hw`` command."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from senseline import hw, io
from senseline.cli import options
from senseline.doa.rtl import PeaksCore
from senseline.io.errors import reading
from senseline.orb.rtl import FastCore, FrontendCore, MomentsCore
from senseline.orb.rtl.cores import ImageCore


def _image(
    core: ImageCore,
    image: Annotated[Path, typer.Argument(help="The frame to send.")],
    threshold: Annotated[int, typer.Option(help="Least FAST score of a corner.")] = 20,
    bits: options.Bits = None,
) -> hw.Trial:
    return core.trial(io.read_image(image, bits=bits), threshold)


def _spectra(
    core: PeaksCore,
    spectra: Annotated[Path, typer.Argument(help="An .npy file of null spectra, (..., points).")],
    threshold: Annotated[float, typer.Option(help="A point below this tags its region.")] = 0.25,
) -> hw.Trial:
    with reading(spectra), spectra.open("rb") as file:
        return core.trial(np.lib.format.read_array(file), threshold)


#: Each core, and what makes its trial for ``hw simulate``. That function's parameters join the command's.
CORES: dict[type[hw.Core], Callable[..., hw.Trial]] = {
    FastCore: _image,
    MomentsCore: _image,
    FrontendCore: _image,
    PeaksCore: _spectra,
}
