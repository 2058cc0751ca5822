"""Watching blocks of bearings go by, for the progress bar, the summary and the picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from senseline.cli.console import progress_bar
from senseline.cli.tracking import Block, Track

_MOST_PLOTTED = 4000  # blocks


@dataclass
class Log:
    """What has passed. For the picture it keeps a share of the blocks, and the first with most sources."""

    blocks: int = 0
    gaps: int = 0
    errors: list[dict[str, str]] = field(default_factory=list)
    shown: Block | None = None
    kept: Track = field(default_factory=list)
    stride: int = 1

    def watch(self, blocks: Iterator[Block], total: int, quiet: bool) -> Iterator[Block]:
        """Pass `blocks` on. An error ends them, so that what was printed can be finished properly."""
        reason = None
        with self.catching():
            with progress_bar(quiet) as bar:
                task = bar.add_task("", total=total)
                for block in blocks:
                    self._note(block)
                    reason = reason or block.gap
                    bar.advance(task, block.length)
                    yield block
            if self.gaps == self.blocks:
                raise ValueError(reason)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Note an error, instead of raising it."""
        try:
            yield
        except (OSError, ValueError) as error:
            self.errors.append({"error": str(error)})

    def _note(self, block: Block) -> None:
        if self.blocks % self.stride == 0:
            self.kept.append(
                (block.sample if block.time is None else block.time, block.azimuth, bool(block.gap))
            )
        if len(self.kept) > _MOST_PLOTTED:
            self.kept, self.stride = self.kept[::2], 2 * self.stride
        if not block.gap and (not self.shown or len(block.azimuth) > len(self.shown.azimuth)):
            self.shown = block
        self.blocks, self.gaps = self.blocks + 1, self.gaps + bool(block.gap)
