"""Reading a folder's PNG files against OpenCV, and `senseline orb` on many of them, in CPU time."""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
from timing import machine, race

from senseline import io

_FIRST_TIME_NS, _PERIOD_NS = 1_400_000_000 * 10**9, 50_000_000


def cpu_time() -> float:
    """Return the CPU time of this process and its finished children, in seconds."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cpu_race(*rivals: Callable[[], object]) -> list[float]:
    """Return each rival's median CPU time in milliseconds."""
    records: list[list[float]] = [[] for _ in rivals]

    def timed(rival: Callable[[], object], record: list[float]) -> None:
        start = cpu_time()
        rival()
        record.append(1000 * (cpu_time() - start))

    race(*(partial(timed, *each) for each in zip(rivals, records, strict=True)))
    return [statistics.median(record[1:]) for record in records]  # The first run only warms up.


def without_kernels(path: Path) -> None:
    """Read an image as a program does that has used no compiled kernel."""
    compiler = sys.modules.pop("senseline.simd")
    try:
        io.read_image(path)
    finally:
        sys.modules["senseline.simd"] = compiler


def images(files: list[Path]) -> None:
    print("\n| Image | cv2.imread, ms | read_image, ms | Ratio | Before any kernel is used, ms | Ratio |")
    print("|---|---|---|---|---|---|")
    for path in files:
        theirs, ours, plain = cpu_race(
            partial(cv2.imread, str(path), cv2.IMREAD_GRAYSCALE),
            partial(io.read_image, path),
            partial(without_kernels, path),
        )
        cells = f"{theirs:.2f} | {ours:.2f} | {theirs / ours:.2f}x | {plain:.2f} | {theirs / plain:.2f}x"
        print(f"| {path.name} | {cells} |")


def command(files: list[Path], frames: int, earlier: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "frames")
        folder.mkdir()
        for number, path in enumerate(islice(cycle(files), frames)):
            shutil.copyfile(path, folder / f"{_FIRST_TIME_NS + number * _PERIOD_NS}.png")

        def run(environment: dict[str, str]) -> None:
            line = [sys.executable, "-m", "senseline", "orb", folder, "-o", tempfile.mkdtemp(dir=scratch)]
            subprocess.run(line, env=os.environ | environment, check=True, capture_output=True)

        versions = [{}] + [{"PYTHONPATH": str(earlier)}] * bool(earlier)
        ours, *theirs = cpu_race(*(partial(run, each) for each in versions))
    print(f"\nsenseline orb on {frames} frames: {ours / 1000:.2f} s of CPU time")
    for other in theirs:
        print(f"The version in {earlier}: {other / 1000:.2f} s, of which that is {ours / other:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", type=Path, help="PNG files, or folders of them")
    parser.add_argument("--frames", type=int, default=500, help="how many the command reads")
    parser.add_argument("--against", type=Path, metavar="SRC", help="the src folder of another version")
    parser.add_argument("--only", choices=["images", "command"])
    arguments = parser.parse_args()
    files = [path for path in io.list_inputs(arguments.inputs).files if path.suffix == ".png"]
    if not files:
        parser.error("no PNG files were found")
    cv2.setNumThreads(1)
    print(machine("opencv-python-headless", "imagecodecs"))
    if arguments.only != "command":
        images(files[:10])
    if arguments.only != "images":
        command(files, arguments.frames, arguments.against)


if __name__ == "__main__":
    main()
