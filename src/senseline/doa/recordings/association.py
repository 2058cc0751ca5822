"""Joining the bearings of successive blocks into tracks, each with a number that stays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

_GATE = 12  # A bearing this many degrees from a track may belong to it.
_FOLLOWING = 0.4  # A track moves this share of the way to each new bearing.
# In choosing among tracks, one that is new or has paused counts as this many degrees further away.
_NEW_PENALTY, _PAUSE_PENALTY = 6, 3
_ESTABLISHED, _PAUSE = 3, 3  # These are numbers of blocks.
_MOST_KEPT = 256


@dataclass
class Source:
    """One track.

    Attributes
    ----------
    number
        Tracks are numbered from 1, in the order in which they begin.
    azimuth, frequency
        Where it has been lately, in degrees, and in a survey at what frequency.
    blocks, last_block
        In how many blocks it was heard, and in which one last.
    """

    number: int
    azimuth: float
    frequency: float | None
    blocks: int = 0
    last_block: int = 0


class Tracks:
    """Gives each bearing the number of its track. A track outlasts any pause, as a talker keeps a seat.

    Parameters
    ----------
    frequency_gate
        For a survey, the hertz within which a bearing's frequency must lie of its track's.

    Examples
    --------
    >>> from senseline import doa
    >>> tracks = doa.Tracks()
    >>> [tracks.join(azimuths) for azimuths in ([90], [10, 92], [], [355], [89])]
    [[1], [2, 1], [], [3], [1]]
    """

    def __init__(self, frequency_gate: float = 0) -> None:
        self.sources: list[Source] = []
        self._frequency_gate, self._block, self._numbers = frequency_gate, 0, 0

    def _cost(self, source: Source, turn: float) -> float:
        paused = self._block - source.last_block > _PAUSE
        return abs(turn) + _NEW_PENALTY * (source.blocks < _ESTABLISHED) + _PAUSE_PENALTY * paused

    def join(self, azimuths: Sequence[float], frequencies: Sequence[float] | None = None) -> list[int]:
        """Take in the next block's bearings, and return their tracks' numbers. No track gets two.

        Raises
        ------
        ValueError
            If an azimuth is not finite, or the frequencies are not as many as the azimuths.
        """
        if not all(map(math.isfinite, azimuths)):
            raise ValueError("azimuths must be finite; leave out the padding, as in azimuth[0, : count[0]]")
        if frequencies is not None and len(frequencies) != len(azimuths):
            raise ValueError(f"give one frequency for each of the {len(azimuths)} azimuths")
        self._block += 1
        offers = []
        for (index, azimuth), source in product(enumerate(azimuths), self.sources):
            turn = (azimuth - source.azimuth + 180) % 360 - 180
            in_tune = (
                frequencies is None
                or abs(frequencies[index] - (source.frequency or 0)) <= self._frequency_gate
            )
            if abs(turn) <= _GATE and in_tune:
                offers.append((self._cost(source, turn), index, turn, source))
        chosen: dict[int, Source] = {}
        for _, index, turn, source in sorted(offers, key=lambda offer: offer[0]):
            if index not in chosen and source.last_block < self._block:
                chosen[index], source.last_block = source, self._block
                source.azimuth += _FOLLOWING * turn
        for index, azimuth in enumerate(azimuths):
            if index not in chosen:
                self._numbers += 1
                chosen[index] = Source(self._numbers, azimuth, None, last_block=self._block)
                self.sources.append(chosen[index])
            chosen[index].blocks += 1
            chosen[index].frequency = None if frequencies is None else frequencies[index]
        # Memory stays flat, at the cost of the tracks that were least heard.
        if len(self.sources) > _MOST_KEPT:
            self.sources = sorted(self.sources, key=lambda each: each.blocks + each.last_block)[
                -_MOST_KEPT // 2 :
            ]
        return [chosen[index].number for index in range(len(azimuths))]
