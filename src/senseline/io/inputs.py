"""Finding the files in folders, and reading the frames of any of them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from senseline.files import PathLike
from senseline.io import images, video
from senseline.io.grey import Depth


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    from natsort import natsorted, ns  # slow to import, and only folders need it

    try:
        names = sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError:
        yield folder  # reading it will say why, in its turn
        return
    if "depth" in names and "rgb" in names:  # TUM RGB-D: depth maps are distances, not pictures
        names.remove("depth")
    ancestors |= {folder.resolve()}
    for path in (folder / name for name in natsorted(names, alg=ns.IGNORECASE)):
        if path.is_dir():
            if path.resolve() not in ancestors:  # a link that leads back up
                yield from _walk(path, ancestors)
        elif path.suffix.lower() in images.SUFFIXES | video.SUFFIXES:
            yield path


def find_inputs(path: PathLike) -> list[Path]:
    """Return `path` itself, or for a folder the images and videos under it in natural order (2 before 10).

    Hidden files are left out, and so is a ``depth`` folder beside an ``rgb`` one.
    """
    return list(_walk(Path(path), frozenset())) if Path(path).is_dir() else [Path(path)]


def is_sequence(path: Path) -> bool:
    """Whether a file is a video or has several pages."""
    return path.suffix.lower() in video.SUFFIXES or images.has_pages(path)


def read_frames(path: PathLike, *, bits: int | None = None) -> Iterator[np.ndarray]:
    """Yield each frame of a video or image file as a 2-D uint8 array. `bits` is as for `read_image`."""
    if Path(path).suffix.lower() in video.SUFFIXES:
        return video.read_video(path, Depth(bits))
    if images.has_pages(path):
        return images.read_pages(path, Depth(bits))
    return iter([images.read_image(path, bits=bits)])
