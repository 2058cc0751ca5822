"""Excerpts of code, as it stands in the source."""

import ast
import inspect
import textwrap
from typing import Any

from senseline.datasheet.document import Block, Code, Text, code


def excerpt(subject: Any) -> Block:
    """Return the source of a function or class without its docstrings, which the datasheet shows as prose."""
    where = code(f"{subject.__module__}.{subject.__qualname__}")
    try:
        source = inspect.getsource(subject)
        nested = source[0].isspace()  # Dedenting would spoil a string of several lines.
        tree = ast.parse(("if True:\n" if nested else "") + source)
    except (OSError, SyntaxError, TypeError):  # It is built in, made at run time, or only part of a line.
        return Text(f"The source of {where} is not available.")
    lines, dropped = source.splitlines(), set[int]()
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.FunctionDef | ast.ClassDef)
            and ast.get_docstring(node)
            and len(node.body) > 1
        ):
            start, stop = node.body[0].lineno - 1 - nested, (node.body[0].end_lineno or 0) - nested
            # The docstring has its lines to itself.
            if node.lineno < node.body[0].lineno and stop < node.body[1].lineno - nested:
                dropped.update(range(start, stop + (not lines[stop].strip())))
    return Code(textwrap.dedent("\n".join(line for n, line in enumerate(lines) if n not in dropped)), where)
