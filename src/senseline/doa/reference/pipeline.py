"""MUSIC: the directions of sources, from the samples of an array of sensors.

A source reaches each sensor with a phase that depends on its direction. Those phases are its *steering
vector*. The steering vectors of all the sources span the strongest eigenvectors of the samples' covariance,
and the other eigenvectors hold only noise. So the energy that a direction's steering vector has outside
that signal subspace, the *null spectrum*, falls to zero at each source.

Steps
-----
1. Form the covariance: of one snapshot.
2. Split it: the eigenvalues give the number of sources, and the eigenvectors their subspace.
3. Any source? If not, stop.
4. Take the null spectrum: on a grid of directions.
5. List its deep minima.
6. Refine each: by Newton's method, free of the grid.
7. Report the deepest: those that are distinct, by ascending azimuth.
"""

from collections.abc import Iterator

import numpy as np

from senseline.doa.interface import Directions, Spectra
from senseline.doa.plan import Plan
from senseline.doa.reference.covariance import covariance
from senseline.doa.reference.refine import distinct, refine
from senseline.doa.reference.spectrum import candidates, null_spectrum
from senseline.doa.reference.subspace import signal_space
from senseline.doa.rules import UNUSABLE


def _usable(plan: Plan, snapshots: np.ndarray, samples: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The index, signal subspace and null spectrum of each usable snapshot."""
    for first, wavelength in enumerate(plan.wavelengths):
        steering = plan.steering(wavelength)
        for index in range(first, len(snapshots), len(plan.wavelengths)):
            if (matrix := covariance(plan, snapshots[index])) is not None:
                signal = signal_space(plan, matrix, samples)
                yield index, signal, null_spectrum(steering, signal)


def spectra(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Spectra:
    """The size of each snapshot's signal subspace, and its null spectrum."""
    counts = np.full(len(snapshots), UNUSABLE, np.int32)
    values = np.full((len(snapshots), *plan.grid.shape), plan.size, np.float32)
    for index, signal, spectrum in _usable(plan, snapshots, samples):
        counts[index], values[index] = len(signal), spectrum
    return Spectra(counts, values)


def bearings(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Directions:
    """The number of bearings in each snapshot, their azimuths and their elevations."""
    counts = np.full(len(snapshots), UNUSABLE, np.int32)
    azimuth, elevation = np.full((2, len(snapshots), plan.max_sources), np.nan, np.float32)
    for index, signal, spectrum in _usable(plan, snapshots, samples):
        nulls = [refine(plan, signal, *place) for place in candidates(plan, spectrum, len(signal))]
        nulls = distinct(plan, nulls, len(signal))
        around = plan.grid.wrapped(np.array([null.azimuth for null in nulls]))
        order = np.argsort(around, kind="stable")
        counts[index], azimuth[index, : len(nulls)] = len(nulls), around[order]
        elevation[index, : len(nulls)] = [nulls[place].elevation for place in order]
    return Directions(counts, azimuth, elevation)
