"""Finding each frame's partner from the other camera."""

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import compress, islice, pairwise
from statistics import median_low

import numpy as np

from senseline.io.sequences.frame import Shot

#: A left and a right frame. One is None where the other has no partner.
Pair = tuple[Shot | None, Shot | None]

_AHEAD = 5  # This many frames of each camera are held.
_GAPS = 15  # The frame period is the median of this many recent gaps.
#: Partners are at most this far apart however slow the camera, since a few frames may overstate its period.
_MOST_APART_NS = 25_000_000
_NEAR = 0.25  # Partners' numbers differ by at most this share of the step from one frame to the next.


def _time(shot: Shot) -> int:
    if shot.time_ns is None:
        raise ValueError(f"frame {shot.number} of {shot.path} has no time, though the first has one")
    return shot.time_ns


class _Queue:
    """The next few frames of one camera. An error in reading them waits until they have been taken."""

    def __init__(self, shots: Iterable[Shot]) -> None:
        self._shots, self._error = iter(shots), list[Exception]()
        self._recent = deque[int](maxlen=_GAPS + 1)
        self.ahead = deque[Shot]()

    def fill(self) -> None:
        try:
            for shot in islice(self._shots, 0 if self._error else _AHEAD - len(self.ahead)):
                self._recent.append(_time(shot))
                self.ahead.append(shot)
        except (OSError, ValueError) as error:
            self._error.append(error)
        if self._error and not self.ahead:
            raise self._error[0]

    def tolerance(self) -> int:
        """Return how far from a frame its partner may be, which is a quarter of the frame period."""
        gaps = [later - earlier for earlier, later in pairwise(self._recent) if later > earlier]
        return min(median_low(gaps) // 4, _MOST_APART_NS) if gaps else _MOST_APART_NS

    def holds(self, time_ns: int, tolerance: int) -> bool:
        return any(abs(_time(shot) - time_ns) <= tolerance for shot in self.ahead)


def by_time(left_shots: Iterable[Shot], right_shots: Iterable[Shot]) -> Iterator[Pair]:
    """Pair the frames that were taken together, in constant memory."""
    left, right = _Queue(left_shots), _Queue(right_shots)
    while True:
        left.fill()
        right.fill()
        if not (left.ahead or right.ahead):
            return
        if left.ahead and right.ahead:
            here, there = _time(left.ahead[0]), _time(right.ahead[0])
            tolerance = min(left.tolerance(), right.tolerance())
            if abs(here - there) <= tolerance:
                yield left.ahead.popleft(), right.ahead.popleft()
                continue
            # A frame whose partner is in sight waits for it, so that one wild time does not hold up the rest.
            left_waits, right_waits = right.holds(here, tolerance), left.holds(there, tolerance)
            left_goes = right_waits if left_waits != right_waits else here < there
        else:
            left_goes = bool(left.ahead)
        yield (left.ahead.popleft(), None) if left_goes else (None, right.ahead.popleft())


def by_key(left: dict[Hashable, Shot], right: dict[Hashable, Shot]) -> Iterator[Pair]:
    """Pair the files that have the same key, and keep the others in their places."""
    keys, places, reached = list(right), {key: place for place, key in enumerate(right)}, 0

    def alone(start: int, stop: int) -> Iterator[Pair]:
        return ((None, right[key]) for key in keys[start:stop] if key not in left)

    for key, shot in left.items():
        if (place := places.get(key)) is None:
            yield shot, None
            continue
        yield from alone(reached, place)
        yield shot, right[key]
        reached = max(reached, place + 1)
    yield from alone(reached, len(keys))


def _numbers(shots: list[Shot]) -> list[tuple[int, ...]]:
    """Return the numbers in each file's name, without those that are in all, such as the camera's own."""
    rows = [tuple(map(int, re.findall(r"\d+", shot.path.stem))) for shot in shots]
    if len(rows) == 1 or len(set(map(len, rows))) > 1:
        return [row[-1:] for row in rows]
    varies = [len(set(column)) > 1 for column in zip(*rows, strict=True)]
    return [tuple(compress(row, varies)) for row in rows]


def _offsets(left: list[Shot], right: list[Shot]) -> np.ndarray | None:
    """Return how far the numbers of frames in the same place differ, in frame periods, if each has one."""
    here, there = _numbers(left), _numbers(right)
    if len(left) != len(right) or len(left) < 2 or {len(row) for row in here + there} != {1}:
        return None
    period = median_low(abs(later - earlier) for (earlier,), (later,) in pairwise(here)) or 1
    return np.array([(ours - theirs) / period for (ours,), (theirs,) in zip(here, there, strict=True)])


def keys_in_common(
    left: list[Shot], right: list[Shot]
) -> tuple[dict[Hashable, Shot], dict[Hashable, Shot]] | None:
    """Return each camera's files by their names, or else by the numbers in those, if that finds partners."""

    def keyed(keys: Callable[[list[Shot]], Sequence[Hashable]]) -> list[dict[Hashable, Shot]]:
        found = [dict(zip(keys(shots), shots, strict=True)) for shots in (left, right)]
        return found if list(map(len, found)) == [len(left), len(right)] else [{}, {}]

    here, there = keyed(lambda shots: [shot.path.stem for shot in shots])
    if here.keys() & there.keys():
        return here, there
    if (offsets := _offsets(left, right)) is not None and abs(offsets).max() <= _NEAR:
        return None  # They are in step, though the numbers may be times that differ a little.
    here, there = keyed(_numbers)
    return (
        (here, there) if here and 2 * len(here.keys() & there.keys()) >= min(len(here), len(there)) else None
    )


def are_out_of_step(left: list[Shot], right: list[Shot]) -> bool:
    """Return whether the files' numbers show that the cameras dropped different frames."""
    return (offsets := _offsets(left, right)) is not None and np.ptp(offsets) > 2 * _NEAR
