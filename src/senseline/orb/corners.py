"""FAST corners, and the moments that orient them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from senseline import devices, parallel
from senseline.orb import checks
from senseline.orb.interface import DETECTION


@dataclass(frozen=True, eq=False)
class Corners:
    """Corners in raster order.

    Attributes
    ----------
    xy : (N, 2) int32
        Column and row.
    score : (N,) int32
        The largest threshold at which each is still a corner.
    """

    xy: np.ndarray
    score: np.ndarray

    def __len__(self) -> int:
        return len(self.xy)


def fast(
    image: ArrayLike,
    threshold: int = 20,
    arc: int | None = None,
    window: int = 7,
    nms: bool = True,
    *,
    backend: str = "cpu",
    threads: int | None = None,
) -> Corners:
    """Find the FAST corners of an image. With the default arc and window they are OpenCV's.

    A pixel is a corner when `arc` consecutive pixels of the ring around it are all brighter than
    it, or all darker, by more than `threshold`.

    Parameters
    ----------
    image : (height, width) uint8
        Grey pixels.
    threshold
        The least score of a corner: 0 to 255.
    arc
        From half the ring plus one, which is the default, to the whole ring.
    window
        The ring's diameter: odd, 3 to 15. The default ring has 16 pixels.
    nms
        Keep only corners that score strictly more than their eight neighbours.
    backend
        Which one computes. All give the same bits.
    threads
        The most to use; by default, every core.

    Steps
    -----
    1. Score a pixel: the largest threshold at which it has an arc.
    2. Reaches the threshold? If not, stop.
    3. Beats its neighbours? Without `nms` this is not asked. If not, stop.
    4. Report the corner: in raster order.

    Notes
    -----
    A straight edge covers at most half the ring, so an arc longer than that needs a corner.
    """
    run = DETECTION.on(backend).fast
    pixels = checks.image(image, backend)
    threshold, arc, window = checks.ring_test(threshold, arc, window)
    count = parallel.thread_count(threads)
    if min(pixels.shape) < window:
        empty = devices.library(pixels).empty
        return Corners(empty((0, 2), np.int32), empty(0, np.int32))
    return Corners(*run(pixels, threshold, arc, window, bool(nms), count))


def moments(
    image: ArrayLike, xy: ArrayLike, *, backend: str = "cpu", threads: int | None = None
) -> np.ndarray:
    """Return the first moments of the disc of radius 15 around each position.

    m10 sums each pixel times its x offset from the centre, and m01 likewise for y.

    Parameters
    ----------
    image : (height, width) uint8
        Grey pixels.
    xy : (N, 2)
        Whole numbers, at least 15 pixels from the border.
    backend
        Which one computes. All give the same bits.
    threads
        The most to use; by default, every core.

    Returns
    -------
    moments : (N, 2) int32
        m10 and m01.

    Steps
    -----
    1. Check the positions: each disc must lie inside the image.
    2. Sum over each disc: its 749 pixels, weighted by x and by y.

    Notes
    -----
    A disc looks the same from every direction, so atan2(m01, m10) turns as the image does.
    """
    run = DETECTION.on(backend).moments
    pixels = checks.image(image, backend)
    return run(pixels, checks.patch_centres(xy, pixels.shape, backend), parallel.thread_count(threads))
