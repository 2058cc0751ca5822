"""The table of estimators that `track` chooses from, and how each is made from its options."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from senseline.backends import Backend
from senseline.doa.common.array import SPEED_OF_LIGHT, Array
from senseline.doa.common.grid import AmbiguityWarning
from senseline.doa.estimation.base import Estimator
from senseline.doa.radio.channels import Channels
from senseline.doa.radio.music import Music
from senseline.doa.recordings.array_spec import Geometry
from senseline.doa.recordings.run import Unusable
from senseline.doa.sound.talkers import Talkers
from senseline.doa.sound.wideband import BAND, WidebandMusic


class Search(TypedDict):
    """The options that every estimator takes."""

    azimuths: ArrayLike | None
    gains: ArrayLike
    squelch: float | None
    backend: Backend
    threads: int | None


@dataclass(frozen=True)
class RadioOptions:
    """The options for complex samples. If `split` is set, the band is split for blocks of that length."""

    forward_backward: bool
    subarrays: int
    remove_dc: bool | None
    tune: float | None
    bandwidth: float | None
    split: int | None


@dataclass(frozen=True)
class SoundOptions:
    """The options for real samples."""

    band: tuple[float, float] | None
    speed: float


@dataclass(frozen=True)
class Request:
    """All that an estimator is made from, besides the carrier. Any doubts about it are added to `notes`."""

    geometry: Geometry
    sample_rate: float | None
    is_complex: bool
    sources: int | None
    elevations: ArrayLike | None
    search: Search
    radio: RadioOptions
    sound: SoundOptions
    notes: list[str] = field(default_factory=list)

    def note_ambiguity(self, text: str) -> None:
        """Add a note on ambiguous directions, unless there is one from another carrier."""
        if not any("ambiguous" in note for note in self.notes):
            self.notes.append(f"{text} (`azimuths=(FROM, TO)`)")

    def known_rate(self) -> float:
        """Return the sample rate, or raise ValueError if there is none."""
        if not self.sample_rate:
            raise ValueError("the recording does not give its sample rate; give `sample_rate=`")
        return self.sample_rate


def _music(request: Request, carrier: float | None) -> Music:
    geometry, radio = request.geometry, request.radio
    if not (carrier or geometry.in_wavelengths):
        raise Unusable(
            "the recording does not give its carrier; give `carrier=`, or wavelengths: line:8:0.5wl"
        )
    wavelength = SPEED_OF_LIGHT / carrier if carrier else 1.0
    music = Music(
        Array(geometry.array.positions * wavelength) if geometry.in_wavelengths else geometry.array,
        wavelength,
        sources=request.sources,
        elevations=request.elevations,
        forward_backward=radio.forward_backward,
        subarrays=radio.subarrays,
        remove_dc=radio.remove_dc,
        sample_rate=request.sample_rate if carrier else None,
        **request.search,
    )
    if request.search["azimuths"] is None and (span := np.ptp(music.azimuths)) < 179:
        request.note_ambiguity(
            f"the sensors are over half a wavelength apart, so only {span / 2:.1f}° either side of "
            "broadside is searched; a source beyond that is ambiguous, and appears inside"
        )
    return music


def _channels(request: Request, carrier: float | None) -> Channels:
    music, rate, radio = _music(request, carrier), request.known_rate(), request.radio
    if radio.tune is not None and not carrier:
        raise Unusable("`tune=` needs the carrier; give `carrier=`")
    try:
        return Channels(music, rate, carrier, tune=radio.tune, bandwidth=radio.bandwidth, block=radio.split)
    except ValueError as error:  # The receiver may be retuned, so that the channel is in only some segments.
        raise Unusable(error) from error


def _wideband(request: Request, _: float | None) -> WidebandMusic:
    return WidebandMusic(
        request.geometry.array,
        request.known_rate(),
        request.sound.band or BAND,
        request.sources or 1,
        speed=request.sound.speed,
        elevations=request.elevations,
        **request.search,
    )


def _talkers(request: Request, _: float | None) -> Talkers:
    array, rate, sound = request.geometry.array, request.known_rate(), request.sound
    return Talkers(array, rate, sound.band, request.sources, speed=sound.speed, **request.search)


class Choice(NamedTuple):
    """Whether an estimator suits a request, and how it is made for a carrier."""

    suits: Callable[[Request], bool]
    make: Callable[[Request, float | None], Estimator]


#: The first that suits is chosen.
ESTIMATORS = [
    Choice(lambda request: request.is_complex and request.radio.split is not None, _channels),
    Choice(lambda request: request.is_complex, _music),
    Choice(lambda request: request.elevations is not None, _wideband),
    Choice(lambda request: True, _talkers),
]


def estimator_for(request: Request, carrier: float | None) -> Estimator:
    """Return the estimator for the segments that have this `carrier`, or raise `Unusable`."""
    make = next(make for suits, make in ESTIMATORS if suits(request))
    with warnings.catch_warnings(action="ignore", category=AmbiguityWarning):
        estimator = make(request, carrier)
    if estimator.ambiguity:
        request.note_ambiguity(estimator.ambiguity)
    return estimator
