"""The FuseSoC description and the clock constraint."""

import os
import shutil
import subprocess
import sys

import pytest
from hardware import needs_verilator

from senseline import hw
from senseline.doa.rtl import MusicCore, PeaksCore
from senseline.hw.bundle.files import EXPORTED


def fusesoc(folder, target):
    pytest.importorskip("fusesoc", reason="needs the dev extra")
    line = [sys.executable, "-m", "fusesoc.main", "--cores-root", "rtl", "run", "--target", target]
    # FuseSoC is kept from the user's own configuration and cache.
    homes = {f"XDG_{kind}_HOME": str(folder) for kind in ("CACHE", "CONFIG", "DATA")}
    return subprocess.run(
        [*line, "senseline:cores:senseline_peaks"],
        cwd=folder,
        env=os.environ | homes,
        capture_output=True,
        text=True,
    )


@pytest.mark.skipif(not shutil.which("iverilog"), reason="Icarus Verilog is not installed")
def test_fusesoc_runs_the_testbench(tmp_path):
    expected = hw.export(PeaksCore(), tmp_path / "rtl")[3]
    done = fusesoc(tmp_path, "sim")
    assert (done.returncode, "PASS" in done.stdout) == (0, True), done.stderr
    expected.write_text(expected.read_text()[:-20])
    done = fusesoc(tmp_path, "sim")
    assert (done.returncode != 0, "FAIL" in done.stdout) == (True, True)


@needs_verilator
def test_fusesoc_lints_the_wrapper(tmp_path):
    hw.export(PeaksCore(), tmp_path / "rtl", system=64)
    done = fusesoc(tmp_path, "lint")
    assert done.returncode == 0, done.stderr


def test_the_constraint_has_the_period_and_every_file_is_marked(tmp_path):
    files = hw.export(PeaksCore(), tmp_path, system=32, clock_mhz=125)
    assert "create_clock -name aclk -period 8.000 [get_ports aclk]\n" in files[5].read_text()
    assert all(map(EXPORTED.is_on, files))
    files[4].write_text("CAPI=2:\nname: ::mine:1\n")
    with pytest.raises(FileExistsError, match=r"peaks\.core"):
        hw.export(PeaksCore(), tmp_path)
    with pytest.raises(ValueError, match="clock_mhz"):
        hw.export(PeaksCore(), tmp_path, clock_mhz=0)


@pytest.mark.parametrize(
    ("core", "period"), [(PeaksCore(), "6.734"), (MusicCore(sensors=2, samples=1, points=8), "10.000")]
)
def test_the_default_constraint_is_one_that_the_core_reaches(tmp_path, core, period):
    assert f"-period {period} " in hw.export(core, tmp_path)[5].read_text()
