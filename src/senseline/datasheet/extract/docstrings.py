"""Reading docstrings in NumPy's style, Google's or Sphinx's. What is not understood stays prose.

There are two more sections in NumPy's style. ``Members`` describes a component's ports, as in Amaranth.
``Steps`` is a numbered list that becomes a flowchart. Each step is ``Title: detail.`` or a question, which
ends like ``If not, go to step 2.`` or ``If so, stop.``
"""

import inspect
import logging
import re
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import docstring_parser
from docstring_parser import DocstringMeta, DocstringParam, DocstringReturns, numpydoc

from senseline.datasheet.document import Block, Code, Label, Step, Table, Text

_HEADING = re.compile(r"(?m)^(\w[\w ]*)\n-{3,} *$")
_TABLES = {
    **dict.fromkeys(("Parameters", "Other Parameters", "Arguments"), numpydoc.ParamSection("", "param")),
    **dict.fromkeys(("Attributes", "Members"), numpydoc.ParamSection("", "attribute")),
    **dict.fromkeys(("Returns", "Yields"), numpydoc.ReturnsSection("", "returns")),
}
# This matches a section of Google's or a field of Sphinx's that belongs in a table, with the indented lines
# under it.
_FIELD = re.compile(
    r"(?m)^(?:(?:Args|Arguments|Parameters|Attributes|Returns|Yields): *|:(?:param|type|returns?|rtype)\b.*)$"
    r"(?:\n(?:[ \t].*|$))*"
)
# These match an attribute's own description: a comment before it, or a string after it.
_COMMENTED = re.compile(r"(?m)^(?P<text>(?: *#:.*\n)+) *(?:self\.)?(?P<name>\w+) *[:=]")
_FOLLOWED = re.compile(r'(?m)^ +(?:self\.)?(?P<name>\w+) *[:=].+\n *"""(?P<text>(?s:.*?))"""')
# This matches an exception's name, with the indented lines that say when it is raised.
_RAISED = re.compile(r"(?m)^(\S.*)((?:\n[ \t]+\S.*)+)")
_BRANCH = re.compile(r"(?i)If (?:(so|yes)|not?), (?:go (?:back )?to (?:step )?(\d+)|stop)\.?$")
_ROLE = re.compile(r":[\w:]+:(?=`)")  # This matches the role in :class:`Name`.


class Entry(NamedTuple):
    """What a docstring says of a parameter, a port or a result."""

    kind: str = ""
    description: str = ""


@dataclass
class Prose:
    """A docstring's parts. `members` are attributes and ports."""

    summary: str = ""
    principle: list[Block] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    notes: list[Block] = field(default_factory=list)
    parameters: dict[str, Entry] = field(default_factory=dict)
    members: dict[str, Entry] = field(default_factory=dict)
    returns: dict[str, Entry] = field(default_factory=dict)


def _line(text: str | None) -> str:
    return _ROLE.sub("", " ".join((text or "").split()))


def _paragraphs(text: str) -> list[Block]:
    """Split `text` into paragraphs. One that is indented, a list or a doctest keeps its lines, as code."""
    text = re.sub(r"(?m)^\.\. (\w+)::", lambda directive: f"{directive[1].capitalize()}:", text)
    parts = (part for part in re.split(r"\n\s*\n", text.strip("\n")) if part.strip())
    laid_out = re.compile(r"(?m)\A\s|^ *(>>>|[-*] |\d+\. )")
    return [Code(textwrap.dedent(part)) if laid_out.search(part) else Text(_line(part)) for part in parts]


def _raises(text: str) -> list[Block]:
    """Return a ``Raises`` section as a table, or as paragraphs if it is not laid out in NumPy's style."""
    rows = [(_line(kind), _line(when)) for kind, when in _RAISED.findall(text)]
    return _paragraphs(text) if _RAISED.sub("", text).strip() else [Table(("Exception", "When"), rows)]


def _steps(text: str) -> list[Step]:
    items = [_line(item) for item in re.split(r"(?m)^(?:\d+[.)]|[-*]) ", text) if item.strip()]
    steps, end = [], len(items) + 1
    for item in items:
        title, detail, *_ = *re.split(r"(?<=\?) |: ", item, maxsplit=1), ""
        step, branch = Step(title.removesuffix("."), detail), _BRANCH.search(item)
        if title.endswith("?") and branch and 1 <= (target := int(branch[2] or end)) <= end:
            step = step._replace(answer="yes" if branch[1] else "no", target=target)
        elif title.endswith("?"):
            logging.getLogger("senseline").warning(
                "senseline: warning: the step %r has no branch; end it like 'If not, go to step 1.'", title
            )
        steps.append(step)
    return steps


def _enter(prose: Prose, items: Iterable[DocstringMeta]) -> None:
    for item in items:
        if isinstance(item, DocstringParam):
            table = prose.members if item.args[0] == "attribute" else prose.parameters
            names = [name.strip(" *") for name in item.arg_name.split(",")]
        elif isinstance(item, DocstringReturns):
            table, unnamed = prose.returns, f"result {len(prose.returns) + 1}".removesuffix(" 1")
            names = [name.strip() for name in (item.return_name or unnamed).split(",")]
        else:
            continue
        table |= dict.fromkeys(names, Entry(_line(item.type_name), _line(item.description)))


def _parse(text: str | None) -> Prose:
    head, *sections = _HEADING.split(inspect.cleandoc(text or ""))
    prose = Prose()
    if fields := docstring_parser.parse("\n".join(["-\n", *_FIELD.findall(head)])).meta:
        _enter(prose, fields)
        head = _FIELD.sub("\n", head)
    prose.principle = _paragraphs(head)
    if prose.principle and isinstance(first := prose.principle[0], Text):
        prose.summary, prose.principle = first.text, prose.principle[1:]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in _TABLES:
            _enter(prose, _TABLES[title].parse(textwrap.dedent(body)))
        elif title == "Steps":
            prose.steps = _steps(textwrap.dedent(body))
        elif title == "Notes":  # They get their heading later, so they must come first.
            prose.notes[:0] = _paragraphs(body)
        else:
            prose.notes += [Label(title), *(_raises if title == "Raises" else _paragraphs)(body)]
    return prose


def _beside_attributes(kind: type) -> dict[str, Entry]:
    with suppress(OSError, TypeError):
        source = inspect.getsource(kind)
        found = (*_COMMENTED.finditer(source), *_FOLLOWED.finditer(source))
        return {each["name"]: Entry("", _line(each["text"].replace("#:", ""))) for each in found}
    return {}


def read(subject: Any) -> Prose:
    """Return the prose of a module, function or class.

    A class includes its bases' and constructor's entries.
    """
    if not inspect.isclass(subject):
        return _parse(subject.__doc__)
    prose = _parse(vars(subject).get("__doc__"))
    for base in subject.__mro__[:-1]:
        own = prose if base is subject else _parse(vars(base).get("__doc__"))
        constructor = _parse(getattr(vars(base).get("__init__"), "__doc__", None))
        prose.parameters = constructor.parameters | own.parameters | prose.parameters
        prose.members = own.members | prose.members
    prose.members = _beside_attributes(subject) | prose.members
    return prose
