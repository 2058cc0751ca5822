"""Count how often the default settings find every source and nothing else.

Run ``python benchmarks/doa_accuracy.py``, with the ``bench`` extra. With ``--data FOLDER`` it adds the real
recordings that docs/doa.md names, and the simulated rooms then have real voices.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import scenes
import soundfile
from scenes import Radio, is_right
from timing import machine

from senseline import doa

# Each array has its width of beam and the tolerance for a bearing, in degrees.
ARRAYS = [
    (doa.Array.linear(4, 0.5), 30, 10),
    (doa.Array.circular(5, 0.34), 55, 15),
    (doa.Array.linear(8, 0.5), 15, 5),
]
TUNED = {"errors": (0.5, 3), "uneven_db": 0.5}
IN_THE_FIELD = {"errors": (1, 10), "uneven_db": 1.5, "coupling_db": -20, "band": 0.5, "skew": 0.05}
COUPLED = {"coupling_db": -15, "couples_noise": True}
RADIO = {
    "Noise alone: white, uneven, band-limited or with an offset": [
        Radio(), Radio(uneven_db=1.5), Radio(band=0.1), Radio(offset=True)
    ],
    "Ideal: one to three sources, down to -5 dB, or a close pair": [
        Radio([15]), Radio([-5, -5]), Radio([25, 5]), Radio([10] * 3), Radio([20, 20], close=True)
    ],
    "One fault: gains, noise levels, band, offset or timing": [
        Radio([15], errors=(0.5, 3)), Radio([15], errors=(1, 10)), Radio([15, 10], errors=(1, 10)),
        Radio([15], uneven_db=1.5), Radio([15], band=0.1), Radio([10], offset=True), Radio([30], skew=0.1),
    ],
    "A calibrated array: bursts, tones, weak sources or an echo": [
        Radio([15], duty=0.1, **TUNED), Radio([10, 5], tones=True, **TUNED), Radio([-5, -5], **TUNED),
        Radio([25, 5], **TUNED), Radio([20], echo=1, **TUNED), Radio([20], echo=0.7, **TUNED),
    ],
    "Many faults, and up to two sources": [Radio(snr, **IN_THE_FIELD) for snr in ([], [20], [20, 14])],
    "Noise that is coupled between the antennas": [Radio(**COUPLED), Radio([15], **COUPLED)],
    "One source at -12 dB": [Radio([-12])],
    "One source that is scattered over 2°": [Radio([25], scatter=2)],
}  # fmt: skip
CIRCLES = [doa.Array.circular(4, 0.3), doa.Array.circular(5, 0.34), doa.Array.circular(8, 0.6)]
RAISED = [Radio([20], elevations=(20, 50)), Radio([20], elevations=(20, 50), **TUNED)]
Trials = Iterator[tuple[str, bool]]


def radio(trials: int, rng: np.random.Generator) -> Trials:
    for array, beam, within in ARRAYS:
        music = doa.Music(array)
        for group, scene in ((group, scene) for group, listed in RADIO.items() for scene in listed):
            for length in [128] * 2 * trials + [1024] * 2 * trials + [32768] * trials:
                samples, truth, echo = scene.draw(array, beam, length, rng)
                right = is_right(
                    music(samples).azimuth[0], truth, within * (0.45 if scene.close else 1), echo
                )
                yield from (("All radio scenes", right), (f"  {group}", right))


def raised(trials: int, rng: np.random.Generator) -> Trials:
    for array, scene in product(CIRCLES, RAISED):
        music = doa.Music(array)
        for length in [128] * 2 * trials + [1024] * 2 * trials + [32768] * trials:
            samples, truth, _ = scene.draw(array, 0, length, rng)
            yield "One source 20° to 50° above a circle", is_right(music(samples).azimuth[0], truth, 10)


def rooms(trials: int, voices: list[np.ndarray], rng: np.random.Generator) -> Trials:
    for array in (doa.Array.circular(4, 0.0323), doa.Array.circular(6, 0.0463)):
        talkers = doa.Talkers(array)
        for count in (1, 2, 3):
            for rt60 in [0.2, 0.45, 0.7] * trials:
                audio, truth = scenes.room(array, count, rt60, rng, voices)
                yield f"Simulated rooms, {count} speaking", is_right(talkers(audio).azimuth[0], truth, 10)
        for _ in range(trials):
            yield "Diffuse noise alone", not talkers(scenes.diffuse(array, 64_000, rng)).count[0]


def office(trials: int, folder: Path, voices: list[np.ndarray], rng: np.random.Generator) -> Trials:
    """Speak through impulse responses that were measured in an office, to four neighbouring microphones."""
    facts = json.loads((folder / "truth.json").read_text())[0]
    responses, (x, y) = (
        np.load(folder / facts["file"]).astype(float),
        np.transpose(facts["source_positions_m"]),
    )
    for count in [1, 2, 3] * 6 * trials:
        while True:
            microphones, seats = rng.integers(8, 21) + np.arange(4), rng.permutation(len(x))[:count]
            array = doa.Array(np.array(facts["sensor_positions_m"])[microphones])
            truth = np.degrees(np.arctan2(y - array.positions[:, 1].mean(), x))[seats]
            if np.diff(np.sort(truth)).min(initial=90) > 25:
                break
        audio = scenes.spoken(responses[seats][:, microphones], voices, 80_000, rng)
        found = doa.Talkers(array)(audio + rng.normal(0, 0.01, audio.shape))
        yield f"Measured office, {count} speaking", is_right(found.azimuth[0], truth, 10)


def recordings(folder: Path) -> Trials:
    for facts in json.loads((folder / "truth.json").read_text()):
        path, array, truth = (
            folder / facts["file"],
            doa.Array(facts["sensor_positions_m"]),
            facts["true_angle_deg"],
        )
        if path.suffix == ".npy":  # These angles have the opposite sign to ours.
            found = doa.Music(array, 299_792_458 / facts["carrier_hz"])(np.load(path), pool=True).azimuth[0]
            yield "POWDER, whole files", is_right(-found, truth, 5)
            yield "POWDER, with no wrong bearing", is_right(-found, [], 5, truth)
        else:
            yield "ReSpeaker", is_right(doa.Talkers(array)(soundfile.read(path)[0].T).azimuth[0], truth, 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10, help="This scales the number of scenes.")
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument(
        "--data", type=Path, help="A folder with truth.json, powder/, respeaker/ and office/."
    )
    given = parser.parse_args()
    print(machine())
    rng = np.random.default_rng(given.seed)
    voices = (
        [soundfile.read(path)[0] for path in sorted(given.data.glob("office/*.wav"))] if given.data else []
    )
    parts = [radio(given.trials, rng), rooms(given.trials, voices, rng)]
    if given.data:
        parts += [office(given.trials, given.data / "office", voices, rng), recordings(given.data)]
    for part in [*parts, raised(given.trials, rng)]:
        results = defaultdict(list)
        for name, right in part:
            results[name].append(right)
        for name, rights in results.items():
            print(f"{name:62} {sum(rights):5} of {len(rights):5} right {np.mean(rights):7.1%}", flush=True)


if __name__ == "__main__":
    main()
