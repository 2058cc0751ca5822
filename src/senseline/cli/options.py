"""Options that several commands share."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import BadParameter, Option

from senseline import backends, io

Plot = Annotated[Path | None, Option(help="Draw a picture: .png, .jpg, .svg or .pdf.", metavar="FILE")]
# The library says which back ends a kernel has, so any name is passed on.
_back_end = partial(Option, parser=str, metavar="NAME")
Backend = Annotated[
    backends.Backend, _back_end(help="cpu, cuda for an NVIDIA GPU, or reference for plain NumPy.")
]
HostBackend = Annotated[backends.Backend, _back_end(help="cpu, or reference for plain NumPy.")]
Threads = Annotated[int | None, Option(min=1, help="The most threads to use.", show_default="every core")]
Force = Annotated[bool, Option("--force", help="Replace files that are not unchanged results, but no input.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, for scripts.")]


def in_panel(panel: str, text: str, *names: str, **more: Any) -> Any:
    """An option with the help `text`, listed under the heading `panel`."""
    return Option(*names, help=text, rich_help_panel=panel, **more)


def output(text: str, metavar: str = "FILE") -> Any:
    """The option ``-o``, with the help `text`."""
    return Option("--output", "-o", help=text, metavar=metavar)


def choice(text: str, *names: str) -> Any:
    """An option that takes one of a few words, in any letter case."""
    return Option(*names, help=text, case_sensitive=False)


def _hertz(text: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+(?:e\+?\d+)?) ?([kmg]?)(?:hz)?", str(text).lower())
    if not found or not 0 < float(found[1]) < 1e18:
        raise BadParameter(f"{text!r} is not a frequency such as 915e6 or 2.4GHz")
    return float(found[1]) * 1000 ** " kmg".index(found[2] or " ")


def frequency(text: str, panel: str | None = None) -> Any:
    """An option that takes a frequency such as 915e6, 915M or 2.4GHz."""
    return Option(help=text, parser=_hertz, metavar="HZ", rich_help_panel=panel)


Bits = Annotated[int | None, in_panel("Images", "How many bits the values of deep files use.", min=8, max=16)]
Range = Annotated[
    tuple[float, float] | None,
    in_panel("Images", "The values that become black and white.", metavar="LOW HIGH"),
]
Mask = Annotated[Path | None, Option(help="An image that is black where no feature may lie.", metavar="FILE")]
Topic = Annotated[
    str | None,
    in_panel("Images", "The topic to read from a bag that has images on several.", "--topic", metavar="NAME"),
]
Topics = Annotated[
    list[str] | None,
    in_panel("Images", "A bag's left topic; give it again for the right.", "--topic", metavar="NAME"),
]


#: The options whose spelling or limits go beyond what the catalogue says of a parameter of that name.
SPECIAL = {
    "bits": Bits,
    "range": Range,
    "n_features": Annotated[
        int, in_panel("Extractor", "How many features to aim for.", "--n-features", "-n")
    ],
}


def depth(bits: Bits = None, range: Range = None) -> dict[str, Any]:
    """The group of the options that say how an image is cut to 8 bits."""
    return dict(locals())


def numbers(name: str, text: str | None, kind: type = float) -> list[Any] | None:
    """The value of the option `name`, which is a list with commas, if it is given."""
    try:
        return None if text is None else [kind(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--{name} takes numbers with commas between, not {text!r}") from None


def allowed_by(mask: Path | None) -> np.ndarray | None:
    """Return where ``--mask`` allows features, or None if it is not given."""
    if (allowed := io.read_mask(mask) if mask else None) is not None and not allowed.any():
        raise ValueError(f"the mask {mask} allows nothing: all of it is black or transparent")
    return allowed
