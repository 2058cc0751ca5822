"""Time the ORB kernels beside OpenCV's: ``python benchmarks/orb.py FOLDER_OF_IMAGES``.

Every comparison goes through the public calls, warm, on one thread, with the rivals taking turns
call by call. Times are medians. Images with "kitti" in their name get 2000 features, others 1000.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import faiss
import numpy as np
from timing import machine, race

from senseline import io, orb

Images = dict[Path, np.ndarray]


def summary(ratios: list[float]) -> str:
    return (
        f"geometric mean {statistics.geometric_mean(ratios):.2f}x, {min(ratios):.2f}x to {max(ratios):.2f}x"
    )


def compare(title: str, images: Images, rivals: Callable[[Path, np.ndarray], tuple]) -> None:
    print(f"\n{title:34} {'ours, ms':>9} {'OpenCV':>9} {'ratio':>7}")
    ratios = []
    for path, image in images.items():
        ours, theirs = race(*rivals(path, image))
        ratios.append(theirs / ours)
        size = "{1}x{0}".format(*image.shape)
        print(f"{path.stem:24} {size:>9} {ours:9.3f} {theirs:9.3f} {ratios[-1]:6.1f}x")
    print(summary(ratios))


def extractor(images: Images) -> None:
    def rivals(path: Path, image: np.ndarray) -> tuple:
        count = 2000 if "kitti" in path.name.lower() else 1000
        theirs = cv2.ORB_create(count).detectAndCompute
        return partial(orb.Extractor(count, threads=1), image), partial(theirs, image, None)

    compare("Extractor", images, rivals)


def fast(images: Images) -> None:
    def rivals(path: Path, image: np.ndarray) -> tuple:
        ours, theirs = (
            partial(orb.fast, image, 20, threads=1),
            partial(cv2.FastFeatureDetector_create(20).detect, image),
        )
        assert ours().xy.tolist() == [list(point.pt) for point in theirs()], f"corners differ on {path}"
        return ours, theirs

    compare("FAST, threshold 20", images, rivals)


def match(images: Images) -> None:
    for count in (1000, 2000):
        match_sets(*np.random.default_rng(0).integers(0, 256, (2, count, 32), np.uint8))


def match_sets(a: np.ndarray, b: np.ndarray) -> None:
    faiss.omp_set_num_threads(1)
    peers = {
        "faiss": partial(faiss.knn_hamming, a, b, 2),
        "faiss by counting": partial(faiss.knn_hamming, a, b, 2, "mc"),
        "OpenCV": partial(cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch, a, b, k=2),
    }
    ours, *theirs = race(partial(orb.match, a, b, threads=1), *peers.values())
    others = (f"{name} {time:.3f} ms, {time / ours:.1f}x" for name, time in zip(peers, theirs, strict=True))
    print(f"\nMatching {len(a)} x {len(b)}: {ours:.3f} ms; {'; '.join(others)}")


def threads(images: Images) -> None:
    run, frames = orb.Extractor(), list(images.values()) * 8
    one, two = race(*(partial(run.batch, frames, threads=count) for count in (1, 2)), seconds=5)
    print(f"\nBatch of {len(frames)}: {one:.1f} ms on one thread, {two:.1f} ms on two, {one / two:.2f}x")
    gains = [
        np.divide(*race(*(partial(run, image, threads=count) for count in (1, 2)), seconds=0.3))
        for image in images.values()
    ]
    print(f"One image on two threads: {summary(gains)}")
    for size in ((752, 480), (3840, 2160)):
        image = cv2.resize(frames[0], size)
        one, two = race(*(partial(run, image, threads=count) for count in (1, 2)))
        print(f"{size[0]}x{size[1]}: {one:.2f} ms on one thread, {two:.2f} ms on two, {one / two:.2f}x")


def grey(images: Images) -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (480, 752, 3), np.uint8)
    for name, rgb, code in (
        ("RGB", pixels, cv2.COLOR_RGB2GRAY),
        ("BGR", pixels[..., ::-1], cv2.COLOR_BGR2GRAY),
    ):
        ours, theirs = race(partial(io.to_grey, rgb), partial(cv2.cvtColor, pixels, code))
        print(f"to_grey of 752x480 {name}: {ours:.3f} ms; OpenCV {theirs:.3f} ms, {theirs / ours:.2f}x")


def scaling(images: Images) -> None:
    print("\nTime per pixel on a 5x2 tiling of each image, against the image itself")
    for features in (1000, 10_000):
        ratios = []
        for image in images.values():
            small = partial(orb.Extractor(threads=1), image)
            large = partial(orb.Extractor(features, threads=1), np.tile(image, (2, 5)))
            # Ten calls of the small one in a turn, so that the large one does not empty its cache every time.
            before, after = race(lambda small=small: [small() for _ in range(10)], large, seconds=0.5)
            ratios.append(after / before)
        print(f"{features} features: {summary(ratios)}")


def memory(images: Images) -> None:
    run, frames = orb.Extractor(), list(images.values())
    print("\nResident memory, cycling through the images")
    for index in range(1, 10_001):
        run(frames[index % len(frames)])
        if index in {100, 1000, 10_000}:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"after {index} frames: {pages * resource.getpagesize() / 2**20:.1f} MiB")


def command(images: Images) -> None:
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-m", "senseline", "orb", next(iter(images)), "-o", f"{folder}/features.npz"]
        run = partial(
            subprocess.run,
            line,
            env=os.environ | {"NUMBA_CACHE_DIR": folder},
            check=True,
            capture_output=True,
        )
        start = time.perf_counter()
        run()
        first = time.perf_counter() - start
        print(f"\nsenseline orb on one image: {first:.1f} s the first time, then {race(run)[0] / 1000:.2f} s")


def main() -> None:
    parts = {
        part.__name__: part for part in (extractor, fast, match, grey, threads, scaling, memory, command)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    images = {path: io.read_image(path) for path in io.find_inputs(arguments.folder)}
    cv2.setNumThreads(1)
    print(machine("opencv-python-headless"))
    for name in arguments.only:
        parts[name](images)


if __name__ == "__main__":
    main()
