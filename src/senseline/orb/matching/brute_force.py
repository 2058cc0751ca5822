"""Matching descriptors by Hamming distance."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from senseline._base import arguments, devices, parallel
from senseline._base.files import PathLike
from senseline._base.objects import Rows
from senseline._base.ownership import Stamp
from senseline.backends import Backend
from senseline.orb.common import checks
from senseline.orb.features.result import Features
from senseline.orb.interface import MATCHING

MATCHES_HEADER = "index_a,index_b,x_a,y_a,x_b,y_b,distance"
MATCHES = Stamp("a table of matches", MATCHES_HEADER)


@dataclass(frozen=True, eq=False)
class Matches(Rows):
    """The matches between two sets of descriptors, in the order of the first set.

    Attributes
    ----------
    pairs : (M, 2) int32
        A row of the first set, and the row of the second that matches it.
    distance : (M,) int32
        The number of bits in which they differ.

    Examples
    --------
    >>> from senseline import io, orb
    >>> left, right = (orb.extract(io.read_image(name)) for name in ("left.png", "right.png"))
    >>> matches = orb.match(left.descriptors, right.descriptors)
    >>> matches.ends(left, right).shape == (len(matches), 4)
    True
    """

    pairs: NDArray[np.int32]
    distance: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.pairs)

    def ends(self, a: Features, b: Features) -> np.ndarray:
        """Return (M, 4) positions: x and y among the features `a`, then among `b`."""
        pairs = devices.to_host(self.pairs)
        return np.hstack([a.to_host().xy[pairs[:, 0]], b.to_host().xy[pairs[:, 1]]])

    def rows(self, a: Features, b: Features) -> list[dict[str, float]]:
        """Return each match as a dictionary, whose keys are the columns of the CSV file."""
        ends = self.ends(a, b).astype(str)  # By way of text, a float32 keeps its own shortest digits.
        return [
            dict(zip(MATCHES_HEADER.split(","), (*pair, *map(float, points), distance), strict=True))
            for pair, points, distance in zip(self.pairs.tolist(), ends, self.distance.tolist(), strict=True)
        ]

    def save(self, path: PathLike, a: Features, b: Features) -> None:
        """Write the matches between the features `a` and `b` to exactly `path` as CSV, atomically."""
        lines = [MATCHES_HEADER, *(",".join(map(str, row.values())) for row in self.rows(a, b))]
        with MATCHES.writing(path) as file:
            file.write("".join(f"{line}\n" for line in lines).encode())


def match(
    desc_a: Features | ArrayLike,
    desc_b: Features | ArrayLike,
    ratio: float | None = 0.8,
    cross_check: bool = True,
    *,
    max_distance: int | None = None,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> Matches:
    """Pair the descriptors of two images.

    Each row of `desc_a` goes with its nearest in `desc_b`; among equals, the first is nearest. Two tests then
    drop the doubtful pairs.

    Parameters
    ----------
    desc_a, desc_b : (N, 32) uint8
        Two sets of descriptors, or the `Features` that have them.
    ratio
        Keep a pair only if its distance is less than `ratio` times that of the second nearest,
        where there is one. None turns the test off.
    cross_check
        Keep a pair only if the row of `desc_a` is also the nearest to the row of `desc_b`.
    max_distance
        Keep a pair only if it differs in at most this many bits.
    backend
        The back end that does the work. All give the same bits.
    threads
        The most threads to use; by default, every core.

    Raises
    ------
    TypeError
        If a set of descriptors is not uint8.
    ValueError
        If a set is not (N, 32) or has over 8 million rows, `ratio` is not above 0 and at most 1, or `backend`
        is unknown or cannot match.

    Steps
    -----
    1. Find the two nearest: for a row of `desc_a`, by Hamming distance.
    2. Clearly the nearest? By `ratio`, and within any `max_distance`. If not, stop.
    3. Nearest both ways? If not, stop.
    4. Keep the pair.

    Notes
    -----
    A repeated texture has several descriptors that are about as near, and the ratio test leaves it out.

    Examples
    --------
    >>> import numpy as np
    >>> from senseline import orb
    >>> a = np.array([[0] * 32, [255] * 32], np.uint8)
    >>> orb.match(a, a[::-1]).pairs.tolist()
    [[0, 1], [1, 0]]
    """
    run = MATCHING.on(backend).nearest
    a, b = (
        checks.descriptors(name, given.descriptors if isinstance(given, Features) else given, backend)
        for name, given in (("desc_a", desc_a), ("desc_b", desc_b))
    )
    ratio = None if ratio is None else arguments.real("ratio", ratio, 0, 1)
    most = None if max_distance is None else arguments.integer("max_distance", max_distance, 0, 256)
    count, library = parallel.thread_count(threads), devices.library(a)
    if not (len(a) and len(b)):
        return Matches(library.empty((0, 2), np.int32), library.empty(0, np.int32))

    nearest, distance, second_distance, nearest_in_a = run(a, b, count)
    rows = library.arange(len(a), dtype=np.int32)
    keep = nearest_in_a[nearest] == rows if cross_check else library.ones(len(a), bool)
    if ratio is not None and len(b) > 1:
        keep &= distance < ratio * second_distance
    if most is not None:
        keep &= distance <= most
    matches = Matches(library.stack([rows[keep], nearest[keep]], axis=1), distance[keep])
    devices.finish(a)
    return matches


def match_batch(
    firsts: Iterable[Features | ArrayLike],
    seconds: Iterable[Features | ArrayLike],
    ratio: float | None = 0.8,
    cross_check: bool = True,
    *,
    max_distance: int | None = None,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> list[Matches]:
    """Return what `match` gives for each of `firsts` and its partner in `seconds`. Threads take a pair each.

    Raises
    ------
    TypeError, ValueError
        As `match` does, or if `firsts` and `seconds` are not equally long.

    Examples
    --------
    >>> from senseline import io, orb
    >>> frames = [orb.extract(io.read_image(name)) for name in ("left.png", "right.png", "left.png")]
    >>> len(orb.match_batch(frames[:-1], frames[1:]))
    2
    """
    ours, theirs = list(firsts), list(seconds)
    if len(ours) != len(theirs):
        raise ValueError(f"firsts and seconds must be equally long, not {len(ours)} and {len(theirs)}")
    MATCHING.on(backend)
    count = parallel.thread_count(threads)
    each = max(1, count // max(1, len(ours)))  # A few pairs share out the threads.

    def match_pair(at: int) -> Matches:
        return match(
            ours[at], theirs[at], ratio, cross_check, max_distance=max_distance, backend=backend, threads=each
        )

    # The choice of GPU and of its stream belongs to the calling thread.
    return parallel.apply(match_pair, range(len(ours)), 1 if backend == "cuda" else count)
