"""Count the orb core's clocks, and time its driver: ``python benchmarks/orb_core.py IMAGE...``.

The clocks are simulated, with the commands back to back. The driver is timed on this processor against a
transport that replays the core's replies at once.
"""

import argparse
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from timing import machine, race

from senseline import hw, io, orb
from senseline.orb.rtl import Driver, OrbCore


class Replay:
    def __init__(self, replies: hw.Beats) -> None:
        self._replies = cycle(np.split(replies.data, np.flatnonzero(replies.last)[:-1] + 1))

    def exchange(self, head: np.ndarray, pixels: np.ndarray, most_reply_bytes: int) -> np.ndarray:
        return next(self._replies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", type=Path)
    core = OrbCore()
    print(machine("amaranth"))
    for path in parser.parse_args().images:
        image = io.read_image(path)
        trial = core.trial(image)
        run, driver = hw.measure(core, trial), Driver(Replay(trial.expected))
        assert not run.wrong_words and driver(image) == orb.extract(image)
        [host] = race(partial(driver, image))
        print(f"{path.stem}: {run.cycles_per_frame:,} cycles for the core, and {host:.1f} ms for the host")


if __name__ == "__main__":
    main()
