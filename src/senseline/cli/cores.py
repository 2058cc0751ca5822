"""The register of cores. An entry here gives a core every ``senseline hw`` command."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from senseline import hw, io
from senseline.cli import options
from senseline.conv.rtl import ConvCore
from senseline.doa.rtl import PeaksCore
from senseline.io.errors import reading
from senseline.orb.rtl import FastCore, FrontendCore, MomentsCore
from senseline.orb.rtl.cores import ImageCore


def _image(
    core: ImageCore,
    image: Annotated[Path, typer.Argument(help="The frame to send.")],
    threshold: Annotated[int, typer.Option(help="Least FAST score of a corner.")] = 20,
    bits: options.Bits = None,
    range: options.Range = None,
) -> hw.Trial:
    return core.trial(io.read_image(image, bits=bits, range=range), threshold)


def _array(path: Path) -> np.ndarray:
    with reading(path), path.open("rb") as file:
        return np.lib.format.read_array(file)


def _spectra(
    core: PeaksCore,
    spectra: Annotated[Path, typer.Argument(help="An .npy file of null spectra, (..., points).")],
    threshold: Annotated[float, typer.Option(help="A point below this tags its region.")] = 0.25,
) -> hw.Trial:
    return core.trial(_array(spectra), threshold)


def _tensor(
    core: ConvCore,
    image: Annotated[Path, typer.Argument(help="An image, which is resized; or an .npy batch of inputs.")],
    bits: options.Bits = None,
    range: options.Range = None,
) -> hw.Trial:
    if image.suffix.lower() == ".npy":
        return core.trial(_array(image))
    if core.layer.inputs not in {1, 3}:
        raise ValueError(
            f"the layer takes {core.layer.inputs} channels, which an image lacks; give an .npy file"
        )
    picture = Image.fromarray(io.read_image(image, bits=bits, range=range, colour=core.layer.inputs == 3))
    pixels = np.atleast_3d(np.asarray(picture.resize(core.size[::-1]))).transpose(2, 0, 1)[None]
    return core.trial(core.from_pixels(pixels))


#: Each core, and what makes its trial for ``hw simulate``. That function's parameters join the command's.
CORES: dict[type[hw.Core], Callable[..., hw.Trial]] = {
    FastCore: _image,
    MomentsCore: _image,
    FrontendCore: _image,
    PeaksCore: _spectra,
    ConvCore: _tensor,
}
