"""What all the commands have in common."""

import re
from collections import defaultdict
from pathlib import Path

import pytest
import typer
from PIL import Image
from support import ROOT, photo

from senseline.cli.app import app


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        return {path: command}
    return {
        key: leaf
        for name, inner in command.commands.items()
        for key, leaf in leaves(inner, (*path, name)).items()
    }


COMMANDS = leaves(typer.main.get_command(app))


def test_every_command_has_json_and_help_for_every_option():
    for path, command in COMMANDS.items():
        assert command.help and "--json" in {name for each in command.params for name in each.opts}, path
        assert [each.name for each in command.params if not each.help] == [], path


def test_an_option_is_spelt_the_same_everywhere():
    spellings = defaultdict(set)
    for command in COMMANDS.values():
        for each in command.params:
            spellings[each.opts[0]].add(frozenset(each.opts))
    assert {name for name, kinds in spellings.items() if len(kinds) > 1} == set()


def test_the_docs_name_no_option_that_is_gone():
    known = {
        name
        for command in COMMANDS.values()
        for each in command.params
        for name in each.opts + each.secondary_opts
    }
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    named = {
        name for page in pages for name in re.findall(r"(?<![\w-])--[a-z][a-z-]+", page.read_text("utf-8"))
    }
    of_benchmarks = {"--only", "--data", "--trials"}
    of_other_tools = {
        "--build",
        "--cc",
        "--cmake-args",
        "--cflags",
        "--libs",
        "--cores-root",
        "--exe",
        "--lint-only",
        "--placer",
        "--router",
    }
    assert named - known == {"--help", "--version", *of_benchmarks, *of_other_tools}


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_a_wrong_option_is_status_2_and_an_error_in_the_json(senseline, path):
    done = senseline(*path, "--no-such-option", "--json")
    assert (done.status, "--no-such-option" in done.json["errors"][0]["error"]) == (2, True)


@pytest.mark.parametrize(
    "line",
    [
        "orb missing.png",
        "match missing.png missing.png",
        "doa missing.wav",
        "doa-simulate -o a.wav --array missing.csv",
        "classify missing.onnx a.png",
        "hw simulate fast missing.png",
        "datasheet conv --model missing.onnx -o a.md",
    ],
)
def test_a_missing_input_is_status_1_and_is_named_both_ways(senseline, line):
    done = senseline(*line.split(), "--json")
    assert (done.status, done.err.startswith("senseline: error: ")) == (1, True)
    assert "missing." in done.json["errors"][0]["error"] in done.err


def test_results_are_announced_alike(senseline):
    Image.fromarray(photo(100, 100)).save("a.png")
    assert (
        "Saved to a.wav"
        in senseline("doa-simulate", "-o", "a.wav", "--array", "circle:4:32mm", "--azimuth", 9).out
    )
    for line in ("orb a.png", "match a.png a.png", "doa a.wav --array circle:4:32mm"):
        arguments = [*line.split(), "-o", "out.csv", "--plot", "plot.png"]
        printed, result = senseline(*arguments).out, senseline(*arguments, "--json").json
        assert re.search(r"\nSaved to out\.csv.*\nPicture in plot\.png\n$", printed)
        assert (result["errors"], result["output"], result["plot"]) == ([], "out.csv", "plot.png")
        assert result["warnings"] == []
        Path("out.csv").unlink()


def test_the_demo_replaces_no_picture_but_its_own(senseline):
    Image.fromarray(photo(9, 9)).save("doa.png")
    assert (senseline("demo", "-o", ".").status, [path.name for path in Path().iterdir()]) == (1, ["doa.png"])
