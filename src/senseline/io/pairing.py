"""Finding each frame's partner from the other camera."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from statistics import median_low

from senseline.io.shot import Shot

#: A left and a right frame. One is None where the other has no partner.
Pair = tuple[Shot | None, Shot | None]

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


def by_name(left: list[Shot], right: list[Shot]) -> Iterator[Pair]:
    """Pair the files whose names are equal but for the suffix, and keep the others in their places."""
    places, reached = {shot.path.stem: place for place, shot in enumerate(right)}, 0
    stems = {shot.path.stem for shot in left}

    def alone(shots: list[Shot]) -> Iterator[Pair]:
        return ((None, shot) for shot in shots if shot.path.stem not in stems)

    for shot in left:
        if (place := places.get(shot.path.stem)) is None:
            yield shot, None
            continue
        yield from alone(right[reached:place])
        yield shot, right[place]
        reached = max(reached, place + 1)
    yield from alone(right[reached:])


def names_correspond(left: list[Shot], right: list[Shot]) -> bool:
    """Return whether the cameras have a name in common, and neither uses one twice."""
    here, there = ({shot.path.stem for shot in shots} for shots in (left, right))
    return (len(here), len(there)) == (len(left), len(right)) and bool(here & there)
