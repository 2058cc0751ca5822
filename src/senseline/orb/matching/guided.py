"""Guided matching: looking for each feature only near where it is expected."""

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments, parallel
from senseline.backends import Backend
from senseline.orb.common.arrays import ARRAYS, FeatureArrays
from senseline.orb.features.result import Features
from senseline.orb.interface import GUIDED_MATCHING, Search
from senseline.orb.matching.brute_force import Matches


def _arrays(name: str, features: Features) -> FeatureArrays:
    """Return the arrays as the kernels take them. A user may have replaced some of them."""
    if not isinstance(features, Features):
        raise TypeError(f"{name} must be the Features of an image, not {type(features).__name__}")
    host = features if isinstance(features.xy, np.ndarray) else features.to_host()
    arrays: list[np.ndarray] = []
    for field, (row, dtype) in ARRAYS.items():
        arrays.append(np.ascontiguousarray(getattr(host, field), dtype))
        if arrays[-1].shape != (len(arrays[0]), *row):
            raise ValueError(
                f"{name}.{field} has the shape {arrays[-1].shape}, for {len(arrays[0])} features"
            )
    return FeatureArrays._make(arrays)


def _radii(radius: ArrayLike, count: int) -> np.ndarray:
    if isinstance(radius, int | float):
        return np.full(count, arguments.real("radius", radius, 0, 1e9), np.float32)
    radii = np.asarray(radius, np.float32)
    if radii.shape not in {(), (count,)} or not ((radii > 0) & (radii <= 1e9)).all():
        raise ValueError(f"radius must be a positive number, or {count} of them")
    return np.full(count, radii)


def match_nearby(
    a: Features,
    b: Features,
    expected_xy: ArrayLike | None = None,
    radius: ArrayLike = 15,
    *,
    octaves: int = 1,
    max_distance: int = 80,
    ratio: float | None = 0.9,
    max_turn: float | None = 30,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> Matches:
    """Match each feature of `a` among those of `b` that lie near its expected position.

    Few candidates compete there, so this finds more true matches than `match`, and sooner.

    Parameters
    ----------
    a, b
        The features of two images.
    expected_xy : (len(a), 2)
        Where each feature of `a` should lie in `b`, which by default is its own position. NaN leaves one out.
    radius
        How far from there to look, in pixels. It is one number, or one for each feature of `a`.
    octaves
        By how many levels of the pyramid a partner may differ.
    max_distance
        The most bits in which a pair may differ.
    ratio
        A pair's distance must be under this times that of any other candidate on the partner's level.
    max_turn
        The degrees by which a pair's change of angle may differ from the dominant one.
    backend, threads
        ``"cpu"`` and ``"reference"`` give the same result. One thread does the work, which is brief.

    Raises
    ------
    TypeError, ValueError
        If an argument has the wrong type, shape or range.

    Steps
    -----
    1. Look up the candidates: within the radius, in the neighbouring octaves.
    2. Take the nearest descriptor: the first among equals.
    3. Near enough, and clearly the nearest? None turns the ratio test off. If not, stop.
    4. The best claim to that partner? The least distance wins, and then the first. If not, stop.
    5. Turned like the others? None turns this test off too. If not, stop.
    6. Keep the pair.

    Examples
    --------
    >>> from senseline import io, orb
    >>> a, b = (orb.extract(io.read_image(name)) for name in ("left.png", "right.png"))
    >>> matches = orb.match_nearby(a, b, a.xy - [10, 0], radius=4)
    >>> len(matches) > len(orb.match(a.descriptors, b.descriptors))
    True
    """
    run, first, second = GUIDED_MATCHING.on(backend).nearby, _arrays("a", a), _arrays("b", b)
    parallel.thread_count(1 if threads is None else threads)
    expected = first.xy if expected_xy is None else np.ascontiguousarray(expected_xy, np.float32)
    if expected.shape != first.xy.shape and (expected.size or len(a)):
        raise ValueError(f"expected_xy must have the shape {first.xy.shape}, like a.xy, not {expected.shape}")
    search = Search(
        arguments.integer("octaves", octaves, 0, 64),
        arguments.integer("max_distance", max_distance, 0, 256),
        np.inf if ratio is None else arguments.real("ratio", ratio, 0, 1),
        np.inf if max_turn is None else arguments.real("max_turn", max_turn, 0, 180),
    )
    rows = run(first, second, expected.reshape(-1, 2), _radii(radius, len(a)), search)
    return Matches(rows[:, :2].copy(), rows[:, 2].copy())
