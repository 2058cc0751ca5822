"""FAST corners, and the moments that orient them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from senseline._base import devices, parallel
from senseline._base.objects import Rows
from senseline.backends import Backend
from senseline.orb.common import checks
from senseline.orb.interface import DETECTION


@dataclass(frozen=True, eq=False)
class Corners(Rows):
    """The FAST corners of an image, in raster order.

    Attributes
    ----------
    xy : (N, 2) int32
        The column and row of each corner.
    score : (N,) int32
        The largest threshold at which each is still a corner.

    Examples
    --------
    >>> from senseline import io, orb
    >>> corners = orb.fast(io.read_image("left.png"))
    >>> corners.xy.shape == (len(corners), 2)
    True
    """

    xy: NDArray[np.int32]
    score: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.xy)


def fast(
    image: ArrayLike,
    threshold: int = 20,
    arc: int | None = None,
    window: int = 7,
    nms: bool = True,
    *,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> Corners:
    """Find the FAST corners of an image. With the default arc and window they are OpenCV's.

    A pixel is a corner when `arc` consecutive pixels of the ring around it are all brighter than
    it, or all darker, by more than `threshold`.

    Parameters
    ----------
    image : (height, width) uint8
        The grey image to search.
    threshold
        The least score of a corner: 0 to 255.
    arc
        The arc's length in pixels, from half the ring plus one, which is the default, to the whole ring.
    window
        The ring's diameter: odd, 3 to 15. The default ring has 16 pixels.
    nms
        Whether to apply non-maximum suppression, which keeps only corners that score strictly more than their
        eight neighbours.
    backend
        The back end that does the work. All give the same bits.
    threads
        The most threads to use; by default, every core.

    Raises
    ------
    TypeError
        If `image` is not a uint8 array, or a numeric option is not an integer.
    ValueError
        If `image` is not 2-D or is over the size limit, an option is out of range, or `backend` is unknown.

    Steps
    -----
    1. Score a pixel: find the largest threshold at which it has an arc.
    2. Reaches the threshold? If not, stop.
    3. Beats its neighbours? Without `nms` this is not asked. If not, stop.
    4. Report the corner: in raster order.

    Notes
    -----
    A straight edge covers at most half the ring, so an arc longer than that needs a corner.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import orb
    >>> image = np.zeros((9, 9), np.uint8)
    >>> image[4, 5] = 100
    >>> corners = orb.fast(image, threshold=20)
    >>> corners.xy.tolist(), corners.score.tolist()
    ([[5, 4]], [99])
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
    image: ArrayLike, xy: ArrayLike, *, backend: Backend = "cpu", threads: int | None = None
) -> np.ndarray:
    """Return the first moments of the disc of radius 15 around each position.

    m10 sums each pixel times its x offset from the centre, and m01 likewise for y.

    Parameters
    ----------
    image : (height, width) uint8
        The grey image.
    xy : (N, 2)
        The centres of the discs, as whole numbers at least 15 pixels from the border.
    backend
        The back end that does the work. All give the same bits.
    threads
        The most threads to use; by default, every core.

    Returns
    -------
    moments : (N, 2) int32
        The m10 and m01 of each disc.

    Raises
    ------
    TypeError
        If `image` is not a uint8 array.
    ValueError
        If `image` is not 2-D or is over the size limit, a position is fractional or too near the border, or
        `backend` is unknown.

    Steps
    -----
    1. Check the positions: each disc must lie inside the image.
    2. Sum over each disc: its 749 pixels, weighted by x and by y.

    Notes
    -----
    A disc looks the same from every direction, so atan2(m01, m10) turns as the image does.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import orb
    >>> image = np.zeros((31, 31), np.uint8)
    >>> image[14, 18] = 10  # This is 3 pixels right of the centre, and 1 above it.
    >>> orb.moments(image, [(15, 15)]).tolist()
    [[30, -10]]
    """
    run = DETECTION.on(backend).moments
    pixels = checks.image(image, backend)
    return run(pixels, checks.patch_centres(xy, pixels.shape, backend), parallel.thread_count(threads))
