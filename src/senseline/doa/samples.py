"""Checking samples, and bringing them into float32's range."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from senseline import devices
from senseline.doa.interface import Directions, Spectra
from senseline.doa.plan import Plan
from senseline.doa.rules import LEAST_TO_COUNT, UNUSABLE

Samples = ArrayLike | Iterator[ArrayLike]
Result = TypeVar("Result", Spectra, Directions)


class BadSamples(ValueError):
    """The samples themselves are at fault, not their shape or the settings."""


def batch(name: str, values: Samples, sensors: int, backend: str = "cpu") -> np.ndarray:
    """Return `values` as (batch, sensors, samples). Two dimensions are a batch of one."""
    array = devices.asarray(values, backend)
    if array.ndim == 0 and isinstance(values, Iterator):
        raise TypeError(f"{name} may be an iterator only with pool=True")
    if array.ndim not in (2, 3):
        raise ValueError(f"{name} must be (sensors, samples) or (batch, sensors, samples), not {array.shape}")
    if array.shape[-2] != sensors:
        if sensors in array.shape:
            raise ValueError(
                f"the axes of {name} seem swapped: the shape is {array.shape}, and the last two must be "
                f"{sensors} sensors, then samples"
            )
        raise ValueError(
            f"{name} of shape {array.shape} has {array.shape[-2]} channels, for {sensors} sensors"
        )
    if not array.shape[-1]:
        raise ValueError(f"{name} has no samples")
    return array if array.ndim == 3 else array[None]


def _first(faulty: np.ndarray, noun: str) -> str:
    """Name the first true entry of a (batch, sensors) mask."""
    index, channel = np.argwhere(faulty)[0]
    return f"channel {channel}" + f" of {noun} {index}" * (len(faulty) > 1)


def require_finite(values: np.ndarray, noun: str = "snapshot") -> None:
    """Raise if (batch, sensors, samples) `values` hold NaN or infinity, saying where."""
    if (faulty := ~np.isfinite(values).all(axis=2)).any():
        raise BadSamples(f"{_first(faulty, noun)} has NaN or infinite samples")


def require_live(values: np.ndarray, noun: str = "snapshot") -> None:
    """Raise if a channel is all zeros while others are not. MDL would take all the rest for sources."""
    live = np.count_nonzero(values, axis=2) > 0
    if (dead := ~live & live.any(axis=1, keepdims=True)).any():
        raise BadSamples(f"{_first(dead, noun)} is silent while others are not; leave that sensor out")


def normalised(values: np.ndarray) -> np.ndarray:
    """Return each finite snapshot, scaled by a power of two to a peak near 1."""
    peak = np.maximum(abs(values.real), abs(values.imag)).max(axis=(1, 2), keepdims=True)
    return values * np.ldexp(1.0, np.clip(-np.frexp(peak)[1], -1000, 1000))


def analyse(
    kernel: Callable[[Plan, np.ndarray, int, int], Result],
    plan: Plan,
    snapshots: np.ndarray,
    samples: int,
    threads: int,
) -> Result:
    """Run a back end's kernel. `samples` is how many each snapshot stands for.

    The back end notices unusable snapshots as a side effect, so good ones pay for no checks.
    """
    single = snapshots
    if snapshots.dtype != np.complex64 or not snapshots.flags.c_contiguous:
        with np.errstate(over="ignore"):
            single = devices.contiguous(snapshots, np.complex64)
    results = kernel(plan, single, samples, threads)
    if (isinstance(results, Directions) and results.plain) or not devices.holds(results.counts, UNUSABLE):
        return results
    on_host = devices.to_host(snapshots)
    require_finite(on_host)
    require_live(on_host)
    if plan.removes_offset and on_host.shape[2] >= LEAST_TO_COUNT:
        require_live(on_host != on_host[..., :1])  # A channel that holds only its offset is silent too.
    scaled = np.ascontiguousarray(normalised(on_host), np.complex64)
    results = kernel(plan, devices.on_device_of(snapshots, scaled), samples, threads)
    counts = devices.to_host(results.counts).clip(0)  # Only silent snapshots can still be unusable.
    return results._replace(counts=devices.on_device_of(snapshots, counts))


def cut(recording: np.ndarray, block: int) -> list[np.ndarray]:
    """Cut a batch of one into batches of blocks, without copying. The last block takes what is left over."""
    if len(recording) != 1:
        raise ValueError(f"only (sensors, samples) can be cut into blocks, not {recording.shape}")
    _, sensors, length = recording.shape
    regular = length // block - (length % block > 0 and length > block)
    blocks = recording[0, :, : regular * block].reshape(sensors, regular, block).transpose(1, 0, 2)
    return [part for part in (blocks, recording[..., regular * block :]) if part.size]
