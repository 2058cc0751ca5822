"""Things of a GPU's that are slow to make, and so are kept for the next thread that needs one."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from senseline.gpu.runtime import require

Thing = TypeVar("Thing")


class Spares(Generic[Thing]):
    """As many things are made for each GPU as were ever in use at once."""

    def __init__(self, make: Callable[[], Thing]) -> None:
        self._make = make
        self._idle: defaultdict[int, list[Thing]] = defaultdict(list)

    @contextmanager
    def borrowed(self, gpu_number: int) -> Iterator[Thing]:
        """Lend one. That GPU stays current on this thread, since going back would wake a helper's GPU 0."""
        require().cuda.Device(gpu_number).use()
        idle = self._idle[gpu_number]
        try:
            thing = idle.pop()
        except IndexError:
            thing = self._make()
        try:
            yield thing
        finally:
            idle.append(thing)
