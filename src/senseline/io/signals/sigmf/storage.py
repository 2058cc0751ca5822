"""Where the files of a SigMF recording lie: in a folder, or inside an archive."""

import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

_PIECE = 1 << 20


class Span(NamedTuple):
    """The `size` bytes of the file at `path` that begin at `start`."""

    path: Path
    start: int
    size: int

    def read(self, offset: int, count: int) -> bytes:
        """Return `count` bytes from `offset` within the span."""
        with self.path.open("rb") as file:
            file.seek(self.start + offset)
            if len(data := file.read(count)) < count:
                raise ValueError(f"{self.path.name} is cut off")
        return data

    def pieces(self) -> Iterator[bytes]:
        """Yield all its bytes, a few at a time."""
        return (self.read(offset, min(_PIECE, self.size - offset)) for offset in range(0, self.size, _PIECE))


class Folder:
    """Files on disk, by their names from `root`. `used` lists those that have been found."""

    def __init__(self, root: Path) -> None:
        self._root, self.used = root, list[Path]()

    def names(self) -> list[PurePosixPath]:
        """Return the names of the files that it holds."""
        return [PurePosixPath(path.name) for path in sorted(self._root.iterdir())]

    def find(self, name: PurePosixPath) -> Span | None:
        """Return the file called `name`, if there is one."""
        if not (path := self._root / name).is_file():
            return None
        self.used.append(path)
        return Span(path, 0, path.stat().st_size)


class Archive:
    """The members of a tar or zip file.

    A plain tar file is read in place. Compressed members are unpacked into a temporary folder, which lasts as
    long as this object.
    """

    def __init__(self, path: Path) -> None:
        self._members: dict[PurePosixPath, Span] = {}
        self.used = [path]
        try:
            if tarfile.is_tarfile(path):
                self._list_tar(path)
            else:
                with zipfile.ZipFile(path) as archive:
                    for member in (each for each in archive.infolist() if not each.is_dir()):
                        self._unpack(member.filename, archive.open(member))
        except (EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
            raise ValueError(f"it is cut off, or is not a SigMF archive: {error}") from error

    def _list_tar(self, path: Path) -> None:
        with path.open("rb") as file, tarfile.open(fileobj=file) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                if archive.fileobj is file and not member.issparse():
                    self._members[PurePosixPath(member.name)] = Span(path, member.offset_data, member.size)
                elif content := archive.extractfile(member):
                    self._unpack(member.name, content)
            while archive.fileobj is not file and archive.fileobj.read(_PIECE):  # The checksum comes last.
                pass

    @cached_property
    def _scratch(self) -> Path:
        folder = tempfile.mkdtemp(prefix="senseline-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def _unpack(self, name: str, content: IO[bytes]) -> None:
        # A member's own name is never used on disk, so it cannot lead out of the folder.
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as copy:
            shutil.copyfileobj(content, copy)
            self._members[PurePosixPath(name)] = Span(Path(copy.name), 0, copy.tell())

    def names(self) -> list[PurePosixPath]:
        """Return the names of the files that it holds."""
        return list(self._members)

    def find(self, name: PurePosixPath) -> Span | None:
        """Return the member called `name`, if there is one."""
        return self._members.get(name)


Storage = Folder | Archive
