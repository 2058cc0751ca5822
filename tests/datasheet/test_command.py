"""``senseline datasheet``, and a user's own code."""

import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support import needs_compiler


@pytest.fixture(autouse=True)
def own_code(senseline):
    shutil.copy(Path(__file__).with_name("users_code.py"), "mine.py")
    yield
    sys.modules.pop("mine", None)


class Page(HTMLParser):
    """The tags, the text and the table rows that a browser would find."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.rows, self._in_cell = set(), "", [], False
        self.pictures = []
        source = Path(path).read_text("utf-8")
        self.feed(MarkdownIt().enable("table").render(source) if path.endswith(".md") else source)

    def handle_starttag(self, tag, attributes):
        self.tags.add("outside link" if not dict(attributes).get("href", "#").startswith("#") else tag)
        if tag == "img":
            self.pictures.append(dict(attributes)["src"])
        if tag == "tr":
            self.rows.append([])
        if tag == "td":
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag != "td"

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data


@pytest.mark.parametrize("name", ["a.html", "a.md"])
def test_a_component(senseline, name):
    done = senseline("datasheet", "mine:Blinker", "--set", "width=12", "-o", name, "--json")
    assert done.json == {
        "errors": [],
        "warnings": ["the source does not describe Blinker.bus, Blinker.bus.address, Inner.a"],
        "files": [name, "a-pictures/blocks.svg"] if name == "a.md" else [name],
        "undescribed": ["Blinker.bus", "Blinker.bus.address", "Inner.a"],
    }
    page = Page(name)
    assert [row for row in page.rows if row] == [
        ["led", "out", "12 bits", "The lamps."],
        ["pixels", "in", "stream: payload of 11 bits, valid, ready", "What to show."],
        ["pixels.red", "in", "[4:0] 5 bits", "A level."],
        ["pixels.green", "in", "[10:5] 6 bits, signed", "A level."],
        ["bus", "in", "interface", "Not described."],
        ["bus.address", "in", "16 bits", "Not described."],
        ["bus.ack", "out", "1 bit", "Done."],
        ["width", "12", "Bits </td><img src=x onerror=alert(1)> | in all."],
        ["a", "in", "4 bits", "Not described."],
    ]
    assert page.tags & {"script", "i", "outside link"} == set()
    assert page.pictures == (["a-pictures/blocks.svg"] if name == "a.md" else [])
    for text in (
        r"Blinks <script>alert(1)</script> & {{ 7 * 7 }} [link](javascript:x) ![a](b) ``` $x$ \x07.",
        "# No heading, and <b>|.",
        'Count "up" & <i>$down$</i>"]; click s1: slowly.',
        "# ``` </pre><script>",
    ):
        assert text in page.text


def test_a_step_cannot_leave_its_mermaid_label(senseline):
    senseline("datasheet", "mine:Blinker", "--set", "width=1", "-o", "a.md")
    text = Path("a.md").read_text("utf-8")
    assert 's1["1: Count #34;up#34; #38; #60;i#62;#36;down#36;#60;#47;i#62;#34;#93;#59; click s1"]' in text
    assert "s2 -->|no| s1" in text


@pytest.mark.parametrize("style", ["google", "sphinx"])
def test_a_function(senseline, style):
    assert senseline("datasheet", f"mine:{style}", "-o", "a.html").status == 0
    assert Page("a.html").rows[1:] == [
        ["x", "in", "ndarray", "The samples."],
        ["decibels", "parameter", "float", "The gain. Default: 6.0."],
        ["result", "out", "ndarray", "The scaled samples."],
    ]


def test_an_elaboratable_without_a_signature(senseline):
    assert senseline("datasheet", "mine.Plain", "--set", "bits=5", "-o", "a.md").status == 0
    assert [row for row in Page("a.md").rows if row] == [
        ["a", "in", "5 bits", "The input."],
        ["b", "not stated", "2 bits", "The output. RED = 0, BLUE = 2."],
        ["bits", "5", "Not described."],
        ["a", "in", "4 bits", "Not described."],
    ]


def test_nothing_in_a_docstring_of_mixed_styles_is_lost(senseline, caplog):
    assert senseline("datasheet", "mine:mixed", "-o", "a.md").status == 0
    page = Page("a.md")
    assert page.rows[1:] == [
        ["mode", "in", "Literal['a.b', 'v1.5']", "Which."],
        ["*rest", "in", "int | None", "More."],
        ["result", "out", "int", "One."],
        ["result 2", "out", "float", "Two."],
    ]
    for text in ("Note: First remark.", "Warning: Second remark.", "Timing\nThird remark.", "s1 -->|yes| s3"):
        assert text in page.text
    assert "'Lost?' has no branch" in caplog.text


def test_export_writes_nothing_beside_somebody_elses_page(senseline):
    Path("senseline_peaks.html").write_text("Mine.")
    assert senseline("hw", "export", "peaks", "-o", ".").status == 1
    assert list(Path().glob("*.v")) == []


def test_a_component_that_needs_a_platform(senseline, caplog):
    assert senseline("datasheet", "mine:Divider", "-o", "a.md").status == 0
    assert Page("a.md").rows[1][:3] == ["tick", "out", "1 bit"]
    assert "blocks inside are left out" in caplog.text


@needs_compiler
def test_export_puts_the_datasheet_beside_the_verilog(senseline):
    for _ in range(2):
        files = senseline("hw", "export", "peaks", "--module", "search", "-o", "rtl", "--json").json["files"]
    assert files[-1] == "rtl/search.html"
    assert ["Frame period", "32 cycles, or 0.215 µs if clocked at 148.5 MHz"] in Page(files[-1]).rows
    assert ["Verilog module", "search"] in Page(files[-1]).rows
    assert (
        len(senseline("hw", "export", "peaks", "--datasheet", "none", "-o", "rtl", "--json").json["files"])
        == 6
    )


@pytest.mark.hardware
def test_export_needs_no_compiler(senseline, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    done = senseline("hw", "export", "peaks", "--datasheet", "md", "-o", "rtl")
    assert (done.status, "has no timing" in done.err) == (0, True)
    assert "was not simulated" in Page("rtl/senseline_peaks.md").text
    assert "--no-simulate" in senseline("datasheet", "peaks", "-o", "a.md").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("boxes -o a.pdf", "ends in .html or .md"),
        ("boxes -o notes.md", "not written by senseline"),
        ("boxes -o mine.py/a.md", "cannot write"),
        ("boxes --ratio 0 -o a.md", "ratio"),
        ("fast --window 4 -o a.md", "odd"),
        ("music --sensors 4 --sources 4 -o a.md", "sources"),
        ("mine:Blinker -o a.md", "--set NAME=VALUE"),
        ("mine:Blinker --set width -o a.md", "NAME=VALUE"),
        ("mine:google --set x=1 -o a.md", "only the class of a component"),
        ("mine:np -o a.md", "not of a module"),
        ("mine:Missing -o a.md", "no attribute 'Missing'"),
        ("mine.py:google -o a.md", "not a file"),
        ("missing:Name -o a.md", "No module named"),
    ],
)
def test_a_bad_command_says_why_and_writes_nothing(senseline, line, message):
    Path("notes.md").write_text("Mine.")
    done = senseline("datasheet", *line.split())
    assert (done.status, message in done.err) == (1, True)
    assert {path.name for path in Path().iterdir()} - {"__pycache__"} == {"mine.py", "notes.md"}
    assert Path("notes.md").read_text() == "Mine."
