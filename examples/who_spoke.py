"""How long the talk came from each side of a table: ``python who_spoke.py MEETING.wav``.

The recording is from four microphones on a circle of 32 mm, counter-clockwise.
"""

import argparse

import numpy as np
import soundfile

from senseline import doa

SECONDS, SEAT = 0.5, 30  # in a block, and degrees from one seat to the next


def main(path: str) -> None:
    audio, rate = soundfile.read(path, dtype="float32")
    music = doa.WidebandMusic(doa.Array.circular(4, radius=0.032), sample_rate=rate)
    bearings = music(audio.T, block=int(SECONDS * rate))
    heard = bearings.azimuth[bearings.count > 0, 0]  # a block of silence has no bearing
    seats, blocks = np.unique(np.rint(heard / SEAT) * SEAT % 360, return_counts=True)
    for seat, count in zip(seats, blocks, strict=True):
        print(f"{seat:3.0f}°: {count * SECONDS:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording")
    main(parser.parse_args().recording)
