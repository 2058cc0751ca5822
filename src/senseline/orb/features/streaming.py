"""The one loop over a recording's frames: decoding and extracting them on several threads, in order."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from senseline import io
from senseline._base import parallel

Result = TypeVar("Result")
#: The frames that were taken together, one for each camera. One is None if it was dropped.
Shots = TypeVar("Shots", bound=tuple[io.Shot | None, ...])


class UnfitError(ValueError):
    """Frames were decoded, but do not go with the mask or the calibration."""


class Outcome(NamedTuple, Generic[Shots, Result]):
    """What became of some shots: a `result`, an `error` that names their files, or if one lacks, neither."""

    shots: Shots
    result: Result | None = None
    error: Exception | None = None


def outcomes(
    moments: Iterable[Shots], work: Callable[..., Result], threads: int
) -> Iterator[Outcome[Shots, Result]]:
    """Call `work` with the images of each of `moments`. A frame that fails does not stop the others."""

    def attempt(shots: Shots) -> Outcome[Shots, Result]:
        if len(present := list(filter(None, shots))) < len(shots):
            return Outcome(shots)
        try:
            images = [shot.read() for shot in present]
        except (ImportError, OSError, ValueError) as error:
            return Outcome(shots, error=error)
        try:
            return Outcome(shots, work(*images))
        except ValueError as error:
            names = " and ".join(dict.fromkeys(str(shot.path) for shot in present))
            return Outcome(shots, error=UnfitError(f"{names}: {error}"))

    remaining = iter(moments)
    for shots in remaining:  # The kernels compile on this thread, where Ctrl-C can stop them.
        yield (outcome := attempt(shots))
        if outcome.result is not None:
            break
    yield from parallel.stream(attempt, remaining, threads)
