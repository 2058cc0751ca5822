"""From the options of ``senseline doa``, and what the recording says, to estimators."""

import math
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from senseline import doa
from senseline.cli import arrays
from senseline.cli.console import count
from senseline.cli.options import numbers
from senseline.cli.tracking import AnyMusic
from senseline.io.segments import Recording


def span(limits: tuple[float, float] | None, step: float) -> np.ndarray | None:
    if limits is None:
        return None
    if not 0 <= limits[1] - limits[0] <= 360:
        raise ValueError(
            f"a range goes upwards by at most 360°, as in -30 30, not from {limits[0]:g} to {limits[1]:g}"
        )
    return np.linspace(*limits, math.ceil((limits[1] - limits[0]) / step) + 1)


def geometry(text: str | None, recording: Recording, picked: str | None) -> tuple[arrays.Geometry, list[int]]:
    """The array, and the channels that belong to its sensors."""
    channels = numbers("channels", picked, int) if picked else range(recording.channels)
    if picked and (
        len(set(channels)) < len(channels) or not all(0 <= n < recording.channels for n in channels)
    ):
        raise ValueError(f"--channels must be distinct, from 0 to {recording.channels - 1}")
    if text:
        geometry = arrays.parse(text)
    elif recording.positions is not None:
        geometry = arrays.Geometry(doa.Array(recording.positions[list(channels)]))
    else:
        raise ValueError(f"the recording does not say where its sensors are; give --array {arrays.HELP}")
    sensors = len(geometry.array)
    if len(channels) != sensors:
        swapped = sensors == (recording.snapshot or len(recording))
        advice = (
            "its axes seem swapped: samples go last"
            if swapped
            else "check --array, or choose with --channels"
        )
        raise ValueError(
            f"the recording has {count(len(channels), 'channel')} and the array {sensors} sensors; {advice}"
        )
    return geometry, list(channels)


def usual_block(recording: Recording, rate: float | None) -> int:
    """Half a second of sound. For radio, a snapshot as saved, or enough for about a thousand blocks."""
    if recording.snapshot:
        return recording.snapshot
    if rate and not recording.is_complex:
        return round(rate / 2)
    return 2 ** min(max((len(recording) // 1000).bit_length(), 10), 18)


def calibration(gains: str | None, phases: str | None, channels: int) -> np.ndarray:
    """Each channel's complex gain."""
    sizes = numbers("gains", gains, float) if gains else [1] * channels
    degrees = numbers("phases", phases, float) if phases else [0] * channels
    if not len(sizes) == len(degrees) == channels:
        raise ValueError(f"--gains and --phases take {channels} numbers, one for each channel")
    return np.array(sizes) * np.exp(1j * np.radians(degrees))


def estimators(
    geometry: arrays.Geometry,
    is_complex: bool,
    carrier: float | None,
    rate: float | None,
    settings: dict[str, Any],
    notes: list[str],
) -> Callable[[float | None], AnyMusic]:
    """A function from a segment's own carrier to its estimator. Any ambiguity is added to `notes`."""

    @lru_cache(maxsize=64)
    def at(wavelength: float | None) -> AnyMusic:
        with warnings.catch_warnings(action="ignore", category=doa.AmbiguityWarning):
            if wavelength:
                made: AnyMusic = doa.Music(geometry.array, wavelength, **settings)
            elif rate:
                made = doa.WidebandMusic(geometry.array, rate, **settings)
            else:
                raise ValueError("the recording does not give its sample rate; give --sample-rate")
        if made.ambiguity and not any("ambiguous" in note for note in notes):
            notes.append(f"{made.ambiguity} (--azimuths FROM TO)")
        return made

    def estimator(own: float | None) -> AnyMusic:
        if not is_complex or geometry.in_wavelengths:
            return at(1.0 if is_complex else None)
        if not (frequency := carrier or own):
            raise ValueError(
                "the recording does not give its carrier; give --carrier, or wavelengths: line:8:0.5wl"
            )
        return at(arrays.LIGHT / frequency)

    return estimator
