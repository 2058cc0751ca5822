"""Count the orb core's clocks, and time its drivers: ``python benchmarks/orb_core.py IMAGE...``.

The clocks are simulated, with the commands back to back. The drivers are timed on this processor against a
transport that replays the core's replies at once. Python's time includes copying those, and C's does not.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from timing import machine, race

from senseline import hw, io, native, orb
from senseline.orb.rtl import Driver, OrbCore


class Replay:
    def __init__(self, replies: list[np.ndarray], pixels_per_clock: int) -> None:
        self._replies, self.pixels_per_clock = cycle(replies), pixels_per_clock

    def exchange(self, head: np.ndarray, pixels: np.ndarray, most_reply_bytes: int) -> np.ndarray:
        return next(self._replies)


def build_timer(folder: Path) -> Path:
    native.build(folder)
    source = Path(__file__).absolute().parent / "native/time_driver.c"
    subprocess.run(["cc", "-O2", "-Iinclude", source, "lib/libsenseline.a", "-lm"], cwd=folder, check=True)
    return folder / "a.out"


def row(core: OrbCore, image: np.ndarray, timer: Path) -> str:
    trial, lanes = core.trial(image), core.pixels_per_clock
    replies = np.split(trial.expected.data, np.flatnonzero(trial.expected.last)[:-1] + 1)
    run, driver = hw.measure(core, trial), Driver(Replay(replies, lanes))
    assert not run.wrong_words and driver(image) == orb.extract(image)
    [python] = race(partial(driver, image))
    recording = image.tobytes() + b"".join(np.int32(each.size).tobytes() + each.tobytes() for each in replies)
    line = [timer, *map(str, (*image.shape[::-1], lanes))]
    own, whole, waits = map(float, subprocess.check_output(line, input=recording).split())
    return f"{run.cycles_per_frame:9,} {waits:5.0f} {python:7.2f} {own:6.2f} {whole:7.2f} {own / whole:6.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", type=Path)
    paths = parser.parse_args().images
    print(machine("amaranth"))
    with tempfile.TemporaryDirectory() as folder:
        timer = build_timer(Path(folder))
        for lanes in (4, 8):
            print(f"\n{lanes} pixels a clock, and ms     clocks waits  Python      C no core  share")
            for path in paths:
                image = io.read_image(path)
                core = OrbCore(pixels_per_clock=lanes, max_width=max(1024, image.shape[1]))
                print(f"{path.stem[:26]:26} {row(core, image, timer)}", flush=True)


if __name__ == "__main__":
    main()
