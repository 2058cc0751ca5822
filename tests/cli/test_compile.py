"""``senseline compile``, and compiling before a live run."""

import io
import json
import platform
import sys

import pytest
from support import ROOT, python

from senseline import compiling, doa, targets
from senseline.simd import jit
from senseline.simd.current import TARGET

ON_X86 = platform.machine().lower() in targets.AVX2.machines
CONVOLVE = """
import numpy as np
from senseline import conv, io
print(conv.Conv2d(np.ones((1, 1, 3, 3), np.int8))(np.ones((1, 1, 3, 3), np.int8)).item())
io.to_grey(np.zeros((2, 2, 3), np.uint8))
"""


def test_every_kernel_belongs_to_a_subject():
    modules = tuple(f"senseline.{each}" for own in compiling.SUBJECTS.values() for each in own)
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    files = [path for path in (ROOT / "src").rglob("*.py") if "\n@kernel(" in path.read_text("utf-8")]
    names = {".".join(path.relative_to(ROOT / "src").with_suffix("").parts) for path in files}
    on_cpu = {name for name in names if ".cuda" not in name}
    assert len(on_cpu) > 20 and on_cpu <= set(python("-c", script).stdout.split())
    assert all(name.startswith(modules) for name in on_cpu)


@pytest.mark.slow
@pytest.mark.skipif(not targets.TARGETS["avx2"].runs_on(TARGET), reason="needs AVX2")
def test_another_processor_with_the_target_compiles_nothing(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = python("-m", "senseline", "compile", "--target", "AVX2", "conv", "--json", **cache)
    assert json.loads(done.stdout) == {
        "subjects": ["conv"],
        "targets": ["avx2"],
        "errors": [],
        "warnings": [],
    }
    for other in ({"SENSELINE_TARGET": "avx2"}, {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}):
        done = python("-c", CONVOLVE, **cache, **other)
        assert (done.stdout, done.stderr) == ("9\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["slam"], "no subject 'slam'; choose from orb, doa, conv"),
        (["--target", "sse"], "no target 'sse'; choose from portable, avx2"),
        (["--target", "neon" if ON_X86 else "avx2"], "code cannot be made on"),
    ],
)
def test_what_cannot_be_compiled_is_refused(senseline, arguments, message):
    done = senseline("compile", *arguments)
    assert done.status == 1 and message in done.err


def test_a_live_run_loads_its_kernels_before_it_reads(senseline, monkeypatch):
    events, samples = [], doa.simulate(doa.Array.linear(4, 0.5), [70], seed=0)

    class Pipe(io.BytesIO):
        def __getattribute__(self, name):
            events.extend(["read"] * name.startswith("read"))
            return super().__getattribute__(name)

    data = samples.T.astype("<c8").tobytes()
    monkeypatch.setattr(jit, "prepare", events.append)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(data)))
    events.clear()
    assert senseline("doa", "-", "--raw", "cf32", "--array", "line:4:0.5wl").status == 0
    assert events[0] == ("senseline.doa.cpu",) and "read" in events


def test_loading_for_a_target_that_the_processor_lacks_is_refused():
    script = """
from senseline import backends, compiling
try:
    compiling.load("doa")
except backends.Unavailable as error:
    print(error)
"""
    done = python("-c", script, SENSELINE_TARGET="avx512", NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert "this processor has only" in done.stdout
