"""Inputs for the tests of poses, and for native/tracking.c."""

import struct

import cv2
import numpy as np
from support import noise

from senseline import orb

REMAP, REFINE, WORDS = range(3)
#: The image's width and height, the maps' columns and rows, and the stride: around a window and each vector.
RESAMPLINGS = [
    (1, 1, 3, 2, 1),
    (15, 3, 15, 3, 15),
    (16, 4, 17, 9, 16),
    (63, 20, 63, 20, 70),
    (64, 20, 64, 20, 64),
    (200, 90, 65, 31, -200),
    (131, 77, 300, 100, 131),
]


def joined(arrays):
    return b"".join(each.tobytes() for each in arrays)


def vocabulary_files(folder):
    """Write one vocabulary in every layout and scoring, whole and damaged, and return the paths."""
    vocabulary = orb.Vocabulary.train([noise(300, 32, seed) for seed in range(3)], 5, 4)
    vocabulary.save(folder / "a.txt"), vocabulary.save(folder / "a.bin")
    text, rare = (folder / "a.txt").read_bytes(), (folder / "a.bin").read_bytes()
    nodes = list(struct.iter_unpack("<i?32sd", rare[16:]))
    common = struct.pack("<2i", len(nodes) + 1, 41) + rare[:16]
    common += b"".join(
        struct.pack("<i32sf?", parent, row, weight, word) for parent, word, row, weight in nodes
    )
    contents = [text, rare, common, b"", b"\xef\xbb\xbf\n" + text.replace(b"\n", b" \r\n") + b"\n\n"]
    contents += [text + tail for tail in (b"e-1", b"00000000000000001", b",5", b"e999", b" 1", b"e")]
    contents += [text.replace(b"5 4 0 0", b"5 4 %d %d" % kinds, 1) for kinds in np.ndindex(7, 4)]
    rng = np.random.default_rng(0)
    for whole in (text, rare, common):
        contents += [whole[:length] for length in (3, 16, 23, 24, len(whole) // 2, len(whole) - 41)]
        for at in [*range(0, 30, 3), *rng.integers(0, len(whole), 10)]:
            contents.append(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
    for number, content in enumerate(contents):
        (folder / str(number)).write_bytes(content)
    return [folder, folder / "none", *(folder / str(number) for number in range(len(contents)))]


def pose_problem(count, seed, noise=0.7, outliers=0.15):
    """The arguments of `orb.refine_pose` for mono and stereo observations, whose true pose is `TRUE_POSE`."""
    rng, (fx, fy, cx, cy), bf = np.random.default_rng(seed), (458.0, 457.0, 367.0, 248.0), 47.9
    x, y, z = (seen := rng.uniform([-3, -2, 3], [3, 2, 12], (count, 3))).T
    scale = 1.2 ** rng.integers(0, 8, count)
    pixels = np.c_[fx * x / z + cx, fy * y / z + cy, (fx * x - bf) / z + cx]
    pixels += (
        rng.normal(0, 1, (count, 3)) * np.where(rng.random(count) < outliers, 40, noise * scale)[:, None]
    )
    return {
        "points": (seen - TRUE_POSE[:3, 3]) @ TRUE_POSE[:3, :3],
        "xy": pixels[:, :2].copy(),
        "guess": motion(rng.normal(0, 0.02, 3), rng.normal(0, 0.1, 3)) @ TRUE_POSE,
        "camera": (fx, fy, cx, cy),
        "u_right": np.where(rng.random(count) < 0.6, pixels[:, 2], -1),
        "bf": bf,
        "weight": scale**-2,
    }


def motion(turn, shift):
    return np.block([[cv2.Rodrigues(np.float64(turn))[0], np.c_[np.float64(shift)]], [np.eye(4)[3]]])


TRUE_POSE = motion([0.3, -1.1, 0.5], [1, -2, 0.5])
