"""The datasheets: their form, and that they follow the code and the parameters."""

import inspect
import re
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from networks import values
from support import needs_compiler

from senseline import conv, datasheet, hw, orb, specimens
from senseline.catalogue import CORE_SHEETS
from senseline.conv.rtl import ConvCore
from senseline.datasheet.document import Code, Flow, Label, Picture, Table, Text
from senseline.datasheet.sheets import sheet_of
from senseline.doa.rtl import MusicCore, PeaksCore
from senseline.hw.design import elaborate
from senseline.orb.reference import blur
from senseline.orb.rtl import FastCore, FrontendCore, MomentsCore

SUBJECTS = {name: name for name in ("orb", "music", "boxes")} | {
    name: entry.kind() for name, entry in CORE_SHEETS.items()
}
every_sheet = pytest.mark.parametrize("name", SUBJECTS)


@cache
def document(subject):
    return datasheet.describe(subject, simulate=False)


def blocks(document, kind):
    return [
        block for _, section in document.numbered() for block in section.blocks if isinstance(block, kind)
    ]


def interface(document, module=0):
    """A module's table, by name."""
    table = next(block for block in document.sections[2].parts[module].blocks if isinstance(block, Table))
    return {name.strip("`"): rest for name, *rest in table.rows}


def labels(section):
    return {block.text for block in section.blocks if isinstance(block, Label)}


@every_sheet
def test_every_port_and_parameter_has_a_description(name):
    assert document(SUBJECTS[name]).undescribed == []


def test_a_missing_description_is_noticed(monkeypatch):
    monkeypatch.setattr(blur.blur, "__doc__", re.sub(r"(?m)^( *)image$", r"\1picture", blur.blur.__doc__))
    assert datasheet.describe("orb").undescribed == ["blur.image"]


@every_sheet
def test_no_docstring_describes_what_the_code_has_lost(name):
    sheet = sheet_of(SUBJECTS[name], {})
    for module in [*sheet.interfaces, *sheet.modules]:
        known = {port.name for port in module.ports} | set(inspect.signature(module.subject).parameters)
        streams = {"i", "o", "i.first", "i.last", "o.first", "o.last"} if "hardware" in module.kind else set()
        assert set(module.prose.parameters) - known == set()
        assert not streams or set(module.prose.members) - known - streams == set()


@every_sheet
def test_every_section_of_the_form_is_there(name):
    sheet, (whole, interfaces, modules, *_) = sheet_of(SUBJECTS[name], {}), document(SUBJECTS[name]).sections
    steps = {"Flowchart and steps", "Steps"}
    for section in (whole, *interfaces.parts):
        assert "Principle" in labels(section) and labels(section) & steps
        assert sum(isinstance(block, Text) for block in section.blocks) >= 2
    assert ("Block diagram" in labels(whole)) == (name in CORE_SHEETS)
    for index, section in enumerate(modules.parts):
        assert labels(section) >= {"Function", "Interface", "Core principle", "Code"}, section.title
        assert labels(section) & ({"Worked example"} if index < len(interfaces.parts) else steps), (
            section.title
        )
    for module in [*sheet.interfaces, *sheet.modules]:
        assert len(module.prose.steps) >= 2, module.name
        assert [step for step in module.prose.steps if step.title.endswith("?") != bool(step.answer)] == []
    assert len(blocks(document(SUBJECTS[name]), Flow)[0].steps) >= 3


@every_sheet
def test_no_repr_shows(name):
    cells = [cell for table in blocks(document(SUBJECTS[name]), Table) for row in table.rows for cell in row]
    assert [cell for cell in cells if re.search(r"<\w|\bnp\.| at 0x", cell)] == []


def test_build_time_options_are_apart_from_the_ports_and_in_words():
    made = document(SUBJECTS["conv"])
    options = next(table for table in blocks(made, Table) if table.header[0] == "Option")
    assert {name.strip("`"): value for name, value, _ in options.rows} == {
        "model": "not set",
        "layer": "3 to 64 channels, 5x5 kernel, stride 1x1, requantised to uint8",
        "height": "32",
        "width": "32",
        "signed": "no",
        "multipliers": "50",
    }
    assert {direction for direction, *_ in interface(made).values()} == {"in", "out"}


def test_the_core_principle_is_the_principle_and_notes_come_after():
    section = document(SUBJECTS["peaks"]).sections[2].parts[0].blocks
    principle, note = (section[section.index(Label(each)) + 1].text for each in ("Core principle", "Notes"))
    assert principle.startswith("Whether a point is a minimum") and note.startswith("It takes a region")


def test_a_pipeline_has_no_flowchart_and_a_loop_has_one():
    whole, interfaces, modules, *_ = document(SUBJECTS["conv"]).sections
    parts = {section.title.split("`")[1]: labels(section) for section in modules.parts}
    assert "Flowchart and steps" not in labels(whole) | labels(interfaces.parts[0]) | parts["Windows"]
    assert {"Flowchart and steps", "Block diagram"} <= parts["Products"]


def test_code_is_the_sources_less_its_docstrings():
    [shown] = [block.text for block in blocks(document("orb"), Code) if block.caption.endswith("blur.blur`")]
    assert shown == re.sub(r'(?s)    """.*?"""\n', "", inspect.getsource(blur.blur)).rstrip()


def test_the_moments_words_are_those_of_the_specification():
    table = interface(document(SUBJECTS["moments"]))
    sizes = {name: size for name, (_, size, _) in table.items() if "tdata" in name}
    assert sizes == {
        "s_axis_tdata": "264 bits",
        "s_axis_tdata.pixels": "`[247:0]` 31 × 8 bits",
        "s_axis_tdata.flag": "`[255:248]` 8 bits",
        "s_axis_tdata.score": "`[263:256]` 8 bits",
        "m_axis_tdata": "64 bits",
        "m_axis_tdata.m10": "`[23:0]` 24 bits, signed",
        "m_axis_tdata.m01": "`[47:24]` 24 bits, signed",
        "m_axis_tdata.flag": "`[55:48]` 8 bits",
        "m_axis_tdata.score": "`[63:56]` 8 bits",
    }


@pytest.mark.parametrize(
    "core",
    [
        FastCore(pixels_per_clock=4, window=15, nms=False, max_width=15),
        FastCore(arc=16, window=7),
        FrontendCore(window=3, max_width=31),
        MomentsCore(max_width=31),
        PeaksCore(points=2, region=2, scanners=1, finders=1),
        PeaksCore(points=4096, region=16),
        ConvCore(
            layer=conv.Conv2d(values((70, 1, 1, 3), np.int8), stride=2, groups=2),
            height=1,
            width=9,
            signed=True,
        ),
    ],
    ids=repr,
)
@pytest.mark.hardware
def test_the_ports_are_those_of_the_verilog(core):
    made, design = document(core), elaborate(core)
    ports = {name: row for name, row in interface(made).items() if "." not in name}
    widths = {name: int(size.split()[0].replace(",", "")) for name, (_, size, _) in ports.items()}
    assert widths == design.ports
    assert {name for name, (direction, *_) in ports.items() if direction == "in"} == set(design.inputs)
    assert made.undescribed == []


def test_parameters_reach_the_tables_and_the_examples():
    assert (
        interface(document(FastCore(pixels_per_clock=4)))["m_axis_tdata.flags"][1] == "`[63:32]` 4 × 8 bits"
    )
    table = interface(datasheet.describe("orb", {"n_features": 300, "n_levels": 2}))
    found = orb.extract(specimens.photograph((512, 384)), n_features=300, n_levels=2)
    assert table["descriptors"][:2] == ["out", f"{len(found)} × 32, uint8"]
    assert table["n_levels"][2].endswith("Here: `2`.")
    assert interface(datasheet.describe("boxes", {"ratio": 0.01}))["kept"][1] == "8, int64"
    assert interface(document("boxes"))["kept"][1] == "6, int64"


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("orb", {"threshold": 255, "min_threshold": 255, "n_levels": 1, "scale_factor": 16}),
        ("music", {"sensors": 2}),
        ("music", {"sensors": 64, "sources": 5}),
    ],
)
def test_extreme_parameters(name, parameters):
    assert datasheet.describe(name, parameters).undescribed == []


@needs_compiler
def test_timing_is_measured():
    core = FastCore()
    made, frame = datasheet.describe(core), specimens.photograph((752, 480))
    figures = dict(made.sections[3].blocks[1].rows)
    run = hw.simulate(core, core.trial(frame).stimulus)
    assert figures["Frame period"] == "360,960 cycles, or 2.43 ms if clocked at 148.5 MHz"
    assert (
        figures["Latency, last word in to last word out"] == f"{run.sent_at[-1] - run.taken_at[-1]:,} cycles"
    )
    entering = next(block.svg for block in blocks(made, Picture) if block.name == "timing-input")
    words = re.findall(r">([0-9a-f]+)</tspan>", entering)
    assert " ".join(f"{byte:x}" for byte in core.examples()[0].stimulus.data[:12, 0]) in " ".join(words)


@pytest.mark.hardware
def test_resources_on_request():
    core = SUBJECTS["peaks"]
    [[part, luts, *_]] = datasheet.describe(core, simulate=False, targets=["xc7"]).sections[-1].blocks[1].rows
    assert (part, luts) == ("AMD 7 series", f"{hw.report(core).lut:,}")


@every_sheet
def test_the_files_stand_alone(name, tmp_path):
    [page] = datasheet.save(document(SUBJECTS[name]), tmp_path / "a.HTML")
    html = page.read_text("utf-8")
    assert re.findall(r'<script|<link|<img|@import|(?:href|src)="(?!#|data:)|url\((?!#)', html) == []
    assert str(Path(datasheet.__file__).parents[2]) not in html
    ids = re.findall(r' id="([^"]+)"', html)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', html)) <= set(ids)

    page, *pictures = datasheet.save(document(SUBJECTS[name]), tmp_path / "my sheet.md")
    text = page.read_text("utf-8")
    charts = sum(flow.charted for flow in blocks(document(SUBJECTS[name]), Flow))
    assert text.count("```mermaid") == html.count('class="flow"') == charts
    assert re.findall(r"\]\(my%20sheet-pictures/(.*)\)", text) == [path.name for path in pictures] != []
    assert {ElementTree.parse(path).getroot().tag for path in pictures} == {"{http://www.w3.org/2000/svg}svg"}


def test_the_same_code_gives_the_same_bytes(tmp_path):
    first, second = (datasheet.save(datasheet.describe("music"), tmp_path / f"{n}.html")[0] for n in "ab")
    assert first.read_bytes() == second.read_bytes()


@needs_compiler
def test_a_frame_that_fits_in_the_queues_is_timed_by_its_output():
    core = ConvCore(layer=conv.Conv2d(values((10, 64, 1, 1), np.int8)), height=1, width=1)
    figures = dict(datasheet.describe(core).sections[3].blocks[1].rows)
    sent_at = hw.simulate(core, hw.Beats.join([core.examples()[0].stimulus] * 200)).sent_at
    assert figures["Frame period"].startswith(f"{sent_at[-1] - sent_at[-2]} cycles,")
    assert 50 < float(figures["Multipliers busy"].rstrip("%")) <= 100


@needs_compiler
def test_a_steering_table_is_no_part_of_the_throughput_and_bearings_are_worked_through():
    core = MusicCore(sensors=4, samples=5, points=24, region=2, spectrum=False, bearings=True)
    made = datasheet.describe(core)
    figures = dict(made.sections[3].blocks[1].rows)
    period = int(figures["Frame period"].split()[0].replace(",", ""))
    assert figures["Throughput, in input words per clock"] == f"{5 / period:.3g}"
    [rows] = [table.rows for table in blocks(made, Table) if "Bearing" in table.header]
    assert sorted(float(row[2].rstrip("°")) for row in rows[:2]) == pytest.approx([-20, 35], abs=8)
    assert rows[2] == ["3", "NaN", "None"]


def test_a_shortened_simulation_is_labelled():
    workload = sheet_of(ConvCore(height=480, width=640), {}).workload
    assert (workload.core.height, workload.frame) == (8, " for those 8 rows")
