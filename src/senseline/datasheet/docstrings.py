"""Reading prose out of docstrings: NumPy's style with two more sections, or Google's, or Sphinx's.

``Members`` describes a component's ports, as in Amaranth. ``Steps`` is a numbered list that becomes a
flowchart. Each step is ``Title: detail.`` or a question, which ends in ``If not, go to step 2.`` or
``If so, stop.``
"""

import inspect
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import docstring_parser
from docstring_parser import DocstringParam, DocstringReturns, numpydoc
from docstring_parser.common import DocstringExample

from senseline.datasheet.document import Block, Code, Step, Text

_NUMPY = numpydoc.NumpydocParser()
_NUMPY.add_section(numpydoc.ParamSection("Members", "member"))
_NUMPY.add_section(numpydoc.Section("Steps", "steps"))
_BRANCH = re.compile(r"If (so|not), (?:go to step (\d+)|stop)\.$")
_ROLE = re.compile(r":[\w:]+:(?=`)")  # as in :class:`Name`


class Entry(NamedTuple):
    """What a docstring says of a parameter, a port or a result."""

    kind: str = ""
    description: str = ""


@dataclass
class Prose:
    """A docstring's parts. `entries` are its parameters, attributes and members."""

    summary: str = ""
    principle: list[Block] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    notes: list[Block] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    returns: dict[str, Entry] = field(default_factory=dict)


def _line(text: str | None) -> str:
    return _ROLE.sub("", " ".join((text or "").split()))


def _paragraphs(text: str) -> list[Block]:
    """One that is indented, a list or a session at the prompt keeps its lines."""
    parts = (part for part in re.split(r"\n\s*\n", text.strip("\n")) if part.strip())
    return [
        Code(textwrap.dedent(part))
        if re.search(r"\A\s|^(>>>|[-*] |\d+\. )", part, re.M)
        else Text(_line(part))
        for part in parts
    ]


def _steps(text: str) -> list[Step]:
    items = [_line(item) for item in re.split(r"(?m)^(?:\d+[.)]|[-*]) ", text) if item.strip()]
    steps = []
    for item in items:
        title, *rest = re.split(r"(?<=\?) |: ", item, maxsplit=1)
        step, branch = Step(title.removesuffix("."), *rest[:1]), _BRANCH.search(item)  # type: ignore[arg-type]
        if (
            branch
            and title.endswith("?")
            and 1 <= (target := int(branch[2] or len(items) + 1)) <= len(items) + 1
        ):
            step = step._replace(answer="yes" if branch[1] == "so" else "no", target=target)
        steps.append(step)
    return steps


def _parse(text: str) -> Prose:
    # Parsers split off the first line and trim the rest. With lines put first, both survive whole.
    text = "-\n\n-\n\n" + inspect.cleandoc(text)
    parsed = _NUMPY.parse(text)
    if not parsed.meta:
        parsed = docstring_parser.parse(text)
    body = _paragraphs((parsed.long_description or "").removeprefix("-"))
    summary = body.pop(0) if body and isinstance(body[0], Text) else None
    prose = Prose(summary.text if isinstance(summary, Text) else "", body)
    for item in parsed.meta:
        if isinstance(item, DocstringParam):
            entry = Entry(_line(item.type_name), _line(item.description))
            prose.entries |= {name.strip(" *"): entry for name in item.arg_name.split(",")}
        elif isinstance(item, DocstringReturns):
            entry = Entry(_line(item.type_name), _line(item.description))
            prose.returns |= {name.strip(): entry for name in (item.return_name or "result").split(",")}
        elif isinstance(item, DocstringExample):
            prose.notes.append(Code("\n".join(filter(None, (item.snippet, item.description)))))
        elif item.args[0] == "steps":
            prose.steps = _steps(item.description or "")
        else:
            raised = f"Raises `{item.args[-1]}`: " * (item.args[0] == "raises")
            prose.notes += _paragraphs(raised + (item.description or ""))
    return prose


def read(subject: Any) -> Prose:
    """The prose of a module, function or class. A class also has the entries of its bases and constructor."""
    if not inspect.isclass(subject):
        return _parse(subject.__doc__ or "")
    prose = _parse(vars(subject).get("__doc__") or "")
    for base in subject.__mro__[:-1]:
        for text in (vars(base).get("__doc__"), getattr(vars(base).get("__init__"), "__doc__", None)):
            prose.entries = _parse(text or "").entries | prose.entries
    return prose
