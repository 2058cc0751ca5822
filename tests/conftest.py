import json
import os
import re
import shutil
import sys
from typing import NamedTuple

import emulator
import pytest

pytest.register_assert_rewrite("support", "hardware")

from support import ROOT, SIMULATED, needs_compiler  # noqa: E402


def pytest_collection_modifyitems(items):
    """Mark the tests that `make test` leaves out by what they need, so that no new one can be forgotten."""
    for item in items:
        folders = set(item.path.relative_to(ROOT).parts)
        if folders & {"cuda", "gpu"} or "cupy" in item.fixturenames:
            item.add_marker("gpu")
        if folders & {"rtl", "hw", "test_hw_command.py"} or needs_compiler.mark in item.iter_markers():
            item.add_marker("hardware")
        if "native" in folders:
            item.add_marker("slow")


#: What a machine may lack even in CI: data that cannot be redistributed, a GPU, and a newer processor.
MAY_SKIP = re.compile(
    r"SENSELINE_TEST_DATA|needs a GPU|import 'torch'|this processor cannot run|Numba's simulator"
)


def _forbid_skip(report):
    """Under SENSELINE_CI, a missing tool or package fails, so that no install step can be lost unseen."""
    if report.skipped and os.environ.get("SENSELINE_CI") and not MAY_SKIP.search(str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"CI may not skip this: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    # `make test` also collects the hardware benches, which it leaves out and installs nothing for.
    return report if collector.config.option.markexpr.startswith("not ") else _forbid_skip(report)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="module")
def cupy(tmp_path_factory):
    """CuPy if there is a GPU, else the emulator in its place. Under Numba's simulator, None."""
    if SIMULATED:
        yield None
        return
    pytest.importorskip("numba_cuda", reason="needs the cuda12 or cuda13 extra")
    real = pytest.importorskip("cupy")
    if real.cuda.is_available():
        yield real
        return
    if not shutil.which("c++"):
        pytest.skip("without a GPU, needs a C++ compiler")
    with pytest.MonkeyPatch.context() as patch, emulator.installed(patch, tmp_path_factory.mktemp("cuda")):
        yield emulator.cupy


@pytest.fixture
def senseline(tmp_path, monkeypatch, capsys):
    """Run the command line in an empty folder. An exception that would be a traceback fails the test."""
    from senseline.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["senseline", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Outcome(exit.value.code, *capsys.readouterr())

    return run
