"""The error for a package that one of senseline's extras would have installed."""

from collections.abc import Iterator
from contextlib import contextmanager


def missing(need: str, extra: str) -> ImportError:
    """Return the error for a `need` such as "video needs PyAV", which says how to install the `extra`."""
    if extra == "cuda":
        return ImportError(
            f"{need}: install senseline's 'cuda12' or 'cuda13' extra, after the CUDA version that nvidia-smi "
            "shows, as in pip install '.[cuda13]'"
        )
    return ImportError(f"{need}: install senseline's '{extra}' extra, as in pip install '.[{extra}]'")


@contextmanager
def importing(need: str, extra: str) -> Iterator[None]:
    """Explain a failure of the imports in the block."""
    try:
        yield
    except ImportError as error:
        raise missing(need, extra) from error
