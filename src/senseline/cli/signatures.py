"""Groups of options. Typer reads a command's signature, so a group is a function whose parameters join it."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Annotated, Any

import typer

from senseline import hw

Function = Callable[..., Any]


def _signed(function: Function, parameters: list[inspect.Parameter]) -> Function:
    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    function.__annotations__ = {each.name: each.annotation for each in keywords}
    vars(function)["__signature__"] = inspect.Signature(keywords)  # which refuses a name that comes twice
    return function


def spread(command: Function, /, **groups: Function) -> Function:
    """`command`, with each parameter named in `groups` replaced by that group's, and given its result."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def run(**values: Any) -> None:
        made = {
            name: groups[name](**{key: values.pop(key) for key in keys}) for name, keys in members.items()
        }
        command(**values, **made)

    run.__doc__ = command.__doc__
    own = inspect.signature(command).parameters
    return _signed(run, [each for name in own for each in members.get(name, {name: own[name]}).values()])


def of_core(kind: type[hw.Core]) -> Function:
    """The group that makes a core from its parameters."""
    parameters = []
    for field in fields(kind):
        option = typer.Option(help=field.metadata["description"], rich_help_panel="Core")
        option_type = field.metadata["option"] or field.type
        annotation = Annotated[option_type, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(
                field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
            )
        )
    return _signed(lambda **values: kind(**values), parameters)


def awaiting_core(function: Function) -> Function:
    """The group of all but the first of `function`'s parameters. Its result still needs that one."""
    _, *others = inspect.signature(function).parameters.values()
    return _signed(lambda **values: partial(function, **values), others)


def summary(kind: type) -> str:
    """The first line of a class's docstring."""
    return inspect.cleandoc(kind.__doc__ or "").partition("\n")[0]
