"""Resampling an image at given positions, by the rule of the OpenCV 4 that ORB-SLAM3 is built with."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import limits, parallel
from senseline._base.objects import Settings
from senseline.backends import Backend
from senseline.cameras.interface import RESAMPLING


def grey(image: ArrayLike) -> np.ndarray:
    """Return `image` as the back ends take it, if it is grey uint8."""
    array = np.asarray(image)
    if array.ndim != 2 or array.dtype != np.uint8:
        kind = TypeError if array.dtype != np.uint8 else ValueError
        raise kind(f"image must be a 2-D uint8 array, not {array.dtype} of shape {array.shape}")
    limits.check_size(array.shape[1], array.shape[0])
    return np.ascontiguousarray(array)


def _maps(map_x: ArrayLike, map_y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.asarray(map_x), np.asarray(map_y)
    if x.ndim != 2 or x.shape != y.shape or not {x.dtype.kind, y.dtype.kind} <= set("uif"):
        raise ValueError(
            f"the maps must be 2-D arrays of positions with one shape, not {x.shape} and {y.shape}"
        )
    limits.check_size(x.shape[1], x.shape[0])
    return np.ascontiguousarray(x, np.float32), np.ascontiguousarray(y, np.float32)


def remap(
    image: ArrayLike,
    map_x: ArrayLike,
    map_y: ArrayLike,
    *,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> np.ndarray:
    """Return an image whose pixel (v, u) is `image` at x = ``map_x[v, u]``, y = ``map_y[v, u]``.

    Positions are rounded to 1/32 of a pixel, with halves to even, and the four neighbours are blended in
    integers. All outside the image is black, and so is NaN. These are the pixels of OpenCV 4's bilinear
    ``remap``. Those of OpenCV 5 differ slightly, which is enough to change over half the descriptors.

    Parameters
    ----------
    image : (height, width) uint8
        The grey image.
    map_x, map_y
        Positions in it, which are taken as float32. For many images with the same maps, use `Remapping`.
    backend, threads
        ``"cpu"`` and ``"reference"`` give the same bits. One thread does the work, which memory bounds.

    Raises
    ------
    TypeError, ValueError
        If the image is not grey uint8, or the maps are not 2-D and alike.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import orb
    >>> orb.remap(np.array([[10, 20]], np.uint8), [[0.5, 1.5, 7]], [[0, 0, 0]]).tolist()
    [[15, 10, 0]]
    """
    parallel.thread_count(threads)
    return RESAMPLING.on(backend).remap(grey(image), *_maps(map_x, map_y))


class Remapping(Settings):
    """Does what `remap` does to images of one (height, width) `shape`, and faster, as it prepares its maps.

    Raises
    ------
    TypeError, ValueError
        As `remap` does, or if an image has another shape.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import cameras
    >>> mirror = cameras.Remapping((1, 2), [[1, 0]], [[0, 0]])
    >>> mirror(np.array([[10, 20]], np.uint8)).tolist()
    [[20, 10]]
    """

    def __init__(self, shape: tuple[int, int], map_x: ArrayLike, map_y: ArrayLike) -> None:
        self.shape = tuple(shape)
        self.map_x, self.map_y = (each.copy() for each in _maps(map_x, map_y))
        self.map_x.flags.writeable = self.map_y.flags.writeable = False
        self._prepared: dict[str, Callable[[np.ndarray], np.ndarray]] = {}

    def __repr__(self) -> str:
        return f"<Remapping: from the shape {self.shape} to {self.map_x.shape}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": {}}  # The tables suit only this processor.

    def __call__(self, image: ArrayLike, *, backend: Backend = "cpu") -> np.ndarray:
        """Return the remapped `image`."""
        if (pixels := grey(image)).shape != self.shape:
            raise ValueError(f"the image has the shape {pixels.shape}, and the maps are for {self.shape}")
        if backend not in self._prepared:
            self._prepared[backend] = RESAMPLING.on(backend).prepare(pixels.shape, self.map_x, self.map_y)
        return self._prepared[backend](pixels)
