"""What the benchmarks share."""

import os
import platform
import re
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from senseline.simd import current, host


def race(*rivals: Callable[[], object], seconds: float = 1.0) -> list[float]:
    """Each rival's median time in milliseconds. SENSELINE_BENCHMARK_SECONDS replaces the length of a race."""
    for rival in rivals:
        rival()
    times: list[list[float]] = [[] for _ in rivals]
    deadline = time.perf_counter() + float(os.environ.get("SENSELINE_BENCHMARK_SECONDS", seconds))
    while len(times[0]) < 9 or time.perf_counter() < deadline:
        for rival, record in zip(rivals, times, strict=True):
            start = time.perf_counter()
            rival()
            record.append(1000 * (time.perf_counter() - start))
    return [statistics.median(record) for record in times]


def processor() -> str:
    """The processor's name. LLVM calls both Zen 4 and Zen 5 znver4, so the family and model go with it."""
    facts = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    stated = dict(re.findall(r"(?m)^(model name|cpu family|model)\s*: (.*)", facts))
    return ", ".join([host.CPU_NAME, *(f"{key} {value}" for key, value in stated.items())])


def machine(*peers: str) -> str:
    """The processor, and the versions of all that is timed."""
    versions = ", ".join(f"{name} {version(name)}" for name in ("senseline", "numba", "numpy", *peers))
    return f"{processor()}, {current.TARGET}; Python {platform.python_version()}, {versions}"
