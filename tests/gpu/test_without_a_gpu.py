"""What can be checked with no GPU: Numba's simulator, the compiled code, and the errors."""

import re
import subprocess
import sys

import numpy as np
import pytest
from networks import values
from support import ROOT, SIMULATED, photo, python

from senseline import backends, conv, doa, orb

pytestmark = pytest.mark.skipif(SIMULATED, reason="these start the simulator themselves")


@pytest.mark.parametrize("subject", ["orb", "doa", "conv"])
def test_the_kernels_pass_under_the_simulator_without_cupy(subject):
    start = "import sys, pytest; sys.modules['cupy'] = None; sys.exit(pytest.main(sys.argv[1:]))"
    done = python("-c", start, "-q", "-x", f"tests/{subject}/cuda", cwd=ROOT, NUMBA_ENABLE_CUDASIM="1")
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 10


@pytest.fixture(scope="module")
def launched(cupy):
    """The source and signature of each kernel that the public calls launch."""
    from senseline import gpu
    from senseline.gpu import Argument, Kernel

    found, launch = {}, Kernel._launch

    def record(kernel, grid, *arguments):
        found[kernel._source] = tuple(Argument.of(each).described for each in arguments)
        launch(kernel, grid, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Kernel, "_launch", record)
        image, line = photo(80, 80), doa.Array.linear(8, 0.5)
        [features] = orb.Extractor(backend="cuda").batch([image])
        orb.fast(image, backend="cuda"), orb.moments(image, [[20, 20]], backend="cuda")
        orb.match(features.descriptors, features.descriptors, backend="cuda")
        doa.Music(line, backend="cuda")(doa.simulate(line, [5]))
        doa.Music(line, backend="cuda")(doa.simulate(line, [5], samples=5000))
        doa.Music(line, sample_rate=3e7, backend="cuda")(
            doa.simulate(line, [5], 20) * np.linspace(1, 2, 8)[:, None]
        )
        doa.find(np.zeros(16), doa.scan(np.zeros(16), backend="cuda"), backend="cuda")
        for dtype in (np.int8, np.int16):
            layer = conv.Conv2d(values((8, 3, 5, 5), dtype), requantize=conv.Requantize(0.1), backend="cuda")
            layer(values((1, 3, 8, 8), np.uint8))
        for groups in (1, 16):
            layer = conv.Conv2d(values((16, 16 // groups, 3, 3), np.int8), groups=groups, backend="cuda")
            layer(values((1, 16, 4, 4), np.uint8))
        patch.setattr(gpu, "has_tensor_cores", lambda: False)
        orb.match(features.descriptors, features.descriptors, backend="cuda")
    return found


@pytest.mark.parametrize("capability", [75, 120])
def test_every_kernel_compiles_for_the_oldest_and_newest_gpus(launched, capability):
    from senseline.gpu import compiler

    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("cuda/*.py"))
    assert len({source.function.__code__ for source in launched}) == sources.count("@gpu.kernel(")
    for source, signature in launched.items():
        ptx = compiler.to_ptx(source, signature, max(capability, source.since))
        assert compiler.assemble(ptx, max(capability, source.since)).startswith(b"\x7fELF")
        assert not re.search(r"\bcall\b", ptx), f"{source.title} was not inlined"
        if ".doa." not in source.function.__module__:  # only rounded forms are safe from being fused
            assert not re.search(r"\b(fma\.rn\.f\d+|(add|sub)\.f\d+|mul\.f32)", ptx), source.title


def test_machine_code_is_reused_unless_it_is_damaged(launched, monkeypatch, tmp_path, caplog):
    from senseline.gpu import compiler

    monkeypatch.setenv("SENSELINE_CACHE_DIR", str(tmp_path))
    caplog.clear()
    kernel = next((source, signature) for source, signature in launched.items() if "scanner" in source.title)
    code = compiler.machine_code(*kernel, 90)
    assert compiler.machine_code(*kernel, 90) == code
    [saved] = tmp_path.iterdir()
    saved.write_bytes(saved.read_bytes()[:-40])
    assert compiler.machine_code(*kernel, 90).startswith(b"\x7fELF")
    assert caplog.text.count("compiling the scanner") == 2


def test_kernels_compile_without_the_name_that_numpy_2_5_removed(cupy):
    python(
        "-c",
        """
import numba.np.arrayobj, numpy
vars(numpy).pop("row_stack", None)
from senseline.gpu import compiler
def clear(values):
    values[0] = 0
signature = (compiler.describe(numpy.zeros(1)),)
assert ".entry clear" in compiler.to_ptx(compiler.Source(clear, 32, "", ()), signature, 75)
assert not hasattr(numpy, "row_stack")
""",
    )


@pytest.mark.parametrize("missing", ["numba_cuda", "cupy", "a_gpu"])
def test_the_error_says_what_to_install(missing, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    start = f"import sys; sys.modules['{missing}'] = None; from senseline.cli.app import main; main()"
    line = [sys.executable, "-c", start, "demo", "--backend", "cuda"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(r"senseline: error: the cuda back end .* 'cuda12' or 'cuda13' extra.*\n", done.stderr)


@pytest.mark.parametrize(("capability", "message"), [(61, "needs compute capability 7.5"), (990, "new CUDA")])
def test_a_gpu_that_the_compiler_does_not_know(launched, capability, message):
    from senseline.gpu import compiler

    with pytest.raises(backends.Unavailable, match=message):
        compiler.machine_code(*next(iter(launched.items())), capability)


def test_every_array_fits_a_blocks_shared_memory(cupy):
    from senseline.doa.cuda import frequency_offset, layout, review

    for sensors in range(2, 65):
        for points in (3, 384, 385, 768, 1024, 1025):
            plan = doa.Music(doa.Array.linear(sensors, 0.1), azimuths=np.linspace(-9, 9, points))._plan
            shape = layout.shape(plan, keeps_spectrum=False)
            assert shape.teams * shape.team % 32 == 0
            assert shape.teams * shape.team_bytes <= 48 * 1024
        assert review.teams_for(sensors, 256) * (8 * sensors * (sensors + 2) + 8 * 256) <= 48 * 1024
        assert frequency_offset.warps_for(sensors) * 8 * sensors * (sensors + 1) <= 48 * 1024
