"""From decomposed snapshots to their counts and bearings, however they were decomposed."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import UNUSABLE
from senseline.doa.interface import Directions, Spectra
from senseline.doa.reference.fitting import fits, plausible_counts, snr_db
from senseline.doa.reference.refine import Null, distinct
from senseline.doa.reference.spectrum import candidates
from senseline.doa.reference.subspace import subspace_size


class Split(Protocol):
    """A usable snapshot, with its eigenvalues in descending order and the count that MDL proposes."""

    powers: np.ndarray
    proposed: int

    def spectrum(self, sources: int) -> np.ndarray:
        """Return the null spectrum on the grid, for that many sources."""

    def refined(self, sources: int, row: int, column: int) -> Null:
        """Return the bottom of the null at a point of the grid."""

    def projections(self, sources: int, null: Null) -> np.ndarray:
        """Return the energy of a null's steering vector along each of the signal's eigenvectors."""


def _nulls(plan: Plan, split: Split, sources: int) -> list[Null]:
    places = candidates(plan, split.spectrum(sources), sources)
    return distinct(plan, [split.refined(sources, *place) for place in places], sources)


def _sources(plan: Plan, split: Split, samples: int) -> int:
    """Return the size of the signal subspace."""
    if not plan.fitting:
        return subspace_size(plan, split.powers, split.proposed)
    for sources in plausible_counts(split.powers, split.proposed, samples):
        if fits(plan, split.powers, _nulls(plan, split, sources), sources, samples):
            return sources
    return 0


def spectra_of(plan: Plan, splits: Iterable[tuple[int, Split]], batch: int, samples: int) -> Spectra:
    """Return the spectra of a `batch`, given each usable snapshot with its place."""
    counts = np.full(batch, UNUSABLE, np.int32)
    values = np.full((batch, *plan.grid.shape), plan.size, np.float32)
    for place, split in splits:
        counts[place] = sources = _sources(plan, split, samples)
        values[place] = split.spectrum(sources)
    return Spectra(counts, values)


def bearings_of(plan: Plan, splits: Iterable[tuple[int, Split]], batch: int, samples: int) -> Directions:
    """Return the bearings of a `batch`, given each usable snapshot with its place."""
    counts, signals = np.full(batch, UNUSABLE, np.int32), np.zeros(batch, np.int32)
    values = np.full((batch, 4, plan.max_sources), np.nan, np.float32)
    for place, split in splits:
        sources = _sources(plan, split, samples)
        nulls = _nulls(plan, split, sources)
        around = plan.grid.wrapped(np.array([null.azimuth for null in nulls]))
        for column, which in enumerate(np.argsort(around, kind="stable")):
            null, fit = nulls[which], min(1 - nulls[which].depth / plan.size, 1)
            strength = snr_db(split.powers, split.projections(sources, null), null)
            values[place, :, column] = around[which], null.elevation, strength, fit
        counts[place] = len(nulls)
        signals[place] = max(plausible_counts(split.powers, split.proposed, samples), default=0)
    return Directions(counts, signals, values, (signals > 0) & (counts == 0))
