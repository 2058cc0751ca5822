"""The exported Verilog and its testbench, in a second simulator."""

import re
import shutil
import subprocess

import pytest

from senseline import hw
from senseline.conv.rtl import ConvCore
from senseline.doa.rtl import PeaksCore
from senseline.orb.rtl import FastCore, FrontendCore, MomentsCore

needs_icarus = pytest.mark.skipif(not shutil.which("iverilog"), reason="Icarus Verilog is not installed")


def icarus(design, bench, standard="-g2005"):
    subprocess.run(["iverilog", standard, "-o", "bench", design, bench], cwd=design.parent, check=True)
    done = subprocess.run(["vvp", "bench"], cwd=design.parent, capture_output=True, text=True, timeout=300)
    return done.returncode, done.stdout


@needs_icarus
@pytest.mark.parametrize(
    "core",
    [
        *(FastCore(pixels_per_clock=lanes) for lanes in (1, 2, 4, 8)),
        FastCore(pixels_per_clock=8, max_width=7, nms=False),
        FastCore(window=9, arc=24, max_width=50),
        FastCore(window=13, max_width=40),
        MomentsCore(),
        FrontendCore(),
        FrontendCore(window=15, max_width=61),
        PeaksCore(),
        ConvCore(height=3, width=4),
        PeaksCore(points=2, region=2, scanners=1, finders=1),
    ],
    ids=str,
)
def test_the_testbench_passes(core, tmp_path):
    status, printed = icarus(*hw.export(core, tmp_path)[:2])
    assert (status, printed[:4]) == (0, "PASS")


@needs_icarus
def test_the_testbench_fails_on_corrupted_or_missing_vectors(tmp_path):
    design, bench, *vectors = hw.export(FastCore(max_width=30), tmp_path, module="corner_finder")[:4]
    assert icarus(design, bench, "-g2012")[0] == 0
    for file in vectors:
        whole = file.read_text()
        lines = whole.splitlines()
        flipped = [
            *lines[:100],
            *(line[:-1] + f"{int(line[-1], 16) ^ 1:x}" for line in lines[100:300]),
            *lines[300:],
        ]
        last_wrong = [*lines[:-1], "0" * len(lines[-1])]
        for damaged in (flipped, last_wrong, lines[:-1], []):
            file.write_text("".join(f"{line}\n" for line in damaged))
            status, printed = icarus(design, bench)
            assert (status, "FAIL" in printed, "PASS" in printed) == (1, True, False)
        file.write_text(whole)


@needs_icarus
@pytest.mark.parametrize(
    "core", [FastCore(pixels_per_clock=4), MomentsCore(), FrontendCore(), PeaksCore()], ids=str
)
def test_reset_alone_is_enough_without_initial_values(core, tmp_path):
    design, bench, *_ = hw.export(core, tmp_path)
    text, removed = re.subn(r"^(  reg .*) = .*;$", r"\1;", design.read_text(), flags=re.M)
    design.write_text(text)
    assert removed
    assert not re.search(r"^ *reg .*=", text, re.M)
    assert icarus(design, bench)[1].startswith("PASS")


@needs_icarus
@pytest.mark.parametrize(
    "core", [FastCore(), MomentsCore(), FrontendCore(), PeaksCore(), ConvCore(height=3, width=4)], ids=str
)
def test_no_word_moves_during_reset(core, tmp_path):
    design, *_ = hw.export(core, tmp_path, module="core")
    (tmp_path / "top.v").write_text("""`timescale 1ns / 1ps
        module top;
            reg clock = 0, resetn = 0;
            wire ready, valid;
            core core(.aclk(clock), .aresetn(resetn), .s_axis_tvalid(1'b0), .s_axis_tready(ready),
                      .m_axis_tready(1'b1), .m_axis_tvalid(valid));
            always #5 clock = !clock;
            always @(posedge clock) $display("%b %b%b", resetn, ready, valid);
            initial begin #50 resetn = 1; #100 resetn = 0; #50 $finish; end
        endmodule""")
    assert set(re.findall(r"^0 (..)$", printed := icarus(design, tmp_path / "top.v")[1], re.M)) == {"00"}
    assert "1 10" in printed


def test_the_top_module_has_flat_axi_ports(tmp_path):
    text = hw.export(MomentsCore(), tmp_path)[0].read_text()
    top = text.partition("endmodule")[0]
    ports = {
        name: (way, bits) for way, bits, name in re.findall(r"^  (input|output) (\[.*\] )?(\w+);", top, re.M)
    }
    assert ports == {
        **dict.fromkeys(["aclk", "aresetn", "m_axis_tready"], ("input", "")),
        **dict.fromkeys(["s_axis_tvalid", "s_axis_tuser", "s_axis_tlast"], ("input", "")),
        **dict.fromkeys(["m_axis_tvalid", "m_axis_tuser", "m_axis_tlast", "s_axis_tready"], ("output", "")),
        "s_axis_tdata": ("input", "[263:0] "),
        "m_axis_tdata": ("output", "[63:0] "),
    }
    assert re.findall(r"^module (\w+)", top, re.M) == ["senseline_moments"]
    assert ".py" not in text  # no source paths


@pytest.mark.parametrize("module", ["", "a b", "1st", "x); endmodule", "../x", "wire", "logic"])
def test_a_module_name_must_be_an_identifier(module, tmp_path):
    with pytest.raises(ValueError, match="name"):
        hw.export(MomentsCore(), tmp_path, module=module)
    assert not list(tmp_path.iterdir())


def test_a_users_own_file_is_not_replaced(tmp_path):
    (tmp_path / "top_tb.v").write_text("module mine; endmodule")
    with pytest.raises(FileExistsError, match=r"top_tb\.v"):
        hw.export(MomentsCore(), tmp_path, module="top")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["module mine; endmodule"]
