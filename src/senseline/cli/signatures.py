"""Groups of options. Typer reads a command's signature, so a group is a function whose parameters join it."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Annotated, Any, get_args

import typer

from senseline.cli import options

Function = Callable[..., Any]


def _signed(function: Function, parameters: list[inspect.Parameter]) -> Function:
    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    function.__annotations__ = {each.name: each.annotation for each in keywords}
    vars(function)["__signature__"] = inspect.Signature(keywords)  # which refuses a name that comes twice
    return function


def spread(command: Function, /, **groups: Function) -> Function:
    """`command`, with each parameter named in `groups` replaced by that group's, and given its result."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def run(**values: Any) -> Any:
        made = {
            name: groups[name](**{key: values.pop(key) for key in keys}) for name, keys in members.items()
        }
        return command(**values, **made)

    run.__doc__ = command.__doc__
    own = inspect.signature(command).parameters
    return _signed(run, [each for name in own for each in members.get(name, {name: own[name]}).values()])


def with_groups(**groups: Function) -> Callable[[Function], Function]:
    """Return `spread` as a decorator."""
    return partial(spread, **groups)


def of_core(kind: Any) -> Function:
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


def described(function: Function, panel: str | None = None) -> Function:
    """Return the group for a function of the catalogue, whose parameters are annotated with their help.

    If it also takes a core, the group's result is a function that still needs that.
    """
    parameters, own = [], inspect.signature(function).parameters
    for each in (each for each in own.values() if each.name != "core"):
        kind, text = get_args(each.annotation)
        marker = (
            typer.Argument(help=text)
            if each.default is each.empty
            else typer.Option(help=text, rich_help_panel=panel)
        )
        parameters.append(each.replace(annotation=options.SPECIAL.get(each.name, Annotated[kind, marker])))
    return _signed(
        lambda **values: partial(function, **values) if "core" in own else function(**values), parameters
    )


def optional(group: Function) -> Function:
    """Return a group like `group`, whose result has only the options that the user gave."""
    parameters = []
    for each in inspect.signature(group).parameters.values():
        kind, marker = get_args(each.annotation)
        parameters.append(each.replace(default=None, annotation=Annotated[kind | None, marker]))
    return _signed(
        lambda **values: {name: each for name, each in values.items() if each is not None}, parameters
    )
