"""What all the sheets of hardware share."""

from collections.abc import Sequence
from typing import Any

from senseline import hw
from senseline.datasheet import components, performance
from senseline.datasheet.document import Block, code
from senseline.datasheet.performance import Workload
from senseline.datasheet.sheet import Module, Sheet

BITS = "Fields are unsigned unless marked, and an array's first element is its lowest."


def inner_blocks(top: Any) -> list[Module]:
    """A module for each kind of component inside `top`, with the table of its first instance."""
    kinds: dict[type, dict[str, Any]] = {}
    for path, block in components.blocks(top).items():
        kinds.setdefault(type(block), {})[path] = block
    modules = []
    for kind, instances in kinds.items():
        first, *others = instances
        caption = (
            f"The ports of {code(first)}."
            + f" It is also used as {', '.join(map(code, others))}." * bool(others)
        )
        modules.append(Module(kind, "hardware block", components.ports(instances[first]), caption=caption))
    return modules


def core_sheet(
    title: str,
    core: hw.Core,
    workload: Workload,
    example: Sequence[Block] = (),
    interfaces: Sequence[Module] = (),
    modules: Sequence[Module] = (),
) -> Sheet:
    """The core's ports come first among the `interfaces`, and its blocks first among the `modules`."""
    component = core.create()
    ports = [*components.axi_ports(component), *components.core_parameters(core)]
    caption = f"The ports of the exported Verilog. {BITS}"
    top = Module(type(component), "hardware core", ports, [*example, *performance.words(workload)], caption)
    return Sheet(title, type(core), [top, *interfaces], [*inner_blocks(core.create()), *modules], workload)
