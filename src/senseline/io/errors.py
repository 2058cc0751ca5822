"""One kind of error for a file that cannot be read, whatever its decoder raised."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from senseline._base.errors import Unavailable
from senseline._base.files import PathLike


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Name `path` in any failure of the block. Decoders raise many types on damaged data."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        # PyAV's own subclass is replaced by the built-in one.
        builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        name = (
            path if error.filename is None or Path(error.filename).name == Path(path).name else error.filename
        )
        raise builtin(f"cannot read {name}: {error.strerror}") from error
    except Unavailable:  # The machine is at fault, and not the file.
        raise
    except ImportError as error:  # A missing extra is no fault of the file, so it keeps its type.
        raise ImportError(f"cannot read {path}: {error}") from error
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ValueError(f"cannot read {path}: {reason}") from error
