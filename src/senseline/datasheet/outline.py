"""The form of a design document: the whole, then each main interface, then each module."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from senseline import __version__, hw
from senseline.catalogue import CORE_SHEETS
from senseline.datasheet import behaviour, handover, performance, sheets
from senseline.datasheet.behaviour import Naming
from senseline.datasheet.document import Block, Document, Label, Section, Table, Text, code
from senseline.datasheet.extract import docstrings
from senseline.datasheet.extract.docstrings import Prose
from senseline.datasheet.extract.excerpts import excerpt
from senseline.datasheet.sheet import Module, Sheet
from senseline.hw.design import block_module, module_name
from senseline.hw.estimates import recorded

_HEADER = "Name", "Direction", "Size and precision", "Description"
_UNDESCRIBED = "*Not described.*"
_FIXED = "These are not Verilog parameters. To change one, generate the Verilog again."


def _labelled(label: str, blocks: Iterable[Block]) -> list[Block]:
    blocks = list(blocks)
    return [Label(label), *blocks] if blocks else []


def _summary(prose: Prose) -> Text:
    return Text(prose.summary or "Its source has no docstring.")


def _table(module: Module) -> list[Block]:
    rows = [
        (
            code(port.name),
            port.direction,
            port.size,
            f"{port.description or _UNDESCRIBED} {port.value}".strip(),
        )
        for port in module.ports
    ]
    return [
        Label("Interface"),
        Table(_HEADER, rows, module.caption) if rows else Text("It takes and gives nothing."),
    ]


def _options(module: Module) -> list[Block]:
    rows = [(code(each.name), each.value, each.description or _UNDESCRIBED) for each in module.options]
    return (
        [Label("Build-time options"), Table(("Option", "Here", "Description"), rows, _FIXED)] if rows else []
    )


def _instances(module: Module, verilog: Naming) -> list[Block]:
    """Say where a block is used, and under what names in the Verilog."""
    paths = [block.path for block in module.instances if block.path]
    if not paths:
        return []
    if verilog:
        return [Table(("Used as", "Verilog module"), [(code(path), code(verilog(path))) for path in paths])]
    return [Text(f"It is used as {', '.join(map(code, paths))}.")]


def _title(module: Module) -> str:
    return f"{code(module.name)} ({module.kind})"


def _interface(module: Module, is_overview: bool) -> Section:
    """Return a main interface's section. The overview's own shows only what goes in and out."""
    prose = module.prose
    principle, steps = ([], []) if is_overview else (prose.principle, prose.steps)
    where = [Text("Its block diagram is in section 1.")] if behaviour.has_diagram(module) else []
    return Section(
        _title(module),
        [Label("Principle"), _summary(prose), *principle, *where, *behaviour.flow(steps, module)],
    )


def _module(module: Module, number: int, is_interface: bool, verilog: Naming) -> Section:
    """Return a module's section. A main interface's diagram and steps are elsewhere."""
    prose, notes = module.prose, module.prose.notes
    return Section(
        _title(module),
        [
            *(Label("Function"), _summary(prose), *_instances(module, verilog)),
            *_table(module),
            *_options(module),
            *_labelled("Core principle", prose.principle),
            *([] if is_interface else behaviour.diagram(module, verilog, f"blocks-{number}")),
            *([] if is_interface else behaviour.flow(prose.steps, module)),
            *(notes if notes and isinstance(notes[0], Label) else _labelled("Notes", notes)),
            *_labelled("Worked example", module.example),
            *(Label("Code"), excerpt(module.subject)),
        ],
    )


def _add_measurements(
    document: Document, core: hw.Core, sheet: Sheet, simulate: bool, targets: tuple[str, ...]
) -> None:
    """Add a core's sections on timing and resources to `document`, and its table of facts at a glance."""
    timing, figures = (
        performance.timing(sheet.workload) if simulate and sheet.workload else performance.unmeasured()
    )
    reports, others = ([hw.report(core, each) for each in targets], {}) if targets else recorded(core)
    document.sections += [
        timing,
        *([performance.resources(reports)] if targets else []),
        *handover.commands(core),
    ]
    document.opening += [
        Text("The core has not run on a board."),
        Table(("At a glance", ""), sheet.facts + figures + performance.costs(reports, others)),
        *handover.duties(core),
    ]


def describe(
    subject: Any,
    /,
    parameters: dict[str, Any] | None = None,
    *,
    simulate: bool = True,
    targets: Iterable[str] = (),
    module: str | None = None,
) -> Document:
    """Make the datasheet of `subject`.

    Parameters
    ----------
    subject
        The name of a kernel or a core, such as ``"orb"`` or ``"fast"``; a `hw.Core`; or your own function,
        class or Amaranth component.
    parameters
        The settings of what is named, or the arguments for a component's class.
    simulate
        Whether to measure a core's timing, which needs a C++ compiler.
    targets
        The families of FPGAs to synthesise a core for.
    module
        The name that a core was exported under, if it was given one.

    Raises
    ------
    OSError
        If a tool that a core needs is missing.
    TypeError
        If `parameters` has a name that the subject does not take, or a value of the wrong type.
    ValueError
        If there is nothing of that name, a parameter is out of range, or `targets` are given for something
        that is not a core.

    Examples
    --------
    >>> from senseline import datasheet
    >>> datasheet.save(datasheet.describe("boxes"), "boxes.html")[0].name
    'boxes.html'
    """
    if isinstance(subject, str) and subject in CORE_SHEETS:
        subject, parameters = CORE_SHEETS[subject].kind(**parameters or {}), None
    if isinstance(subject, hw.Core) and simulate:
        hw.tools.compiler(otherwise="leave the timing out with `simulate=False`")
    sheet, targets = sheets.sheet_of(subject, parameters or {}), tuple(dict.fromkeys(targets))
    if targets and not isinstance(subject, hw.Core):
        raise ValueError("only a core can be synthesised")
    whole, everything, main = (
        docstrings.read(sheet.overview),
        [*sheet.interfaces, *sheet.modules],
        sheet.interfaces[0],
    )
    verilog = partial(block_module, module_name(subject, module)) if isinstance(subject, hw.Core) else None
    working = [*behaviour.diagram(main, verilog, "blocks"), *behaviour.flow(whole.steps, main)]
    overall = Section("Overall flow", [Label("Principle"), _summary(whole), *whole.principle, *working])
    interfaces = [_interface(each, each.subject is sheet.overview) for each in sheet.interfaces]
    modules = [
        _module(each, number, number <= len(interfaces), verilog) for number, each in enumerate(everything, 1)
    ]
    document = Document(
        sheet.title,
        [Text(f"Generated by senseline {__version__} from the source code.")],
        [
            overall,
            Section("Main interfaces", parts=interfaces),
            Section("Modules", parts=modules),
        ],
        [name for each in everything for name in each.undescribed()],
    )
    if isinstance(subject, hw.Core):
        sheet.facts.insert(0, ("Verilog module", code(module_name(subject, module))))
        _add_measurements(document, subject, sheet, simulate, targets)
    return document
