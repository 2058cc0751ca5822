"""A bounded summary of the blocks that have gone by, which is enough to draw them."""

from dataclasses import dataclass, field, replace

from senseline.doa.recordings.blocks import Block

_MOST_KEPT = 4000


@dataclass
class History:
    """Counts blocks and bearings, and keeps an even share of the blocks however many there are.

    Attributes
    ----------
    blocks, bearings
        How many have been added.
    kept
        Every `stride`-th block, without its spectrum.
    richest
        The first block that had the most bearings.
    """

    blocks: int = 0
    bearings: int = 0
    kept: list[Block] = field(default_factory=list)
    stride: int = 1
    richest: Block | None = None

    def add(self, block: Block) -> None:
        """Take note of the next block."""
        if self.blocks % self.stride == 0:
            self.kept.append(replace(block, spectrum=None))
        if len(self.kept) > _MOST_KEPT:
            self.kept, self.stride = self.kept[::2], 2 * self.stride
        if not block.gap and (not self.richest or len(block.azimuth) > len(self.richest.azimuth)):
            self.richest = block
        self.blocks, self.bearings = self.blocks + 1, self.bearings + len(block.azimuth)
