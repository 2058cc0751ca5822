"""The form of a design document: the whole, then each main interface, then each module."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from senseline import __version__, hw
from senseline.catalogue import CORE_SHEETS
from senseline.datasheet import docstrings, performance, sheets
from senseline.datasheet.docstrings import Prose
from senseline.datasheet.document import Block, Document, Flow, Label, Section, Step, Table, Text, code
from senseline.datasheet.excerpts import excerpt
from senseline.datasheet.sheet import Module, Sheet
from senseline.hw.design import module_name

_HEADER = "Name", "Direction", "Size and precision", "Description"


def _labelled(label: str, blocks: Iterable[Block]) -> list[Block]:
    blocks = list(blocks)
    return [Label(label), *blocks] if blocks else []


def _summary(prose: Prose) -> Text:
    return Text(prose.summary or "Its source has no docstring.")


def _flow(prose: Prose, module: Module) -> list[Block]:
    """Return a flowchart of the docstring's steps, or without those, of what goes in and what comes out."""
    sides = [
        ", ".join(code(port.name) for port in module.ports if port.direction == side and "." not in port.name)
        for side in ("in", "out")
    ]
    plain = [
        Step("Take the inputs", sides[0] or "none"),
        Step(f"Run {code(module.name)}"),
        Step("Give the outputs", sides[1] or "none"),
    ]
    return [Label("Flowchart and steps"), Flow(prose.steps or plain)]


def _table(module: Module) -> list[Block]:
    rows = [
        (
            code(port.name),
            port.direction,
            port.size,
            f"{port.description or '*Not described.*'} {port.value}".strip(),
        )
        for port in module.ports
    ]
    return [
        Label("Interface"),
        Table(_HEADER, rows, module.caption) if rows else Text("It takes and gives nothing."),
    ]


def _title(module: Module) -> str:
    return f"{code(module.name)} ({module.kind})"


def _interface(module: Module) -> Section:
    prose = module.prose
    return Section(
        _title(module), [Label("Principle"), _summary(prose), *prose.principle, *_flow(prose, module)]
    )


def _module(module: Module, is_interface: bool) -> Section:
    """Return a module's section.

    A main interface's principle and steps are elsewhere, so it gets only notes.
    """
    prose = module.prose
    return Section(
        _title(module),
        [
            *(Label("Function"), _summary(prose)),
            *_table(module),
            *_labelled("Core principle", prose.notes if is_interface else [*prose.principle, *prose.notes]),
            *([] if is_interface else _flow(prose, module)),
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
    document.sections += [timing, performance.resources(core, targets)] if targets else [timing]
    document.opening += [
        Text("The core has not run on a board."),
        Table(("At a glance", ""), sheet.facts + figures),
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
        hw.tools.compiler(otherwise="leave the timing out with --no-simulate")
    sheet, targets = sheets.sheet_of(subject, parameters or {}), tuple(dict.fromkeys(targets))
    if targets and not isinstance(subject, hw.Core):
        raise ValueError("only a core can be synthesised")
    whole, everything, main = (
        docstrings.read(sheet.overview),
        [*sheet.interfaces, *sheet.modules],
        sheet.interfaces[0],
    )
    overall = Section(
        "Overall flow", [Label("Principle"), _summary(whole), *whole.principle, *_flow(whole, main)]
    )
    # The overview has said all that, so the interface shows only what goes in and out.
    if sheet.overview is main.subject:
        main.prose = replace(main.prose, principle=[], steps=[])
    modules = [_module(each, place < len(sheet.interfaces)) for place, each in enumerate(everything)]
    document = Document(
        sheet.title,
        [Text(f"Generated by senseline {__version__} from the source code.")],
        [
            overall,
            Section("Main interfaces", parts=list(map(_interface, sheet.interfaces))),
            Section("Modules", parts=modules),
        ],
        [f"{each.name}.{port.name}" for each in everything for port in each.ports if not port.description],
    )
    if isinstance(subject, hw.Core):
        sheet.facts.insert(0, ("Verilog module", code(module_name(subject, module))))
        _add_measurements(document, subject, sheet, simulate, targets)
    return document
