"""Time the rest of a camera frame: ``python benchmarks/frames.py LEFT.png RIGHT.png CALIBRATION``.

Everything goes through the public calls, warm, on one thread, with the rivals taking turns. Times are
medians.
"""

import argparse
import os
import resource
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from timing import machine, race

from senseline import cameras, io, orb
from senseline.orb.interface import Nodes
from senseline.orb.places import dbow2_files

IS_TRIAL = os.environ.get("SENSELINE_BENCHMARK_SECONDS") == "0"
Images = list[np.ndarray]


def rectify(rig: cameras.Rig, raw: Images) -> None:
    if not all(rig.remappings):
        return print("The pair is rectified already")
    floats = [(each.map_x, each.map_y) for each in rig.remappings]
    fixed = [cv2.convertMaps(*maps, cv2.CV_16SC2) for maps in floats]

    def each_side(remap, maps, *more):
        return lambda: [remap(image, *pair, *more) for image, pair in zip(raw, maps, strict=True)]

    theirs = (each_side(cv2.remap, maps, cv2.INTER_LINEAR) for maps in (floats, fixed))
    ours, once, a, b = race(
        partial(rig.rectify, *raw, threads=1), each_side(orb.remap, floats), *theirs, seconds=3
    )
    print(f"Rectifying a pair: {ours:.3f} ms, or {once:.3f} ms by orb.remap")
    print(f"  cv2.remap takes {a:.3f} ms, or {b:.3f} ms with fixed-point maps: {min(a, b) / ours:.1f}x")


def stereo(rig: cameras.Rig, raw: Images) -> None:
    images, alone = rig.rectify(*raw), orb.Extractor(**rig.extractor_settings, threads=1)
    both = partial(orb.StereoExtractor(rig.bf, rig.fx, **rig.extractor_settings), *images)
    ours, two, threaded = race(
        partial(both, threads=1), lambda: list(map(alone, images)), partial(both, threads=2), seconds=3
    )
    print(
        f"A stereo pair: {ours:.3f} ms, {ours / two:.2f}x two extractions; {threaded:.3f} ms on two threads"
    )


def nearby(rig: cameras.Rig, raw: Images) -> None:
    """Match an image with a turned, enlarged and noisy copy. The expected positions are 5 pixels off."""
    (height, width), rng = raw[0].shape, np.random.default_rng(0)
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), 8, 1.1)
    moved = cv2.warpAffine(raw[0], motion, (width, height)) + rng.normal(0, 3, raw[0].shape)
    a, b = orb.extract(raw[0]), orb.extract(moved.clip(0, 255).astype(np.uint8))
    truth = cv2.transform(a.xy[:, None], motion)[:, 0]
    expected = (truth + rng.normal(0, 5 / 2**0.5, truth.shape)).astype(np.float32)
    rivals = (
        partial(orb.match_nearby, a, b, expected, 15),
        partial(orb.match, a.descriptors, b.descriptors, threads=1),
    )
    ours, theirs = race(*rivals, seconds=2)
    print(f"match_nearby: {ours:.3f} ms, {theirs / ours:.1f}x orb.match")
    for name, run in zip(("match_nearby", "orb.match"), rivals, strict=True):
        first, second = run().pairs.T
        true = np.hypot(*(truth[first] - b.xy[second]).T) < 3 * b.size[second] / 31
        print(f"  {name} has {true.sum()} true matches and {(~true).sum()} false")


def words(rig: cameras.Rig, raw: Images) -> None:
    """Use a full tree of random descriptors, and new queries each time, so that its leaves are not cached."""
    levels, rng = 3 if IS_TRIAL else 6, np.random.default_rng(0)
    count = sum(10**level for level in range(1, levels + 1))
    is_word = np.arange(count) >= count - 10**levels
    weights = rng.uniform(1, 9, count).round(5) * is_word
    nodes = Nodes(np.arange(count) // 10, is_word, rng.integers(0, 256, (count, 32), np.uint8), weights)
    with tempfile.TemporaryDirectory() as folder:
        dbow2_files.write(path := Path(folder, "words.txt"), dbow2_files.Header(10, levels), nodes)
        load = partial(orb.Vocabulary.load, path, threads=1)
        print(
            f"Loading {10**levels:,} words, {path.stat().st_size / 1e6:.0f} MB: {race(load)[0] / 1000:.2f} s"
        )
        vocabulary, queries = load(), rng.integers(0, 256, (200, 1000, 32), np.uint8)
    [taken] = race(lambda: list(map(vocabulary.transform, queries)), seconds=2)
    print(f"The words of 1,000 descriptors: {taken / len(queries):.3f} ms")


def memory(rig: cameras.Rig, raw: Images) -> None:
    extractor = orb.StereoExtractor(rig.bf, rig.fx, **rig.extractor_settings)
    for index in range(1, 101 if IS_TRIAL else 10_001):
        extractor(*rig.rectify(*(np.roll(image, index, axis=0) for image in raw)))
        if index in {100, 1000, 10_000}:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"Resident after {index} pairs: {pages * resource.getpagesize() / 2**20:.1f} MiB")


def main() -> None:
    parts = {part.__name__: part for part in (rectify, stereo, nearby, words, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs=2, type=Path)
    parser.add_argument("calibration", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    cv2.setNumThreads(1)
    print(machine("opencv-python-headless"))
    for name in given.only:
        parts[name](io.read_calibration(given.calibration), list(map(io.read_image, given.images)))


if __name__ == "__main__":
    main()
