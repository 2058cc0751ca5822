"""Reading PNG files and other formats against OpenCV, and `senseline orb` on many frames, in CPU time."""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import av
import cv2
import numpy as np
from timing import machine, race

from senseline import io, specimens
from senseline.io.images import compiler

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
    with patch.object(compiler, "is_worthwhile", lambda size: False):
        io.read_image(path)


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


def write_video(path: Path, codec: str, pixel_format: str, bgr: np.ndarray) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 30)
        stream.height, stream.width, stream.pix_fmt = *bgr.shape[:2], pixel_format
        for step in range(30):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(bgr, 3 * step, axis=1), "bgr24")))
        container.mux(stream.encode())


def by_opencv(path: Path) -> None:
    if path.stem == "video":
        capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        while (frame := capture.read()[1]) is not None:
            cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    elif path.stem == "colour":
        cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2GRAY)
    else:
        cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def formats(size: tuple[int, int]) -> None:
    """Read a photograph with a sensor's noise as grey, from each format. A video has 30 frames."""
    random, grey = np.random.default_rng(0), cv2.resize(specimens.photograph(), size)
    grey = (grey + random.integers(-3, 4, grey.shape)).clip(0, 255).astype(np.uint8)
    colour = cv2.applyColorMap(grey, cv2.COLORMAP_PINK)
    pictures = {"grey": grey, "deep": grey * np.uint16(256) + random.integers(0, 256, grey.shape, np.uint16)}
    print(f"\n| {size[0]}x{size[1]} | OpenCV, ms | senseline, ms | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("grey.jpg", "colour.jpg", "grey.pgm", "deep.pgm", "deep.png", "colour.png"):
            cv2.imwrite(f"{folder}/{name}", pictures.get(name[:-4], colour))
        write_video(Path(folder, "video.mp4"), "libx264", "yuv420p", colour)
        write_video(Path(folder, "video.avi"), "mjpeg", "yuvj420p", colour)
        for path in sorted(Path(folder).iterdir()):
            ours = (lambda path: deque(io.read_frames(path), 0)) if path.stem == "video" else io.read_image
            peer, own = race(partial(by_opencv, path), partial(ours, path))
            print(f"| {path.name} | {peer:.2f} | {own:.2f} | {peer / own:.2f}x |")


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
    parser.add_argument("--only", choices=["images", "formats", "command"])
    arguments = parser.parse_args()
    files = [path for path in io.list_inputs(arguments.inputs).files if path.suffix == ".png"]
    if not files:
        parser.error("no PNG files were found")
    cv2.setNumThreads(1)
    print(machine("opencv-python-headless", "imagecodecs"))
    if arguments.only in {None, "images"}:
        images(files[:10])
    if arguments.only in {None, "formats"}:
        formats((752, 480))
        formats((1920, 1080))
    if arguments.only in {None, "command"}:
        command(files, arguments.frames, arguments.against)


if __name__ == "__main__":
    main()
