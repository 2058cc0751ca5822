"""The package on a Python for AArch64, under QEMU. `make test-all` fetches that Python."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT

ARM = ROOT / ".venv" / "arm64"


@pytest.mark.skipif(
    not (ARM.exists() and shutil.which("qemu-aarch64")), reason="needs QEMU and .ci/arm-python"
)
@pytest.mark.parametrize(
    ("processor", "target", "subjects"),
    [
        ("cortex-a72", "NEON", "features frames convolution"),
        ("cortex-a76", "NEON + dotprod", "networks music"),
    ],
)
def test_the_kernels_equal_their_references(processor, target, subjects):
    environment = {
        "PYTHONHOME": ARM / "root/usr",
        "PYTHONPATH": f"{ARM / 'site'}:{ROOT / 'src'}",
        "OPENBLAS_NUM_THREADS": 1,
        # LLVM reads /proc/cpuinfo, which under QEMU describes the real processor.
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": "",
    }
    line = [shutil.which("qemu-aarch64"), "-cpu", processor, "-L", ARM / "root", ARM / "root/usr/bin/python3"]
    done = subprocess.run(
        [*line, Path(__file__).with_name("on_arm.py"), *subjects.split()],
        env={name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, f"{target}\n"), done.stderr
