import threading
import time

import pytest

from senseline._base import parallel


@pytest.mark.parametrize("threads", [1, 2, 3, 1024])
def test_a_stream_keeps_its_order_and_its_limits(threads):
    drawn, working, most = [], set(), [0]

    def square(item):
        working.add(item)
        most[0] = max(most[0], len(working))
        time.sleep(item % 3 / 5000)
        working.remove(item)
        return item * item

    results = parallel.stream(square, (drawn.append(item) or item for item in range(2000)), threads)
    assert next(results) == 0 and len(drawn) < 1500
    assert list(results) == [item * item for item in range(1, 2000)]
    assert most[0] <= threads


def test_an_error_comes_in_its_turn():
    results = parallel.stream(lambda item: 6 // item, [3, 2, 0, 1], 2)
    assert (next(results), next(results)) == (2, 3)
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_work_is_done_when_the_system_gives_no_threads(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(parallel, "_pool", parallel._Pool())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert parallel.apply(abs, [-1, -2, -3], 8) == list(parallel.stream(abs, [-1, -2, -3], 8)) == [1, 2, 3]
