"""Checking samples, and bringing them into float32's range."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import devices
from senseline.backends import Backend
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import ASYMMETRY, LEAST_ENERGY, LEAST_TO_COUNT, MOST_ENERGY, UNUSABLE
from senseline.doa.interface import Batch, Directions, Spectra

Samples = ArrayLike | Iterator[ArrayLike]
Result = TypeVar("Result", Spectra, Directions)
_SINGLE = np.dtype(np.complex64)


class BadSamples(ValueError):
    """The samples themselves are at fault, not their shape or the settings."""


def batch(name: str, values: Samples, sensors: int, backend: Backend = "cpu") -> np.ndarray:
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
    return f"channel {channel}" + (f" of {noun} {index}" if len(faulty) > 1 else "")


def require_finite(values: np.ndarray, noun: str = "snapshot") -> None:
    """Raise if (batch, sensors, samples) `values` hold NaN or infinity, saying where."""
    if (faulty := ~np.isfinite(values).all(axis=2)).any():
        raise BadSamples(f"{_first(faulty, noun)} has NaN or infinite samples")


def require_live(values: np.ndarray, noun: str = "snapshot") -> None:
    """Raise if a channel is all zeros while others are not. MDL would take all the rest for sources."""
    live = np.count_nonzero(values, axis=2) > 0
    if (dead := ~live & live.any(axis=1, keepdims=True)).any():
        raise BadSamples(f"{_first(dead, noun)} is silent while others are not; leave that sensor out")


def scale_for(values: np.ndarray, axis: tuple[int, int] | None = (1, 2)) -> np.ndarray:
    """Return the power of two that brings each finite snapshot, or with no `axis` all, to a peak near 1."""
    peak = np.maximum(abs(values.real), abs(values.imag)).max(axis=axis, keepdims=True, initial=0)
    return np.ldexp(1.0, np.clip(-np.frexp(peak)[1], -1000, 1000))


def single(values: np.ndarray) -> np.ndarray:
    """Return `values` as complex64 with contiguous rows. What is out of range becomes infinite or zero."""
    spacing, stride, step = values.strides
    if values.dtype == _SINGLE and step == 8 and not (spacing | stride) % 8:
        return values
    with np.errstate(over="ignore"):
        return devices.contiguous(values, _SINGLE)


def are_covariances(matrices: np.ndarray) -> np.ndarray:
    """Return the mask of the (..., sensors, sensors) `matrices` that a back end can use as they are.

    They are Hermitian and in range, no channel is silent, and no two are more than fully coherent.
    """
    with np.errstate(all="ignore"):
        precise = matrices.astype(complex)
        powers = precise.diagonal(axis1=-2, axis2=-1).real
        products, total = powers[..., None] * powers[..., None, :], powers.sum(axis=-1)
        is_sound = abs(precise - precise.conj().mT) ** 2 < ASYMMETRY**2 * products
        is_sound &= abs(precise) ** 2 < (1 + ASYMMETRY) * products
        return is_sound.all(axis=(-2, -1)) & (total > LEAST_ENERGY) & (total < MOST_ENERGY)


def _roots(matrices: np.ndarray) -> np.ndarray:
    """Return square snapshots whose covariances are the nearest to Hermitian `matrices`."""
    powers, vectors = np.linalg.eigh(matrices)
    live = matrices.diagonal(axis1=1, axis2=2)[..., None] != 0  # A dead channel stays exactly so.
    return vectors * np.sqrt(powers.clip(0))[:, None] * live


def as_snapshots(plan: Plan, batch: Batch) -> tuple[Plan, np.ndarray]:
    """Return a batch as contiguous snapshots with their plan, for a back end that takes no covariances."""
    if not batch.is_summed:
        return plan, devices.contiguous(batch.values)
    matrices = devices.to_host(batch.values).astype(complex)
    matrices[~are_covariances(matrices)] = 0
    roots = np.ascontiguousarray(_roots(matrices), _SINGLE)
    return plan.keeping_offsets, devices.on_device_of(batch.values, roots)


def _mended_snapshots(plan: Plan, snapshots: np.ndarray) -> np.ndarray:
    require_finite(snapshots)
    require_live(snapshots)
    if plan.removes_offset and snapshots.shape[2] >= LEAST_TO_COUNT:
        require_live(snapshots != snapshots[..., :1])  # A channel that holds only its offset is silent too.
    return snapshots * scale_for(snapshots)


def _mended_covariances(matrices: np.ndarray) -> np.ndarray:
    require_finite(matrices, "covariance")
    matrices = matrices * scale_for(matrices).astype(complex)
    powers = matrices.diagonal(axis1=1, axis2=2).real
    if (abs(matrices - matrices.conj().mT) > 1e-3).any() or (powers < 0).any():
        raise ValueError("a covariance must be Hermitian, as x @ x.conj().T is, with no negative power")
    require_live(roots := _roots(matrices))
    return np.where(are_covariances(matrices)[:, None, None], matrices, roots @ roots.conj().mT)


def analyse(kernel: Callable[[Plan, Batch, int], Result], plan: Plan, batch: Batch, threads: int) -> Result:
    """Run a back end's kernel, on values of any type and scale.

    The back end notices unusable snapshots as a side effect, so good ones pay for no checks.
    """
    given = batch.values
    values = single(given)
    results = kernel(plan, batch if values is given else Batch(values, *batch[1:]), threads)
    if results.all_usable or not devices.holds(results.counts, UNUSABLE):
        return results
    on_host = devices.to_host(given)
    mended = _mended_covariances(on_host) if batch.is_summed else _mended_snapshots(plan, on_host)
    results = kernel(plan, batch._replace(values=devices.on_device_of(given, single(mended))), threads)
    counts = devices.to_host(results.counts).clip(0)  # Only silent snapshots can still be unusable.
    return results._replace(counts=devices.on_device_of(given, counts))


def cut(recording: np.ndarray, block: int) -> list[np.ndarray]:
    """Cut a batch of one into batches of blocks, without copying. The last block takes what is left over."""
    if len(recording) != 1:
        raise ValueError(f"only (sensors, samples) can be cut into blocks, not {recording.shape}")
    _, sensors, length = recording.shape
    regular = length // block - (length % block > 0 and length > block)
    blocks = recording[0, :, : regular * block].reshape(sensors, regular, block).transpose(1, 0, 2)
    return [part for part in (blocks, recording[..., regular * block :]) if part.size]
