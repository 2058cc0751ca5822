"""The thresholds and limits that decide a bearing, which all back ends share."""

import math
from functools import lru_cache

import numpy as np

#: A back end gives this count to a snapshot that is silent in some channel, not finite, or out of range.
UNUSABLE = -1
#: Within this range of a snapshot's total energy, float32 products lose nothing that matters.
LEAST_ENERGY, MOST_ENERGY = 1e-20, 1e36
#: A given covariance may stray this far from being Hermitian, in units of coherence, and be used as it is.
ASYMMETRY = 2e-4

#: With fewer samples than this, or fewer than sensors, MDL finds sources in noise. No mean is removed either.
LEAST_TO_COUNT = 16

# These tell a receiver's offset from a beacon.
#: A beacon's mean has at least this many times the power that the mean of random samples has.
BEACON_OVER_CHANCE = 8
#: A beacon's share outside the vector of equal values is this many times its misfit, and at least the second.
BEACON_OVER_EQUAL, ALIKE_OFFSETS = 4, 0.005
#: A channel with less than this share of the energy left, once its offset is gone, holds only rounding.
LEAST_LEFT = 1e-13

# Eigenvalues are fractions of their sum.
#: An eigenvalue below this is rounding, not a source.
RANK_FLOOR = 2e-6
#: The noise is taken to be at least this, which bounds a signal-to-noise ratio at about 60 dB.
LEAST_NOISE = 1e-7
#: The step down to the noise must be this many times the spread of the noise's own eigenvalues.
GAP_IN_WHITE_NOISE, GAP_IN_COLOURED_NOISE = 1.0, 3.0
#: An eigenvalue is clear of any coupled noise at this many times the next, or the second times the least.
CLEAR_OF_NEXT, CLEAR_OF_LEAST = 2.5, 6.0
#: Otherwise its step must be this many times the noise's spread, beyond the standard errors of the second.
OVER_FLAT_NOISE, SAMPLING_SPREAD = 8.0, 4.0
#: Two eigenvalues can be level by chance, so several sources over them need a step of this ratio too.
CLEAR_OF_TWO = 1.5
#: These bound the misfit of a lone source, of each of several equal ones, and of those leaving one dimension.
LONE_MISFIT, SHARED_MISFIT, CROWDED_MISFIT = 0.5, 0.3, 0.01
#: In N samples noise alone spoils a weak source's fit, so its amplitude counts as at least the first of these
#: over N, up to the second.
FEW_SAMPLES, MOST_ALLOWANCE = 20, 0.2
#: A steering vector's share in an eigenvector counts only beyond this many times its misfit.
STRAY_PROJECTION = 3

# These tell a scattered source from two point sources.
#: Neighbours' phases differ by less than these, in mean square radians: about 0.25 and 0.4 of a beam.
NARROW_SCATTER, WIDE_SCATTER = 0.16, 0.4
#: The cosine between neighbours' directions is over this, however wide the beam.
SCATTER_COSINE = math.cos(math.radians(20))
#: A pair is believed if a scattered source's third eigenvalue would have this signal-to-noise ratio.
POINT_SOURCES = 10

#: This many candidates are refined beyond the number of sources, since the grid's order of depth is rough.
SPARE_CANDIDATES = 3
#: Grid minima whose phases differ by less than this, in mean square radians, are one minimum.
SAME_MINIMUM = 1e-4
NEWTON_STEPS = 3
#: A null lies outside the grid if another step would still gain this fraction of full scale.
UNSETTLED = 0.05
#: A null this alike to a deeper one repeats it. One held back by the grid's edge may be its slope.
ALIKE, ALIKE_AT_EDGE = 1 - 1e-4, 0.9
#: This share of full scale is added to the depth of a null at the last azimuth, and twice at the first. The
#: ends of a half-wavelength line are one direction, and rounding should not choose between them.
EDGE_HANDICAP = 1e-4
#: Slopes are taken this many degrees inside an edge. At the end of a line they would all be zero.
EDGE_MARGIN = 0.01
#: A null within this many degrees of an edge counts as held back by it.
NEAR_EDGE = 0.1
#: A bearing this many degrees outside a sector is still reported, so that one on its edge is steady.
SECTOR_MARGIN = 0.5

# The rest apply to wideband signals.
#: A bin below this fraction of the strongest holds only the window's leakage, and gets no vote.
LEAKAGE = 1e-5
#: This share of full scale is added to each bin's nulls, or one on a grid point would dwarf all others.
SOFTENING = 1e-3
#: The bins must dip together by this many standard deviations, for a block to have a source.
LEAST_AGREEMENT = 6
#: A peak beyond the bins' usual count must have this share of the highest one's height.
LEAST_HEIGHT = 0.1


@lru_cache
def mdl_terms(samples: int) -> tuple[float, float, float]:
    """Return MDL's weight of evidence, its penalty for each parameter, and what is added to each eigenvalue.

    Without that loading, rounding would pass for structure in noise-free data. It grows with the
    evidence, so that the weakest source that can be counted stays about 50 dB under the total.
    """
    weight = float(min(samples, 10**6))
    return weight, math.log(weight) / 2, 3e-7 * weight**0.5


def least_step(sources: int, noises: int) -> float:
    """Return the ratio by which `sources` must step down to `noises` eigenvalues, however flat those are."""
    if sources == 1 or noises > 2:
        return 1.0
    return CLEAR_OF_TWO if noises == 2 else CLEAR_OF_NEXT


def search_limits(axis: np.ndarray, closed: bool) -> tuple[np.ndarray, float, float, float]:
    """Return where the search along one axis starts from each point, its bounds, and its longest step."""
    starts, gaps = axis.copy(), np.diff(axis)
    step = max(gaps.max(), 0.5) if len(gaps) else 0  # On a fine grid, rounding can hide the lowest point.
    if closed:
        return starts, -1e6, 1e6, step
    if len(gaps):
        starts[[0, -1]] += gaps[0] / 4, -gaps[-1] / 4
    return starts, axis[0], axis[-1], step
