"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

_ORB = "Extractor"

NFeatures = Annotated[
    int, Option("--n-features", "-n", help="How many features to aim for.", rich_help_panel=_ORB)
]
ScaleFactor = Annotated[float, Option(help="Ratio between pyramid levels.", rich_help_panel=_ORB)]
NLevels = Annotated[int, Option(help="Levels in the pyramid.", rich_help_panel=_ORB)]
Threshold = Annotated[int, Option(help="Least FAST score of a corner.", rich_help_panel=_ORB)]
MinThreshold = Annotated[int, Option(help="Least score in a cell with no such corner.", rich_help_panel=_ORB)]
LappingArea = Annotated[
    tuple[int, int], Option(help="Features with x in this interval go last, reversed.", rich_help_panel=_ORB)
]

Bits = Annotated[int | None, Option(min=8, max=16, help="How many bits the values of 16-bit files use.")]
Plot = Annotated[Path | None, Option(help="Draw a picture: .png, .jpg, .svg or .pdf.", metavar="FILE")]
Backend = Annotated[str, Option(help="cpu, cuda for an NVIDIA GPU, or reference for plain NumPy.")]
Threads = Annotated[int | None, Option(min=1, help="The most threads to use.", show_default="every core")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, for scripts.")]


def numbers(name: str, text: str, kind: type) -> list[Any]:
    """The value of the option `name`, which is a list with commas."""
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--{name} takes numbers with commas between, not {text!r}") from None
