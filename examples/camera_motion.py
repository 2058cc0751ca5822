"""How a camera moved from frame to frame: ``python camera_motion.py VIDEO_OR_FOLDER``.

Each line gives the shift, turn and zoom that carry the last frame's features onto this one's.
"""

import argparse
from itertools import pairwise

import numpy as np

from senseline import io, orb


def motion(before: orb.Features, after: orb.Features) -> tuple[complex, complex] | None:
    """With points as complex numbers, the a and b of ``after = a * before + b``."""
    pairs = orb.match(before.descriptors, after.descriptors).pairs
    if len(pairs) < 16:
        return None
    start, end = before.xy[pairs[:, 0]] @ [1, 1j], after.xy[pairs[:, 1]] @ [1, 1j]
    trusted = np.ones(len(pairs), bool)
    for _ in range(5):  # some matches are wrong, so fit again to the better half
        a, b = np.polyfit(start[trusted], end[trusted], 1)
        errors = abs(a * start + b - end)
        trusted = errors <= np.median(errors)
    return a, b


def main(video: str) -> None:
    frames = (frame for path in io.find_inputs(video) for frame in io.read_frames(path))
    features = map(orb.Extractor(), frames)
    for number, pair in enumerate(pairwise(features), 1):
        if found := motion(*pair):
            a, b = found
            turn = np.angle(a, deg=True)
            print(f"{number}: shift {b.real:.1f} {b.imag:.1f}, turn {turn:.1f}°, zoom {abs(a):.3f}")
        else:
            print(f"{number}: too few matches")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    main(parser.parse_args().video)
