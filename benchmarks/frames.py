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
from senseline.orb.common.dbow2 import Header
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


def pose(rig: cameras.Rig, raw: Images) -> None:
    """Refine on a pair's own points, with noise. An eighth are false matches, and half are mono."""
    images, rng = rig.rectify(*raw), np.random.default_rng(0)
    pair, extract = orb.StereoExtractor(rig.bf, rig.fx)(*images), partial(orb.Extractor(threads=1), raw[0])
    guess = np.block([[cv2.Rodrigues(np.array([0.01, 0.02, 0]))[0], np.full((3, 1), 0.03)], [np.eye(4)[3]]])
    for count in (40, 400, 4000, 40_000):
        rows = rng.choice(np.flatnonzero(pair.depth > 0), count)
        points, scale = rig.points(pair.left.xy[rows], pair.depth[rows]), 1.2 ** pair.left.octave[rows]
        spread = np.where(rng.random(count) < 1 / 8, 20, 0.7 * scale)
        xy = pair.left.xy[rows] + rng.normal(0, 1, (count, 2)) * spread[:, None]
        u_right = np.where(rng.random(count) < 0.5, pair.u_right[rows] + rng.normal(0, spread), -1)
        refine = partial(orb.refine_pose, points, xy, guess, rig.camera, u_right, rig.bf, scale**-2)
        start = cv2.Rodrigues(guess[:3, :3])[0], guess[:3, 3:]

        def once(points=points, xy=xy, start=start):
            return cv2.solvePnPRefineLM(points, xy, rig.camera.matrix, None, *map(np.array, start))

        ours, frame, theirs = race(refine, extract, once)
        print(
            f"refine_pose of {count:,}: {ours:.3f} ms, {ours / frame:.2f} of an extraction; "
            f"{theirs / ours:.1f}x cv2.solvePnPRefineLM, which has one round and no outliers"
        )


def write_vocabulary(path: Path) -> int:
    """Write a full tree of random descriptors as text, and return its number of words."""
    levels, rng = 3 if IS_TRIAL else 6, np.random.default_rng(0)
    count = sum(10**level for level in range(1, levels + 1))
    is_word = np.arange(count) >= count - 10**levels
    weights = rng.uniform(1, 9, count).round(5) * is_word
    nodes = Nodes(np.arange(count) // 10, is_word, rng.integers(0, 256, (count, 32), np.uint8), weights)
    dbow2_files.write(path, Header(10, levels), nodes)
    return 10**levels


def words(rig: cameras.Rig, raw: Images) -> None:
    """Use new queries each time, so that the leaves are not cached."""
    with tempfile.TemporaryDirectory() as folder:
        count, rng = write_vocabulary(path := Path(folder, "words.txt")), np.random.default_rng(1)
        load = partial(orb.Vocabulary.load, path, threads=1)
        print(f"Loading {count:,} words, {path.stat().st_size / 1e6:.0f} MB: {race(load)[0] / 1000:.2f} s")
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
    parts = {part.__name__: part for part in (rectify, stereo, nearby, pose, words, memory)}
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
