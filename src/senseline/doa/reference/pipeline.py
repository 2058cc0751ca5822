"""The stages in order, a snapshot at a time."""

from collections.abc import Iterator

import numpy as np

from senseline.doa.plan import UNUSABLE, Plan
from senseline.doa.reference.covariance import covariance
from senseline.doa.reference.refine import distinct, refine
from senseline.doa.reference.spectrum import candidates, null_spectrum
from senseline.doa.reference.subspace import signal_space


def _usable(plan: Plan, snapshots: np.ndarray, samples: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The index, signal subspace and null spectrum of each usable snapshot."""
    for first, wavelength in enumerate(plan.wavelengths):
        steering = plan.steering(wavelength)
        for index in range(first, len(snapshots), len(plan.wavelengths)):
            if (matrix := covariance(plan, snapshots[index])) is not None:
                signal = signal_space(plan, matrix, samples)
                yield index, signal, null_spectrum(steering, signal)


def spectra(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> tuple[np.ndarray, ...]:
    """The size of each snapshot's signal subspace, and its null spectrum."""
    counts = np.full(len(snapshots), UNUSABLE, np.int32)
    values = np.full((len(snapshots), *plan.grid.shape), plan.size, np.float32)
    for index, signal, spectrum in _usable(plan, snapshots, samples):
        counts[index], values[index] = len(signal), spectrum
    return counts, values


def bearings(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> tuple[np.ndarray, ...]:
    """The number of bearings in each snapshot, their azimuths and their elevations."""
    counts = np.full(len(snapshots), UNUSABLE, np.int32)
    azimuth, elevation = np.full((2, len(snapshots), plan.most), np.nan, np.float32)
    for index, signal, spectrum in _usable(plan, snapshots, samples):
        nulls = [refine(plan, signal, *place) for place in candidates(plan, spectrum, len(signal))]
        nulls = distinct(plan, nulls, len(signal))
        around = plan.grid.wrapped(np.array([null.azimuth for null in nulls]))
        order = np.argsort(around, kind="stable")
        counts[index], azimuth[index, : len(nulls)] = len(nulls), around[order]
        elevation[index, : len(nulls)] = [nulls[place].elevation for place in order]
    return counts, azimuth, elevation
