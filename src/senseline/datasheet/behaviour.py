"""How a module works, in pictures and steps: a flowchart for software, and a block diagram for hardware."""

from collections.abc import Callable, Sequence

from senseline.datasheet.document import Block, Flow, Label, Picture, Step, code
from senseline.datasheet.sheet import Module

#: This gives the name of a block's Verilog module from its path. Only a core has one.
Naming = Callable[[str], str] | None
_AXI = {"i": "s_axis", "o": "m_axis"}


def has_diagram(module: Module) -> bool:
    return bool(module.instances and module.instances[0].inside)


def diagram(module: Module, verilog: Naming, name: str) -> list[Block]:
    """Return the block diagram of `module` as the picture `name`, if there are blocks inside it."""
    if not has_diagram(module):
        return []
    from senseline.datasheet.draw import block_diagrams  # This needs Amaranth, and sheets of software do not.

    block = module.instances[0]
    svg = block_diagrams.diagram(block, verilog, _AXI if verilog and not block.path else {})
    if block.path:
        caption = f"Inside {code(block.path)}."
    else:
        more = ", and its Verilog module if there is room" if verilog else ""
        caption = (
            f"Drawn from the elaborated design. Each block has its name and its class{more}. "
            f"{block_diagrams.LEGEND}"
        )
    return [Label("Block diagram"), Picture(name, svg, caption)]


def _ends(module: Module) -> list[Step]:
    sides = [
        ", ".join(code(port.name) for port in module.ports if port.direction == side and "." not in port.name)
        for side in ("in", "out")
    ]
    return [
        Step("Take the inputs", sides[0] or "none"),
        Step(f"Run {code(module.name)}"),
        Step("Give the outputs", sides[1] or "none"),
    ]


def flow(steps: Sequence[Step], module: Module) -> list[Block]:
    """Return `steps` with their flowchart. Software that has none shows what goes in and what comes out.

    A pipeline has no start or end, as all its stages work at once. So hardware gets a flowchart only where it
    makes a choice that no block diagram shows: in a loop, or in a block that has no diagram.
    """
    if not module.kind.startswith("hardware"):
        return [Label("Flowchart and steps"), Flow(steps or _ends(module))]
    jumps = [step.target - number for number, step in enumerate(steps, 1) if step.answer]
    if any(jump <= 0 or not has_diagram(module) for jump in jumps):
        return [Label("Flowchart and steps"), Flow(steps)]
    return [Label("Steps"), Flow(steps, charted=False)] if steps else []
