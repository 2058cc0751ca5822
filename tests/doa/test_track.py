import tracemalloc

import numpy as np
import pytest

from senseline import doa, io

LINE = doa.Array.linear(4, 0.5)
CARRIER = 299_792_458
SIGNAL = doa.simulate(LINE, [30], 20, samples=4096, seed=0)[0]


def recording(*carriers, repeats=1, reads=None):
    """Segments that each repeat the signal, and note what is read of them."""

    def read(start, stop):
        if reads is not None:
            reads.append(stop - start)
        return SIGNAL[:, np.arange(start, stop) % 4096]

    length = 4096 * repeats
    segments = [io.Segment(length * index, length, read, carrier) for index, carrier in enumerate(carriers)]
    return io.Recording([], 4, True, segments, 1000.0, LINE.positions)


def test_blocks_equal_the_estimators_own_result():
    blocks = list(doa.track(recording(CARRIER), block=1000))
    assert [(each.sample, each.length, each.time) for each in blocks[-2:]] == [
        (2000, 1000, 2),
        (3000, 1096, 3),
    ]
    for block in blocks:
        expected = doa.Music(LINE)(SIGNAL[:, block.sample :][:, : block.length])
        assert block.azimuth == pytest.approx(expected.azimuth[0, : expected.count[0]], abs=1e-4)


@pytest.mark.parametrize("how", [{}, {"whole": True}, {"block": 10**12}, {"block": 1_500_000}])
def test_any_block_reads_once_in_flat_memory(how):
    reads = []
    list(doa.track(recording(CARRIER)))  # Compiling takes memory of its own.
    tracemalloc.start()
    blocks = []
    for block in doa.track(recording(CARRIER, repeats=1000, reads=reads), sources=1, **how):
        blocks.append((block.length, block.azimuth))
    assert block.spectrum().values.min() < 0.01
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sum(reads), sum(length for length, _ in blocks), peak < 80e6) == (4_096_000, 4_096_000, True)
    assert all(azimuth == pytest.approx([30], abs=0.1) for _, azimuth in blocks)


def test_a_segment_without_a_carrier_is_a_gap():
    track = doa.track(recording(None, CARRIER), block=4096)
    assert [(block.count, bool(block.gap)) for block in track] == [(None, True), (1, False)]
    assert track.notes == ["1 block of 2 could not be used; see the gaps"]
    assert [block.count for block in doa.track(recording(None, CARRIER), "line:4:0.5wl", 4096)] == [1, 1]
