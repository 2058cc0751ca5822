"""The table of commands. Each is imported only when it is called, since all together take a while."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import typer

from senseline.cli.console import starting

#: Each command's module under ``cli``, and its name there: a function, or a Typer of subcommands.
_PLACES = {
    "orb": ("orb", "command"),
    "match": ("match", "command"),
    "stereo": ("stereo", "command"),
    "places": ("places", "command"),
    "doa": ("doa", "command"),
    "doa-calibrate": ("doa", "calibrate"),
    "doa-simulate": ("doa", "simulate"),
    "classify": ("classify", "command"),
    "compile": ("compile", "command"),
    "native": ("native", "command"),
    "demo": ("info", "show_demo"),
    "info": ("info", "info"),
    "hw": ("hw", "app"),
    "datasheet": ("datasheet", "app"),
}


@cache
def _command(name: str) -> Any:
    module, attribute = _PLACES[name]
    with starting():
        found, holder = getattr(import_module(f"senseline.cli.{module}"), attribute), typer.Typer()
    if isinstance(found, typer.Typer):
        holder.add_typer(found, name=name)
    else:
        holder.command(name)(found)
    return typer.main.get_group(holder).commands[name]


class _Commands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return _command(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_PLACES)

    def __len__(self) -> int:
        return len(_PLACES)


class Commands(typer.core.TyperGroup):
    """The group of all the commands."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands()  # type: ignore[assignment]
