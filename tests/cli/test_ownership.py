"""Every command replaces only what senseline wrote, and ends cleanly when it cannot finish."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import photo, write_video

from senseline import doa, io

COMMAND = [sys.executable, "-m", "senseline"]
WRITERS = [
    ("orb a.png -o f.npz", "f.npz"),
    ("orb a.png -o f.csv", "f.csv"),
    ("orb a.png clip.mkv -o out", "out/a.npz"),
    ("orb a.png clip.mkv -o out --format csv", "out/clip/000001.csv"),
    *((f"orb a.png -o f.npz --plot p.{suffix}", f"p.{suffix}") for suffix in ("png", "JPG", "svg", "pdf")),
    ("match a.png a.png -o m.csv", "m.csv"),
    ("doa r.sigmf-meta -o b.csv", "b.csv"),
    ("places clip.mkv -o r.csv", "r.csv"),
    *((f"doa-calibrate r.sigmf-meta --azimuth 20 -o {name}", name) for name in ("g.csv", "g.json")),
    ("doa r.sigmf-meta -o b.csv --plot p.svg", "p.svg"),
    ("doa-simulate s.wav --array circle:4:3cm", "s.wav"),
    ("doa-simulate s.sigmf-meta --array line:4:0.5wl", "s.sigmf-data"),
    ("doa-simulate s.sigmf-data --array line:4:0.5wl", "s.sigmf-meta"),
    ("datasheet boxes -o d.md", "d.md"),
    ("datasheet boxes -o d.html", "d.html"),
    pytest.param(
        "hw export peaks -o rtl --datasheet none", "rtl/senseline_peaks_in.mem", marks=pytest.mark.hardware
    ),
    pytest.param("hw simulate fast a.png --vcd w.vcd", "w.vcd", marks=pytest.mark.hardware),
]


@pytest.fixture(autouse=True)
def inputs(senseline):
    Image.fromarray(photo(90, 100)).save("a.png")
    write_video("clip.mkv", [photo(90, 100)] * 2)
    doa.simulate_recording("r.sigmf-meta", "line:4:0.5wl", [20])


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def users_file(name):
    """A plausible file of that kind, which senseline did not write."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npz":
        np.savez(path, xy=np.ones(3), format_version=1)
    elif path.suffix.lower() in {".png", ".jpg", ".pdf"}:
        Image.new("L", (9, 9)).save(path)
    else:
        path.write_text("x,y,angle\n1,2,3\nMade with senseline\n")


@pytest.mark.parametrize(("line", "target"), WRITERS)
def test_a_users_file_is_replaced_only_by_force_and_our_own_freely(senseline, line, target):
    users_file(target)
    before = contents()
    refused = senseline(*line.split())
    assert (refused.status, "--force" in refused.err, contents()) == (1, True, before)
    assert senseline(*line.split(), "--force").status == 0
    assert Path(target).read_bytes() != before[Path(target)]
    assert senseline(*line.split()).status == 0


@pytest.mark.parametrize(("line", "target"), WRITERS)
def test_an_edited_result_is_kept(senseline, line, target):
    senseline(*line.split())
    data, status = bytearray(Path(target).read_bytes()), Path(target).stat()
    data[len(data) // 2] ^= 1
    Path(target).write_bytes(data)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    before = contents()
    assert (senseline(*line.split()).status, contents()) == (1, before)


def test_features_that_numpy_saved_again_are_kept(senseline):
    senseline("orb", "a.png", "-o", "f.npz")
    np.savez("f.npz", **dict(np.load("f.npz")))
    assert senseline("orb", "a.png", "-o", "f.npz").status == 1


def test_no_kind_of_result_replaces_another(senseline):
    lines = ["orb a.png", "match a.png a.png", "doa r.sigmf-meta", "doa-calibrate r.sigmf-meta --azimuth 20"]
    for first in lines:
        senseline(*first.split(), "-o", "out.csv", "--force")
        assert [senseline(*line.split(), "-o", "out.csv").status for line in lines] == [
            line != first for line in lines
        ]


def test_a_marked_picture_has_right_checksums(senseline):
    senseline("orb", "a.png", "--plot", "p.png")
    with Image.open("p.png") as picture:
        picture.verify()
        assert picture.info["comment"].startswith("Drawn by senseline (CRC-32 ")


@pytest.mark.parametrize(
    "line",
    [
        "orb a.png --plot a.png",
        "orb . -o . --plot a.png",
        "match a.png a.png --plot a.png",
        "doa r.sigmf-meta -o link.csv",
        "doa-simulate link.sigmf-meta --array link.sigmf-data",
    ],
)
def test_force_never_replaces_an_input(senseline, line):
    Path("link.csv").hardlink_to("r.sigmf-data")
    Path("link.sigmf-data").write_text("x,y\n0,0\n0,1\n")
    before = contents()
    done = senseline(*line.split(), "--force")
    assert (done.status, "one of the inputs" in done.err, contents()) == (1, True, before)


def test_a_videos_clean_up_deletes_no_file_of_the_users(senseline):
    users_file("out/clip/000002.npz")
    before = contents()
    assert (senseline("orb", "clip.mkv", "-o", "out").status, contents()) == (1, before)
    assert senseline("orb", "clip.mkv", "-o", "out", "--force").status == 0
    assert before.items() < contents().items()


def test_real_samples_under_a_simulations_metadata_are_kept(senseline):
    Path("r.sigmf-data").write_bytes(Path("r.sigmf-data").read_bytes()[::-1])
    assert senseline("doa-simulate", "r.sigmf-meta", "--array", "line:4:0.5wl").status == 1


def test_a_folder_says_what_it_passed_over(senseline):
    senseline("orb", "a.png", "--plot", "drawn.jpg")
    Path("photo.HEIC").touch()
    done = senseline("orb", ".", "--json")
    assert (done.status, done.json["frames"], ".heic files (1)" in done.err) == (0, 3, True)
    assert {"input": "drawn.jpg", "reason": "senseline's own pictures"} in done.json["passed_over"]
    assert "senseline's own pictures (1)" in senseline("orb", ".").out


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_run_that_is_stopped_leaves_no_draft_and_valid_json(number):
    io.write_sigmf("long.sigmf-meta", np.ones((4, 2**21)), 1e6, 1e8, np.eye(4, 3))
    before = set(contents())
    line = [*COMMAND, "doa", "long.sigmf-meta", "--block", "16", "-o", "b.csv", "--json"]
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as run:
        while run.poll() is None and not any(draft.stat().st_size for draft in Path().glob(".*.part")):
            time.sleep(0.01)
        run.send_signal(number)
        assert json.load(run.stdout)["errors"] == [{"error": "it was interrupted"}]
    assert (run.returncode, set(contents())) == (128 + number, before)


@pytest.mark.parametrize(
    "line",
    [
        "orb a.png -o f.npz",
        "doa r.sigmf-meta --block 16 -o b.csv",
        "doa-simulate s.wav --array circle:4:3cm",
        "doa-simulate r.sigmf-meta --array line:5:0.5wl",
    ],
)
def test_a_full_disk_is_one_line_and_valid_json(senseline, line):
    # The kernels are compiled while there is room.
    (senseline("orb", "a.png"), senseline("doa", "r.sigmf-meta"))
    before = contents()
    done = subprocess.run(
        [*COMMAND, *line.split(), "--json"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    [error] = json.loads(done.stdout)["errors"]
    assert (done.returncode, done.stderr, contents()) == (1, f"senseline: error: {error['error']}\n", before)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_one_line():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, "hw", "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "senseline: error: cannot write: No space left on device\n")
