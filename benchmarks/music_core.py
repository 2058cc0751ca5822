"""Count the music core's clocks, and measure its error: ``python benchmarks/music_core.py``.

Everything comes from the simulated Verilog, through ``doa.Music(backend="rtl")``. The grid has 256 points.
"""

import argparse

import numpy as np
from bound import TRUTH, cramer_rao
from timing import machine

from senseline import doa, hw
from senseline.doa.rtl import MusicCore

GRID = np.linspace(-90, 90, 256)


def clocks(array: doa.Array) -> None:
    core, snapshots = MusicCore(sensors=len(array)), doa.simulate(array, TRUTH, 10, batch=8, seed=0)
    for sources in (1, 2):
        run = hw.simulate(core, core.trial(snapshots, array.steering(GRID), sources).stimulus)
        ends = run.sent_at[run.output.last]
        latency = ends[0] - run.taken_at[core.points]
        print(f"sources={sources}: {np.diff(ends).max():,} clocks apart, and {latency:,} from in to out")


def accuracy(array: doa.Array, trials: int) -> None:
    music = doa.Music(array, azimuths=GRID, sources=2)
    print(f"{'SNR, dB':>7} {'error, °':>9} {'bound, °':>9} {'ratio':>6} {'most from cpu, °':>17}")
    for snr_db in (0, 10, 20, 30, 40):
        snapshots = doa.simulate(array, TRUTH, snr_db, batch=trials, seed=1)
        found, expected = (music(snapshots, backend=name).azimuth for name in ("rtl", "cpu"))
        error, bound = np.mean((found - TRUTH) ** 2) ** 0.5, cramer_rao(array, 10 ** (snr_db / 10), 128)
        apart = abs(found - expected).max()
        print(f"{snr_db:7} {error:9.4f} {bound:9.4f} {error / bound:6.2f} {apart:17.4f}")
    for under in (40, 50):
        snapshots = doa.simulate(array, TRUTH, [10 + under, 10], batch=trials, seed=2)
        found = (abs(music(snapshots, backend="rtl").azimuth - TRUTH) < 1).all(axis=1)
        print(f"A source {under} dB under another is within 1° in {found.sum()} of {trials} snapshots")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, nargs="+", default=[8, 5])
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    print(machine("amaranth"))
    for sensors in arguments.sensors:
        print(f"\n{sensors} sensors")
        clocks(doa.Array.linear(sensors, 0.5))
        accuracy(doa.Array.linear(sensors, 0.5), arguments.trials)


if __name__ == "__main__":
    main()
