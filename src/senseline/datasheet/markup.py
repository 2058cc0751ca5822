"""Escaping text for HTML, Markdown and Mermaid, so that whatever a docstring or a name holds stays text."""

import re
from collections.abc import Callable, Sequence

from markupsafe import Markup, escape

from senseline.datasheet.document import Step

_MARKED = re.compile(
    r"``(?P<code>[^`]+)``|`(?P<name>[^`]+)`|(?<![\w*])\*(?P<emphasis>[A-Za-z][\w .]*?)\*(?![\w*])"
)


def legal(text: str) -> str:
    """Replace the characters that XML forbids by their escape sequences."""
    return re.sub("[\0-\b\v-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda char: ascii(char[0])[1:-1], text)


def _convert(text: str, plain: Callable[[str], str], code: Callable[[str], str], emphasis: str) -> str:
    # Splitting gives plain text, then the pattern's three groups, in turn.
    forms = plain, code, code, lambda words: emphasis.format(plain(words))
    pieces = _MARKED.split(legal(text))
    return "".join(forms[index % 4](piece) for index, piece in enumerate(pieces) if piece)


def html(text: str) -> Markup:
    return Markup(
        _convert(
            text, lambda words: str(escape(words)), lambda name: f"<code>{escape(name)}</code>", "<em>{}</em>"
        )
    )


def _markdown_plain(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|~$#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _markdown_code(text: str) -> str:
    """Mark `text` as code. It uses HTML where needed, as renderers differ on a bar within backticks.

    Backticks would also show any entities as they are.
    """
    return f"<code>{_markdown_plain(text)}</code>" if re.search(r"[|<\\]", text) else f"`{text}`"


def markdown(text: str) -> str:
    converted = _convert(text, _markdown_plain, _markdown_code, "*{}*").replace("``", "` `")
    # The backslash keeps the text from starting a list.
    return re.sub(r"\A(\d+(?=[.)](?: |\Z))|(?=[-+=]))", r"\1\\", converted)


def fence(text: str) -> str:
    """Return a fence of backticks that nothing in `text` can close."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])


def mermaid(steps: Sequence[Step]) -> str:
    """Return a flowchart in Mermaid. Labels hold only plain characters, and Mermaid's codes for the rest."""
    nodes = ["s0([Start])"]
    for number, step in enumerate(steps, 1):
        label = re.sub(
            r"[^A-Za-z0-9 ,.?'-]", lambda char: f"#{ord(char[0])};", legal(step.title.replace("`", ""))
        )
        nodes.append(
            f's{number}{{"{number}: {label}"}}' if step.answer else f's{number}["{number}: {label}"]'
        )
    nodes.append(f"s{len(steps) + 1}([End])")
    edges = ["s0 --> s1"]
    for number, step in enumerate(steps, 1):
        other = {"yes": "|no|", "no": "|yes|", "": ""}[step.answer]
        edges.append(f"s{number} -->{other} s{number + 1}")
        if step.answer:
            edges.append(f"s{number} -->|{step.answer}| s{step.target}")
    return "\n    ".join(["flowchart TD", *nodes, *edges])
