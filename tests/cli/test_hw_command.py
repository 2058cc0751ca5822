from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import needs_compiler, photo, random_spectra

from senseline.orb.rtl import FastCore


@pytest.fixture(autouse=True)
def frame(senseline):
    Image.fromarray(photo(50, 70)).save("a.png")


def test_list(senseline):
    assert [core["name"] for core in senseline("hw", "list", "--json").json["cores"]] == [
        "orb",
        "fast",
        "moments",
        "frontend",
        "music",
        "peaks",
        "conv",
    ]
    assert "--pixels-per-clock" in senseline("hw", "list").out


def test_export(senseline):
    done = senseline("hw", "export", "fast", "--pixels-per-clock", 2, "--no-nms", "-o", "rtl", "--json")
    assert done.json["parameters"] == {
        "pixels_per_clock": 2,
        "max_width": 1920,
        "arc": 9,
        "window": 7,
        "nms": False,
    }
    assert "input [15:0] s_axis_tdata;" in Path("rtl/senseline_fast.v").read_text()
    assert Path("rtl/senseline_fast_tb.v").exists()


@needs_compiler
@pytest.mark.parametrize(("core", "words"), [("fast", 50 * 70), ("moments", 50 * 85), ("frontend", 50 * 70)])
def test_simulate(senseline, core, words):
    done = senseline("hw", "simulate", core, "a.png", "--clock-mhz", 100, "--vcd", "a.vcd", "--json")
    result = done.json
    assert (done.status, result["equals_reference"], result["cycles_per_frame"]) == (0, True, words)
    assert result["frames_per_second"] == pytest.approx(100e6 / words)
    assert result["cycles"] == words + result["latency_cycles"]
    assert Path("a.vcd").read_text().startswith("$timescale")


@needs_compiler
def test_simulate_peaks(senseline):
    np.save("spectra.npy", random_spectra((5, 256)))
    result = senseline("hw", "simulate", "peaks", "spectra.npy", "--threshold", 0.7, "--json").json
    assert (result["equals_reference"], result["cycles_per_frame"]) == (True, 32)


@needs_compiler
def test_simulate_fails_when_the_reference_disagrees(senseline, monkeypatch):
    corners = FastCore._corners
    monkeypatch.setattr(
        FastCore, "_corners", lambda core, image, threshold: corners(core, image, threshold + 9)
    )
    done = senseline("hw", "simulate", "fast", "a.png")
    assert (done.status, "DIFFERS" in done.out) == (1, True)


@pytest.mark.parametrize(("core", "most_luts"), [("fast", 2500), ("moments", 4000)])
def test_report_shows_the_cores_within_their_budgets(senseline, core, most_luts):
    result = senseline("hw", "report", core, "--max-width", 1920, "--target", "xc7", "--json").json
    assert 500 < result["lut"] <= most_luts
    assert (result["dsp"], result["bram"] > 0, result["ff"] > 500) == (0, core == "fast", True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export fast --pixels-per-clock 3 -o rtl", "1 or 2 or 4 or 8"),
        ("export fast -o a.png", "not a folder"),
        ("simulate fast a.png --max-width 64", "max_width of 64"),
        ("simulate fast a.png --vcd a.png", "must end in .vcd"),
        ("simulate fast a.png --clock-mhz 0", "--clock-mhz must"),
        ("simulate fast a.png --threshold 300", "threshold"),
        ("simulate fast b.png", "cannot read"),
    ],
)
def test_a_bad_command_says_why(senseline, line, message):
    done = senseline("hw", *line.split())
    assert (done.status, message in done.err) == (1, True)
    assert [path.name for path in Path().iterdir()] == ["a.png"]
