"""Matching descriptors by Hamming distance."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from senseline._base import arguments, devices, parallel
from senseline._base.files import PathLike
from senseline._base.objects import Rows
from senseline._base.ownership import Stamp
from senseline.backends import Backend
from senseline.orb.common import checks
from senseline.orb.features.result import Features
from senseline.orb.interface import BATCH_MATCHING, MATCHING, BatchMatching, Neighbours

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


class _Tests(NamedTuple):
    """The tests that drop doubtful pairs."""

    ratio: float | None
    cross_check: bool
    max_distance: int | None

    @classmethod
    def of(cls, ratio: float | None, cross_check: bool, max_distance: int | None) -> "_Tests":
        return cls(
            None if ratio is None else arguments.real("ratio", ratio, 0, 1),
            cross_check,
            None if max_distance is None else arguments.integer("max_distance", max_distance, 0, 256),
        )

    def passed(self, found: Neighbours) -> Matches:
        nearest, distance, second_distance, nearest_in_a = found
        library = devices.library(nearest)
        rows = library.arange(len(nearest), dtype=np.int32)
        keep = nearest_in_a[nearest] == rows if self.cross_check else library.ones(len(rows), bool)
        if self.ratio is not None:
            keep &= (distance < self.ratio * second_distance) | (second_distance > 256)
        if self.max_distance is not None:
            keep &= distance <= self.max_distance
        return Matches(library.stack([rows[keep], nearest[keep]], axis=1), distance[keep])


def _rows(name: str, given: Features | ArrayLike, backend: Backend) -> np.ndarray:
    return checks.descriptors(name, given.descriptors if isinstance(given, Features) else given, backend)


def _no_matches(like: np.ndarray) -> Matches:
    library = devices.library(like)
    return Matches(library.empty((0, 2), np.int32), library.empty(0, np.int32))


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
    run, a, b = (
        MATCHING.on(backend).nearest,
        _rows("desc_a", desc_a, backend),
        _rows("desc_b", desc_b, backend),
    )
    tests, count = _Tests.of(ratio, cross_check, max_distance), parallel.thread_count(threads)
    if not (len(a) and len(b)):
        return _no_matches(a)
    matches = tests.passed(run(a, b, count))
    devices.finish(a)
    return matches


def _all_at_once(
    kernels: BatchMatching, pairs: list[tuple[np.ndarray, np.ndarray]], tests: _Tests
) -> list[Matches]:
    """Match pairs as two long sets, and cut the result apart. Their first sets are all in one memory."""
    lengths = np.array([(len(a), len(b)) for a, b in pairs], np.int32)
    whole, like = tests.passed(kernels.nearest_in_pairs(*zip(*pairs, strict=True))), pairs[0][0]
    ends = lengths.cumsum(axis=0, dtype=np.int32)
    library = devices.library(like)
    starts, ends = map(library.asarray, (ends - lengths, ends[:, 0].copy()))
    search, rows = library.searchsorted, devices.contiguous(whole.pairs[:, 0])
    own = whole.pairs - starts[search(ends, rows, side="right")]
    edges = [0, *devices.to_host(search(rows, ends)).tolist()]
    devices.finish(like)
    return [Matches(own[first:end], whole.distance[first:end]) for first, end in pairwise(edges)]


def _in_batches(
    kernels: BatchMatching, pairs: list[tuple[np.ndarray, np.ndarray]], tests: _Tests
) -> list[Matches]:
    """Match as many pairs at once as have their results in one memory, and keep to the limit of rows."""
    found: dict[int, Matches] = {}
    batches: dict[tuple[type, int], list[int]] = {}
    number = total = 0
    for index, (a, b) in enumerate(pairs):
        if not (len(a) and len(b)):
            found[index] = _no_matches(a)
            continue
        if (total := total + max(len(a), len(b))) > checks.MAX_DESCRIPTORS:
            number, total = number + 1, max(len(a), len(b))
        batches.setdefault((devices.library(a).ndarray, number), []).append(index)
    for indices in batches.values():
        found.update(
            zip(indices, _all_at_once(kernels, [pairs[each] for each in indices], tests), strict=True)
        )
    return [found[index] for index in range(len(pairs))]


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
    """Return what `match` gives for each of `firsts` and its partner in `seconds`.

    Threads take a pair each, and a GPU takes them all in one launch.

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
    if kernels := BATCH_MATCHING.find(backend):
        pairs = [
            (_rows(f"firsts[{at}]", ours[at], backend), _rows(f"seconds[{at}]", theirs[at], backend))
            for at in range(len(ours))
        ]
        return _in_batches(kernels, pairs, _Tests.of(ratio, cross_check, max_distance))
    each = max(1, count // max(1, len(ours)))  # A few pairs share out the threads.

    def match_pair(at: int) -> Matches:
        return match(
            ours[at], theirs[at], ratio, cross_check, max_distance=max_distance, backend=backend, threads=each
        )

    return parallel.apply(match_pair, range(len(ours)), count)
