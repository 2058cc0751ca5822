"""What a core's datasheet tells whoever drives it: the host's duties, and the words of its commands."""

from senseline import hw
from senseline.datasheet.document import Block, Label, Section, Table, Text, bit_range, code


def duties(core: hw.Core) -> list[Block]:
    """Return the part of the first page that says what the host must do."""
    return [Label("What the host must do"), *map(Text, core.handover.duties)]


def commands(core: hw.Core) -> list[Section]:
    """Return the section on the core's commands and results, if its words have formats of their own."""
    _, constants, formats, formulas = core.handover
    blocks: list[Block] = []
    if constants:
        rows = [(code(name), f"{value:,}", meaning) for name, value, meaning in constants]
        blocks.append(
            Table(("Name", "Value", "Meaning"), rows, "The wrapper's C header has these names too.")
        )
    for name, caption, fields in formats:
        rows = [(bit_range(each.low, each.bits), code(each.name), each.meaning) for each in fields]
        blocks += [Label(name.capitalize()), Text(caption), Table(("Bits", "Field", "Meaning"), rows)]
    if formulas:
        blocks += [
            Label("Formulas"),
            Table(("Quantity", "Formula"), [(title, code(text)) for title, text in formulas]),
        ]
    return [Section("Commands and results", blocks)] if blocks else []
