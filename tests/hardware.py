"""Driving any core through its trials."""

import shutil
import subprocess

import numpy as np
import pytest

from senseline import hw

needs_verilator = pytest.mark.skipif(not shutil.which("verilator"), reason="Verilator is not installed")


def lint(*files):
    """Return what plain Verilator has against the files, which is nothing if they pass."""
    done = subprocess.run(["verilator", "--lint-only", *files], capture_output=True, text=True)
    return done.stderr or (f"status {done.returncode}" if done.returncode else "")


def stalls(seed):
    """Patterns for both sides: some with short gaps, some with long bursts that fill every queue."""
    rng = np.random.default_rng(seed)
    return {
        side: np.append(True, (rng.random(997) < rng.choice([0.2, 0.6, 1])).repeat(rng.choice([1, 1, 70])))
        for side in ("offer", "accept")
    }


def check(core, trials, **patterns):
    stimulus, expected = map(hw.Beats.join, zip(*trials, strict=True))
    run = hw.simulate(core, stimulus, **patterns)
    assert (len(run.output), run.output.differences(expected), run.frame_errors) == (len(expected), 0, 0)
    return run
