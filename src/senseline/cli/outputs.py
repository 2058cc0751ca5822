"""Keeping results from replacing what is not a result."""

import os
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path

from PIL import Image

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
#: The comment in each PNG and JPEG file that a command draws.
SIGNATURE = "Drawn by senseline"


def identity(path: Path) -> Hashable:
    """Equal for two names of one file, through links and on file systems that ignore case."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def is_users_image(path: Path) -> bool:
    """Whether `path` is an image that no command drew."""
    with suppress(OSError):
        if path.is_file():
            with Image.open(path) as image:
                return image.info.get("comment") not in {SIGNATURE, SIGNATURE.encode()}
    return False


class Guard:
    """Refuses to write over any of `inputs`."""

    def __init__(self, inputs: Iterable[Path | None]) -> None:
        self._inputs = {identity(path) for path in inputs if path and not path.is_dir()}

    def check(self, output: Path | None) -> None:
        """Raise if `output` is one of the inputs, or lies under a file."""
        if output and identity(output) in self._inputs:
            raise ValueError(f"{output} is one of the inputs; choose another name for the output")
        if output and (blocking := next(filter(Path.is_file, output.parents), None)):
            raise ValueError(f"cannot write {output}: {blocking} is not a folder")

    def check_picture(self, output: Path | None) -> None:
        """`check` for a drawing. It may not replace a photograph either, as ``--plot *.png`` would."""
        if output and output.suffix.lower() not in PICTURE_SUFFIXES:
            raise ValueError(f"cannot draw {output}: its name must end in {', '.join(PICTURE_SUFFIXES)}")
        self.check(output)
        if output and is_users_image(output):
            raise ValueError(
                f"{output} is an image that senseline did not draw; choose another name for the picture"
            )
