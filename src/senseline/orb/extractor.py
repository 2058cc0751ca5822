"""ORB-SLAM3's feature extractor."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senseline import backends, parallel
from senseline.orb import checks
from senseline.orb.arrays import ARRAYS, lapping_last
from senseline.orb.features import Features
from senseline.orb.parameters import Parameters

_HELD_PER_THREAD = 32  # images that `batch` draws from an iterator at a time


class Extractor(backends.Defaults):
    """Finds and describes features exactly as ORB-SLAM3 v1.0 does.

    An extractor holds only its settings, so threads may share it, and it survives fork and pickling.

    Parameters
    ----------
    n_features
        How many features to aim for. Each level may exceed its share by a few.
    scale_factor
        The ratio of one pyramid level's side to the next one's.
    n_levels
        Levels in the pyramid.
    threshold
        The least FAST score of a corner.
    min_threshold
        The least score in a cell where no corner reaches `threshold`.
    lapping_area
        Features whose x lies in this inclusive interval go to the end of the arrays, in reverse
        order. ORB-SLAM3 passes (0, 0) for rectified stereo and RGB-D, and (0, 1000) for one camera.
    backend
        ``"cpu"`` or ``"reference"``. Both give the same bits.
    threads
        The most threads to use; by default, every core that this process may use.
    """

    def __init__(
        self,
        n_features: int = Parameters.n_features,
        scale_factor: float = Parameters.scale_factor,
        n_levels: int = Parameters.n_levels,
        threshold: int = Parameters.threshold,
        min_threshold: int = Parameters.min_threshold,
        *,
        lapping_area: tuple[int, int] = Parameters.lapping_area,
        backend: str = "cpu",
        threads: int | None = None,
    ) -> None:
        self.parameters = Parameters(
            n_features, scale_factor, n_levels, threshold, min_threshold, lapping_area
        )
        super().__init__("orb", "extract", backend, threads)

    def __repr__(self) -> str:
        settings = asdict(self.parameters) | {"backend": self.backend, "threads": self.threads}
        return f"Extractor({', '.join(f'{name}={value!r}' for name, value in settings.items())})"

    def __call__(
        self,
        image: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        backend: str | None = None,
        threads: int | None = None,
    ) -> Features:
        """Return the features of a 2-D uint8 `image`.

        `mask`, of the image's shape, is non-zero where features may lie; the whole quota is spent
        there. `backend` and `threads` replace the extractor's own for this call.
        """
        run = self._load("extract", backend)
        pixels = checks.image(image)
        allowed = None if mask is None else checks.mask(mask, pixels.shape)
        arrays = run(pixels, allowed, self.parameters, self._threads(threads))
        arrays = lapping_last(arrays, *self.parameters.lapping_area)
        return Features(**dict(zip(ARRAYS, arrays, strict=True)), parameters=self.parameters)

    def batch(
        self,
        images: Iterable[ArrayLike],
        mask: ArrayLike | None = None,
        *,
        backend: str | None = None,
        threads: int | None = None,
    ) -> list[Features]:
        """Return the features of each image, in order, with one image on each thread at a time.

        `images` is a 3-D array or any iterable of 2-D arrays, which may differ in size. `mask`
        applies to all of them.
        """
        if isinstance(images, np.ndarray) and images.ndim == 2:
            raise ValueError("batch takes several images; for one, call the extractor itself")
        if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in (3, 4):
            checks.image(images)  # one colour image, which is refused with its remedy
        count = self._threads(threads)
        results: list[Features] = []
        for group in _groups(images, _HELD_PER_THREAD * count):
            each = max(1, count // len(group))
            run = partial(self, mask=mask, backend=backend, threads=each)
            results += parallel.apply(run, group, count)
        return results


def _groups(images: Iterable[ArrayLike], size: int) -> Iterator[list[ArrayLike]]:
    """Non-empty lists of images: all at once if they are in memory already, else `size` at a time."""
    if isinstance(images, list | tuple | np.ndarray):
        if len(images):
            yield list(images)
        return
    # A camera's iterator may refill one buffer for every frame, so each is copied as it arrives.
    copies = (checks.image(image).copy() for image in images)
    while group := list(islice(copies, size)):
        yield list(group)


def extract(image: ArrayLike, mask: ArrayLike | None = None, **options: Any) -> Features:
    """Return the features of `image` in one call. `options` are those of `Extractor`."""
    return Extractor(**options)(image, mask)
