"""A document as files: one page of HTML, or Markdown with a folder of pictures."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import pygments
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from senseline._base.files import PathLike, write_together
from senseline._base.ownership import CHECKSUM, GENERATED, Checksum, Guard
from senseline.datasheet import markup
from senseline.datasheet.document import Document, Flow, Picture
from senseline.datasheet.draw import flowcharts

_DATASHEET = Checksum("a datasheet")
_SIGNATURE = f"<!-- {GENERATED}. Change the source, not this file. {CHECKSUM} -->"
_TEMPLATES = {".html": "page.html.jinja", ".md": "page.md.jinja"}
_FORMATTER = HtmlFormatter(style="friendly", nowrap=True)


def _inline(svg: str, prefix: str) -> Markup:
    """Return `svg` with `prefix` before its ids, so that they are unique in the page."""
    return Markup(re.sub(r'(?<= id=")|(?<=url\(#)|(?<=href="#)', f"{prefix}-", svg))


def _flowchart(block: Flow) -> Markup:
    return Markup(
        flowcharts.flowchart([step._replace(title=markup.legal(step.title)) for step in block.steps])
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("senseline.datasheet"),
        autoescape=lambda name: name is not None and ".html" in name,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "html": markup.html,
        "markdown": markup.markdown,
        "legal": markup.legal,
        "fence": markup.fence,
        "mermaid": markup.mermaid,
        "inline": _inline,
        "flowchart": _flowchart,
        "highlight": lambda text: Markup(pygments.highlight(text, PythonLexer(), _FORMATTER)),
    }
    return environment


def check_name(path: PathLike, *, force: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Check that a datasheet can be saved at `path`, so that a bad name is refused before any work.

    `force` allows replacing a file other than an unchanged datasheet, but never one of `inputs`.

    Raises
    ------
    OSError
        If `path` is a file that may not be replaced, or a file stands where a folder is needed.
    ValueError
        If `path` does not end in ``.html`` or ``.md``.

    Examples
    --------
    >>> from senseline import datasheet
    >>> datasheet.check_name("fast.pdf")
    Traceback (most recent call last):
    ValueError: a datasheet's name ends in .html or .md, and fast.pdf does not
    """
    if (path := Path(path)).suffix.lower() not in _TEMPLATES:
        raise ValueError(f"a datasheet's name ends in {' or '.join(_TEMPLATES)}, and {path} does not")
    guard = Guard(inputs, force)
    guard.check(_DATASHEET, path)
    if path.suffix.lower() == ".md":
        guard.check_folder(path.with_name(f"{path.stem}-pictures"))


def save(document: Document, path: PathLike, *, force: bool = False) -> list[Path]:
    """Write `document` in the format of the suffix of `path`, and return the files, that one first.

    Only with `force` does it replace a file other than an unchanged datasheet.
    Markdown's pictures go in a folder beside it, whose name is its own with ``-pictures``.

    Raises
    ------
    OSError
        If a file cannot be written, or may not be replaced.
    ValueError
        If `path` does not end in ``.html`` or ``.md``.

    Examples
    --------
    >>> from senseline import datasheet
    >>> [path.as_posix() for path in datasheet.save(datasheet.describe("boxes"), "boxes.md")]
    ['boxes.md', 'boxes-pictures/boxes.svg']
    """
    path = Path(path)
    check_name(path, force=force)
    folder, suffix = path.with_name(f"{path.stem}-pictures"), path.suffix.lower()
    texts = {
        path: _environment()
        .get_template(_TEMPLATES[suffix])
        .render(
            document=document,
            signature=Markup(_SIGNATURE),
            folder=quote(folder.name, errors="surrogateescape"),
            colours=Markup("\n".join(_FORMATTER.get_token_style_defs("pre"))),
        )
    }
    if suffix == ".md":
        blocks = (block for _, section in document.numbered() for block in section.blocks)
        texts |= {
            folder / f"{each.name}.svg": f"{_SIGNATURE}\n{each.svg}"
            for each in blocks
            if isinstance(each, Picture)
        }
    Guard(force=force).check(_DATASHEET, *texts)
    write_together({path: _DATASHEET.filled(text) for path, text in texts.items()})
    return list(texts)
