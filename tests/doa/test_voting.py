"""The rules by which onsets' votes become talkers."""

import numpy as np
import pytest

from senseline.doa import reference
from senseline.doa.common.grid import Grid
from senseline.doa.common.onsets import STEP, WORD
from senseline.doa.sound.voting import Tally

GRID = Grid(np.arange(0.0, 360, STEP), np.zeros(1), True)


def onsets(count, *azimuths):
    """`count` onsets that each vote for these azimuths, and that any of them explains."""
    mask = np.zeros(-(-len(GRID.azimuths) // WORD) * WORD, bool)
    mask[np.array(azimuths) // STEP] = True
    return np.tile(np.packbits(mask, bitorder="little").view("<u8"), (count, 2, 1))


def talkers(*votes):
    tally = Tally(GRID, reference)
    for each in votes:
        tally.add(each)
    return tally, tally.winners(6, 8, counting=True)[0]


def test_an_alias_that_comes_first_is_removed():
    _, found = talkers(onsets(60, 40, 200), onsets(60, 120, 200), onsets(25, 40), onsets(20, 120))
    assert [each.azimuth for each in found] == pytest.approx([40, 120], abs=STEP)


def test_a_long_block_keeps_a_bounded_share_of_its_votes_and_counts_them_all():
    tally, found = talkers(*[onsets(30_000, 40), onsets(10_000, 120)] * 8)
    assert len(tally._votes) <= 100_000
    assert [each.votes for each in found] == pytest.approx([240_000, 80_000], rel=0.01)
