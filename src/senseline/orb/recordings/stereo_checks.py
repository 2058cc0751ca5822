"""Whether a rectified pair of images is what the calibration says: the left one first, with rows that agree.

Stereo matching takes both on trust. It searches only to the left along a row, so where they do not hold, it
still finds a few partners by chance, and gives them false depths.
"""

from senseline.backends import Backend
from senseline.orb.features.stereo import StereoFeatures
from senseline.orb.matching.brute_force import match

_USUAL_SHARE = 0.2  # A sound pair gives a depth to about 40% of its features, and a swapped one to 3%.
_MOST_DISTANCE, _RATIO = 50, 0.7
_ROW_TOLERANCE = 2  # Stereo matching allows this many pixels of a feature's own level.
_LEAST_BACKWARDS, _LEAST_MATCHES = 10, 30


def has_few_depths(stereo: StereoFeatures) -> bool:
    """Return whether so few features have a depth that the pair should be checked."""
    return bool((stereo.depth > 0).sum() < _USUAL_SHARE * len(stereo.depth))


def check_pair(stereo: StereoFeatures, backend: Backend) -> None:
    """Match features wherever they lie, and raise ValueError if their shifts cannot be disparities."""
    left, right = stereo.left, stereo.right
    found = match(
        left.descriptors, right.descriptors, _RATIO, max_distance=_MOST_DISTANCE, backend=backend, threads=1
    )
    here, there = found.pairs.T
    scale = left.parameters.scale_factor ** left.octave[here]
    disparity, rise = (left.xy[here] - right.xy[there]).T / scale
    in_row = abs(rise) <= _ROW_TOLERANCE
    backwards, forwards = (in_row & (disparity < -1)).sum(), (in_row & (disparity > -1)).sum()
    if backwards >= max(_LEAST_BACKWARDS, 2 * forwards):
        raise ValueError(
            f"left and right are swapped: {backwards} of {in_row.sum()} matches shift the wrong way; give "
            "the left camera first"
        )
    if len(found) >= _LEAST_MATCHES and 3 * in_row.sum() < len(found) and has_few_depths(stereo):
        raise ValueError(
            f"only {in_row.sum()} of {len(found)} matches lie in the same row of both rectified images; the "
            "calibration is not for these images, or left and right are swapped"
        )
