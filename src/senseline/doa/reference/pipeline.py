"""MUSIC: the directions of sources, from the samples of an array of sensors.

A source reaches each sensor with a phase that depends on its direction. Those phases are its *steering
vector*. The steering vectors of all the sources span the strongest eigenvectors of the samples' covariance,
and the other eigenvectors hold only noise. So the energy that a direction's steering vector has outside
that signal subspace, the *null spectrum*, falls to zero at each source.

Steps
-----
1. Form the covariance: of one snapshot, less the receiver's offsets.
2. Split it: the eigenvalues propose numbers of sources, and the eigenvectors give their subspace.
3. Any count left to try? The greatest comes first. If not, stop.
4. Take the null spectrum: on a grid of directions.
5. List its deep minima.
6. Refine each: by Newton's method, free of the grid.
7. Do they fit the count? A count that the user gives is trusted. If not, go to step 3.
8. Report the deepest: those that are distinct, by ascending azimuth, each with its power and its fit.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from senseline.doa.interface import Directions, Spectra
from senseline.doa.plan import Plan
from senseline.doa.reference.covariance import covariance
from senseline.doa.reference.fitting import fits, plausible_counts, snr_db
from senseline.doa.reference.refine import Null, distinct, refine
from senseline.doa.reference.spectrum import candidates, null_spectrum
from senseline.doa.reference.subspace import count, decompose, subspace_size
from senseline.doa.rules import UNUSABLE


class _Split(NamedTuple):
    """A usable snapshot's place in the batch, its grid's steering vectors, and its decomposition."""

    place: int
    steering: np.ndarray
    powers: np.ndarray
    vectors: np.ndarray
    proposed: int


def _splits(plan: Plan, snapshots: np.ndarray, samples: int) -> Iterator[_Split]:
    for first, wavelength in enumerate(plan.wavelengths):
        steering = plan.steering(wavelength)
        for index in range(first, len(snapshots), len(plan.wavelengths)):
            if (matrix := covariance(plan, snapshots[index])) is not None:
                powers, vectors = decompose(matrix)
                yield _Split(index, steering, powers, vectors, count(plan, powers, samples))


def _nulls(plan: Plan, split: _Split, sources: int) -> list[Null]:
    signal = split.vectors[:sources]
    places = candidates(plan, null_spectrum(split.steering, signal), sources)
    return distinct(plan, [refine(plan, signal, *place) for place in places], sources)


def _sources(plan: Plan, split: _Split, samples: int) -> int:
    """Return the size of the signal subspace."""
    if not plan.fitting:
        return subspace_size(plan, split.powers, split.proposed)
    for sources in plausible_counts(split.powers, split.proposed):
        if fits(plan, split.powers, _nulls(plan, split, sources), sources, samples):
            return sources
    return 0


def spectra(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Spectra:
    """Return the size of each snapshot's signal subspace, and its null spectrum."""
    counts = np.full(len(snapshots), UNUSABLE, np.int32)
    values = np.full((len(snapshots), *plan.grid.shape), plan.size, np.float32)
    for split in _splits(plan, snapshots, samples):
        counts[split.place] = sources = _sources(plan, split, samples)
        values[split.place] = null_spectrum(split.steering, split.vectors[:sources])
    return Spectra(counts, values)


def bearings(plan: Plan, snapshots: np.ndarray, samples: int, threads: int) -> Directions:
    """Return the bearings in each snapshot."""
    counts, signals = np.full(len(snapshots), UNUSABLE, np.int32), np.zeros(len(snapshots), np.int32)
    values = np.full((len(snapshots), 4, plan.max_sources), np.nan, np.float32)
    for split in _splits(plan, snapshots, samples):
        signal = split.vectors[: _sources(plan, split, samples)]
        nulls = _nulls(plan, split, len(signal))
        around = plan.grid.wrapped(np.array([null.azimuth for null in nulls]))
        for column, which in enumerate(np.argsort(around, kind="stable")):
            null, fit = nulls[which], min(1 - nulls[which].depth / plan.size, 1)
            values[split.place, :, column] = (
                around[which],
                null.elevation,
                snr_db(split.powers, signal, null),
                fit,
            )
        counts[split.place] = len(nulls)
        signals[split.place] = max(plausible_counts(split.powers, split.proposed), default=0)
    return Directions(counts, signals, values)
