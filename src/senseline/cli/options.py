"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from senseline.hw.synthesis import TARGETS
from senseline.orb import Parameters

TargetName = StrEnum("TargetName", list(TARGETS))  # type: ignore[misc]

Bits = Annotated[int | None, Option(min=8, max=16, help="How many bits the values of 16-bit files use.")]
Plot = Annotated[Path | None, Option(help="Draw a picture: .png, .jpg, .svg or .pdf.", metavar="FILE")]
Backend = Annotated[str, Option(help="cpu, cuda for an NVIDIA GPU, or reference for plain NumPy.")]
Threads = Annotated[int | None, Option(min=1, help="The most threads to use.", show_default="every core")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, for scripts.")]


def in_panel(panel: str, text: str, *names: str, **more: Any) -> Any:
    """An option with the help `text`, listed under the heading `panel`."""
    return Option(*names, help=text, rich_help_panel=panel, **more)


def extractor(
    n_features: Annotated[
        int, in_panel("Extractor", "How many features to aim for.", "--n-features", "-n")
    ] = Parameters.n_features,
    scale_factor: Annotated[
        float, in_panel("Extractor", "Ratio between pyramid levels.")
    ] = Parameters.scale_factor,
    n_levels: Annotated[int, in_panel("Extractor", "Levels in the pyramid.")] = Parameters.n_levels,
    threshold: Annotated[int, in_panel("Extractor", "Least FAST score of a corner.")] = Parameters.threshold,
    min_threshold: Annotated[
        int, in_panel("Extractor", "Least score in a cell with no such corner.")
    ] = Parameters.min_threshold,
    lapping_area: Annotated[
        tuple[int, int], in_panel("Extractor", "Features with x in this interval go last, reversed.")
    ] = Parameters.lapping_area,
) -> dict[str, Any]:
    """The group of the extractor's settings."""
    return dict(locals())


def numbers(name: str, text: str, kind: type) -> list[Any]:
    """The value of the option `name`, which is a list with commas."""
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--{name} takes numbers with commas between, not {text!r}") from None
