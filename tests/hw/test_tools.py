"""Simulation and synthesis, on a core that is known only to this file."""

from dataclasses import dataclass
from importlib import metadata

import numpy as np
import pytest
from support import needs_compiler, noise

from senseline import hw
from senseline.hw import tools
from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Pipeline


class Multiply(Pipeline):
    def compute(self, stages, word, result):
        [word] = stages.register(word=word)
        stages.m.d.comb += [result.first.eq(word.first), result.last.eq(word.last)]
        stages.m.d.comb += [result.data.eq(word.data[:16] * word.data[16:])]
        return stages.valid


@dataclass(frozen=True, kw_only=True)
class MultiplyCore(hw.Core):
    name = "multiply"

    def create(self):
        return Multiply(streams.beat(32), streams.beat(31))  # not whole bytes

    def examples(self):
        factors = noise(30, 4) >> 1
        products = factors.view("<u2").prod(axis=1, dtype="<u4").view(np.uint8).reshape(30, 4)
        return [hw.Trial(hw.Beats.frame(factors[None]), hw.Beats.frame(products[None]))]


CORE = MultiplyCore()
[TRIAL] = CORE.examples()


@needs_compiler
def test_a_simulator_is_built_once_and_again_if_damaged(tmp_path, monkeypatch, caplog):
    def builds(folder):
        monkeypatch.setenv("SENSELINE_CACHE_DIR", str(tmp_path / folder))
        caplog.clear()
        assert hw.simulate(CORE, TRIAL.stimulus).output.differences(TRIAL.expected) == 0
        return "building the simulator of multiply" in caplog.text

    assert [builds("a"), builds("a")] == [True, False]
    [library] = (tmp_path / "a").iterdir()
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / library.name).write_bytes(library.read_bytes()[:5000])
    assert builds("b")


@needs_compiler
def test_stall_patterns_are_followed_and_traced(tmp_path):
    run = hw.simulate(
        CORE, TRIAL.stimulus, offer=[0, 1], accept=[0, 0, 1], vcd=tmp_path / "t.vcd", clock_mhz=100
    )
    assert run.taken_at[:3].tolist() == [1, 3, 5]
    assert set(run.sent_at % 3) == {2}
    trace = (tmp_path / "t.vcd").read_text()
    assert " m_axis_tdata $end" in trace
    assert f"b{TRIAL.expected.data[-1].view('<u4')[0]:032b} " in trace
    assert "\n#5000\n" in trace


def test_words_of_the_wrong_size_are_refused():
    with pytest.raises(ValueError, match="words of 4 bytes"):
        hw.simulate(CORE, hw.Beats.frame(noise(5, 3)[None]))


def test_a_missing_compiler_or_extra_is_named(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(OSError, match=r"needs a C\+\+ compiler"):
        hw.simulate(CORE, TRIAL.stimulus)

    def absent(package):
        raise metadata.PackageNotFoundError

    monkeypatch.setattr(tools.metadata, "version", absent)
    with pytest.raises(ImportError, match="'hw' extra"):
        hw.report(CORE)


def test_reports():
    xc7, ecp5 = hw.report(CORE, "xc7"), hw.report(CORE, "ecp5")
    assert (xc7.dsp, xc7.bram, xc7.fmax_mhz, ecp5.dsp) == (1, 0, None, 1)
    assert xc7.lut >= 4 * xc7.cells["RAM32M"] + xc7.cells["LUT2"] > 20
    assert 50 < ecp5.fmax_mhz < 500
