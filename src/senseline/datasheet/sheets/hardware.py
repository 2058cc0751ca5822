# amaranth: UnusedElaboratable=no
"""What all the sheets of hardware share."""

from collections.abc import Sequence

from senseline import hw
from senseline.datasheet.document import Block, code
from senseline.datasheet.extract import amaranth_internals, components, cores, options
from senseline.datasheet.sheet import Module, Sheet, Workload
from senseline.hw.blocks.axi import AxiStream

BITS = "Fields are unsigned unless marked, and an array's first element is its lowest."


def inner_blocks(top: amaranth_internals.Block) -> list[Module]:
    """Return a module for each kind of block within `top`, with the table of its first instance.

    Amaranth's own components have their own manual, and are left out.
    """
    kinds: dict[type, list[amaranth_internals.Block]] = {}
    for block in top.walk():
        if block is not top and not type(block.component).__module__.startswith("amaranth."):
            kinds.setdefault(type(block.component), []).append(block)
    return [
        Module(
            kind,
            "hardware block",
            components.ports(blocks[0].component),
            caption=f"The ports of {code(blocks[0].path)}.",
            instances=blocks,
        )
        for kind, blocks in kinds.items()
    ]


def core_sheet(
    title: str,
    core: hw.Core,
    workload: Workload,
    example: Sequence[Block] = (),
    interfaces: Sequence[Module] = (),
    modules: Sequence[Module] = (),
    phrases: dict[str, str] | None = None,
) -> Sheet:
    """Return a core's sheet. Its ports come before the `interfaces`, and its blocks before the `modules`.

    `phrases` describes the values of any options that are more than a number or a name.
    """
    component = core.create()
    ports = list(cores.ports(AxiStream(component), component))
    built = amaranth_internals.hierarchy(component)
    chosen = list(options.of_core(core, phrases or {}))
    words = cores.words(component, workload.trial, workload.phrase)
    top = Module(
        type(component),
        "hardware core",
        ports,
        [*example, words],
        f"The ports of the exported Verilog. {BITS}",
        chosen,
        [built],
    )
    settings = "; ".join(f"{code(option.name)}: {option.value}" for option in chosen)
    return Sheet(
        title,
        type(core),
        [top, *interfaces],
        [*inner_blocks(built), *modules],
        workload,
        [("Build-time options", settings)] if chosen else [],
    )
