"""The one list of kernels and cores. An entry here gives one its datasheet, and a core every ``hw`` command.

The parameters of the functions in this file become options of those commands. Each is annotated with its
description, and one without a default is an argument.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from PIL import Image

from senseline import boxes, hw, io
from senseline.conv.rtl import ConvCore
from senseline.doa.rtl import MusicCore, PeaksCore
from senseline.doa.rtl.music.recording_input import recording_trial
from senseline.io.errors import reading
from senseline.orb import Parameters
from senseline.orb.features.settings import (
    FeatureCount,
    Levels,
    MinThreshold,
    ScaleFactor,
    Threshold,
    extractor_settings,
)
from senseline.orb.rtl import FastCore, FrontendCore, MomentsCore, OrbCore
from senseline.orb.rtl.parameters import ImageCore

_Bits = Annotated[int | None, "How many bits the values of a deep image use."]
_Range = Annotated[tuple[float, float] | None, "The values of an image that become black and white."]


class KernelEntry(NamedTuple):
    """A kernel that is only software.

    Attributes
    ----------
    summary
        One line that says what it is.
    sheet
        The file under ``datasheet/sheets`` that has a function of the kernel's name.
    settings
        A function that returns its own arguments, which are the settings of the datasheet.
    """

    summary: str
    sheet: str
    settings: Callable[..., dict[str, Any]]


class CoreEntry(NamedTuple):
    """A hardware core.

    Attributes
    ----------
    kind
        Its class, whose fields are its parameters.
    sheet
        The file under ``datasheet/sheets`` that has a function of the core's name.
    read_trial
        A function from a core and a file to that core's input and the output that it must give.
    """

    kind: type[hw.Core]
    sheet: str
    read_trial: Callable[..., hw.Trial]


def _music_settings(
    sensors: Annotated[int, "How many sensors the worked example's line array has."] = 8,
    sources: Annotated[int | None, "How many sources to look for. By default they are counted."] = None,
) -> dict[str, Any]:
    return dict(locals())


def _box_settings(
    pitch: Annotated[float | None, "The distance between characters. By default it is estimated."] = None,
    tolerance: Annotated[float, "How near a false box comes to its neighbours."] = boxes.TOLERANCE,
    ratio: Annotated[float, "The neighbours' gap must be under this times the pitch."] = boxes.RATIO,
) -> dict[str, Any]:
    return dict(locals())


def _image_trial(
    core: ImageCore,
    image: Annotated[Path, "The image to send as a frame."],
    threshold: Threshold = 20,
    bits: _Bits = None,
    range: _Range = None,
) -> hw.Trial:
    return core.trial(io.read_image(image, bits=bits, range=range), threshold)


def _features_trial(
    core: OrbCore,
    image: Annotated[Path, "The image to extract features from."],
    n_features: FeatureCount = Parameters.n_features,
    scale_factor: ScaleFactor = Parameters.scale_factor,
    n_levels: Levels = Parameters.n_levels,
    threshold: Threshold = Parameters.threshold,
    min_threshold: MinThreshold = Parameters.min_threshold,
    bits: _Bits = None,
    range: _Range = None,
) -> hw.Trial:
    settings = extractor_settings(n_features, scale_factor, n_levels, threshold, min_threshold)
    return core.trial(io.read_image(image, bits=bits, range=range), **settings)


def _read_array(path: Path) -> np.ndarray:
    with reading(path), path.open("rb") as file:
        return np.lib.format.read_array(file)


def _spectra_trial(
    core: PeaksCore,
    spectra: Annotated[Path, "An .npy file of null spectra, (..., points)."],
    threshold: Annotated[float, "A point below this level tags its region."] = 0.25,
) -> hw.Trial:
    return core.trial(_read_array(spectra), threshold)


def _recording_trial(
    core: MusicCore,
    recording: Annotated[Path, "Complex samples: SigMF, KrakenSDR frames or .npy."],
    array: Annotated[str | None, "The array, as for senseline doa. By default it is the file's own."] = None,
    carrier: Annotated[float | None, "The tuned frequency in hertz, in place of the file's."] = None,
    sources: Annotated[int, "How many sources to look for."] = 1,
    threshold: Annotated[float, "A point below this level tags its region."] = 0.25,
    snapshots: Annotated[int, "The most snapshots to send, from the start."] = 16,
) -> hw.Trial:
    return recording_trial(core, io.open_recording(recording), array, carrier, sources, threshold, snapshots)


def _tensor_trial(
    core: ConvCore,
    image: Annotated[Path, "An image, which is resized; or an .npy batch of inputs."],
    bits: _Bits = None,
    range: _Range = None,
) -> hw.Trial:
    if image.suffix.lower() == ".npy":
        return core.trial(_read_array(image))
    if core.layer.inputs not in {1, 3}:
        raise ValueError(
            f"the layer takes {core.layer.inputs} channels, which an image lacks; give an .npy file"
        )
    picture = Image.fromarray(io.read_image(image, bits=bits, range=range, colour=core.layer.inputs == 3))
    pixels = np.atleast_3d(np.asarray(picture.resize(core.size[::-1]))).transpose(2, 0, 1)[None]
    return core.trial(core.from_pixels(pixels))


KERNELS = {
    "orb": KernelEntry("ORB-SLAM3's extractor, and matching.", "extractor", extractor_settings),
    "music": KernelEntry("Direction finding, narrowband and wideband.", "music", _music_settings),
    "boxes": KernelEntry("The rule that drops false character detections.", "boxes", _box_settings),
}
CORES = {
    entry.kind.name: entry
    for entry in (
        CoreEntry(OrbCore, "orb_core", _features_trial),
        CoreEntry(FastCore, "corners", _image_trial),
        CoreEntry(MomentsCore, "corners", _image_trial),
        CoreEntry(FrontendCore, "corners", _image_trial),
        CoreEntry(MusicCore, "music_core", _recording_trial),
        CoreEntry(PeaksCore, "peaks", _spectra_trial),
        CoreEntry(ConvCore, "conv", _tensor_trial),
    )
}
#: The cores by the names of their datasheets, which must differ from those of the kernels.
CORE_SHEETS = {f"{name}-core" if name in KERNELS else name: entry for name, entry in CORES.items()}
