"""What all the sheets of hardware share."""

from collections.abc import Sequence
from typing import Any

from senseline import hw
from senseline.datasheet import components, cores
from senseline.datasheet.document import Block, code
from senseline.datasheet.sheet import Module, Sheet, Workload
from senseline.hw import amaranth_internals
from senseline.hw.blocks.axi import AxiStream

BITS = "Fields are unsigned unless marked, and an array's first element is its lowest."


def inner_blocks(blocks: dict[str, Any]) -> list[Module]:
    """Return a module for each kind of block, with the table of its first instance."""
    kinds: dict[type, list[str]] = {}
    for path, block in blocks.items():
        kinds.setdefault(type(block), []).append(path)
    modules = []
    for kind, (first, *others) in kinds.items():
        elsewhere = f" It is also used as {', '.join(map(code, others))}." if others else ""
        ports = components.ports(blocks[first])
        modules.append(
            Module(kind, "hardware block", ports, caption=f"The ports of {code(first)}.{elsewhere}")
        )
    return modules


def core_sheet(
    title: str,
    core: hw.Core,
    workload: Workload,
    example: Sequence[Block] = (),
    interfaces: Sequence[Module] = (),
    modules: Sequence[Module] = (),
) -> Sheet:
    """Return a core's sheet. Its ports come before the `interfaces`, and its blocks before the `modules`."""
    component = core.create()
    wrapped = AxiStream(component)
    inside = {
        path.partition(".")[2]: block
        for path, block in amaranth_internals.blocks(wrapped).items()
        if "." in path
    }
    ports = [*cores.ports(wrapped, component), *cores.parameters(core)]
    words = cores.words(component, workload.trial, workload.phrase)
    top = Module(
        type(component),
        "hardware core",
        ports,
        [*example, words],
        f"The ports of the exported Verilog. {BITS}",
    )
    settings = ", ".join(code(f"{name}={value}") for name, value in cores.settings(core).items())
    return Sheet(
        title,
        type(core),
        [top, *interfaces],
        [*inner_blocks(inside), *modules],
        workload,
        [("Parameters", settings)],
    )
