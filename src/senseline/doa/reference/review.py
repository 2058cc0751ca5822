"""The stages that follow the search of the spectrum, in order."""

import numpy as np

from senseline.doa.common import frequency_offset, multipath
from senseline.doa.common.dc_offset import offsets
from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import LEAST_TO_COUNT, UNUSABLE
from senseline.doa.estimation.cropping import cropped
from senseline.doa.interface import Batch, Directions
from senseline.doa.reference.covariance import calibrated
from senseline.doa.reference.frequency_offset import frequency_ratios, retuned
from senseline.doa.reference.multipath import is_doubtful, resolve_paths
from senseline.doa.reference.scatter import merge_scatter


def _ratios(plan: Plan, batch: Batch, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the frequencies of the bearings in some `rows` of a batch, over the carrier."""
    if batch.ratios is not None:
        return batch.ratios[rows, None]
    if batch.pairs is not None:
        return frequency_ratios(plan, values, batch.pairs[rows])
    snapshots = batch.values[rows]
    pairs = frequency_offset.pairs_of(snapshots, frequency_offset.stride_for(batch.samples))
    return frequency_ratios(plan, values, pairs - offsets(plan, snapshots)[..., None, None])


def _corrected(plan: Plan, batch: Batch, found: Directions) -> Directions:
    """Return the bearings at their own frequencies, cropped and in order."""
    if batch.is_retuned(plan):
        values, counts = found.values.copy(), found.counts
        if len(rows := np.flatnonzero(counts > 0)):
            used = values[rows, :, : counts.max()]
            values[rows, :, : counts.max()] = retuned(plan, used, _ratios(plan, batch, rows, used))
        found = found._replace(values=values)
    return cropped(found, plan.reported, plan.squelch)


def reviewed(plan: Plan, batch: Batch, found: Directions) -> Directions:
    """Return the final bearings, given those that were `found` in the spectra."""
    search = multipath.search_of(plan) if batch.samples >= LEAST_TO_COUNT else None
    counts, values = found.counts.copy(), np.full_like(found.values, np.nan)
    for place in np.flatnonzero(counts != UNUSABLE):
        bearings = found.values[place, :, : counts[place]].astype(float)
        if plan.fitting and counts[place] > 1:
            bearings = merge_scatter(plan, bearings, found.signals[place])
        if search and is_doubtful(bearings, found.signals[place], len(plan.array), batch.samples):
            matrix = calibrated(plan, batch.values[place], batch.is_summed)
            assert matrix is not None
            bearings = resolve_paths(search, matrix, bearings)[:, : plan.max_sources]
        counts[place] = bearings.shape[1]
        values[place, :, : counts[place]] = bearings
    unexplained = (found.signals > 0) & (counts == 0)
    return _corrected(plan, batch, Directions(counts, found.signals, values, unexplained))
