"""Bearings over time in a recording: choosing the array, the estimator and the blocks."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from senseline import io
from senseline._base import arguments, wording
from senseline._base.files import PathLike
from senseline.backends import Backend
from senseline.doa.common.array import SPEED_OF_SOUND, Array
from senseline.doa.estimation.base import Estimator
from senseline.doa.radio import channels as channelling
from senseline.doa.radio.gains import calibrate, load_calibration
from senseline.doa.radio.music import Music
from senseline.doa.recordings.array_spec import FORMS, Geometry, geometry_of
from senseline.doa.recordings.estimators import RadioOptions, Request, Search, SoundOptions, estimator_for
from senseline.doa.recordings.run import Unusable, Walk

_AZIMUTH_STEP, _ELEVATION_STEP = 0.5, 2.5  # The degrees between the points of a given range.


def _grid(limits: Sequence[float] | None, step: float) -> ArrayLike | None:
    """Return the grid for `limits`. Two numbers are the ends of a range, and more are the grid itself."""
    if limits is None or len(limits) != 2:
        return limits
    low, high = limits
    if not 0 <= high - low <= 360:
        raise ValueError(f"a range goes upwards by at most 360°, as in -30 30, not from {low:g} to {high:g}")
    return np.linspace(low, high, math.ceil((high - low) / step) + 1)


def _channels(picked: Sequence[int] | None, recording: io.Recording) -> list[int]:
    channels = list(range(recording.channels) if picked is None else picked)
    if len(set(channels)) < len(channels) or not set(channels) <= set(range(recording.channels)):
        raise ValueError(f"`channels=` must be distinct, from 0 to {recording.channels - 1}")
    return channels


def _geometry(array: Array | PathLike | None, recording: io.Recording, channels: list[int]) -> Geometry:
    if array is None:
        if recording.positions is None:
            raise ValueError(f"the recording does not say where its sensors are; give `array=` as {FORMS}")
        array = Array(recording.positions[channels])
    geometry = geometry_of(array)
    if (sensors := len(geometry.array)) != len(channels):
        advice = "check `array=`, or choose with `channels=`"
        if sensors == (recording.snapshot or len(recording)):
            advice = "its axes seem swapped: samples go last"
        raise ValueError(
            f"the recording has {wording.count(len(channels), 'channel')} and the array "
            f"{sensors} sensors; {advice}"
        )
    return geometry


def _usual_block(recording: io.Recording, sample_rate: float | None) -> int:
    """Return the samples in a block, if none is given.

    It is half a second of sound. For radio it is a snapshot as saved, a thousandth of a file, or about 0.1 s
    of a stream.
    """
    if recording.snapshot:
        return recording.snapshot
    if sample_rate and not recording.is_complex:
        return round(sample_rate / 2)
    samples = int((sample_rate or 0) / 20) if recording.stream else len(recording) // 1000
    return 2 ** min(max(samples.bit_length(), 10), 18)


def _complex_gains(gains: ArrayLike | None, phases: ArrayLike | None, channels: int) -> np.ndarray:
    sizes = np.ones(channels) if gains is None else gains
    degrees = np.zeros(channels) if phases is None else phases
    if not np.shape(sizes) == np.shape(degrees) == (channels,):
        raise ValueError(f"`gains=` and `phases=` take {channels} numbers, one for each channel")
    return np.asarray(sizes) * np.exp(1j * np.radians(degrees))


def _first_estimator(estimator: Callable[[float | None], Estimator], recording: io.Recording) -> Estimator:
    """Return the first usable segment's estimator. Making it shows any fault in the options at once."""
    errors = []
    for carrier in dict.fromkeys(segment.carrier for segment in recording.segments) or [None]:
        try:
            return estimator(carrier)
        except Unusable as error:
            errors.append(error)
    raise errors[0]


def track(
    recording: io.Recording | PathLike,
    array: Array | PathLike | None = None,
    block: int | None = None,
    *,
    whole: bool = False,
    sources: int | None = None,
    sample_rate: float | None = None,
    channels: Sequence[int] | None = None,
    gains: ArrayLike | None = None,
    phases: ArrayLike | None = None,
    calibration: PathLike | None = None,
    squelch: float | None = None,
    azimuths: Sequence[float] | None = None,
    elevations: Sequence[float] | None = None,
    carrier: float | None = None,
    tune: float | None = None,
    bandwidth: float | None = None,
    survey: bool = False,
    forward_backward: bool = False,
    subarrays: int = 1,
    remove_dc: bool | None = None,
    band: tuple[float, float] | None = None,
    speed: float = SPEED_OF_SOUND,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> Walk:
    """Return the bearings in a recording as an iterable of `Block`, which reads it once, in flat memory.

    Complex samples go to `Music`, and real ones to `Talkers`, or with `elevations` to `WidebandMusic`. A
    block of bad samples becomes a gap.

    Parameters
    ----------
    recording
        From `io.open_recording` or `io.open_stream`, or the name of a file.
    array
        An `Array` in metres, a short form such as ``"line:8:0.5wl"``, or a file of positions. By default it
        is the recording's own.
    block, whole
        The samples in each block, or whether to pool them all into one. By default a block is half a second
        of sound, a saved snapshot, or at least 1,024 samples.
    sources
        How many to look for. By default they are counted.
    sample_rate, carrier
        In hertz. They replace the recording's own.
    channels
        Those that belong to the sensors, in the array's order.
    gains, phases, calibration
        Each channel's gain and its phase in degrees, or a file of both. They are taken out.
    azimuths, elevations
        The two ends of the range to search, in degrees, or a whole grid.
    tune, bandwidth, survey
        As for `Channels`: the one channel to take, in hertz, or whether to find all that are occupied.
    squelch, remove_dc, forward_backward, subarrays, band, speed, backend, threads
        As for the estimators.

    Raises
    ------
    ValueError
        If the options do not fit the recording, or it lacks a fact that is not given. Iterating raises it if
        the recording turns out to be damaged, or has no usable block.

    Examples
    --------
    >>> from senseline import doa, io
    >>> files = doa.simulate_recording("test.sigmf-meta", "line:8:0.5wl", [-20, 35], samples=2048)
    >>> for block in doa.track(io.open_recording("test.sigmf-meta")):
    ...     print(block.sample, [round(azimuth) for azimuth in block.azimuth])
    0 [-20, 35]
    1024 [-20, 35]
    """
    recording = recording if isinstance(recording, io.Recording) else io.open_recording(recording)
    if whole and block:
        raise ValueError("give `whole=True` or `block=`, not both")
    used = _channels(channels, recording)
    geometry = _geometry(array, recording, used)
    rate = (
        recording.sample_rate if sample_rate is None else arguments.real("sample_rate", sample_rate, 0, 1e15)
    )
    carrier = None if carrier is None else arguments.real("carrier", carrier, 0, 1e18)
    if calibration is not None:
        if gains is not None or phases is not None:
            raise ValueError("give `calibration=`, or `gains=` and `phases=`, not both")
        if len(gains := load_calibration(calibration)) != len(used):
            raise ValueError(f"{calibration} is for {len(gains)} channels, and the array has {len(used)}")
    search = Search(
        azimuths=_grid(azimuths, _AZIMUTH_STEP),
        gains=_complex_gains(gains, phases, len(used)),
        squelch=squelch,
        backend=backend,
        threads=threads,
    )
    is_tuned = tune is not None or bandwidth is not None
    if survey and is_tuned:
        raise ValueError("give `survey=True`, or `tune=` and `bandwidth=`, not both")
    size = _usual_block(recording, rate) if block is None else arguments.integer("block", block, 1, 2**200)
    is_for_radio = (
        carrier or survey or is_tuned or forward_backward or subarrays > 1 or geometry.in_wavelengths
    )
    if recording.is_complex and (band is not None or speed != SPEED_OF_SOUND):
        raise ValueError("the samples are complex, as for radio; `band=` and `speed=` are for real ones")
    if is_for_radio and not recording.is_complex:
        raise ValueError(
            "the samples are real, as for sound; a carrier, channels in frequency, wavelengths and "
            "averaging are for complex ones"
        )
    split = None
    if survey or is_tuned:
        size = block or channelling.usual_block(rate or 1, bandwidth and abs(bandwidth))
        longest = max((each.length for each in recording.segments), default=size)
        split = longest if whole else min(size, longest)
    radio = RadioOptions(forward_backward, subarrays, remove_dc, tune, bandwidth, split)
    grid, sound = _grid(elevations, _ELEVATION_STEP), SoundOptions(band, speed)
    request = Request(geometry, rate, recording.is_complex, sources, grid, search, radio, sound)
    cached = lru_cache(maxsize=64)(partial(estimator_for, request))

    def estimator(own_carrier: float | None) -> Estimator:
        return cached(carrier or own_carrier)

    if size < (least := _first_estimator(estimator, recording).least_samples) and not whole:
        raise ValueError(f"blocks of {size} samples are too short; give `block={least}` or more")
    return Walk(recording, used, geometry, rate, None if whole else size, estimator, request.notes)


def calibrate_recording(
    recording: io.Recording | PathLike,
    array: Array | PathLike | None,
    azimuth: float,
    *,
    elevation: float = 0,
    channels: Sequence[int] | None = None,
    carrier: float | None = None,
) -> np.ndarray:
    """Return the gains that `calibrate` finds in a whole recording. The other arguments are as for `track`.

    Raises
    ------
    ValueError
        As those two do, or if the recording is of sound, or its carrier changes.
    """
    walk = track(recording, array, whole=True, channels=channels, carrier=carrier)
    music = _first_estimator(walk.estimator, walk.recording)
    if not isinstance(music, Music):
        raise ValueError("calibration needs complex samples; a microphone's phase depends on the frequency")
    if not carrier and len({segment.carrier for segment in walk.recording.segments}) > 1:
        raise ValueError("the carrier changes during the recording, and the gains would change with it")
    pieces = (piece for segment in walk.segments(1 << 16) for piece in walk.pieces(segment))
    return calibrate(music.array, pieces, azimuth, music.wavelength, elevation=elevation)
