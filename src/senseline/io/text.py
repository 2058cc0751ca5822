"""Small text files that people write."""

from pathlib import Path

from senseline.files import PathLike

_MOST_BYTES = 4 << 20


def read_text(path: PathLike) -> str:
    """The text, in whichever common encoding it was saved."""
    from charset_normalizer import from_path

    if Path(path).stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path} is over the limit of {_MOST_BYTES >> 20} MiB for a text file")
    return str(from_path(Path(path), cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
