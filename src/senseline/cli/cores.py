"""The register of cores. An entry here gives a core every ``senseline hw`` command."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from senseline import hw, io
from senseline.cli import options
from senseline.orb.rtl import FastCore, FrontendCore, MomentsCore
from senseline.orb.rtl.cores import ImageCore


def _image(
    core: ImageCore,
    image: Annotated[Path, typer.Argument(help="The frame to send.")],
    threshold: Annotated[int, typer.Option(help="Least FAST score of a corner.")] = 20,
    bits: options.Bits = None,
) -> hw.Trial:
    return core.trial(io.read_image(image, bits=bits), threshold)


#: Each core, and what makes its trial for ``hw simulate``. That function's parameters join the command's.
CORES: dict[type[hw.Core], Callable[..., hw.Trial]] = {
    FastCore: _image,
    MomentsCore: _image,
    FrontendCore: _image,
}
