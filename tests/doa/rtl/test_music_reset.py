"""A reset of one clock, at every point of a round of rotations and while results are on their way out.

Most of the registers have none, and most blocks hear of it a clock late.
"""

import shutil
import subprocess

import pytest

from senseline import hw
from senseline.doa.rtl import MusicCore

# This takes the place of the exported testbench's own driver, and keeps its vectors and its wires.
RESETS = """
    integer delay, answer;
    reg wrong = 0;
    initial begin
        restart(40);
        for (answer = 0; !m_axis_tvalid; answer = answer + 1) @(negedge aclk);
        for (delay = 200; delay < 256; delay = delay + 1) interrupt;
        for (delay = answer - 8; delay < answer + 16; delay = delay + 1) interrupt;
        // Samples that have no table make frame_error pulse, which must end with the reset.
        for (delay = 10; delay < 14; delay = delay + 1) begin
            force load = 0;
            restart(40);
            repeat (delay) @(negedge aclk);
            if (!wrong) $display("FAIL: no frame_error to interrupt");
            restart(1);
            release load;
            repeat (20) @(negedge aclk);
            if (wrong) $display("FAIL: frame_error after a reset at %0d", delay);
        end
        $display("DONE");
        $finish;
    end

    task interrupt;
        begin
            restart(40);
            repeat (delay) @(negedge aclk);
            restart(1);
            repeat (3000) if (checked < OUTPUTS / 2) @(negedge aclk);
            if (checked < OUTPUTS / 2 || wrong) $display("FAIL after a reset at %0d", delay);
        end
    endtask

    task restart(input integer clocks);
        begin
            aresetn = 0;
            repeat (clocks) @(negedge aclk);
            aresetn = 1;
        end
    endtask

    always @(posedge aclk) begin
        m_axis_tready <= 1;
        s_axis_tvalid <= aresetn && taken + (s_axis_tvalid && s_axis_tready) < INPUTS;
        taken <= aresetn ? taken + (s_axis_tvalid && s_axis_tready) : 0;
        checked <= aresetn ? checked + m_axis_tvalid : 0;
        wrong <= aresetn && (wrong || frame_error || m_axis_tvalid && got !== wanted);
    end
endmodule
"""


@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
@pytest.mark.parametrize(
    "options", [{"sensors": 3}, {"sensors": 2, "clocks": 140, "bearings": True}], ids=str
)
def test_a_short_reset_leaves_nothing_behind(options, tmp_path):
    hw.export(MusicCore(samples=4, points=4, region=2, **options), tmp_path)
    ports, core = (tmp_path / "senseline_music_tb.v").read_text().split("senseline_music core (")
    (tmp_path / "resets.v").write_text(f"{ports}senseline_music core ({core.split(');')[0]});{RESETS}")
    subprocess.run(["iverilog", "-o", "bench", "senseline_music.v", "resets.v"], cwd=tmp_path, check=True)
    done = subprocess.run(["vvp", "bench"], cwd=tmp_path, check=True, capture_output=True, text=True)
    assert ("DONE" in done.stdout, "FAIL" in done.stdout) == (True, False), done.stdout
