"""All that senseline takes from Amaranth beyond its documented interface.

``tests/test_internals.py`` tries it, so that an upgrade of Amaranth which breaks it says so.
"""

from typing import Any

from amaranth.hdl import Elaboratable, Fragment


def blocks(top: Any) -> dict[str, Any]:
    """Elaborate `top`, and return the components inside it by their paths, without Amaranth's own."""
    found = {}

    def visit(fragment: Any, path: str) -> None:
        for index, (inner, name, _) in enumerate(fragment.subfragments):
            inside = f"{path}{name or f'U${index}'}"
            for origin in reversed(inner.origins or ()):
                while type(origin).__name__ == "TransformedElaboratable":  # DomainRenamer makes these.
                    origin = origin._elaboratable_
                if isinstance(origin, Elaboratable) and not type(origin).__module__.startswith("amaranth."):
                    found[inside] = origin
            visit(inner, f"{inside}.")

    visit(Fragment.get(top, None), "")
    return found
