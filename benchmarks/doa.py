"""Time MUSIC beside its peers, and set its error against the Cramér-Rao bound: ``python benchmarks/doa.py``.

It needs the ``bench`` extra. Rivals get the same input, warm, on one thread, and take turns. Times
are medians, and each comparison first checks that the answers agree.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyroomacoustics
import scenes
from bound import TRUTH, cramer_rao
from doa_py import algorithm, arrays
from numpy_music import NumpyMusic
from threadpoolctl import threadpool_limits
from timing import machine, race

from senseline import doa, io

LIGHT, RATE, CARRIER = 299_792_458, 2.4e6, 433e6
ARRAYS = [doa.Array.circular(5, 0.34) if n == 5 else doa.Array.linear(n, 0.5) for n in (4, 5, 8, 16, 32, 64)]
Row = tuple[str, Callable[[], doa.Bearings], Callable[[], np.ndarray], NumpyMusic]


def with_gain_errors(samples: np.ndarray) -> np.ndarray:
    """Give each channel an error of 0.5 dB and 3° r.m.s., as a well calibrated array has."""
    decibels, degrees = np.random.default_rng(0).normal(size=(2, samples.shape[-2], 1)) * [[[0.5]], [[3]]]
    return (samples * 10 ** (decibels / 20) * np.exp(1j * np.radians(degrees))).astype(np.complex64)


def batch_for(array: doa.Array) -> int:
    return 1024 if len(array) <= 16 else 128


def raced(row: Row, *others: Callable[[], object], seconds: float = 0.5) -> np.ndarray:
    """Return the µs that we, NumPy and any `others` take for each snapshot, once the bearings agree."""
    name, ours, theirs, peer = row
    found, expected = ours(), peer.azimuths[theirs()]
    # The peer divides out no gains, which costs it a degree or two.
    assert np.nanmedian(scenes.turn(found.azimuth[:, :1], expected).min(axis=1)) < 3, name
    return np.array(race(ours, theirs, *others, seconds=seconds)) * 1000 / len(found)


def batches() -> None:
    print(f"\nBatches of 128 samples, µs each {'ours':>18} {'NumPy':>8} {'ratio':>7} {'over ideal':>11}")
    for array in ARRAYS:
        music = doa.Music(array, threads=1)
        two = doa.simulate(array, TRUTH, batch=batch_for(array), seed=0)
        one = doa.simulate(array, [20], batch=batch_for(array), seed=0)
        name, peer = f"{len(array):2} sensors, two ideal sources", NumpyMusic(music, 2)
        a, b = raced((name, partial(music, two), partial(peer, two), peer), seconds=2)
        print(f"{name:42} {a:7.2f} {b:8.2f} {b / a:6.1f}x")
        name, peer, real = (
            f"{len(array):2} sensors, one source, gain errors",
            NumpyMusic(music, 1),
            with_gain_errors(one),
        )
        row = name, partial(music, real), partial(peer, real), peer
        a, b, ideal, _ = raced(row, partial(music, one), partial(peer, one), seconds=3)
        print(f"{name:42} {a:7.2f} {b:8.2f} {b / a:6.1f}x {a / ideal:11.2f}")


def powder(folder: Path) -> None:
    real = np.concatenate([np.load(path) for path in sorted(folder.glob("powder/*.npy"))])
    music = doa.Music(doa.Array.linear(4, 0.07935), LIGHT / 3.55e9, threads=1)
    one = doa.simulate(music.array, [20], wavelength=music.wavelength, batch=len(real), seed=0)
    peer = NumpyMusic(music, 1)
    row = "POWDER", partial(music, real), partial(peer, real), peer
    a, b, ideal, _ = raced(row, partial(music, one), partial(peer, one), seconds=3)
    print(f"\nPOWDER: {a:.2f} µs each, NumPy {b:.2f}, {b / a:.1f}x; {a / ideal:.2f} times one ideal source")


def option_rows(array: doa.Array, batch: int, samples: int) -> Iterator[Row]:
    """Yield each option that suits the array, and the snapshots' length."""
    two = doa.simulate(array, TRUTH, batch=batch, samples=samples, seed=0)
    real = with_gain_errors(doa.simulate(array, [20], batch=batch, samples=samples, seed=0))

    def row(name: str, given: np.ndarray, pool: bool = False, **options: object) -> Row:
        music = doa.Music(array, threads=1, **options)
        averaging = {key: options[key] for key in ("forward_backward", "subarrays") if key in options}
        peer = NumpyMusic(music, 1 if given is real else 2, **averaging)
        return name, partial(music, given, pool=pool), partial(peer, given), peer

    yield row("plain", two)
    yield row("gain errors", real)
    yield row("gains", real, gains=with_gain_errors(np.ones((len(array), 1)))[:, 0])
    yield row("sample_rate", two, sample_rate=RATE)
    yield row("squelch", two, squelch=3)
    yield row("azimuths", two, azimuths=np.linspace(-60, 60, 241))
    if array.is_uniform_line():
        yield row("forward_backward", two, forward_backward=True)
        yield row("subarrays", two, subarrays=3)
    else:
        yield row("elevations, gain errors", real, elevations=np.arange(0, 61, 2))
    if samples > 128:
        _, _, theirs, peer = row("", two)
        music, pieces = doa.Music(array, threads=1), np.array_split(two[0], 4, axis=1)
        yield "pool", lambda: music(iter(pieces), pool=True), theirs, peer
    else:
        yield row("complex128", two.astype(complex))
        music, matrices = doa.Music(array, threads=1), two @ two.conj().mT
        ours, peer = partial(music.from_covariance, matrices, samples), NumpyMusic(music, 2)
        yield "from_covariance", ours, partial(peer.from_covariance, matrices), peer


def options() -> None:
    chosen = [array for array in ARRAYS if len(array) in (5, 8, 64)]
    shapes = {
        "A batch": lambda array: (batch_for(array), 128),
        "One long snapshot": lambda array: (1, 2**20 if len(array) < 64 else 2**16),
        "One snapshot a call": lambda array: (1, 128),
    }
    for title, shape in shapes.items():
        print(f"\n{title}, µs each {'ours':>{42 - len(title)}} {'NumPy':>9} {'ratio':>7}")
        ratios = []
        for array in chosen:
            for row in option_rows(array, *shape(array)):
                a, b = raced(row)
                ratios.append(b / a)
                print(f"{len(array):2} sensors, {row[0]:29} {a:9.2f} {b:9.2f} {b / a:6.1f}x")
        print(f"Geometric mean {statistics.geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x")


def single() -> None:
    array = doa.Array.linear(8, 0.5)
    music, snapshot = doa.Music(array, threads=1), doa.simulate(array, TRUTH, seed=0)[0]
    # The peer gives only the spectrum, and its angles have the opposite sign.
    theirs = partial(algorithm.music, snapshot, 2, arrays.UniformLinearArray(8, 0.5), 3e8, music.azimuths)
    assert abs(music(snapshot).azimuth[0] + music.azimuths[theirs().argmax()])[:2].min() < 0.4
    a, b = race(partial(music, snapshot), theirs, seconds=2)
    print(f"\nOne snapshot: {1000 * a:.1f} µs, doa_py {1000 * b:.1f} µs, {b / a:.1f}x")


def wideband() -> None:
    print()
    for microphones, radius in ((4, 0.0323), (8, 0.1)):
        array = doa.Array.circular(microphones, radius)
        audio = doa.simulate_audio(array, [130], 10, samples=88_000, seed=0)
        music = doa.WidebandMusic(array, threads=1)
        peer = pyroomacoustics.doa.MUSIC(
            array.positions.T[:2], 16000, 512, azimuth=np.radians(music.azimuths)
        )

        def theirs(peer=peer, audio=audio) -> float:
            bins = pyroomacoustics.transform.stft.analysis(audio.T, 512, 256, win=pyroomacoustics.hann(512))
            peer.locate_sources(bins.T, freq_range=[500, 3500])
            return np.degrees(peer.azimuth_recon[0])

        assert abs(music(audio).azimuth[0, 0] - theirs()) < 1
        a, b = race(partial(music, audio), theirs, seconds=3)
        print(f"5.5 s from {microphones} microphones: {a:.2f} ms, pyroomacoustics {b:.1f} ms, {b / a:.1f}x")


def talkers() -> None:
    print()
    for microphones, radius in ((4, 0.0323), (6, 0.0463)):
        array = doa.Array.circular(microphones, radius)
        audio, truth = scenes.room(array, 2, 0.3, np.random.default_rng(0), seconds=5)
        ours = partial(doa.Talkers(array, threads=1), audio)
        peer = pyroomacoustics.doa.SRP(array.positions.T[:2], 16000, 512, num_src=2, n_grid=360)

        def theirs(peer=peer, audio=audio) -> None:
            bins = pyroomacoustics.transform.stft.analysis(audio.T, 512, 256, win=pyroomacoustics.hann(512))
            peer.locate_sources(bins.T, freq_range=[1000, 7000])

        assert scenes.is_right(ours().azimuth[0], truth, 10)
        a, b = race(ours, theirs, seconds=3)
        print(f"Two talkers, 5 s, {microphones} microphones: {a:.2f} ms, SRP {b:.1f} ms, {b / a:.1f}x")


def survey() -> None:
    """Time `doa.track` on half a second of five channels with gain errors, at 2.4 MS/s."""
    array, length = doa.Array.circular(5, 0.34 * LIGHT / CARRIER), 10 * 2**17
    frequencies, rng = np.fft.fftfreq(length, 1 / RATE), np.random.default_rng(0)
    print()
    for count in (6, 40):
        spectra, azimuths = np.zeros((5, length), complex), np.arange(count) * 137.5 % 360
        for offset, azimuth in zip(np.linspace(-1e6, 1.05e6, count), azimuths, strict=True):
            chosen = np.flatnonzero(abs(frequencies - offset) < 1e4)
            steering = array.steering([azimuth], 0, LIGHT / (CARRIER + offset)).T
            spectra[:, chosen] += steering * 10 * length**0.5 * scenes.white(rng, len(chosen))
        samples = with_gain_errors(np.fft.ifft(spectra)) + scenes.white(rng, 5, length).astype(np.complex64)
        segment = io.Segment(0, length, lambda start, stop, samples=samples: samples[:, start:stop], CARRIER)
        walk = doa.track(io.Recording([], 5, True, [segment], RATE), array, survey=True, threads=1)
        assert all(scenes.turn(block.azimuth, azimuths).max() < 4 for block in walk)
        [milliseconds] = race(partial(list, walk), seconds=3)
        print(f"A survey of {count} transmitters: {1000 * length / RATE / milliseconds:.1f}x real time")


def kraken() -> None:
    """Time the whole command, start-up included, on a pipe of KrakenSDR frames with gain errors."""
    length, frames, header = 2**20, 64, np.zeros(256, np.uint32)
    # These are the sync word, the channels, the carrier, the rate, the samples, their bits and two flags.
    header[[0, 7, 10, 14, 16, 25, 59, 60]] = 0x2BF7B95A, 5, CARRIER, RATE, length, 32, 1, 1
    samples = with_gain_errors(doa.simulate(doa.Array.circular(5, 0.34), [20], samples=length, seed=0))
    frame = header.tobytes() + samples.tobytes()
    line = [sys.executable, "-m", "senseline", "doa", "-", "--array", "circle:5:0.34wl", "--threads", "1"]

    def run(count: int) -> float:
        start = time.perf_counter()
        with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as command:
            command.stdin.writelines([frame] * count)
            rows = command.communicate()[0].decode().splitlines()[1:]
        assert len(rows) >= count and all(abs(float(row.split()[2]) - 20) < 4 for row in rows)
        return time.perf_counter() - start

    run(1)
    runs = 1 if os.environ.get("SENSELINE_BENCHMARK_SECONDS") == "0" else 5
    seconds, taken = frames * length / RATE, statistics.median(run(frames) for _ in range(runs))
    print(f"\n{seconds:.0f} s of KrakenSDR frames from a pipe: {seconds / taken:.1f}x real time")


def threads() -> None:
    print()
    for sensors, batch, samples in ((8, 1024, 128), (8, 8192, 128), (5, 1, 2**20), (64, 1, 2**16)):
        array = doa.Array.linear(sensors, 0.5)
        run = partial(doa.Music(array), doa.simulate(array, TRUTH, batch=batch, samples=samples, seed=0))
        one, two = race(partial(run, threads=1), partial(run, threads=2), seconds=3)
        print(f"{batch} x {sensors} x {samples}: {one:.2f} ms on one thread, {one / two:.2f}x on two")


def accuracy() -> None:
    array = doa.Array.linear(8, 0.5)
    print(f"\n{'SNR, dB':>7} {'counted':>8} {'error, °':>9} {'bound, °':>9} {'ratio':>6}")
    for snr_db in (-10, -7, -5, 0, 10, 20, 30, 40, 60):
        found = doa.Music(array)(doa.simulate(array, TRUTH, snr_db, batch=4000, seed=1))
        error = np.mean((found.azimuth[found.count == 2, :2] - TRUTH) ** 2) ** 0.5
        bound = cramer_rao(array, 10 ** (snr_db / 10), 128)
        print(f"{snr_db:7} {np.mean(found.count == 2):8.1%} {error:9.4f} {bound:9.4f} {error / bound:6.2f}")


def main() -> None:
    every = batches, options, single, wideband, talkers, survey, kraken, threads, accuracy
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--data", type=Path, help="A folder with powder/, which adds that recording.")
    given = parser.parse_args()
    print(machine("doa_py", "pyroomacoustics"))
    with threadpool_limits(1):
        if given.data:
            powder(given.data)
        for name in given.only:
            parts[name]()


if __name__ == "__main__":
    main()
