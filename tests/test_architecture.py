"""Imports point down the table in docs/architecture.md, and the manual's table of back ends is true."""

import ast
import graphlib
import re

import pytest
from support import ROOT, python

from senseline import backends, conv, doa, orb
from senseline._base import cache

SOURCE = ROOT / "src" / "senseline"
FILES = [path for path in sorted(SOURCE.rglob("*.py")) if path != SOURCE / "__init__.py"]


def table(page, first_heading):
    """The cells of the table that begins with this heading."""
    text = re.search(rf"(?m)^\| {first_heading} \|.*\n(\|.*\n)+", (ROOT / page).read_text("utf-8"))[0]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in text.splitlines()]


ROWS = [
    re.findall(r"`(\w+)(?:/|\.py)`", row[0])
    for row in table("docs/architecture.md", "Under `src/senseline`")[2:]
]
DEPTH = {name: depth for depth, names in enumerate(ROWS) for name in names}


def parts(path):
    return path.relative_to(SOURCE).with_suffix("").parts


def imported(path):
    """Everything that a file imports, wherever it does, as lists of dotted parts."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


IMPORTS = [(parts(path), name) for path in FILES for name in imported(path)]
OWN = [(here, name[1:]) for here, name in IMPORTS if name[0] == "senseline" and name[1] != "__version__"]


def test_the_table_has_everything():
    assert set(DEPTH) == {parts(path)[0] for path in FILES}


def test_imports_point_down():
    assert [
        (here, there) for here, there in OWN if here[0] != there[0] and DEPTH[there[0]] <= DEPTH[here[0]]
    ] == []


@pytest.mark.parametrize(("subject", "order"), table("docs/architecture.md", "Subject")[2:])
def test_imports_point_down_within_a_subject(subject, order):
    subject, levels = subject.strip("`/"), [re.findall(r"`(\w+)", each) for each in order.split(">")]
    depth = {name: level for level, names in enumerate(levels) for name in names}
    assert {*depth, "__init__"} == {parts(path)[1] for path in FILES if parts(path)[0] == subject}
    inner = [(here[1], there[1]) for here, there in OWN if here[0] == there[0] == subject and there[1:]]
    assert [(a, b) for a, b in inner if a != b and {a, b} <= set(depth) and depth[b] <= depth[a]] == []


def test_a_kernel_is_recompiled_for_what_it_imports_and_not_for_a_writer_of_files():
    by_parts = {parts(path): path for path in FILES}
    for here, path in by_parts.items():
        if here[1:2] not in {("cpu",), ("cuda",)} or here[-1] == "__init__":
            continue
        watched = cache.sources_of(path, "simd")
        own = [there for importer, there in OWN if importer == here and there[0] == here[0]]
        used = {
            by_parts[key] for there in own for key in (tuple(there), tuple(there[:-1])) if key in by_parts
        }
        assert used <= set(watched), path
        assert not any("recordings" in each.parts for each in watched)


def test_a_back_end_is_reached_only_through_the_table():
    for here, there in OWN:
        if here[0] == there[0] and there[1:2] and there[1] in backends.BACKENDS:
            assert here[1] == there[1], (here, there)


@pytest.mark.parametrize(
    ("library", "homes"),
    [
        ("llvmlite", {"simd", "gpu"}),
        ("numba", {"simd", "gpu"}),
        ("cupy", {"gpu", "devices"}),
        ("amaranth", {"hw", "rtl", "datasheet"}),
        ("typer", {"cli"}),
    ],
)
def test_a_library_stays_in_its_layer(library, homes):
    users = [here for here, name in IMPORTS if name[0] == library]
    assert users and [here for here in users if not homes & set(here)] == []


def test_starting_the_command_line_loads_nothing_slow():
    loaded = python("-c", "import sys, senseline.cli.app; print(*sys.modules)").stdout.split()
    assert {"numpy", "PIL", "rich.progress"} & set(loaded) == set()


@pytest.mark.parametrize(
    ("command", "unused"),
    [("--help", ""), ("orb", "doa conv hw"), ("doa", "orb conv hw"), ("classify", "orb doa hw")],
)
def test_a_command_imports_only_what_it_needs(command, unused):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import senseline.__main__"
    loaded = set(python("-c", script, command, "--help").stdout.split())
    assert {"numba", "matplotlib", "amaranth", "cupy", "jinja2", "onnx"} & loaded == set()
    assert {f"senseline.{name}" for name in unused.split()} & loaded == set()


def test_a_kernels_datasheet_needs_no_hardware_extra(tmp_path):
    script = "import sys; sys.modules['amaranth'] = None; import senseline.__main__"
    python("-c", script, "datasheet", "boxes", "-o", str(tmp_path / "boxes.md"))
    assert "Overall flow" in (tmp_path / "boxes.md").read_text()


def test_the_manuals_table_of_back_ends(cupy):
    capabilities = {
        "orb.Extractor": orb.interface.EXTRACTION,
        "orb.match": orb.interface.MATCHING,
        **dict.fromkeys(["orb.fast", "orb.moments"], orb.interface.DETECTION),
        "orb.StereoExtractor": orb.interface.STEREO,
        "orb.match_nearby": orb.interface.GUIDED_MATCHING,
        "orb.refine_pose": orb.interface.POSES,
        "orb.Vocabulary": orb.interface.WORDS,
        "doa.Channels": doa.interface.NARROWBAND,
        "doa.Talkers": doa.interface.WIDEBAND,
        "doa.covariance": doa.interface.COVARIANCES,
        "doa.Music": doa.interface.NARROWBAND,
        "doa.WidebandMusic": doa.interface.WIDEBAND,
        **dict.fromkeys(["doa.scan", "doa.find"], doa.interface.TAGGING),
        "conv.Conv2d": conv.conv2d.CONVOLUTIONS,
        "conv.load": conv.network.ops.NETWORKS,
    }
    (_, *names), _, *rows = table("docs/library.md", "Kernel")
    for first, *cells in rows:
        for name in re.findall(r"`((?:orb|doa|conv)\.\w+)`", first):
            offered = [bool(capabilities[name].find(each.strip("`"))) for each in names]
            assert list(map(bool, cells)) == offered, name


def test_no_files_import_each_other_in_a_circle():
    files = set(map(parts, FILES))
    needs = {here: set() for here in files}
    for here, there in OWN:
        needs[here] |= {tuple(there[:length]) for length in range(len(there) + 1)} & files - {here}
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(files)
