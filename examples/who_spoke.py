"""Say who spoke when at a table, even over each other: ``python who_spoke.py MEETING.wav``.

The recording is from four microphones on a circle of 32 mm, counter-clockwise.
"""

import argparse
from collections import defaultdict

from senseline import doa, io


def main(path: str) -> None:
    walk = doa.track(io.open_recording(path), doa.Array.circular(4, radius=0.032))
    seats: dict[int, float] = {}
    turns: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for block in walk:
        if block.time is None or walk.sample_rate is None:
            raise SystemExit(f"{path} does not give its sample rate")
        end = block.time + block.length / walk.sample_rate
        for talker, azimuth in zip(block.track, block.azimuth, strict=True):
            seats[talker] = azimuth
            goes_on = turns[talker] and abs(turns[talker][-1][1] - block.time) < 1e-6
            turns[talker].append((turns[talker].pop()[0] if goes_on else block.time, end))
    for talker, spans in turns.items():
        # A track that lasts only one block is most often an echo.
        if (seconds := sum(end - start for start, end in spans)) >= 1:
            times = ", ".join(f"{start:.1f} to {end:.1f}" for start, end in spans)
            print(f"Talker {talker}, at {seats[talker]:.0f}°, spoke for {seconds:.1f} s: {times}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording")
    main(parser.parse_args().recording)
