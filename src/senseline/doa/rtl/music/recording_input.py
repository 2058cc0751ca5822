"""The start of a recording as a trial of the ``music`` core."""

import numpy as np

from senseline import io
from senseline._base import arguments
from senseline.doa.common.array import SPEED_OF_LIGHT, Array
from senseline.doa.radio.music import Music
from senseline.doa.recordings.array_spec import FORMS, geometry_of
from senseline.doa.rtl.music.core import MusicCore
from senseline.hw.core import Trial


def _steering(
    core: MusicCore, recording: io.Recording, array: str | None, carrier: float | None
) -> np.ndarray:
    """Return the array's responses at the core's number of points, over the range that `Music` searches."""
    own = None if recording.positions is None else Array(recording.positions)
    if not (given := array or own):
        raise ValueError(f"the recording does not say where its sensors are; give `array=` as {FORMS}")
    geometry = geometry_of(given)
    if len(geometry.array) != core.sensors:
        raise ValueError(f"the array has {len(geometry.array)} sensors, and the core {core.sensors}")
    if not (geometry.in_wavelengths or carrier):
        raise ValueError(
            "the recording does not give its carrier; give `carrier=`, or the array in wavelengths"
        )
    wavelength = (
        1.0 if geometry.in_wavelengths else SPEED_OF_LIGHT / arguments.real("carrier", carrier, 0, 1e15)
    )
    searched = Music(geometry.array, wavelength, backend="reference").azimuths
    if geometry.array.broadside() is None:
        azimuths = np.linspace(0, 360, core.points, endpoint=False)
    else:
        azimuths = np.linspace(searched[0], searched[-1], core.points)
    return geometry.array.steering(azimuths, 0, wavelength)


def recording_trial(
    core: MusicCore,
    recording: io.Recording,
    array: str | None,
    carrier: float | None,
    sources: int,
    threshold: float,
    snapshots: int,
) -> Trial:
    """Return the trial of up to that many `snapshots` from the start of a recording's first segment."""
    if not recording.is_complex:
        raise ValueError("the music core takes complex samples, and these are real")
    if recording.channels != core.sensors:
        raise ValueError(
            f"the recording has {recording.channels} channels; give `sensors={recording.channels}`"
        )
    length = recording.segments[0].length if recording.segments else 0
    if not (count := min(arguments.integer("snapshots", snapshots, 1, 10_000), length // core.samples)):
        raise ValueError(
            f"the recording starts with {length} samples, under a snapshot; give fewer `samples=`"
        )
    segment = recording.segments[0]
    samples = segment.read(0, count * core.samples).reshape(core.sensors, count, core.samples).swapaxes(0, 1)
    return core.trial(
        samples, _steering(core, recording, array, carrier or segment.carrier), sources, threshold
    )
