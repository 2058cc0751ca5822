"""Finding each frame's partner from the other camera."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from decimal import Decimal
from itertools import islice, pairwise
from statistics import median_low

from senseline.io.sequences.frame import Shot

#: A left and a right frame. One is None where the other has no partner.
Pair = tuple[Shot | None, Shot | None]
#: One camera's files, under keys that partners share.
Keyed = dict[Hashable, Shot]

_AHEAD = 5  # This many frames of each camera are held.
_GAPS = 15  # The frame period is the median of this many recent gaps.
#: Partners are at most this far apart however slow the camera, since a few frames may overstate its period.
_MOST_APART_NS = 25_000_000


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


def by_key(left: Keyed, right: Keyed) -> Iterator[Pair]:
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


def _counters(shots: list[Shot]) -> list[list[Decimal]]:
    """Return each number in the files' names that tells them all apart, such as a count or a time."""
    rows = [re.findall(r"\d+(?:\.\d+)?", shot.path.stem) for shot in shots]
    if len(set(map(len, rows))) > 1:
        rows = [row[-1:] for row in rows]
    columns = [each for each in zip(*rows, strict=False) if len(set(each)) > 1]
    # A time of day takes several numbers together.
    joined = ["".join(parts).replace(".", "") for parts in zip(*columns, strict=True)]
    numbers = [list(map(Decimal, each)) for each in columns]
    telling = [each for each in numbers if len(set(each)) == len(shots)]
    return telling or [each for each in [list(map(Decimal, joined))] if len(set(each)) == len(shots)]


def _tolerance(here: list[Decimal], there: list[Decimal]) -> Decimal:
    """Return how far partners' numbers may differ, which is a quarter of the step between frames."""
    return min(median_low(b - a for a, b in pairwise(sorted(each))) for each in (here, there)) / 4


def _nearest(number: Decimal, others: list[Decimal], tolerance: Decimal) -> Decimal:
    """Return the one of the sorted `others` that is within `tolerance` of `number`, or else that itself."""
    place = bisect_left(others, number - tolerance)
    return others[place] if place < len(others) and others[place] <= number + tolerance else number


def keys_in_common(left: list[Shot], right: list[Shot]) -> tuple[Keyed, Keyed] | None:
    """Return each camera's files by their names or their numbers, or None if they can only go in order.

    Raises
    ------
    ValueError
        If the numbers cast doubt on the order, and do not say which frames are partners either.
    """
    named: list[Keyed] = [{shot.path.stem: shot for shot in shots} for shots in (left, right)]
    if named[0].keys() & named[1].keys() and list(map(len, named)) == [len(left), len(right)]:
        return named[0], named[1]
    for here, there in zip(_counters(left), _counters(right), strict=False):
        tolerance, ordered = _tolerance(here, there), sorted(there)
        offsets = [a - b for a, b in zip(here, there, strict=True)] if len(here) == len(there) else []
        if {here[0], there[0]} == {0, 1} and len(set(offsets)) == 1:
            raise ValueError("one camera's numbers start at 0 and the other's at 1; number partners alike")
        keys = [_nearest(number, ordered, tolerance) for number in here]
        if len(set(keys)) == len(keys) and set(keys) & set(there):
            return dict(zip(keys, left, strict=True)), dict(zip(there, right, strict=True))
        if offsets and max(offsets) - min(offsets) > 2 * tolerance:
            raise ValueError("their numbers differ, and have gaps in different places; number partners alike")
    return None
