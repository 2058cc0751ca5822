"""One pool of threads for all kernels, safe under other threads and across fork."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import pairwise
from queue import SimpleQueue
from typing import TypeVar

import numpy as np

from senseline._base import arguments

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 1024
_THREADS_PER_CORE = 4


def thread_count(threads: int | None) -> int:
    """Check a ``threads=`` argument. None means every core that this process may use."""
    if threads is not None:
        return arguments.integer("threads", threads, 1, MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(total: int, parts: int) -> list[tuple[int, int]]:
    """Cut ``range(total)`` into `parts` (start, stop) pairs of nearly equal length, at least one."""
    parts = max(1, min(parts, total))
    return list(pairwise([total * part // parts for part in range(parts + 1)]))


def apply(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Return ``[function(item) for item in items]``, computed on up to `threads` threads.

    The caller works too, and waits only for items that a helper has begun. So a pool that is
    busy with other callers' work slows nobody down, and nested calls cannot deadlock.
    """
    helpers = min(threads, len(items)) - 1
    if helpers <= 0:
        return [function(item) for item in items]

    waiting = list(reversed(range(len(items))))  # Each index goes to one thread, because list.pop is atomic.
    results: dict[int, Result] = {}
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def work(caught: type[BaseException] = BaseException) -> None:
        while True:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                results[index] = function(items[index])
            except caught as error:
                outcomes.put(error)
                return
            outcomes.put(None)

    try:
        _pool.start(work, helpers)
        work(Exception)  # Ctrl-C passes straight through.
        for _ in items:
            if error := outcomes.get():
                raise error
    finally:
        waiting.clear()
    return [results[index] for index in range(len(items))]


def stream(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Yield ``function(item)`` for each item in order, computed a few ahead on up to `threads` threads.

    The caller is one of those threads: it draws the items, and works on them whenever it would have to wait.
    """
    if threads == 1:
        yield from map(function, items)
        return
    results: deque[Future[Result]] = deque()
    waiting: deque[tuple[Item, Future[Result]]] = deque()
    helpers = threading.Semaphore(threads - 1)

    def work_on_one() -> bool:
        try:
            item, result = waiting.popleft()
        except IndexError:
            return False
        try:
            result.set_result(function(item))
        except Exception as error:
            result.set_exception(error)
        return True

    def assist() -> None:
        if helpers.acquire(blocking=False):
            while work_on_one():
                pass
            helpers.release()

    def oldest() -> Result:
        while not results[0].done() and work_on_one():
            pass
        return results.popleft().result()

    try:
        for item in items:
            results.append(Future())
            waiting.append((item, results[-1]))
            _pool.start(assist, min(threads - 1, len(results)))
            while results and (results[0].done() or len(results) > 2 * min(threads, _pool.size + 1)):
                yield oldest()
        while results:
            yield oldest()
    finally:
        waiting.clear()


def share(job: Callable[[np.ndarray, bool], Result], threads: int, own_counters: int = 1) -> Result:
    """Run ``job(counters, waits)`` on up to `threads` threads, this one included, and return its result here.

    The job is compiled code that claims and finishes its pieces through `simd.counters`. On this thread
    `waits` is true, and the job waits for the last piece in compiled code, which is quicker than being woken.
    So a helper may fail before it begins, or come after this call has returned: `job` must itself hold
    everything whose address it passes.
    """
    counters = np.zeros(2 + own_counters, np.int64)  # Those after the first two are for the job's own use.

    def attempt() -> None:
        with suppress(Exception):
            job(counters, False)

    if threads > 1:
        _pool.start(attempt, threads - 1)
    return job(counters, True)


def reserve(threads: int) -> None:
    """Have `threads` ready, this one included, for work whose items will each use several."""
    _pool.grow(threads - 1)


class _Pool:
    """Daemon threads that run jobs. Unlike an executor's, they serve on after the main thread ends."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._growing = threading.Lock()
        self.size = 0

    def grow(self, size: int) -> None:
        if self.size < size:
            # A system may refuse more threads, and far more than it has cores only take memory.
            with self._growing, suppress(RuntimeError, MemoryError):
                while self.size < min(size, _THREADS_PER_CORE * thread_count(None)):
                    threading.Thread(target=self._serve, name=f"senseline-{self.size}", daemon=True).start()
                    self.size += 1

    def start(self, job: Callable[[], None], copies: int) -> None:
        """Run `job` on up to `copies` threads. Callers work too, so any number of helpers will do."""
        self.grow(copies)
        for _ in range(min(copies, self.size)):
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get()()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)  # A child process inherits no threads.
