"""Writing files so that a failure never leaves half of one."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


def absolute(path: Path) -> Path:
    """Return `path` as an absolute path, without resolving symbolic links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only when the block succeeds. Folders are created."""
    target = Path(path).resolve()  # Write through a symbolic link, as open() would.
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it exists and is not a regular file")
    draft = target.with_name(f".senseline-{secrets.token_hex(8)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)  # A private file stays private.
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if not error.strerror:  # It has been explained already, by a reader or by another draft.
            raise
        raise OSError(f"cannot write {path}: {error.strerror}") from error


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """Write files that belong together. None takes its place until all have been written whole."""
    with ExitStack() as drafts:
        for path, content in contents.items():
            file = drafts.enter_context(atomic_write(path))
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
