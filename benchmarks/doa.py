"""Time MUSIC beside its peers, and set its error against the Cramér-Rao bound: ``python benchmarks/doa.py``.

It needs the ``bench`` extra. Rivals get the same input, warm, on one thread, and take turns. Times
are medians, and each comparison first checks that the answers agree.
"""

import argparse
from functools import partial

import numpy as np
import pyroomacoustics
import scenes
from bound import TRUTH, cramer_rao
from doa_py import algorithm, arrays
from threadpoolctl import threadpool_limits
from timing import machine, race

from senseline import doa, io

GRID = np.linspace(-90, 90, 256)


def deepest_two(nulls: np.ndarray) -> np.ndarray:
    """The grid angles of the two deepest minima in each row."""
    inner = nulls[:, 1:-1]
    minima = np.where((inner < nulls[:, :-2]) & (inner < nulls[:, 2:]), inner, np.inf)
    return np.sort(GRID[1 + np.argpartition(minima, 2, axis=1)[:, :2]], axis=1)


def numpy_music(snapshots: np.ndarray, steering: np.ndarray) -> np.ndarray:
    """Batched, in complex64, with one product for the signal subspace. It neither counts nor refines."""
    batch, sensors, _ = snapshots.shape
    signal = np.linalg.eigh(snapshots @ snapshots.conj().mT)[1][..., -2:]
    overlap = (signal.conj().mT.reshape(-1, sensors) @ steering).reshape(batch, 2, -1)
    return deepest_two(sensors - (overlap.real**2 + overlap.imag**2).sum(axis=1))


def batches() -> None:
    print(f"\nBatch of 1024, µs per snapshot {'ours':>10} {'NumPy':>8} {'ratio':>7} {'ours alone':>11}")
    for sensors in (4, 5, 8, 16, 32):
        array = doa.Array.linear(sensors, 0.5)
        snapshots = doa.simulate(array, TRUTH, batch=1024, seed=0)
        ours = partial(doa.Music(array, threads=1), snapshots)
        theirs = partial(numpy_music, snapshots, array.steering(GRID).T.astype(np.complex64))
        assert np.median(abs(ours().azimuth[:, :2] - theirs())) < 0.4
        a, b = np.array(race(ours, theirs, seconds=3)) * 1000 / 1024
        alone = race(ours)[0] * 1000 / 1024  # with no rival to push the input out of the cache
        print(f"{sensors:2} sensors x 128 samples {a:17.2f} {b:8.2f} {b / a:6.1f}x {alone:11.2f}")


def single() -> None:
    array = doa.Array.linear(8, 0.5)
    snapshot = doa.simulate(array, TRUTH, seed=0)[0]
    ours = partial(doa.Music(array, threads=1), snapshot)
    # The peer gives only the spectrum.
    theirs = partial(algorithm.music, snapshot, 2, arrays.UniformLinearArray(8, 0.5), 3e8, GRID)
    assert abs(ours().azimuth[0, :2] + deepest_two(1 / theirs()[None])[0, ::-1]).max() < 0.4
    a, b = race(ours, theirs, seconds=2)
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
    """Time `doa.track` on half a second of five channels at 2.4 MS/s, with six transmitters on air."""
    rate, carrier, length = 2.4e6, 433e6, 10 * 2**17
    array, azimuths = doa.Array.circular(5, 0.34 * 299_792_458 / carrier), [10, 200, 95, 300, 150, 40]
    spectra = np.fft.fft(scenes.white(np.random.default_rng(0), 5, length))
    for index, azimuth in enumerate(azimuths):
        chosen = np.flatnonzero(abs(np.fft.fftfreq(length, 1 / rate) - (index - 2.3) * 3e5) < 1e4)
        signal = 10 * length**0.5 * scenes.white(np.random.default_rng(index), len(chosen))
        spectra[:, chosen] += array.steering([azimuth], 0, 299_792_458 / carrier).T * signal
    samples = np.fft.ifft(spectra).astype(np.complex64)
    segment = io.Segment(0, length, lambda start, stop: samples[:, start:stop], carrier)
    walk = doa.track(io.Recording([], 5, True, [segment], rate), array, survey=True, threads=1)
    assert all(scenes.is_right(block.azimuth, azimuths, 2) for block in walk)
    [milliseconds] = race(lambda: list(walk), seconds=3)
    print(f"\nA survey of 5 channels at 2.4 MS/s: {1000 * length / rate / milliseconds:.1f}x real time")


def threads() -> None:
    array = doa.Array.linear(8, 0.5)
    print()
    for size in (1024, 8192):
        run = partial(doa.Music(array), doa.simulate(array, TRUTH, batch=size, seed=0))
        one, two = race(partial(run, threads=1), partial(run, threads=2), seconds=3)
        print(f"Batch of {size}: {one:.2f} ms on one thread, {two:.2f} ms on two, {one / two:.2f}x")


def accuracy() -> None:
    array = doa.Array.linear(8, 0.5)
    print(f"\n{'SNR, dB':>7} {'counted':>8} {'error, °':>9} {'bound, °':>9} {'ratio':>6}")
    for snr_db in (-10, -7, -5, 0, 10, 20, 30, 40, 60):
        found = doa.Music(array)(doa.simulate(array, TRUTH, snr_db, batch=4000, seed=1))
        error = np.mean((found.azimuth[found.count == 2, :2] - TRUTH) ** 2) ** 0.5
        bound = cramer_rao(array, 10 ** (snr_db / 10), 128)
        print(f"{snr_db:7} {np.mean(found.count == 2):8.1%} {error:9.4f} {bound:9.4f} {error / bound:6.2f}")


def main() -> None:
    parts = {part.__name__: part for part in (batches, single, wideband, talkers, survey, threads, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args().only
    print(machine("doa_py", "pyroomacoustics"))
    with threadpool_limits(1):
        for name in chosen:
            parts[name]()


if __name__ == "__main__":
    main()
