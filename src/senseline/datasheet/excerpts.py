"""Code, as it stands in the source."""

import ast
import inspect
import re
import textwrap
from typing import Any

from senseline.datasheet.document import Block, Code, Text, code


def excerpt(subject: Any) -> Block:
    """The source of a function or class, less its docstrings, which the datasheet shows as prose."""
    where = code(f"{subject.__module__}.{subject.__qualname__}")
    try:
        source = inspect.getsource(subject)
    except (OSError, TypeError):
        return Text(f"The source of {where} is not available.")
    lines, nested = source.splitlines(), source[0].isspace()
    for node in ast.walk(ast.parse("if True:\n" * nested + source)):
        defines = isinstance(node, ast.FunctionDef | ast.ClassDef)
        if defines and ast.get_docstring(node) is not None and len(node.body) > 1:  # type: ignore[arg-type, attr-defined]
            first, after = node.body[:2]  # type: ignore[attr-defined]
            start, stop = first.lineno - 1 - nested, first.end_lineno - nested
            if after.lineno > first.end_lineno and not lines[start][: first.col_offset].strip():
                stop += not lines[stop].strip()
                lines[start:stop] = ["\0"] * (stop - start)
    return Code(textwrap.dedent(re.sub(r"\0\n", "", "\n".join(lines))), where)
