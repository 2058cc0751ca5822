# amaranth: UnusedElaboratable=no
"""The sheet of a user's own function, class, Amaranth component or core."""

import inspect
import sys
from typing import Any

from senseline import hw
from senseline.datasheet.document import code
from senseline.datasheet.extract import functions
from senseline.datasheet.sheet import Module, Sheet


def _is_component(kind: type) -> bool:
    amaranth = sys.modules.get("amaranth")  # If there is a component, Amaranth has been imported.
    return amaranth is not None and issubclass(kind, amaranth.Elaboratable)


def _component(subject: Any, parameters: dict[str, Any]) -> Sheet:
    from senseline.datasheet.extract import amaranth_internals, components, options
    from senseline.datasheet.sheets.hardware import BITS, inner_blocks

    kind = subject if inspect.isclass(subject) else type(subject)
    component = subject(**parameters) if subject is kind else subject
    top = Module(kind, "hardware", components.ports(component), caption=BITS)
    if subject is kind and getattr(kind.__init__, "__module__", None) not in {None, "amaranth.lib.wiring"}:
        top.options = list(options.of_component(kind, parameters))
    try:
        top.instances = [amaranth_internals.hierarchy(component)]
        inside = inner_blocks(top.instances[0])
    except Exception as error:  # It may need a platform, and its ports are known without one.
        hw.tools.log.warning(
            "senseline: warning: the blocks inside are left out, as elaborating failed: %r", error
        )
        inside = []
    return Sheet(code(kind.__name__), kind, [top], inside)


def own(subject: Any, parameters: dict[str, Any]) -> Sheet:
    """Return the sheet of a user's own code.

    None of that code is run except a component's constructor and ``elaborate``, and a core's examples.
    """
    if isinstance(subject, hw.Core):
        from senseline.datasheet.sheet import Workload
        from senseline.datasheet.sheets.hardware import core_sheet

        return core_sheet(
            code(subject.name), subject, Workload(subject, subject.examples()[0], "its first example")
        )
    is_class = inspect.isclass(subject)
    if parameters and not (is_class and _is_component(subject)):
        raise ValueError("only the class of a component takes parameters")
    if _is_component(subject if is_class else type(subject)):
        return _component(subject, parameters)
    subject = subject if is_class else inspect.unwrap(subject)
    if not (is_class or inspect.isfunction(subject)):
        raise ValueError(
            "a datasheet is of a Python function, a class or an Amaranth component, not of a "
            f"{type(subject).__name__}"
        )
    return Sheet(code(subject.__name__), subject, [Module(subject, "Python", functions.ports(subject))])
