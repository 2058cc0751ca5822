"""The Python samples in the docs run, each page's in order."""

import re

import pytest
from PIL import Image
from support import ROOT, needs_compiler, photo, write_video

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[needs_compiler] if page.stem == "hardware" else [])
        for page in PAGES
        if samples(page)
    ],
)
def test_samples(page, tmp_path, monkeypatch, request):
    if page.stem == "cuda":
        request.getfixturevalue("cupy")
    monkeypatch.chdir(tmp_path)
    frames = [photo(200, 340)[:, shift : shift + 320].copy() for shift in (0, 10)]
    for name, frame in zip(("left.png", "right.png"), frames, strict=True):
        Image.fromarray(frame).save(name)
    write_video("clip.mkv", frames)
    names = {}
    for sample in samples(page):
        exec(sample, names)
    assert len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
