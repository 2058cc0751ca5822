"""The wrapped music core, with cocotbext-axi as its DMA engine."""

import numpy as np
import pytest
import system_bench

from senseline.doa.rtl import MusicCore

TINY = MusicCore(sensors=3, samples=5, points=6, region=2, lanes=4)
DONE, FRAME_ERROR, SHORT_PACKET = 1, 2, 4


def random_words(seed, *shape):
    return np.random.default_rng(seed).integers(-(2**14), 2**14, (*shape, 2)).astype("<i2")


def table(seed):
    return random_words(seed, TINY.points, TINY.sensors)


def send(host, words, **registers):
    """Send a packet with its settings, and wait until the next one's may be written."""
    count = host.read("PACKETS_IN")
    for name, value in registers.items():
        host.write(name, value)
    host.send(words.tobytes())
    while host.read("PACKETS_IN") == count:
        host.wait(5)


def measure(host, seed, steering, sources=1, threshold=0.5, snapshots=1):
    """Send snapshots as one packet, and return the packets that `steering` must make of them."""
    samples = random_words(seed, snapshots, TINY.sensors, TINY.samples)
    level = int(np.float32(threshold).view(np.uint32))
    send(host, samples.swapaxes(1, 2), LOAD=0, SOURCES=sources, THRESHOLD=level)
    expected = TINY.trial(samples, steering, sources, threshold).expected
    return [each.tobytes() for each in expected.data.reshape(snapshots, -1)]


def changing_tables(host):
    expected = []
    for seed, sources, threshold, snapshots in ((0, 1, 0.9, 2), (1, 2, 0.3, 1), (2, 1, 2.0, 1)):
        send(host, table(seed), LOAD=1)
        expected += measure(host, 10 + seed, table(seed), sources, threshold, snapshots)
    assert [host.receive() for _ in expected] == expected
    host.wait(5)
    counters = [host.read(name) for name in ("STATUS", "PACKETS_OUT", "BYTES_OUT", "ERRORS")]
    assert counters == [DONE, len(expected), len(expected[-1]), 0]


@pytest.mark.parametrize("bits", [32, 64, 128, 256])
def test_tables_and_settings_change_while_snapshots_are_under_way(bits, tmp_path):
    system_bench.run(TINY, bits, tmp_path, changing_tables)


def recovery(host):
    send(host, table(0)[:4], LOAD=1)
    send(host, table(1))
    assert measure(host, 10, table(1)) == [host.receive()]
    host.wait(5)
    assert (host.read("STATUS"), host.read("ERRORS")) == (DONE | FRAME_ERROR | SHORT_PACKET, 2)

    host.write("STATUS", 63)
    samples = random_words(13, 2, TINY.sensors, TINY.samples)
    send(host, samples.swapaxes(1, 2).reshape(-1, TINY.sensors, 2)[:-2])
    samples[1, :, -2:] = 0
    assert host.receive() + host.receive() == TINY.trial(samples, table(1), 1, 0.5).expected.data.tobytes()
    assert host.read("STATUS") == DONE | SHORT_PACKET

    measure(host, 11, table(1))
    host.write("CONTROL", 1)
    send(host, table(2), LOAD=1)
    assert measure(host, 12, table(2)) == [host.receive()]


def test_short_packets_are_flagged_and_a_table_can_be_sent_again(tmp_path):
    system_bench.run(TINY, 64, tmp_path, recovery)
