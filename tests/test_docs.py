"""Every sample in the docs runs, each page's in order, among the files that they mention."""

import doctest
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import emulator
import numpy as np
import pytest
import soundfile
from networks import Graph, values
from PIL import Image
from support import ROOT, needs_compiler, photo, write_video

from senseline import doa, hw
from senseline.orb.rtl import FastCore

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
SETUP = re.compile(r"make |\S*pip install ")

SETTINGS = "\n".join(
    [
        *(
            f"Camera{n}.{line}"
            for n in (1, 2)
            for line in ("fx: 400", "fy: 400", "cx: 160", "cy: 100", "k1: -0.01")
        ),
        "Camera.width: 320\nCamera.height: 200\nORBextractor.nFeatures: 600",
        "Stereo.T_c1_c2: [1, 0, 0, 0.11, 0, 1, 0, 0, 0, 0, 1, 0]",
    ]
)


def samples(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def commands(page):
    return [line for sample in samples(page, "sh") for line in sample.splitlines()]


def network(path):
    """Two convolutions, and ten scores."""
    g = Graph((3, 8, 8))
    x = g.qdq("x", 1, np.uint8(0))
    for shape in ((4, 3, 3, 3), (10, 4, 3, 3)):
        x = g.qdq(g.Conv(x, g.DequantizeLinear(values(shape, np.int8), np.float32(0.001))), 1, np.uint8(128))
    g.Flatten(g.qdq(g.GlobalAveragePool(x), 1, np.uint8(128)))
    g.save(path)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = [photo(200, 340)[:, shift : shift + 320].copy() for shift in (0, 10)]
    for name in (
        "left.png",
        "right.png",
        "cat.jpg",
        "photos/dog.png",
        "MH_01_easy/1.png",
        "FOLDER_OF_IMAGES/a.png",
    ):
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(frames[name == "right.png"]).save(name)
    write_video("clip.mkv", frames)
    soundfile.write(
        "meeting.wav", doa.simulate_audio(doa.Array.circular(4, 0.032), [130], seed=0).T / 100, 16000
    )
    network("resnet8.onnx")
    Path("EuRoC.yaml").write_text(SETTINGS)
    Path("FOLDER_OF_MODELS").mkdir()
    Path("cifar10.txt").write_text("\n".join("abcdefghij"))
    for page in PAGES:  # a sample whose first line names a file is that file
        for sample in samples(page, "(?:python|c|cpp|cmake)"):
            if named := re.match(r"(?:#|//) (\w+\.\w+)\n", sample):
                Path(named[1]).write_text(sample)
    Path(".venv").symlink_to(sys.prefix)
    for name in ("benchmarks", "tests"):
        Path(name).symlink_to(ROOT / name)


def shell(line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", line], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


def pages(with_any):
    marks = dict.fromkeys(["README", "hardware", "orb_core", "music_core", "datasheets"], needs_compiler)
    marks |= {"cuda": pytest.mark.gpu, "native": pytest.mark.slow}
    return pytest.mark.parametrize(
        "page",
        [
            pytest.param(page, id=page.name, marks=marks.get(page.stem, ()))
            for page in PAGES
            if with_any(page)
        ],
    )


def test_no_sample_is_in_a_language_that_is_not_run():
    fences = [re.findall(r"(?m)^ *```(.*)", page.read_text("utf-8"))[::2] for page in PAGES]
    assert {language for page in fences for language in page} == {
        "python",
        "sh",
        "verilog",
        "c",
        "cmake",
        "cpp",
        "dockerfile",  # tests/cli/test_compile.py does what it says.
    }


@pages(lambda page: samples(page, "python"))
def test_python_samples(page, folder, request):
    if page.stem == "cuda":
        request.getfixturevalue("cupy")
    names = {}
    for sample in samples(page, "python"):
        exec(sample, names)
    assert len(names) > 1


@pytest.mark.slow
def test_a_users_mypy_accepts_the_samples_and_rejects_mistakes(tmp_path):
    pytest.importorskip("mypy", reason="needs the dev extra")
    for page in PAGES:
        (tmp_path / f"page_{page.stem.replace('-', '_')}.py").write_text("\n".join(samples(page, "python")))
    mistakes = [
        "orb.extract([[0]], nfeatures=500)",
        "orb.StereoExtractor(40, 400, n_features='many')",
        "orb.Extractor(backend='gpu')",
        "doa.Music(doa.Array.linear(4, 0.5)).wavelenght = 2",
    ]
    (tmp_path / "mistakes.py").write_text("\n".join(["from senseline import doa, orb", *mistakes]))
    files = [*tmp_path.glob("*.py"), *(ROOT / "examples").glob("*.py")]
    line = [
        sys.executable,
        "-m",
        "mypy",
        "--config-file=",
        "--ignore-missing-imports",
        "--check-untyped-defs",
    ]
    printed = subprocess.run([*line, *files], cwd=tmp_path, capture_output=True, text=True).stdout
    faulted = set(re.findall(r"(?m)^(\S+:\d+): error", printed))
    assert faulted == {f"mistakes.py:{number}" for number in range(2, len(mistakes) + 2)}, printed


def docstring_examples():
    """Each file with examples, which needs a C++ compiler if they simulate or synthesise."""
    for path in sorted((ROOT / "src").rglob("*.py")):
        if re.search(r"(?m)^ *>>> ", path.read_text("utf-8")):
            name = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
            hardware = {"hw", "rtl", "exporting"} & set(name.split("."))
            yield pytest.param(name, marks=[needs_compiler] * bool(hardware))


@pytest.mark.parametrize("module", list(docstring_examples()))
def test_the_examples_in_docstrings(module, folder):
    failed, tried = doctest.testmod(import_module(module), optionflags=doctest.ELLIPSIS)
    assert (failed, tried > 0) == (0, True)


@pages(lambda page: any(line.startswith("senseline") for line in commands(page)))
def test_commands(page, folder, request, senseline):
    if page.stem == "hardware" and not shutil.which("iverilog"):
        pytest.skip("needs Icarus Verilog")
    if page.stem == "native" and not all(map(shutil.which, ["cmake", "pkg-config", "aarch64-linux-gnu-gcc"])):
        pytest.skip("needs CMake, pkg-config and a compiler for ARM")
    if page.stem == "orb_core" and not all(map(shutil.which, ["verilator", "arm-linux-gnueabihf-gcc"])):
        pytest.skip("needs Verilator, and a compiler for 32-bit ARM")
    for line in commands(page):
        if "--backend cuda" in line:  # here, where the emulator can stand in
            request.getfixturevalue("cupy")
            assert senseline(*line.split()[1:]).status == 0
        elif not SETUP.match(line) and "benchmarks/" not in line:
            assert shell(line) or line.split()[0].endswith("gcc")  # A compiler says nothing.


@pytest.mark.slow
@pytest.mark.parametrize("line", [line for page in PAGES for line in commands(page) if "benchmarks/" in line])
def test_the_benchmarks_run(line, folder, request):
    """On tiny inputs, and with no regard to their times."""
    if not find_spec("pyroomacoustics") or sys.prefix == sys.base_prefix:
        pytest.skip("needs the bench extra, in a virtual environment")
    if "gpu.py" in line and (request.getfixturevalue("cupy") is emulator.cupy or not find_spec("torch")):
        pytest.skip("needs a GPU, and PyTorch")
    if "native.py" in line and not all(map(shutil.which, ["qemu-aarch64", "aarch64-linux-gnu-gcc"])):
        pytest.skip("needs QEMU and a compiler for ARM")
    assert "senseline 0." in shell(f"SENSELINE_BENCHMARK_SECONDS=0 {line}")


def test_the_setup_commands_are_those_of_the_ci_script():
    """They make the environment that the tests run in, so a test cannot run them itself."""
    text, script = "".join(page.read_text("utf-8") for page in PAGES), (ROOT / ".ci/run").read_text()
    assert [target for target in re.findall(r"(?m)^make [\w-]+", text) if target not in script] == []
    assert {extra for listed in re.findall(r"\.\[([\w,]+)\]", text) for extra in listed.split(",")} <= set(
        EXTRAS
    )


@pytest.mark.hardware
@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
def test_the_verilog_sample_fits_the_core(folder):
    [sample] = samples(ROOT / "docs/hardware.md", "verilog")
    Path("top.v").write_text(
        f"`timescale 1ns / 1ps\nmodule top;\nwire [31:0] video_data, flags, scores;\n{sample}endmodule"
    )
    hw.export(FastCore(pixels_per_clock=4), ".")
    assert shell("iverilog -Wportbind -o top top.v senseline_fast.v 2>&1") == ""


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
