"""Bearings over time in a recording: choosing the array, the estimator and the blocks."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline import arguments, io
from senseline.doa.array import Array
from senseline.doa.blocks import NO_CARRIER, AnyMusic, Track
from senseline.doa.geometry import FORMS, SPEED_OF_LIGHT, Geometry, geometry_of
from senseline.doa.grid import AmbiguityWarning
from senseline.doa.music import Music
from senseline.doa.wideband import BAND, SPEED_OF_SOUND, WidebandMusic
from senseline.files import PathLike

_AZIMUTH_STEP, _ELEVATION_STEP = 0.5, 2.5  # These are the degrees between the points of a given range.


def _grid(limits: Sequence[float] | None, step: float) -> ArrayLike | None:
    """Two numbers are the ends of a range, and more are the grid itself."""
    if limits is None or len(limits) != 2:
        return limits
    low, high = limits
    if not 0 <= high - low <= 360:
        raise ValueError(f"a range goes upwards by at most 360°, as in -30 30, not from {low:g} to {high:g}")
    return np.linspace(low, high, math.ceil((high - low) / step) + 1)


def _channels(picked: Sequence[int] | None, recording: io.Recording) -> list[int]:
    channels = list(range(recording.channels) if picked is None else picked)
    if len(set(channels)) < len(channels) or not set(channels) <= set(range(recording.channels)):
        raise ValueError(f"--channels must be distinct, from 0 to {recording.channels - 1}")
    return channels


def _geometry(array: Array | PathLike | None, recording: io.Recording, channels: list[int]) -> Geometry:
    if array is None:
        if recording.positions is None:
            raise ValueError(f"the recording does not say where its sensors are; give --array {FORMS}")
        array = Array(recording.positions[channels])
    geometry = geometry_of(array)
    if (sensors := len(geometry.array)) != len(channels):
        advice = "check --array, or choose with --channels"
        if sensors == (recording.snapshot or len(recording)):
            advice = "its axes seem swapped: samples go last"
        raise ValueError(
            f"the recording has {len(channels):,} channel{'s' * (len(channels) != 1)} and the array "
            f"{sensors} sensors; {advice}"
        )
    return geometry


def _usual_block(recording: io.Recording, sample_rate: float | None) -> int:
    """Half a second of sound. For radio, a snapshot as saved, or enough for about a thousand blocks."""
    if recording.snapshot:
        return recording.snapshot
    if sample_rate and not recording.is_complex:
        return round(sample_rate / 2)
    return 2 ** min(max((len(recording) // 1000).bit_length(), 10), 18)


def _complex_gains(gains: ArrayLike | None, phases: ArrayLike | None, channels: int) -> np.ndarray:
    sizes, degrees = (
        np.ones(channels) if gains is None else gains,
        np.zeros(channels) if phases is None else phases,
    )
    if not np.shape(sizes) == np.shape(degrees) == (channels,):
        raise ValueError(f"--gains and --phases take {channels} numbers, one for each channel")
    return np.asarray(sizes) * np.exp(1j * np.radians(degrees))


def _noting_ambiguity(make: Callable[..., AnyMusic], notes: list[str], *settings: float) -> AnyMusic:
    with warnings.catch_warnings(action="ignore", category=AmbiguityWarning):
        estimator = make(*settings)
    if estimator.ambiguity and not any("ambiguous" in note for note in notes):
        notes.append(f"{estimator.ambiguity} (--azimuths FROM TO)")
    return estimator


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
    azimuths: Sequence[float] | None = None,
    elevations: Sequence[float] | None = None,
    carrier: float | None = None,
    forward_backward: bool = False,
    subarrays: int = 1,
    remove_dc: bool | None = None,
    band: tuple[float, float] = BAND,
    speed: float = SPEED_OF_SOUND,
    backend: str = "cpu",
    threads: int | None = None,
) -> Track:
    """Return the bearings in a recording as an iterable of `Block`, which reads it once, in flat memory.

    Complex samples go to `Music`, and real ones to `WidebandMusic`. A block of bad samples becomes a gap.

    Parameters
    ----------
    recording
        From `io.open_recording`, or a name for that.
    array
        An `Array` in metres, a short form such as ``"line:8:0.5wl"``, or a file of positions. By default it
        is the recording's own.
    block, whole
        The samples in each block, or whether to pool them all into one. By default a block is half a second
        of sound, a saved snapshot, or at least 1,024 samples.
    sources
        How many to look for. By default they are counted for radio, and it is one for sound.
    sample_rate, carrier
        In hertz. They replace the recording's own.
    channels
        Those that belong to the sensors, in the array's order.
    gains, phases
        Each channel's gain, and its phase in degrees, which are both taken out.
    azimuths, elevations
        The two ends of the range to search, in degrees, or a whole grid.
    remove_dc
        Whether to subtract each block's mean from complex samples. By default that is done for integer SigMF.
    forward_backward, subarrays, band, speed, backend, threads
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
        raise ValueError("give --whole or --block, not both")
    used, notes = _channels(channels, recording), list(recording.notes)
    geometry = _geometry(array, recording, used)
    rate = (
        recording.sample_rate if sample_rate is None else arguments.real("sample_rate", sample_rate, 0, 1e15)
    )
    carrier = None if carrier is None else arguments.real("carrier", carrier, 0, 1e18)
    shared: dict[str, Any] = {
        "azimuths": _grid(azimuths, _AZIMUTH_STEP),
        "elevations": _grid(elevations, _ELEVATION_STEP),
        "gains": _complex_gains(gains, phases, len(used)),
        "backend": backend,
        "threads": threads,
    }
    if recording.is_complex:
        if (tuple(band), speed) != (BAND, SPEED_OF_SOUND):
            raise ValueError("the samples are complex, as for radio; --band and --speed are for real ones")
        shared |= {"sources": sources, "forward_backward": forward_backward, "subarrays": subarrays}
    else:
        if carrier or forward_backward or subarrays > 1 or geometry.in_wavelengths:
            raise ValueError(
                "the samples are real, as for sound; a carrier, wavelengths and averaging are for "
                "complex ones"
            )
        if not rate:
            raise ValueError("the recording does not give its sample rate; give --sample-rate")
        shared |= {"sources": 1 if sources is None else sources, "band": band, "speed": speed}
    make = partial(Music if recording.is_complex else WidebandMusic, geometry.array, **shared)
    cached = lru_cache(maxsize=64)(partial(_noting_ambiguity, make, notes))

    def estimator(own_carrier: float | None) -> AnyMusic | None:
        if not recording.is_complex or geometry.in_wavelengths:
            return cached(1.0 if recording.is_complex else rate)
        return cached(SPEED_OF_LIGHT / frequency) if (frequency := carrier or own_carrier) else None

    if not (first := next(filter(None, (estimator(each.carrier) for each in recording.segments)), None)):
        raise ValueError(NO_CARRIER)
    size = _usual_block(recording, rate) if block is None else arguments.integer("block", block, 1, 2**200)
    if size < first.least_samples and not whole:
        raise ValueError(
            f"blocks of {size} samples are too short; give --block {first.least_samples} or more"
        )
    centred = recording.is_complex and (recording.has_offset if remove_dc is None else remove_dc)
    return Track(recording, used, geometry, rate, None if whole else size, centred, estimator, notes)
