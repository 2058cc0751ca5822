"""Depths for a whole stereo recording as a stream, in constant memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from senseline import io
from senseline._base import parallel
from senseline.backends import Backend
from senseline.cameras import Rig
from senseline.orb.common import checks
from senseline.orb.common.parameters import ExtractorSettings
from senseline.orb.features.stereo import StereoExtractor, StereoFeatures
from senseline.orb.features.streaming import UnfitError, outcomes
from senseline.orb.recordings import stereo_checks


class Pair(NamedTuple):
    """One moment of a stereo recording.

    Attributes
    ----------
    left, right
        Where its frames came from. One is None if the other has no partner.
    images, stereo
        The two rectified images and their features. Both are None without a partner, or after an error.
    error
        Why the frames could not be used, or None.
    """

    left: io.Shot | None
    right: io.Shot | None
    images: tuple[np.ndarray, np.ndarray] | None = None
    stereo: StereoFeatures | None = None
    error: Exception | None = None


def _rectified_masks(
    rig: Rig, masks: tuple[ArrayLike | None, ArrayLike | None], shape: tuple[int, int], backend: Backend
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return where each rectified image may have features, which is where no hidden pixel is blended in."""
    if masks[0] is None and masks[1] is None:
        return None, None
    hidden = (
        np.zeros(shape, bool) if each is None else checks.mask(each, shape, "cpu") == 0 for each in masks
    )
    left, right = rig.rectify(*(each * np.uint8(255) for each in hidden), backend=backend, threads=1)
    return left == 0, right == 0


def extract_pairs(
    recording: io.StereoRecording,
    rig: Rig,
    masks: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
    *,
    backend: Backend = "cpu",
    threads: int | None = None,
    **options: Unpack[ExtractorSettings],
) -> Iterator[Pair]:
    """Decode, rectify, extract and match every pair of a recording, and yield them in order.

    `masks` say where features may lie in the left and the right images, as those were recorded. `options`
    are those of `Extractor`, and replace any that the calibration gave. Threads take a pair each.

    Raises
    ------
    TypeError, ValueError
        If an option is bad, or `rig` cannot be rectified. Iterating raises ValueError at the damage in a
        video or a bag, or if the first images are swapped or do not fit the calibration or the masks.

    Examples
    --------
    >>> from senseline import io, orb
    >>> recording, rig = io.open_stereo(["left.png", "right.png"]), io.read_calibration("EuRoC.yaml")
    >>> [(pair.stereo.depth > 0).sum() > 100 for pair in orb.extract_pairs(recording, rig)]
    [np.True_]
    """
    settings: dict[str, Any] = {**rig.extractor_settings, **options}
    extractor = StereoExtractor(rig.bf, rig.fx, **settings, backend=backend)
    count, is_first = parallel.thread_count(threads), True
    masks_for = lru_cache(1)(lambda shape: _rectified_masks(rig, masks, shape, backend))

    def extract(left: np.ndarray, right: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], StereoFeatures]:
        images = rig.rectify(left, right, backend=backend, threads=1)
        found = extractor(*images, masks_for(left.shape), threads=1)
        if is_first or stereo_checks.has_few_depths(found):
            stereo_checks.check_pair(found, backend)
        return images, found

    def pairs() -> Iterator[Pair]:
        nonlocal is_first
        for (left, right), result, error in outcomes(recording, extract, count):
            if is_first and isinstance(error, UnfitError):  # Every pair would fail alike.
                raise error
            if not (left and right and result):
                yield Pair(left, right, error=error)
                continue
            images, found = result
            is_first &= not len(found.left)  # A recording may begin in the dark.
            timed = replace(found.left, time_ns=left.time_ns), replace(found.right, time_ns=right.time_ns)
            yield Pair(left, right, images, StereoFeatures(*timed, found.u_right, found.depth))

    return pairs()
