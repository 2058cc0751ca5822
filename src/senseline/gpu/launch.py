"""Launching kernels, one by one or as a recorded graph, on CuPy's current device and stream."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Generic, ParamSpec

import numpy as np

from senseline.gpu import compiler, numba_cuda_internals
from senseline.gpu.runtime import SIMULATED, require, using

Arguments = ParamSpec("Arguments")

_one_at_a_time = threading.Lock()


def blocks_for(items: int, each: int) -> int:
    """Return how many blocks are needed for `items` items, at `each` to a block."""
    return -(-items // each)


class Argument:
    """A kernel's argument, taken apart for launching. Keeping one saves that work at every launch."""

    def __init__(self, value: Any) -> None:
        self.value: Any = np.int64(value) if isinstance(value, int) else value
        self.described = compiler.describe(self.value)
        self.parameters = numba_cuda_internals.parameters(self.value)

    @classmethod
    def of(cls, value: Any) -> "Argument":
        return value if isinstance(value, cls) else cls(value)


class Kernel(Generic[Arguments]):
    """A function that is launched as ``kernel[blocks](arguments)``, where `blocks` is a number or a pair.

    Arguments are device arrays, NumPy scalars, ints, which count as int64, and named tuples of the first two.
    Any of them may be given as an `Argument`.
    """

    def __init__(self, source: compiler.Source) -> None:
        self._source = source
        self._loaded: dict[tuple[Any, ...], Any] = {}

    def __getitem__(self, blocks: int | tuple[int, int]) -> Callable[Arguments, None]:
        return partial(self._launch, blocks if isinstance(blocks, tuple) else (blocks,))

    def _launch(self, grid: tuple[int, ...], *given: Any) -> None:
        if 0 in grid:
            return
        arguments = list(map(Argument.of, given))
        if SIMULATED:
            from senseline.gpu.simulator import simulate

            with _one_at_a_time:
                simulate(
                    partial(self._source.function, *(each.value for each in arguments)),
                    grid,
                    self._source.threads,
                )
            return
        gpu, signature = require().cuda.Device(), tuple(each.described for each in arguments)
        if (key := (gpu.id, signature)) not in self._loaded:
            with _one_at_a_time:
                module = require().cuda.Module()
                module.load(compiler.machine_code(self._source, signature, int(gpu.compute_capability)))
                self._loaded.setdefault(key, module.get_function(self._source.function.__name__))
        self._loaded[key](
            grid, (self._source.threads,), [value for each in arguments for value in each.parameters]
        )


def kernel(
    title: str, threads: int, constants: tuple[int, ...] = (), registers: int = 0, since: int = 0
) -> Callable[[Callable[Arguments, None]], Kernel[Arguments]]:
    """Make a kernel of `threads` to a block. `title` is announced when it is compiled.

    A closure gives all the `constants` that it was made with, which tell its cached code from the others'.
    `registers` limits those of a thread. It needs the compute capability `since`, such as 80.
    """
    return lambda function: Kernel(compiler.Source(function, threads, title, constants, registers, since))


class Replay:
    """A series of launches on fixed arrays.

    On its second use it is recorded, to be issued as one CUDA graph.
    """

    def __init__(self, launches: Callable[[], None]) -> None:
        self._launches = self._run = launches
        self._uses = 0

    def __call__(self) -> None:
        self._uses += 1
        # By now the kernels are loaded, which is a step that could not be recorded.
        if self._uses == 2 and not SIMULATED:
            # Another thread that waits for the whole device spoils a recording, and plain launches go on.
            with suppress(RuntimeError):
                self._run = self._record().launch
        self._run()

    def _record(self) -> Any:
        with using(stream := require().cuda.Stream(non_blocking=True)):
            stream.begin_capture()
            try:
                self._launches()
            finally:
                graph = stream.end_capture()
        return graph
